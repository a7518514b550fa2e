"""Draws docs/images/speed.svg from the last results of the training and generation benchmarks."""

import json

from matplotlib import pyplot

from benchmarks.harness import DATA_SETS, RESULTS, ROOT

# For each benchmark: the columns of the bars' labels, of their lengths and of the case, and then the cases to draw.
PANELS = {
    "training": ("Trainer", "Examples/s", "Case", ("t5-small", "flan-t5-small")),
    "generation": ("Engine", "Rows/s", "Data", tuple(DATA_SETS)),
}

if __name__ == "__main__":
    pyplot.rcParams |= {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "gistline"}
    figure, grid = pyplot.subplots(2, 2, figsize=(9, 3.2), sharey="row", layout="constrained")
    for axes_row, (benchmark, (label, speed, case_column, cases)) in zip(grid, PANELS.items(), strict=True):
        results = json.loads((RESULTS / f"{benchmark}.json").read_text())
        for axes, case in zip(axes_row, cases, strict=True):
            rows = [row for row in reversed(results) if row[case_column] == case]
            colours = ["#3554d1" if "gistline" in row[label] else "#b4bac6" for row in rows]
            bars = axes.barh([row[label] for row in rows], [row[speed] for row in rows], color=colours)
            axes.bar_label(bars, fmt="%.1f", padding=3)
            axes.set_title(f"{benchmark.title()}: {case}, {speed.lower()}", loc="left", fontsize=9, weight="bold")
            axes.spines[["top", "right", "bottom"]].set_visible(False)
            axes.set_xticks([])
            axes.margins(x=0.1)
    figure.savefig(ROOT / "docs" / "images" / "speed.svg", metadata={"Date": None, "Creator": None})
