"""Steer a first installation of rpy2 to a version that loads with the R on this machine.

A requirement cannot depend on R, and a fixed upper bound would downgrade the rpy2 of those whose R is new enough.
"""

import os
import shutil
import subprocess
import sysconfig
from importlib.metadata import distributions
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Later versions call functions that came with R 4.5.
FOR_OLDER_R = "rpy2-rinterface<3.6.6; extra == 'r'"


def r_is_older() -> bool:
    home = os.environ.get("R_HOME")
    rscript = shutil.which("Rscript", path=home and os.path.join(home, "bin"))
    question = [str(rscript), "--vanilla", "-e", "cat(getRversion() < '4.5')"]
    return rscript is not None and subprocess.run(question, capture_output=True).stdout.endswith(b"TRUE")


def has_rpy2() -> bool:
    """In the environment that pip installs into, which it hides from `import` during a build."""
    return any(distributions(name="rpy2", path=[sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]))


class OlderR(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Other tools build in an environment of their own, and often for another machine.
        if "PIP_BUILD_TRACKER" in os.environ and not has_rpy2() and r_is_older():
            build_data["dependencies"].append(FOR_OLDER_R)
