"""Options and help. Nothing heavy is imported here, so that --help answers at once."""

import argparse
import json
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, _registry

METHODS = ", ".join(_registry.METHODS)
_INPUTS = ("file", "labels", "panel_file")
_OUTPUTS = ("output", "scores", "panel", "report", "predictions", "substitutes", "reducts")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def size(text: str) -> int | None:
    return None if text == "auto" else int(text)


def parameter(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _add_input(command: argparse.ArgumentParser) -> Any:
    command.add_argument("file", metavar="FILE", help="h5ad, csv, tsv, xlsx, GEO series matrix, GCT, RES, ARFF or rds")
    group = command.add_argument_group("input")
    group.add_argument("--labels", metavar="FILE", help="a sample sheet, joined by sample id, or a CLS file")
    group.add_argument("--sheet", metavar="NAME", help="the sheet of an xlsx file")
    group.add_argument("--genes-in", choices=["rows", "columns"], help="if the file does not show it (default: rows)")
    group.add_argument("--layer", metavar="NAME", help="the layer of an h5ad file")
    group.add_argument("--backed", action="store_true", help="leave an h5ad or zarr matrix on disk")
    command.add_argument("-o", "--output", metavar="CSV", help="also write the result to this .csv or .tsv file")
    command.add_argument("-q", "--quiet", action="store_true", help="no notes, only warnings and errors")
    return group


def _add_labelled_input(command: argparse.ArgumentParser) -> None:
    group = _add_input(command)
    group.add_argument("--groupby", metavar="COLUMN", default="label", help="the classes (default: label)")
    group.add_argument("--classes", nargs="+", metavar="CLASS", help="compare only these classes")
    subject = group.add_mutually_exclusive_group()
    subject.add_argument("--subject", metavar="COLUMN", help="patients or donors (default: a column with such a name)")
    subject.add_argument(
        "--no-subject", dest="subject", action="store_const", const=False, help="samples are unrelated"
    )
    group.add_argument("--covariates", nargs="+", metavar="COLUMN", help="remove the effect of batch, sex, age, ...")
    kinds = ["auto", "counts", "intensities", "log", "ct", "ranks", "none"]
    group.add_argument("--normalize", choices=kinds, default="auto", help="the kind of values (default: recognise it)")
    group.add_argument("--mask-var", metavar="COLUMN", help="use only the genes that this boolean annotation marks")
    command.add_argument("--seed", type=int, default=0, help="for folds and shuffles (default: 0)")
    command.add_argument("--jobs", type=int, metavar="N", help="cores to use (default: all)")


def _add_choice(command: argparse.ArgumentParser) -> Any:
    _add_labelled_input(command)
    group = command.add_argument_group("choice of genes")
    group.add_argument("--include", nargs="+", metavar="GENE", help="ids of genes that must be in the panel")
    group.add_argument("--exclude", nargs="+", metavar="GENE", help="ids of genes that must not be")
    prespecified = "the listed or masked genes were fixed before anyone saw these labels"
    group.add_argument("--prespecified", action="store_true", help=prespecified)
    group.add_argument("--candidates", choices=["limma"], help="choose among limma's significant genes (needs R)")
    own = "a method's own parameter, such as radius=0.2"
    group.add_argument("--param", type=parameter, action="append", default=[], metavar="NAME=VALUE", help=own)
    return group


def _add_select(commands: Any) -> None:
    command = commands.add_parser(
        "select",
        help="choose a panel of genes",
        description="Choose a few genes that tell the classes apart.",
        epilog="example: roughgenes select expr.csv --labels samples.csv --groupby disease --report report.html",
    )
    group = _add_choice(command)
    group.add_argument("--method", default="panel", metavar="M", help=f"{METHODS} (default: panel)")
    group.add_argument("--n-genes", type=size, metavar="K", help="the size of the panel (default: auto)")
    group.add_argument("--reference", metavar="CLASS", help="the class that 'up' and 'down' refer to")
    group = command.add_argument_group("more output")
    group.add_argument("--scores", metavar="CSV", help="write the scores of every gene")
    group.add_argument("--substitutes", metavar="CSV", help="write the best replacements for each panel gene")
    group.add_argument("--panel", metavar="JSON", help="save the panel and its classifier, for predict")
    group.add_argument("--report", metavar="HTML", help="write one page with the cross-validated accuracy and figures")


def _add_evaluate(commands: Any) -> None:
    command = commands.add_parser(
        "evaluate",
        help="estimate how well panels classify new samples",
        description="Cross-validate methods, choosing the genes anew inside every fold.",
        epilog="example: roughgenes evaluate data.h5ad --groupby disease --methods panel snr --n-genes 2 5 10",
    )
    group = _add_choice(command)
    methods = f"{METHODS}, all (default: panel)"
    group.add_argument("--methods", "--method", nargs="+", default=["panel"], metavar="M", help=methods)
    group.add_argument("--n-genes", nargs="+", type=size, metavar="K", help="panel sizes (default: auto)")
    group = command.add_argument_group("resampling")
    classifiers = "lda, knn, svm, naive_bayes, tree (default: lda)"
    group.add_argument("--classifiers", nargs="+", default=["lda"], metavar="C", help=classifiers)
    group.add_argument(
        "--cv", help="folds (default: 5 if the data allows), loo, bootstrap, or a column with train and test"
    )
    group.add_argument("--repeats", type=int, metavar="N", help="of the folds (default: 1) or the bootstrap (50)")
    group.add_argument("--permutations", type=int, default=0, metavar="N", help="label shuffles for a p-value")
    papers = "papers chooses genes on all samples first; its results are optimistic"
    group.add_argument("--protocol", choices=["honest", "papers"], default="honest", help=papers)
    group.add_argument("--predictions", metavar="CSV", help="write every out-of-fold prediction")


def _add_others(commands: Any) -> None:
    command = commands.add_parser(
        "predict",
        help="classify new samples with a saved panel",
        description="Give each sample a class, a confidence, and whether it lies in the doubtful boundary.",
        epilog="example: roughgenes predict new.csv --panel panel.json -o calls.csv",
    )
    _add_input(command).add_argument("--symbols", metavar="COLUMN", help="match genes by this annotation column")
    command.add_argument("--panel", dest="panel_file", required=True, metavar="JSON", help="from select --panel")
    outliers = "for samples far outside the training range (default: error)"
    command.add_argument("--outliers", choices=["error", "skip"], default="error", help=outliers)

    command = commands.add_parser(
        "inspect",
        help="find samples that may be mislabelled",
        description="List the samples that lie among another class; dependency across radii goes to standard error.",
    )
    _add_labelled_input(command)
    command.add_argument("--radii", nargs="+", type=float, metavar="R", help="default: six, taken from the data")
    command.add_argument("--reducts", metavar="CSV", help="write the disjoint reducts at each radius")

    commands.add_parser("demo", help="choose genes from the bundled Golub leukaemia set")
    commands.add_parser("setup-r", help="install the R package")
    command = commands.add_parser("rscript", help="run an R script with the R package ready")
    command.add_argument("script", metavar="SCRIPT")
    command.add_argument("script_arguments", nargs=argparse.REMAINDER, metavar="...")


def parser() -> argparse.ArgumentParser:
    main = _Parser(prog="roughgenes", description="Find the few genes that tell classes of samples apart.")
    main.add_argument("--version", action="version", version=f"roughgenes {__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (_add_select, _add_evaluate, _add_others):
        add(commands)
    return main


def _same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def check_outputs(arguments: argparse.Namespace) -> None:
    """Before any work: each output must have a place of its own."""
    inputs, outputs = (
        [Path(path) for name in names if (path := getattr(arguments, name, None))] for names in (_INPUTS, _OUTPUTS)
    )
    for index, path in enumerate(outputs):
        if any(_same_file(path, source) or source.resolve() in path.resolve().parents for source in inputs):
            raise ValueError(f"{path} is an input and is not overwritten. Choose another name.")
        if any(_same_file(path, other) for other in outputs[:index]):
            raise ValueError(f"{path} is named for two outputs. Give each its own file.")
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise ValueError(f"{path} cannot be written: {'it is a' if path.is_dir() else 'there is no such'} folder.")
