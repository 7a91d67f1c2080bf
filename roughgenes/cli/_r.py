"""The commands for the R package."""

from collections.abc import Mapping
from typing import Any

import roughgenes as rg


def setup_r(_: Mapping[str, Any]) -> None:
    rg.r.setup()


def rscript(options: Mapping[str, Any]) -> int:
    return rg.r.run_script(options["script"], options.get("script_arguments", []))
