"""One self-contained HTML page about a selection."""

from os import PathLike

from anndata import AnnData

from .._anndata.selection import one_action, reopen
from .._core.checks import check_count
from .._core.threads import threads
from ..io import write_whole
from . import sections
from .figures import figures
from .findings import Findings
from .html import page
from .methods import methods

__all__ = ["report"]


def report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    key: str | None = None,
    title: str | None = None,
    n_repeats: int | None = None,
    n_jobs: int | None = None,
) -> None:
    """Write one HTML page about a panel: the data, the genes, their honest accuracy, figures, errors and methods.

    The accuracy is that of the procedure that `roughgenes.tl.select` ran, repeated with the same settings in each of
    five folds (fewer if a class is small), beside that of as many genes of top SNR. Where there can be no honest
    estimate, the page says why. It has no script and loads nothing. ``adata`` is not changed.

    Parameters
    ----------
    adata
        An object on which `roughgenes.tl.select` has run, with all its genes.
    path
        The file to write, whole or not at all.
    key
        The ``key_added`` of `roughgenes.tl.select`.
    title
        The page's heading.
    n_repeats
        Of the folds. None takes 3 below 500 samples, and otherwise 1.
    n_jobs
        Folds at once; see `roughgenes.tl.evaluate`.
    """
    if n_repeats is not None:
        check_count("n_repeats", n_repeats)
    # The path is checked first, so that a wrong folder does not cost a cross-validation.
    with write_whole(path) as temporary, threads(n_jobs), one_action():
        findings = Findings.of(reopen(adata, key, allow_empty=True), key, n_repeats, n_jobs)
        parts = [sections.summary, sections.data, sections.panel, sections.accuracy, figures, sections.errors, methods]
        text = page(title or f"Gene panel for {findings.settings['groupby']}", [part(findings) for part in parts])
        temporary.write_text(text, encoding="utf-8", errors="replace")
