"""Run one command: its files appear only when all of its work is done."""

from collections.abc import Callable

import pandas as pd

from ._inputs import Options, as_in_python
from ._outputs import Result, all_or_none


def run(command: Callable[[Options], pd.DataFrame | str | None], options: Options) -> None:
    """A command returns what is to be printed, and -o gets a copy. One that prints nothing writes -o itself."""
    with all_or_none(as_in_python(options)) as staged:
        if (content := command(staged)) is None:
            return
        result = Result(content)
        if "output" in staged:
            result.save(staged["output"])
    result.show()
