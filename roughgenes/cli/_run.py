"""Run one command: its files appear only when all of its work is done."""

from collections.abc import Callable

import pandas as pd

from ._inputs import Options, as_in_python
from ._outputs import all_or_none, print_result, save_result


def run(command: Callable[[Options], pd.DataFrame | str | None], options: Options) -> None:
    """A command returns what is to be printed, and -o gets a copy. One that prints nothing writes -o itself."""
    with all_or_none(as_in_python(options)) as staged:
        result = command(staged)
        if result is not None and "output" in staged:
            save_result(result, staged["output"])
    if result is not None:
        print_result(result)
