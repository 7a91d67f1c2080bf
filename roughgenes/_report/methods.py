"""The methods paragraph, with the settings and versions behind it."""

import platform
from importlib.metadata import version

import pandas as pd

from .._anndata.records import storable
from .._core.checks import listing
from .findings import Findings
from .html import Html, section, table, tag
from .words import counted

_PACKAGES = ("anndata", "numpy", "scipy", "scikit-learn", "numba", "pandas", "matplotlib")
_PREPARATION = {
    "counts": "Counts were divided by size factors and logged.",
    "intensities": "Intensities were arcsinh-transformed for classification and for the method “panel”.",
    "log": "Values were used as given.",
}


def _selection(findings: Findings) -> list[str]:
    settings = findings.settings
    sentences = [
        f"Genes that tell apart the {len(findings.class_sizes)} classes of “{settings['groupby']}” were selected on "
        f"{findings.record['n_samples']:,} samples with roughgenes {findings.record['version']}, method "
        f"“{settings['method']}”, which gave {counted(findings.n_genes, 'gene')}.",
        _PREPARATION[findings.record["kind"]],
        "Any missing value took its gene's mean.",
    ]
    optional = {
        "covariates": "The linear effects of {} were removed.",
        "include": "The panel had to include {}.",
        "exclude": "It could not include {}.",
    }
    sentences += [sentence.format(listing(settings[name])) for name, sentence in optional.items() if name in settings]
    if (mask := findings.mask) is not None:
        sentences.append(f"A mask, taken to be made without the labels, kept {counted(mask.sum(), 'gene')}.")
    return sentences + ["Only genes significant by limma were candidates."] * ("candidates" in settings)


def _evaluation(findings: Findings) -> list[str]:
    if (estimate := findings.estimate) is None:
        return ["Accuracy was not estimated."]
    repeats = f", repeated {estimate.n_repeats} times" * (estimate.n_repeats > 1)
    subjects = ", with each subject's samples kept together" * (findings.n_subjects < int(findings.class_sizes.sum()))
    return [
        f"Accuracy was estimated by stratified {estimate.n_folds}-fold cross-validation{repeats}{subjects}.",
        "Preprocessing, selection and the classifier (linear discriminant analysis with shrinkage) were fitted "
        "on each training part alone.",
        f"The baseline took the top {counted(estimate.rows['n_genes'].iloc[1], 'gene')} by signal-to-noise ratio "
        "in the same folds.",
    ]


def methods(findings: Findings) -> Html:
    settings = findings.settings | storable(findings.record["method_params"])
    values = [listing(value, 30) if isinstance(value, list) else str(value) for value in settings.values()]
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
    return section(
        "Methods",
        tag("p", " ".join([*_selection(findings), *_evaluation(findings), f"Software: {', '.join(versions)}."])),
        table(pd.DataFrame({"Setting": list(settings), "Value": values})),
    )
