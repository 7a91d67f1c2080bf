"""Time roughgenes beside its peers, in one run. docs/speed.md holds the results.

The parts: methods (functions and scikit-learn), interfaces (command line and start-up), readers, r, scale.
"""

import argparse
import sys
import warnings

import numpy as np
import pandas as pd
from jobs import jobs
from shapes import SHAPES
from timing import best_time, peak_megabytes, time_in_r

PARTS = ("methods", "interfaces", "readers", "r", "scale")


def methods(shapes, only):
    rows = []
    for shape in shapes:
        adata = SHAPES[shape]()
        for job in jobs(adata):
            if only and job.name.split(",")[0] not in only:
                continue
            ours, peer = best_time(job.ours), np.nan
            if job.peer is not None:
                peer = time_in_r(job.peer, adata) if isinstance(job.peer, str) else best_time(job.peer)
            row = {"shape": shape, "job": job.name, "ms": 1e3 * ours, "peak MB": peak_megabytes(job.ours)}
            row |= {"peer": job.peer_name, "peer ms": 1e3 * peer, "ratio": peer / ours}
            rows.append(row | {"missed": "MISSED" if peer / ours < job.target else ""})
            print(
                *(f"{cell:.1f}" if isinstance(cell, float) else cell for cell in rows[-1].values()),
                sep="\t",
                file=sys.stderr,
            )
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--jobs", nargs="+", help="only these jobs of the part 'methods'")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if "methods" in arguments.parts:
        print(methods(arguments.shapes, arguments.jobs).round(2).to_csv(index=False))


if __name__ == "__main__":
    main()
