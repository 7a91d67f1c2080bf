"""What each command does."""

import logging
import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData

import roughgenes as rg

from .._anndata.selection import one_action
from .._core.checks import check_choice
from ..io import write_table, write_whole
from . import printable

log = logging.getLogger("roughgenes")
_SHOWN_OF_EVALUATION = ["method", "n_genes", "classifier", "mean_genes", "accuracy", "balanced_accuracy"]
_SHOWN_OF_EVALUATION += ["balanced_accuracy_low", "balanced_accuracy_high", "auc", "stability", "p_value", "optimistic"]


def _aligned(table: pd.DataFrame) -> str:
    cells = table.astype(object).map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else printable(cell))
    return cells.replace("<NA>", "auto").to_string(index=False) if len(table) else "(none)"


def _give(table: pd.DataFrame, arguments: Namespace, shown: list[str] | None = None) -> None:
    """Aligned on a terminal; CSV with every column and digit in a pipe or a file."""
    if arguments.output:
        write_table(table, arguments.output, index=False)
    if sys.stdout.isatty():
        print(_aligned(table if shown is None else table.filter(shown)))
    else:
        write_table(table, sys.stdout, index=False)


def _read(arguments: Namespace) -> AnnData:
    options = {name: getattr(arguments, name, None) for name in ("sheet", "genes_in", "groupby", "backed")}
    return rg.read(arguments.file, arguments.labels, **options)  # type: ignore[arg-type]


def _data_options(arguments: Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in ("classes", "subject", "covariates", "layer", "mask_var")}
    normalize = None if arguments.normalize == "none" else arguments.normalize
    return {**options, "normalize": normalize, "random_state": arguments.seed, "n_jobs": arguments.jobs}


def _choice_options(arguments: Namespace) -> dict[str, Any]:
    shared = rg.selectors.Selector().get_params()
    own = {name for kind in rg.selectors.METHODS.values() for name in kind().get_params() if name not in shared}
    for name, _ in arguments.param:
        check_choice("--param", name, sorted(own))
    options = {
        name: getattr(arguments, name) for name in ("n_genes", "include", "exclude", "prespecified", "candidates")
    }
    return {**_data_options(arguments), **options, **dict(arguments.param)}


@one_action()
def select(arguments: Namespace) -> None:
    adata, options = _read(arguments), _choice_options(arguments)
    rg.tl.select(adata, arguments.groupby, method=arguments.method, reference=arguments.reference, **options)
    table = rg.get.panel(adata)
    log.info("Panel of %d: %s.", len(table), adata.uns["roughgenes"]["stop_reason"])
    substitutes = rg.get.substitutes(adata) if arguments.substitutes else None
    # A failure leaves no files. The report comes first: the panel then needs no folds of its own.
    with write_whole(arguments.report) if arguments.report else nullcontext() as report:
        if report is not None:
            rg.report(adata, report, title=f"A gene panel for {Path(arguments.file).name}", n_jobs=arguments.jobs)
        panel = rg.Panel.from_adata(adata, n_jobs=arguments.jobs) if arguments.panel else None
    if panel is not None:
        panel.save(arguments.panel)
    if substitutes is not None:
        write_table(substitutes, arguments.substitutes, index=False)
    if arguments.scores:
        write_table(adata.var.rename_axis("gene"), arguments.scores)
    _give(table.reset_index(), arguments)


def evaluate(arguments: Namespace) -> None:
    adata = _read(arguments)
    rg.tl.evaluate(
        adata,
        arguments.groupby,
        methods=arguments.methods,
        classifiers=arguments.classifiers,
        cv=int(arguments.cv) if str(arguments.cv).isdecimal() else arguments.cv,
        n_repeats=arguments.repeats,
        n_permutations=arguments.permutations,
        protocol=arguments.protocol,
        **_choice_options(arguments),
    )
    if arguments.predictions:
        write_table(rg.get.predictions(adata), arguments.predictions, index=False)
    _give(rg.get.evaluation(adata), arguments, _SHOWN_OF_EVALUATION)


def predict(arguments: Namespace) -> None:
    panel = rg.Panel.load(arguments.panel_file)
    options = {name: getattr(arguments, name) for name in ("layer", "symbols", "outliers")}
    _give(panel.predict(_read(arguments), **options).reset_index(), arguments)


def inspect(arguments: Namespace) -> None:
    adata = _read(arguments)
    rg.tl.rough_view(adata, arguments.groupby, radii=arguments.radii, **_data_options(arguments))
    if arguments.reducts:
        write_table(rg.get.reducts(adata), arguments.reducts, index=False)
    print(_aligned(rg.get.rough_view(adata)), end="\n\n", file=sys.stderr)
    _give(rg.get.boundary(adata).reset_index(), arguments)


def demo(_: Namespace) -> None:
    adata = rg.datasets.golub()
    print(f"Golub leukaemia set: {adata.n_obs} samples x {adata.n_vars:,} genes, ALL against AML\n", flush=True)
    rg.tl.select(adata, "label")
    table = rg.get.panel(adata).join(adata.var["description"].astype(str).str[:48]).reset_index()
    print(_aligned(table[["gene", "snr", "higher_in", "description"]]))
    rg.tl.evaluate(adata, "label")
    row = rg.get.evaluation(adata).iloc[0]
    print(
        f"\nBalanced accuracy, with the genes chosen anew in each of five folds: {row.balanced_accuracy:.2f} "
        f"(95% interval {row.balanced_accuracy_low:.2f} to {row.balanced_accuracy_high:.2f})"
    )


def setup_r(_: Namespace) -> None:
    rg.r.setup()


def rscript(arguments: Namespace) -> int:
    return rg.r.run_script(arguments.script, arguments.script_arguments)
