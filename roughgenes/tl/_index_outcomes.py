from . import _graded  # noqa: F401

__all__: list[str] = []
