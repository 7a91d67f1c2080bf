"""The plots as images inside the page."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

from anndata import AnnData

from .. import pl
from .._core.figures import detached_axes
from .findings import Findings
from .html import Html, image, section, tag

_CAPTIONS: dict[Callable[..., Any], str] = {
    pl.evaluation: "Balanced accuracy by panel size. Picking the best size from this curve makes its value too good.",
    pl.frequency: "How often each gene was chosen across the folds. Low shares mean that other genes do as well.",
    pl.heatmap: "The panel's genes by sample. Genes chosen on these samples show a pattern even in noise.",
    pl.expression: "Expression by class: median, quartiles, and 5th to 95th percentile.",
    pl.samples: "The samples in the panel's space. Hollow ones have a neighbour of another class.",
    pl.dependency: "Dependency as genes are added. Only the gap to shuffled labels means anything.",
    pl.scores: "Distinctiveness against independence. A gene's score is the area of its rectangle.",
    pl.sorted_scores: "The scores from the highest down. Only the method disind chooses by them.",
    pl.snr: "Genes by band of signal-to-noise ratio.",
    pl.volcano: "The fold changes and p-values that came with the data, with the panel marked.",
}


def _figure(plot: Callable[..., Any], adata: AnnData, **options: Any) -> Html:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
        figure = plot(adata, ax=detached_axes(), **options).figure
        figure.savefig(svg := BytesIO(), format="svg", dpi=150, metadata={"Date": None})
    # As an image, not inline: a browser runs nothing inside an SVG image.
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return tag("figure", image(source, _CAPTIONS[plot]), tag("figcaption", _CAPTIONS[plot]))


def figures(findings: Findings) -> Html:
    adata, drawn = findings.adata, []
    if (estimate := findings.estimate) is not None:
        drawn.append(_figure(pl.evaluation, adata, key=estimate.key))
        if estimate.rows["mean_genes"].iloc[0]:
            drawn.append(_figure(pl.frequency, adata, key=estimate.key, panel_key=findings.key, n_top=20))
    plots: list[Any] = [pl.heatmap, pl.expression, pl.samples, pl.dependency] if findings.n_genes else []
    plots += [pl.scores, pl.sorted_scores, pl.snr] + [pl.volcano] * ({"logFC", "P.Value"} <= set(adata.var))
    drawn += [_figure(plot, adata, key=findings.key) for plot in plots]
    return section("Figures", tag("div", *drawn, class_="figures"))
