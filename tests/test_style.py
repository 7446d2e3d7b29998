"""The rules of docs/contributing.md that ruff cannot check."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
MOST_POSITIONAL_ARGUMENTS = 8
MOST_FILES_IN_A_FOLDER = 15


@pytest.fixture(scope="module")
def source():
    layers = ("solvers", "addon", "operators", "panels", "learning")
    files = [file for layer in layers for file in (ROOT / layer).rglob("*.py") if file.name != "__init__.py"]
    assert len(files) > 200
    return {file.relative_to(ROOT): list(ast.walk(ast.parse(file.read_bytes()))) for file in files}


def test_functions_take_few_positional_arguments(source):
    faults = [
        f"{path}:{node.lineno}: {node.name}"
        for path, nodes in source.items()
        for node in nodes
        if isinstance(node, ast.FunctionDef)
        and len({each.arg for each in node.args.posonlyargs + node.args.args} - {"self", "cls"})
        > MOST_POSITIONAL_ARGUMENTS
    ]
    assert not faults, "\n".join(faults)


def test_folders_can_be_seen_at_a_glance(source):
    counts = Counter(path.parent for path in source)
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES_IN_A_FOLDER} == {}


@pytest.mark.parametrize("name", ["prange", "parallel_kernel", "intrinsic", "njit"])
def test_threads_and_intrinsics_stay_in_the_kernels_folder(source, name):
    users = {
        "solvers/kernels" if path.is_relative_to("solvers/kernels") else path.as_posix()
        for path, nodes in source.items()
        if any(name in (getattr(node, "id", None), getattr(node, "attr", None)) for node in nodes)
    }
    assert users == {"solvers/kernels"}
