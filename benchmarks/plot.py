"""Draw error against throughput from the files that `python -m benchmarks --json` wrote."""

import argparse
import json
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from benchmarks.results import Results, Row
from benchmarks.settings import ENGINES, Setting

_COLORS = dict(zip(ENGINES, ("#c2410c", "#1d4ed8", "#047857", "#6b7280", "#7e22ce"), strict=True))


def read(path: Path) -> Results:
    data = json.loads(path.read_text())
    rows = [Row(**row | {"setting": Setting(**row["setting"])}) for row in data["rows"]]
    return Results(**data | {"rows": rows, "latencies": []})


def draw(runs: list[Results]) -> Figure:
    figure = Figure(figsize=(4.2 * len(runs), 3.8), layout="constrained")
    for panel, results in zip(figure.subplots(1, len(runs), squeeze=False)[0], runs, strict=True):
        for engine, color in _COLORS.items():
            variants = groupby(results.stable(engine), lambda row: row.setting.variant)
            for index, rows in enumerate(list(group) for _, group in variants):
                points = [(results.speed(row), row.error) for row in rows]
                label = None if index else engine
                panel.loglog(*zip(*points, strict=True), "o-", color=color, ms=4, label=label)
                for row, point in zip(rows, points, strict=True) if index == 0 else ():
                    offset = {"xytext": (4, -9), "textcoords": "offset points"}
                    panel.annotate(f"x{row.setting.substeps}", point, color=color, size=8, **offset)
        title = f"{results.model}, {results.worlds:,} worlds"
        panel.set(title=title, xlabel="world-seconds per second", ylabel="RMS error")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.tick_params(which="minor", labelbottom=False)
        panel.margins(x=0.1)
        panel.grid(alpha=0.3)
    figure.axes[0].legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("--output", type=Path, default="speed.png", help="default: %(default)s")
    args = parser.parse_args()
    draw(list(map(read, args.runs))).savefig(args.output, dpi=90)


if __name__ == "__main__":
    main()
