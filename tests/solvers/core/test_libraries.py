"""Another add-on's Numba, llvmlite, NumPy or SciPy is named, where it would end in a traceback."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pliant
import pytest
from pliant.solvers.core import libraries

ROOT = Path(pliant.__file__).parent


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder into which Blender unpacks every extension's wheels."""
    folder = tmp_path / "extensions" / ".local" / "lib" / "python3.11" / "site-packages"
    folder.mkdir(parents=True)
    libraries.load()
    monkeypatch.syspath_prepend(folder)
    return folder


@pytest.fixture
def unpack(site, monkeypatch):
    def unpack(name, version, source=""):
        (site / f"{name}-{version}.dist-info").mkdir()
        (site / name).mkdir()
        (site / name / "__init__.py").write_text(f"__version__ = {version!r}\n{source}")
        monkeypatch.delitem(sys.modules, name)

    return unpack


def install(site, name, *wheels):
    (folder := site.parents[3] / "user_default" / name.split()[0]).mkdir(parents=True)
    files = [f"./wheels/{wheel}-cp311-cp311-win_amd64.whl" for wheel in wheels]
    (folder / "blender_manifest.toml").write_text(f'name = "{name}"\nwheels = {files}', "utf-8")


@pytest.mark.parametrize(("name", "version"), [("numba", "0.61.2"), ("numba", "0.680.0"), ("llvmlite", "0.51.0rc1")])
def test_the_extension_that_brings_another_series_is_named(site, unpack, name, version):
    unpack(name, version)
    install(site, "Océan Waves", f"{name}-{version}", "pillow-11.0")
    install(site, "Outvoted", f"{name}-0.1.0")
    install(site, 'Damaged "manifest', f"{name}-{version}")
    with pytest.raises(pliant.PliantError, match=f"needs {name} {libraries.SERIES[name]}, but {version}") as error:
        libraries.load()
    assert f'The extension "Océan Waves" brings {name} {version}. Uninstall' in str(error.value)


def test_a_copy_that_no_extension_brought_is_named_by_its_folder(site, unpack):
    unpack("numba", "0.59.0")
    with pytest.raises(pliant.PliantError, match=f"0.59.0 was loaded from .{re.escape(str(site))}.*Remove that copy"):
        libraries.load()


@pytest.mark.parametrize("fault", ["ImportError", "ValueError", "AttributeError", "OSError"])
def test_a_library_that_another_numpy_breaks_is_named_with_that_numpys_extension(site, unpack, fault):
    unpack("scipy", "1.15.3", f"raise {fault}('numpy.dtype size changed')")
    with pytest.raises(pliant.PliantError, match=r"scipy: numpy\.dtype size changed.*Install the zip"):
        libraries.load()
    (site / "numpy-3.0.0.dist-info").mkdir()
    install(site, "Scans", "numpy-3.0.0")
    with pytest.raises(pliant.PliantError, match=r'"Scans" brings numpy 3\.0\.0'):
        libraries.load()


def test_the_engine_checks_before_it_builds_a_kernel(site, unpack):
    unpack("numba", "0.61.2")
    script = f"import sys; sys.path.insert(0, {str(site)!r}); from pliant import solvers; solvers.FemBody"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "PliantError: Pliant needs numba" in run.stderr.splitlines()[-1]


def test_the_series_are_those_that_are_shipped():
    pins = (ROOT / "tools" / "pins.txt").read_text()
    assert all(f"\n{name}=={series}." in pins for name, series in libraries.SERIES.items())
    ranges = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(each.startswith(f"numba>={libraries.SERIES['numba']},<") for each in ranges)
