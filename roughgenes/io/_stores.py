"""AnnData's own files: h5ad and zarr."""

from pathlib import Path

import anndata as ad
import h5py

from ._messages import CUT_SHORT


def read_h5ad(path: Path, backed: bool) -> ad.AnnData:
    try:
        with h5py.File(path, "r") as file:
            if not {"obs", "var"} <= file.keys():
                raise ValueError("is an HDF5 file but not AnnData; read it with scanpy and save it as h5ad")
        return ad.read_h5ad(path, backed="r" if backed else None)
    except OSError as error:
        raise ValueError(f"cannot be opened ({error}): another program is writing it, or {CUT_SHORT}") from error


def read_zarr(path: Path, backed: bool) -> ad.AnnData:
    if not ((path / "obs").is_dir() and (path / "var").is_dir()):
        raise ValueError("is a folder but not an AnnData zarr store; name a file in it")
    if not backed:
        return ad.read_zarr(path)
    import zarr

    try:
        import dask  # noqa: F401
    except ImportError:
        raise ValueError("opening a zarr store lazily needs Dask; install roughgenes[dask]") from None
    store = zarr.open_group(path, mode="r")
    small = {key: ad.io.read_elem(store[key]) for key in ("obs", "var", "uns", "obsm", "varm") if key in store}
    names = list(zarr.open_group(path / "layers", mode="r")) if "layers" in store else []
    layers = {name: ad.experimental.read_elem_lazy(store[f"layers/{name}"]) for name in names}
    return ad.AnnData(ad.experimental.read_elem_lazy(store["X"]) if "X" in store else None, layers=layers, **small)
