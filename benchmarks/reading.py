"""Time and extra memory of `rg.read`, beside the usual reader of each format."""

import gzip
import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy.io import arff
from timing import in_new_process

import roughgenes as rg


def _pandas(**options):
    return "read_csv", lambda path: pd.read_csv(path, **options)


PEERS = {
    **dict.fromkeys(["csv", "wide.csv", "counts.csv", "gaps.csv", "r.csv", "csv.gz"], _pandas()),
    "gct": _pandas(sep="\t", skiprows=2),
    "res": _pandas(sep="\t", skiprows=3, header=None),
    "geo.txt": _pandas(sep="\t", comment="!"),
    "featurecounts.txt": _pandas(sep="\t", skiprows=1),
    "arff": ("SciPy's loadarff", arff.loadarff),
    "xlsx": ("read_excel with calamine", lambda path: pd.read_excel(path, engine="calamine")),
    "parquet": ("read_parquet", pd.read_parquet),
    "h5ad": ("read_h5ad", ad.read_h5ad),
}


def _lines(file_format, values):
    """Genes are in rows, except in `wide.csv` and ARFF."""
    (n, p), quote = values.shape, '"' * (file_format == "r.csv")
    samples, genes = ([f"{quote}{kind}{i}{quote}" for i in range(size)] for kind, size in (("s", n), ("g", p)))
    head, names, rows, separator, foot = ",".join(["id", *samples]), genes, values.T, ",", ""
    tabbed = "\t".join(samples)
    if file_format == "wide.csv":
        head, names, rows = ",".join(["id", *genes]), samples, values
    elif file_format == "arff":
        head = "\n".join(["@RELATION x", "@ATTRIBUTE class {a,b}", *(f"@ATTRIBUTE {g} REAL" for g in genes), "@DATA"])
        names, rows = ["ab"[i % 2] for i in range(n)], values
    elif file_format == "gct":
        head, names, separator = f"#1.2\n{p}\t{n}\nName\tDescription\t{tabbed}", [f"{g}\tna" for g in genes], "\t"
    elif file_format == "res":
        head = "Description\tAccession\t" + "\t\t".join(samples) + f"\n\t\n{p}"
        names, separator = [f"na\t{g}" for g in genes], "\tP\t"
    elif file_format == "geo.txt":
        head = f'!Series_title\t"x"\n!Sample_geo_accession\t{tabbed}\n!series_matrix_table_begin\nID_REF\t{tabbed}'
        separator, foot = "\t", "!series_matrix_table_end\n"
    elif file_format == "featurecounts.txt":
        head = f"# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t{tabbed}"
        names, separator = [f"{g}\t1\t1\t900\t+\t900" for g in genes], "\t"
    yield head + "\n"
    for name, row in zip(names, rows, strict=True):
        cells = separator.join(map(str, row.tolist())).replace("nan", "NA")
        yield f"{name}{separator[0]}{cells}{separator[:-1]}\n"
    yield foot


def write_matrix(path, file_format):
    """1,000 x 20,000 (xlsx: 100 x 10,000), with 4 decimals. `r.csv` has R's 15 digits, and `gaps.csv` 5% NA."""
    rng, shape = np.random.default_rng(0), (100, 10_000) if file_format == "xlsx" else (1000, 20_000)
    values = rng.normal(8, 2, shape).round(14 if file_format == "r.csv" else 4)
    if "counts" in file_format or file_format == "res":
        values = rng.negative_binomial(2, 0.01, shape)
    if file_format == "gaps.csv":
        values[rng.random(shape) < 0.05] = np.nan
    if file_format == "h5ad":
        ad.AnnData(values.astype("f4")).write_h5ad(path)
    elif file_format in ("xlsx", "parquet"):
        frame = pd.DataFrame(values.T).add_prefix("s").add_prefix("g", axis=0)
        (frame.to_excel if file_format == "xlsx" else frame.to_parquet)(path)
    else:
        with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
            file.writelines(_lines(file_format, values))


def _reader(file_format, path, is_peer):
    read, genes_in = rg.read, "columns" if file_format == "wide.csv" else None
    return lambda: PEERS[file_format][1](path) if is_peer else read(path, genes_in=genes_in)


def table(repeats=3):
    rows = {}
    for file_format, (peer_name, _) in PEERS.items():
        with tempfile.TemporaryDirectory() as folder:
            write_matrix(path := Path(folder, f"matrix.{file_format}"), file_format)
            # In turn, so that both meet the same load.
            runs = [in_new_process(_reader, file_format, path, is_peer) for is_peer in [False, True] * repeats]
        ours = pd.DataFrame(runs[::2])
        peer = pd.DataFrame(runs[1::2])
        seconds = ours["seconds"].min()
        rows[file_format] = {"seconds": round(seconds, 2), "extra MB": round(ours["extra MB"].max()), "peer": peer_name}
        rows[file_format]["peer's time over ours"] = round(peer["seconds"].min() / seconds, 1)
    return pd.DataFrame(rows).T
