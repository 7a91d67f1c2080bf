"""Find R, rpy2 and the source of the R package, or say what to install."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

_HERE = Path(__file__).parent
_IN_WHEEL = _HERE / "r-bridge"
BRIDGE_SOURCE = _IN_WHEEL if _IN_WHEEL.is_dir() else _HERE.parents[1] / "r-bridge"


def r_program(name: str) -> str:
    """`R` or `Rscript`, looked for where rpy2 looks."""
    home = os.environ.get("R_HOME")
    if not (path := shutil.which(name, path=home and os.path.join(home, "bin"))):
        raise RuntimeError(
            f"{name} was not found {f'under R_HOME={home}' if home else 'on the PATH'}. Install R "
            "(Debian and Ubuntu: apt install r-base-dev), or set R_HOME to the folder that `R RHOME` prints."
        )
    return path


def check_rpy2() -> None:
    r_program("R")
    if find_spec("rpy2") is None:
        raise RuntimeError("The R bridge needs rpy2. Install the extra [r] of roughgenes, or: pip install 'rpy2<3.6'")
