"""A plot for R: saved to a file, or as pixels for its graphics device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .._core.figures import detached_axes
from ..io import write_whole


def figure_for_r(
    plot: Callable[..., Any], adata: AnnData, *, dpi: float, file: str | None, room: Sequence[float], **options: Any
) -> dict[str, Any] | None:
    """The plot chooses its own shape, so that its text fits. The pixels fill `room`, in inches, at `dpi`."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure = plot(adata, ax=detached_axes(), **options).figure
    if file is not None:
        with write_whole(file) as temporary:
            figure.savefig(temporary, dpi=dpi)
        return None
    figure.set_dpi(dpi * min(np.divide(room, figure.get_size_inches())))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba()).view(np.int32)  # by row, as R's nativeRaster is
    return {"pixels": pixels.ravel(), "dim": pixels.shape[:2]}
