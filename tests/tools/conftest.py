import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def tool(monkeypatch):
    """Imports a script from tools/ by name."""
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module
