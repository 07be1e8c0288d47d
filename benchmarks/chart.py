"""Draw docs/performance.svg from the first table of docs/performance.md."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"


def main():
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = re.search(r"^\|.*?(?=\n\n)", page, re.DOTALL | re.MULTILINE)[0]
    header, _, *lines = ([cell.strip() for cell in n.split("|")[1:-1]] for n in table.split("\n"))
    figure = Figure((7.5, 0.36 * len(lines) + 1), layout="constrained")
    axes = figure.subplots()
    for column, shift, colour in [(2, -0.2, "#0072b2"), (3, 0.2, "#e69f00")]:
        ratios = [float(re.search(r"[\d.]+", line[column])[0]) for line in lines]
        places, widths = [n + shift for n in range(len(lines))], [ratio - 1 for ratio in ratios]
        bars = axes.barh(places, widths, 0.38, left=1, color=colour, label=header[column])
        axes.bar_label(bars, [f"{ratio:g}×" for ratio in ratios], padding=3, fontsize=8)
    axes.set_yticks(range(len(lines)), [line[0].replace("`", "") for line in lines])
    axes.set(xscale="log", xlim=(1, 9), xlabel="Times as fast as the best peer")
    axes.set_xticks([1, 2, 3, 5], [1, 2, 3, 5])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastsim"}):
        figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
