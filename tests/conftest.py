from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the reference data in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture
def measured(record_property):
    """Asserts that a figure is within its bounds, and hands it to `benchmarks/accuracy.py` for the manual."""

    def measured(label, value, unit="", *, at_least=None, at_most=None):
        record_property("figure", [label, float(value), unit, at_least, at_most])
        assert at_least is None or value >= at_least, label
        assert at_most is None or value <= at_most, label
        assert at_least is not None or at_most is not None

    return measured


@pytest.fixture
def plotted(record_property):
    """Hands (x, y) curves, by name, to `benchmarks/accuracy.py`. Names that start with "Pliant" are drawn as lines."""

    def plotted(title, x_label, y_label, curves):
        plain = {name: [[float(value) for value in values] for values in curve] for name, curve in curves.items()}
        record_property("plot", [title, x_label, y_label, plain])

    return plotted
