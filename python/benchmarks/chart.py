"""Draws the ratios that `compare.py --json` wrote: chart.py RATIOS.json OUTPUT.png"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

PEERS = {"quadrants": "Quadrants 1.3.3", "numba": "Numba", "c": "tuned C"}


def main(source: str, output: str) -> None:
    rows = json.loads(Path(source).read_text())
    del rows["mean"]
    figure, axes = plt.subplots(figsize=(12, 3.8), layout="constrained")
    for shift, (peer, label) in enumerate(PEERS.items(), -1):
        bars = {at + 0.27 * shift: row[f"{peer} step"] for at, row in enumerate(rows.values()) if f"{peer} step" in row}
        axes.bar(list(bars), [ratio - 1 for ratio in bars.values()], 0.27, bottom=1, label=label)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(rows)), list(rows), rotation=35, ha="right")
    axes.set_ylabel("Our speed against")
    axes.legend(frameon=False, ncols=3)
    figure.savefig(output, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
