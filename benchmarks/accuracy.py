"""Physics against closed forms, experiments and other programs: what the tests measure, at their tolerances."""

import math
import os
import sys
from pathlib import Path

import pytest
from harness import FIGURES_VARIABLE, figure

ROOT = Path(__file__).resolve().parents[1]
COLUMNS = 3


class Collector:
    """A pytest plugin that runs only the tests with the `measured` or `plotted` fixture, and keeps their results."""

    def __init__(self):
        self.figures, self.plots = {}, {}

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if {"measured", "plotted"} & set(item.fixturenames)]

    def pytest_runtest_logreport(self, report):
        for kind, content in report.user_properties if report.when == "call" else ():
            if kind == "figure":
                label, value, *rest = content
                self.figures.setdefault((label, *rest), []).append(value)
            elif kind == "plot":
                self.plots.setdefault(tuple(content[:3]), {}).update(content[3])


def draw(plots, path):
    from matplotlib.figure import Figure

    rows = math.ceil(len(plots) / COLUMNS)
    sheet = Figure(figsize=(4 * COLUMNS, 3 * rows), layout="constrained")
    for index, ((title, x_label, y_label), curves) in enumerate(plots.items(), 1):
        axes = sheet.add_subplot(rows, COLUMNS, index, title=title, xlabel=x_label, ylabel=y_label)
        for name, (x, y) in curves.items():
            if name.startswith("Pliant"):
                axes.plot(x, y, label=name)
            else:
                axes.plot(x, y, "o", mfc="none", ms=4, markevery=max(1, len(x) // 30), label=name)
        axes.legend(fontsize=8)
    sheet.savefig(path, dpi=80)


def main():
    collector = Collector()
    code = pytest.main([str(ROOT / "tests" / "solvers"), "-q", "-p", "no:cacheprovider"], plugins=[collector])
    for (label, unit, at_least, at_most), values in collector.figures.items():
        figure(label, values, unit, at_least=at_least, at_most=at_most)
    if FIGURES_VARIABLE in os.environ:
        draw(collector.plots, ROOT / "docs" / "images" / "validation.png")
    return code


if __name__ == "__main__":
    sys.exit(main())
