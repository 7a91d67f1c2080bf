"""Small public sets that come with the package. ``NOTICE.md`` beside them has their credits and licences."""

from pathlib import Path

import anndata as ad

__all__ = ["chiaretti", "chiaretti_relapse", "golub"]


def golub() -> ad.AnnData:
    """Leukaemia: 38 samples x 3,051 genes, logged; ``obs["label"]`` is ALL (27) or AML (11).

    The training set of Golub et al. (1999), Science 286:531, as prepared in Bioconductor's multtest (LGPL).

    Returns
    -------
    A new AnnData with samples in rows.

    Examples
    --------
    >>> import roughgenes as rg
    >>> rg.datasets.golub().obs["label"].value_counts().to_dict()
    {'ALL': 27, 'AML': 11}
    """
    return ad.read_h5ad(Path(__file__).with_name("golub.h5ad"))


def chiaretti() -> ad.AnnData:
    """B-cell leukaemia: 79 samples x 4,000 genes, logged; ``obs["label"]`` is BCR/ABL (37) or NEG (42).

    From Chiaretti et al. (2004), Blood 103:2771, as prepared in Bioconductor's ALL (Artistic-2.0), cut to the most
    variable probes without regard to the labels. ``obs`` also has ``sex``, ``age`` and ``stage``.

    Returns
    -------
    A new AnnData with samples in rows.

    Examples
    --------
    >>> import roughgenes as rg
    >>> rg.datasets.chiaretti().obs["label"].value_counts().to_dict()
    {'NEG': 42, 'BCR/ABL': 37}
    """
    return ad.read_h5ad(Path(__file__).with_name("chiaretti.h5ad"))


def chiaretti_relapse() -> ad.AnnData:
    """Acute lymphoblastic leukaemia: 88 samples x 4,000 genes, logged, with the time from remission to relapse.

    ``obs["days"]`` runs from complete remission to the date last seen, and ``obs["relapsed"]`` is true for the 64
    patients who had relapsed by then. The source and the cut are as in `chiaretti`, but with B- and T-cell samples:
    all that have both dates. ``obs`` also has ``sex``, ``age``, ``lineage`` and ``fusion``.

    Returns
    -------
    A new AnnData with samples in rows.

    Examples
    --------
    >>> import roughgenes as rg
    >>> int(rg.datasets.chiaretti_relapse().obs["relapsed"].sum())
    64
    """
    return ad.read_h5ad(Path(__file__).with_name("chiaretti_relapse.h5ad"))
