"""Physics against closed forms, experiments and other programs: what the tests measure, at their tolerances.

Arguments name the tests to run in place of all of tests/solvers.
"""

import math
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import FIGURES_VARIABLE, figure, group, run_and_exit

ROOT = Path(__file__).resolve().parents[1]
COLUMNS = 3


class Subject(NamedTuple):
    title: str
    paths: str  # A regular expression for its tests' paths. The first subject that matches takes the test.
    compared: str


SUBJECTS = [
    Subject(
        "Soft bodies (FEM)",
        r"/fem/|/implicit/|/materials/",
        "Against SOFA's stored results on the same tets, with its material model and integrator, as a share of the\n"
        "greatest displacement; and against closed forms for a bent beam, a ringing bar, a muscle and rubbers.",
    ),
    Subject(
        "Particle bodies (MPM)",
        r"/mpm/",
        "Against closed forms, experiments on collapsing sand, and Genesis's stored results on the same particles.",
    ),
    Subject(
        "Rigid bodies and robots",
        r"/rigid/",
        "Against MuJoCo, which reads the same URDF text in the same run.",
    ),
    Subject(
        "Robots in soft skin",
        r"/hybrid/",
        "The two-link arm of Genesis's tutorial, against the motion that its joints are asked for. Nothing here is\n"
        "compared with Genesis's own result.",
    ),
    Subject(
        "Contact between solids",
        r"/contact/|solid_pairs",
        "Total momentum before and after a collision, and the weight that one kind of body hands on to another.",
    ),
    Subject(
        "Bodies in liquid",
        r"/fluid/.*coupling",
        "Against Archimedes' principle, Stokes' law, the drag of a sphere, and the momentum before a splash.",
    ),
    Subject(
        "Liquid and smoke",
        r"/fluid/",
        "Against Martin and Moyce's dam break, Rayleigh's drop, Ghia's cavity, Nusselt's film, hydrostatics, "
        "and the volume poured in.",
    ),
    Subject(
        "Sensors",
        r"/sensors/",
        "Against the weight that each support must bear, the momentum of a landing, and the stress in a column.",
    ),
    Subject("Other figures", r"", "Each is compared with what its row names."),
]
# The starts of the labels of figures that the method itself makes small. The manual says why, for each.
BY_CONSTRUCTION = (
    "Two soft balls head on, momentum",
    "Momentum lost when two solids meet",
    "Soft spin of ten turns a second",
    "Spin of one turn a second",
    "MPM in free flight",
    "MPM scene shifted",
    "FEM muscle cube",
    "MPM muscle cube",
    "Still tank",
    "Sunk ",
    "Shaken cup",
)


class Collector:
    """A pytest plugin that runs only the tests with the `measured` or `plotted` fixture, and keeps their results."""

    def __init__(self):
        self.figures, self.plots = {subject: {} for subject in SUBJECTS}, {}

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if {"measured", "plotted"} & set(item.fixturenames)]

    def pytest_runtest_logreport(self, report):
        for kind, content in report.user_properties if report.when == "call" else ():
            if kind == "figure":
                label, value, *rest = content
                subject = next(each for each in SUBJECTS if re.search(each.paths, report.nodeid.split("::")[0]))
                self.figures[subject].setdefault((label, *rest), []).append(value)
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
    tests = sys.argv[1:] or [str(ROOT / "tests" / "solvers")]
    code = pytest.main([*tests, "-q", "-p", "no:cacheprovider"], plugins=[collector])
    for subject, figures in collector.figures.items():
        if figures:
            group(subject.title, subject.compared)
        for (label, unit, at_least, at_most), values in figures.items():
            marked = f"{label} (by construction)" if label.startswith(BY_CONSTRUCTION) else label
            figure(marked, values, unit, at_least=at_least, at_most=at_most)
    if FIGURES_VARIABLE in os.environ and not code:
        draw(collector.plots, ROOT / "docs" / "images" / "validation.png")
    return code


if __name__ == "__main__":
    run_and_exit(main)
