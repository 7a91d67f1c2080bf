"""Time and peak extra memory of `rg.read`, beside `pandas.read_csv` with its defaults.

Run with `python benchmarks/reading.py`. Memory is read from /proc, so it needs Linux.
"""

import argparse
import gzip
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from roughgenes.io import read

FORMATS = ("csv", "wide.csv", "counts.csv", "gaps.csv", "r.csv", "csv.gz", "gct")


def write_matrix(folder, file_format="csv", shape=(1000, 20_000), seed=0):
    """Write a seeded samples x genes matrix in one of `FORMATS`; return its path and values.

    Genes are in rows, except in `wide.csv`. Values have 4 decimals, except in `counts.csv` and in `r.csv`,
    which has R's quotes and 15 digits. In `gaps.csv`, 5% of them are NA.
    """
    rng = np.random.default_rng(seed)
    if file_format == "counts.csv":
        values = rng.negative_binomial(2, 0.01, shape)
    else:
        values = rng.normal(8, 2, shape).round(14 if file_format == "r.csv" else 4)
    if file_format == "gaps.csv":
        values[rng.random(shape) < 0.05] = np.nan
    quote = '"' * (file_format == "r.csv")
    samples, genes = ([f"{quote}{kind}{n}{quote}" for n in range(size)] for kind, size in zip("sg", shape, strict=True))
    header, names, rows = (genes, samples, values) if file_format == "wide.csv" else (samples, genes, values.T)
    separator, corner = ",", "id"
    if file_format == "gct":
        separator, corner = "\t", f"#1.2\n{shape[1]}\t{shape[0]}\nName\tDescription"
        names = [f"{name}\tna" for name in names]
    path = Path(folder, f"matrix.{file_format}")
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        print(corner, *header, sep=separator, file=file)
        for name, row in zip(names, rows, strict=True):
            print(name, separator.join(map(str, row.tolist())).replace("nan", "NA"), sep=separator, file=file)
    return path, values


def _resident_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _run(reader, path, options):
    before, start = _resident_megabytes("VmRSS"), time.perf_counter()
    reader(path, **options)
    return time.perf_counter() - start, _resident_megabytes("VmHWM") - before


def measure(reader, path, repeats=3, **options):
    """The best time in seconds and the highest peak of extra memory in MB, each run in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        seconds, memory = zip(*(pool.submit(_run, reader, path, options).result() for _ in range(repeats)), strict=True)
    return min(seconds), max(memory)


def main(formats=FORMATS[:2], shape=(1000, 20_000), repeats=3):
    """Print and return a row for each format. Peak memory includes the float32 matrix itself."""
    rows = {}
    for file_format in formats:
        with tempfile.TemporaryDirectory() as folder:
            path, values = write_matrix(folder, file_format, shape)
            seconds, memory = measure(read, path, repeats, genes_in="columns" if file_format == "wide.csv" else None)
            layout = {"sep": "\t", "skiprows": 2} if file_format == "gct" else {}
            pandas_seconds, pandas_memory = measure(pd.read_csv, path, repeats, **layout)
        rows[file_format] = {
            "seconds": seconds,
            "pandas_seconds": pandas_seconds,
            "speedup": pandas_seconds / seconds,
            "peak_mb": memory,
            "pandas_peak_mb": pandas_memory,
            "peak_over_matrix": memory * 1e6 / (4 * values.size),
        }
    table = pd.DataFrame(rows).T
    print(table.round(2).to_string())
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS[:2])
    parser.add_argument("--shape", nargs=2, type=int, default=(1000, 20_000), metavar=("SAMPLES", "GENES"))
    parser.add_argument("--repeats", type=int, default=3)
    main(**vars(parser.parse_args()))
