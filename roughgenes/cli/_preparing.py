"""The commands that write data for the others to read."""

import logging
from pathlib import Path

from anndata import AnnData

import roughgenes as rg

from .._core.checks import listing
from .._core.options import option
from ._inputs import Options, given, keywords, read

log = logging.getLogger("roughgenes")


def _save(adata: AnnData, options: Options) -> None:
    adata.write_h5ad(options["output"])
    columns = listing(adata.obs.columns) or "none"
    log.info("The new file has %d samples and %d genes. Columns of the samples: %s.", *adata.shape, columns)


def convert(options: Options) -> None:
    adata = read(options)
    if "impute" in options:
        rg.pp.impute(adata, method=options["impute"], **given(options, ["n_neighbors", "layer"]))
    if "collapse" in options:
        adata = rg.pp.collapse_genes(adata, options["collapse"], **keywords(rg.pp.collapse_genes, options))
    _save(adata, options)


def pseudobulk(options: Options) -> None:
    _save(rg.pp.pseudobulk(read(options), options["subject"], **keywords(rg.pp.pseudobulk, options)), options)


def join(options: Options) -> None:
    files = options["files"]
    names = options.get("names", [Path(file.removesuffix(".gz")).stem for file in files])
    if not len(files) == len(names) == len(set(names)):
        raise ValueError(f"Each of the {len(files)} files needs a name of its own. Give them with {option('names')}.")
    sheets = options.get("labels", [None])
    if len(sheets) == 1:
        sheets = sheets * len(files)
    if len(sheets) != len(files):
        raise ValueError(f"{option('labels')} needs one file, or one for each of the {len(files)} studies.")
    studies = {
        name: read(options | {"file": file, "labels": sheet})
        for name, file, sheet in zip(names, files, sheets, strict=True)
    }
    _save(rg.pp.join_studies(studies, **keywords(rg.pp.join_studies, options)), options)
