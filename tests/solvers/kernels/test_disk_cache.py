import os
import subprocess
import sys

import pytest
from pliant.solvers.kernels.digest import function_digest
from pliant.solvers.kernels.jit import kernel

CALLEE = '''
from typing import NamedTuple
from pliant.solvers.kernels.jit import inlined

FACTOR = {factor}

class Pair(NamedTuple):
    {fields[0]}: float
    {fields[1]}: float

def refuse():
    raise ValueError("{message}")

@inlined
def scale(value):
    """{message}"""
    return FACTOR {operator} value
'''
CALLER = """{padding}
from pliant.solvers.kernels.jit import kernel
from .{module} import Pair, refuse, scale

@kernel
def first_scaled(pair):
    return scale(pair.first)

print(first_scaled(Pair(first=3.0, second=5.0)), len(first_scaled.stats.cache_misses))
"""
PLAIN = {"factor": 2, "fields": ("first", "second"), "message": "No.", "operator": "*", "padding": ""}
PLAIN["module"] = "callee"


@pytest.fixture
def run(tmp_path):
    """Writes a small package with these edits, and gives its kernel's result and how often that compiled."""
    (tmp_path / "toy").mkdir()
    environment = os.environ | {"PLIANT_KERNEL_CACHE": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(**edits):
        for stale in (tmp_path / "toy").iterdir():
            stale.unlink()
        for name, text in {(PLAIN | edits)["module"]: CALLEE, "caller": CALLER}.items():
            (tmp_path / "toy" / f"{name}.py").write_text(text.format(**PLAIN | edits))
        command = [sys.executable, "-m", "toy.caller"]
        result, compiles = subprocess.check_output(command, cwd=tmp_path, env=environment).split()
        return float(result), int(compiles)

    return run


def test_a_kernel_is_compiled_again_only_when_its_machine_code_could_change(run):
    assert run() == (6, 1)
    assert run(message="Another wording.", padding="# A comment.\n\n") == (6, 0)
    assert run(factor=4) == (12, 1)
    assert run(operator="+") == (5, 1)
    assert run(module="moved") == (6, 1)
    assert run(fields=("second", "first")) == (6, 1)


def test_a_damaged_file_is_rebuilt(run, tmp_path):
    run()
    (file,) = (tmp_path / "cache").rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:-100])
    assert [run(), run()] == [(6, 1), (6, 0)]


def doubled(value):
    return 2 * value


def put_a_folder_in_its_place(file):
    file.unlink()
    file.mkdir()


@pytest.mark.parametrize(
    ("damage", "later_compiles"),
    [
        (lambda file: file.write_bytes(b""), 0),
        (lambda file: file.write_bytes(bytes(file.stat().st_size)), 0),
        (lambda file: file.write_bytes(file.read_bytes() + b"\n"), 0),
        (lambda file: file.write_bytes(file.read_bytes().replace(b"doubled", b"doublet", 1)), 0),
        (put_a_folder_in_its_place, 1),
    ],
)
def test_no_kind_of_damage_reaches_the_result(tmp_path, monkeypatch, damage, later_compiles):
    def compiles():
        compiled = kernel(doubled)
        assert compiled(4) == 8
        return len(compiled.stats.cache_misses)

    monkeypatch.setenv("PLIANT_KERNEL_CACHE", str(tmp_path))
    compiles()
    damage(*tmp_path.rglob("*.nbc"))
    assert [compiles(), compiles()] == [1, later_compiles] and not any(tmp_path.rglob("*.partial"))


def engine_digests():
    import pkgutil
    from importlib import import_module

    from numba.core.dispatcher import Dispatcher
    from pliant import solvers

    for module in pkgutil.walk_packages(solvers.__path__, "pliant.solvers."):
        for name, value in sorted(vars(import_module(module.name)).items()):
            if isinstance(compiled := getattr(value, "dispatcher", value), Dispatcher):
                yield f"{module.name}.{name} {function_digest(compiled.py_func)}"


def test_every_kernel_has_the_same_digest_in_another_process():
    theirs = subprocess.check_output([sys.executable, __file__], text=True).splitlines()
    assert len(theirs) > 200
    assert theirs == list(engine_digests())


if __name__ == "__main__":
    print("\n".join(engine_digests()))
