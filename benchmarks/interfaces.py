"""Whole processes: start-up, and the command line beside the same job in a Python script."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from shapes import SHAPES, bulk, public_path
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


_IMPORT = "import roughgenes as rg"
_READ = "adata = rg.read('data.h5ad')"
_LOAD = "panel = rg.Panel.load('panel.json')"
#: A command, and a script that gives the same. The first saves the panel that the others take.
JOBS = {
    "select --specificity": (
        "select data.h5ad --n-genes 5 --specificity 0.9 --panel panel.json --gene-table out.csv",
        f"{_READ}; rg.tl.select(adata, 'label', n_genes=5); rg.get.gene_table(adata).to_csv('out.csv');"
        "rg.Panel.from_adata(adata, specificity=0.9).save('panel.json')",
    ),
    "evaluate --time": (
        "evaluate data.h5ad --time time --event event --n-genes 5",
        f"{_READ}; rg.tl.evaluate(adata, rg.Survival('time', 'event'), n_genes=5);"
        "print(rg.get.evaluation(adata).to_csv())",
    ),
    "evaluate --study --predictions": (
        "evaluate data.h5ad --study site --n-genes 2 5 --predictions out.csv",
        f"{_READ}; rg.tl.evaluate(adata, 'label', study='site', n_genes=[2, 5]);"
        "rg.get.predictions(adata).to_csv('out.csv')",
    ),
    "predict": (
        "predict data.h5ad --panel panel.json -o out.csv",
        f"{_LOAD}; {_READ}; panel.predict(adata).to_csv('out.csv')",
    ),
    "validate": (
        "validate data.h5ad --panel panel.json",
        f"{_LOAD}; {_READ}; print(panel.validate(adata, 'label').to_csv())",
    ),
    "markers": (
        "markers data.h5ad",
        f"{_READ}; rg.tl.markers(adata, 'label'); print(rg.get.markers(adata).to_csv())",
    ),
    "show": ("show --panel panel.json --formula", f"{_LOAD}; print(panel.formula())"),
    "drop": ("drop {gene} --panel panel.json -o out.json", f"{_LOAD}; panel.drop(panel.genes[0]).save('out.json')"),
    "recalibrate": (
        "recalibrate data.h5ad --panel panel.json -o out.json",
        f"{_LOAD}; {_READ}; panel.recalibrate(adata, 'label').save('out.json')",
    ),
    "join": (
        "join data.h5ad data.h5ad --names a b -o out.h5ad",
        "rg.pp.join_studies({name: rg.read('data.h5ad') for name in 'ab'}).write_h5ad('out.h5ad')",
    ),
    "pseudobulk": (
        "pseudobulk data.h5ad --subject site --within label --min-cells 1 -o out.h5ad",
        f"{_READ}; rg.pp.pseudobulk(adata, 'site', within='label', min_cells=1).write_h5ad('out.h5ad')",
    ),
    "convert": (
        "convert data.h5ad --collapse id -o out.h5ad",
        f"{_READ}; rg.pp.collapse_genes(adata, 'id').write_h5ad('out.h5ad')",
    ),
}


def _with_outcomes(adata):
    rng = np.random.default_rng(0)
    adata.X = adata.X.clip(0)  # as markers need
    adata.obs["time"] = rng.exponential(np.exp(-adata.X[:, 0]))
    adata.obs["event"] = rng.random(adata.n_obs) < 0.7
    adata.obs["site"] = np.resize(["north", "south"], adata.n_obs)
    return adata


def beside_python(jobs=tuple(JOBS), repeats=3):
    """Seconds of the command / of the script. They take turns, so that a busy machine slows both alike."""
    shapes = {"small": SHAPES["small"], "large": SHAPES["large"], "100,000 samples": lambda: bulk(100_000, 200)}
    times = {shape: {} for shape in shapes}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for shape, make in shapes.items():
            _with_outcomes(make()).write_h5ad("data.h5ad")
            gene = None
            for name in jobs:
                command, script = JOBS[name]
                both = [("-m", "roughgenes", *command.format(gene=gene).split()), ("-c", f"{_IMPORT}; {script}")]
                runs = [[_seconds(*words, repeats=1) for words in both] for _ in range(repeats)]
                times[shape][name] = "{:.1f} / {:.1f}".format(*np.min(runs, axis=0))
                gene = json.loads(Path("panel.json").read_text())["panel"][0]["id"]
    return pd.DataFrame(times)


def tables():
    yield start_up()
    yield command_line()
    yield beside_python()
