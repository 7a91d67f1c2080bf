"""Files in and out."""

import lazy_loader

# Those who only write should not wait for the parsers to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
