"""Time roughgenes beside its peers, in one run. docs/speed.md holds the results.

The parts: methods (functions and scikit-learn), interfaces (command line and start-up), readers, r, scale.
"""

import argparse
import sys
import warnings

import interfaces
import pandas as pd
import r_bridge
import reading
import scale
from jobs import jobs
from shapes import SHAPES
from timing import best_time, peak_megabytes, time_in_r

PARTS = ("methods", "interfaces", "readers", "r", "scale")


def _figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def method_tables(shapes, only):
    """Our time and extra memory; then the peer's time over ours, in bold where it misses the target."""
    ours, ratios = {}, {}
    for shape in shapes:
        adata = SHAPES[shape]()
        for job in jobs(adata):
            if only and job.name.split(",")[0] not in only:
                continue
            seconds = best_time(job.ours)
            ours.setdefault(job.name, {})[shape] = f"{_figure(1e3 * seconds)} ({peak_megabytes(job.ours):.0f})"
            print(shape, job.name, ours[job.name][shape], file=sys.stderr)
            if job.peer is not None:
                ratio = (time_in_r(job.peer, adata) if isinstance(job.peer, str) else best_time(job.peer)) / seconds
                row = ratios.setdefault(job.name, {"peer": job.peer_name, "target": f"{job.target:.2g}"})
                row[shape] = f"**{_figure(ratio)}**" if ratio < job.target else _figure(ratio)
    return [pd.DataFrame(table).T.fillna("") for table in (ours, ratios)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--jobs", nargs="+", help="only these jobs of the part 'methods'")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = {
        "methods": lambda: method_tables(arguments.shapes, arguments.jobs),
        "interfaces": interfaces.tables,
        "readers": lambda: [reading.table()],
        "r": lambda: [r_bridge.table()],
        "scale": scale.tables,
    }
    for part in arguments.parts:
        for table in tables[part]():
            print(table.round(3).to_markdown(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
