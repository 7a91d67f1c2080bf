"""Find R, rpy2 and the source of the R package, or say what to install."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

_HERE = Path(__file__).parent
_IN_WHEEL = _HERE / "r-bridge"
BRIDGE_SOURCE = _IN_WHEEL if _IN_WHEEL.is_dir() else _HERE.parents[1] / "r-bridge"


def r_home() -> str | None:
    """R_HOME, or else the R of this conda environment, which need not be activated. None leaves it to the PATH."""
    beside_python = Path(sys.prefix, "lib", "R")
    in_conda = Path(sys.prefix, "conda-meta").is_dir() and (beside_python / "bin" / "R").is_file()
    return os.environ.get("R_HOME") or (str(beside_python) if in_conda else None)


def r_program(name: str) -> str:
    """`R` or `Rscript`."""
    home = r_home()
    if not (path := shutil.which(name, path=home and os.path.join(home, "bin"))):
        raise RuntimeError(
            f"{name} was not found {f'under R_HOME={home}' if home else 'on the PATH'}. Install R "
            "(Debian and Ubuntu: apt install r-base-dev), or set R_HOME to the folder that `R RHOME` prints."
        )
    return path


def check_rpy2() -> None:
    r_program("R")
    if find_spec("rpy2") is None:
        raise RuntimeError('The R bridge needs rpy2. In the checkout of roughgenes: pip install ".[r]"')
