"""Whole processes: start-up, and the command line beside the same job in a Python script."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from shapes import SHAPES, public_path
from timing import once


def _seconds(*arguments, repeats=9, **environment):
    options = {"check": True, "capture_output": True, "env": os.environ | environment}
    return min(once(lambda: subprocess.run([sys.executable, *map(str, arguments)], **options)) for _ in range(repeats))


def start_up():
    read = f"import anndata; adata = anndata.read_h5ad({str(public_path('prostate'))!r})"
    select = f"{read}; import roughgenes as rg; rg.tl.select(adata, 'label')"
    with tempfile.TemporaryDirectory() as empty:
        first = _seconds("-c", select, repeats=1, NUMBA_CACHE_DIR=empty)
    times = {
        "roughgenes --help": _seconds("-m", "roughgenes", "--help"),
        "import anndata and sklearn, read prostate": _seconds("-c", f"{read}; import sklearn"),
        "the same with sklearn.feature_selection": _seconds("-c", f"{read}; import sklearn.feature_selection"),
        "import roughgenes, read prostate, select": _seconds("-c", select),
        "the same for the very first time": first,
    }
    return pd.Series(times, name="seconds").to_frame()


def command_line(shapes=("small", "prostate", "large")):
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        data, panel = Path(folder, "data.h5ad"), Path(folder, "panel.json")
        commands = {
            "select": ["select", data],
            "select --panel": ["select", data, "--panel", panel],
            "select --report": ["select", data, "--report", Path(folder, "report.html")],
            "evaluate": ["evaluate", data],
            "predict": ["predict", data, "--panel", panel],
        }
        for shape in shapes:
            SHAPES[shape]().write_h5ad(data)
            times[shape] = {name: _seconds("-m", "roughgenes", *words, repeats=2) for name, words in commands.items()}
    return pd.DataFrame(times)


def tables():
    yield start_up()
    yield command_line()
