"""The first compile, in child processes."""

import io
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import bpy
import pliant
import pytest
from pliant.addon.core import preferences
from pliant.addon.run import compiling, stamps, warm
from pliant.addon.run.children import ChildProcess
from pliant.solvers.core import kernel_cache


@pytest.fixture(autouse=True)
def nothing_compiled(monkeypatch, tmp_path):
    """No stamps, eight cores and no thread limit."""
    monkeypatch.setattr(stamps, "_path", lambda name: tmp_path / name)
    monkeypatch.setattr(compiling, "_compiled", set())
    monkeypatch.setattr(compiling, "failure", "")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(preferences, "_override", 0)
    yield
    compiling.stop()


@pytest.fixture
def started(monkeypatch):
    """The children that were started, which run nothing, and go on until the test gives them an `exit_code`."""
    started = []

    class Child:
        exit_code, killed = None, False

        def __init__(self, calls):
            self.names = [module.rpartition(".")[2] for module, _, _ in calls]
            self.process = SimpleNamespace(poll=lambda: self.exit_code)
            started.append(self)

        def kill(self):
            self.killed = True

    monkeypatch.setattr(compiling, "ChildProcess", Child)
    return started


def processes():
    return [child.process for child in compiling._children]


def test_children_compile_side_by_side_and_once():
    steps = compiling.in_child({"smooth_mapping", "muscles"})
    next(steps)
    assert [process.poll() for process in processes()] == [None, None]
    list(steps)
    assert any(kernel_cache.root().rglob("*.nbc")) and not processes()
    compiling._compiled.clear()
    assert not compiling.start({"smooth_mapping", "muscles"})


def test_what_a_child_fails_to_compile_is_left_to_this_process_and_the_others_go_on():
    list(compiling.in_child({"absent", "muscles"}))
    assert "No module named" in compiling.failure and not compiling.start({"absent"})
    assert not compiling.busy() and not stamps.exists("absent") and stamps.exists("muscles")


def test_a_crash_is_reported_once_so_that_the_file_can_be_saved_first(monkeypatch):
    monkeypatch.setattr(ChildProcess, "__init__", crashing)
    with pytest.raises(pliant.PliantError, match=r"crashed.*Save your file"):
        list(compiling.in_child({"mpm"}))
    assert list(compiling.in_child({"mpm"})) == [] and not stamps.exists("mpm") and not processes()


def crashing(child, calls):
    code = 0xC0000005 if sys.platform == "win32" else -signal.SIGSEGV
    child.process = SimpleNamespace(poll=lambda: code, returncode=code, kill=int, wait=int)
    child._log = io.BytesIO()


@pytest.mark.parametrize("variable", ["PYTHONHOME", "PYTHONPATH"])
@pytest.mark.parametrize("in_blender", [False, True])
def test_a_child_ignores_the_stray_variables_that_blender_ignores(monkeypatch, tmp_path, variable, in_blender):
    (tmp_path / "json.py").write_text("raise SystemExit(3)")
    monkeypatch.setenv(variable, str(tmp_path))
    child = ChildProcess([("solvers.core.kernel_cache", "root", {})], in_blender=in_blender)
    assert "-I" in bpy.app.python_args and child.process.wait(120) == 0, child.failure_reason()
    child.kill()


def test_no_child_compiles_into_a_folder_that_cannot_keep_it(started, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv(kernel_cache.FOLDER_VARIABLE, str(tmp_path / "file" / "kernels"))
    assert not compiling.start({"mpm"}) and not started and "failed" in compiling.failure


DAMAGE = {
    "a kernel deleted": lambda kernel, stamp: kernel.unlink(),
    "a kernel cut short": lambda kernel, stamp: kernel.write_bytes(b"machine"),
    "the kernels' folder renamed": lambda kernel, stamp: kernel.parent.rename(kernel.parent.with_name("old")),
    "an empty stamp": lambda kernel, stamp: stamp.write_bytes(b""),
    "a stamp of noise": lambda kernel, stamp: stamp.write_bytes(b"\xff\x00\xfe{"),
    "a stamp of another shape": lambda kernel, stamp: stamp.write_bytes(b"[1]"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_child_mends_a_damaged_cache(started, monkeypatch, tmp_path, damage):
    monkeypatch.setenv(kernel_cache.FOLDER_VARIABLE, str(tmp_path))
    (kernel := tmp_path / "code" / "step.nbc").parent.mkdir()
    kernel.write_bytes(b"machine code")
    stamps.write("mpm")
    kernel.with_name("later.nbc").touch()
    assert stamps.exists("mpm")
    DAMAGE[damage](kernel, stamps._path("mpm"))
    assert compiling.start({"mpm"}) and [child.names for child in started] == [["mpm"]]
    started[0].exit_code = 0
    assert not compiling.start({"mpm"}) and stamps.exists("mpm")


def test_disabling_kills_every_child():
    compiling.start({"soft_body", "mpm"})
    both = processes()
    pliant.unregister()
    assert len(both) == 2 and all(process.poll() for process in both) and not stamps.exists("mpm")


def test_no_child_outlives_blender(tmp_path):
    script = (
        "import atexit, os, bpy, pliant; os.sched_getaffinity = lambda _: range(8);"
        "atexit.register(lambda: print('ended:', [process.poll() is not None for process in both], flush=True));"
        "pliant.register(); from pliant.addon.run import compiling; compiling.start({'soft_body', 'mpm'});"
        "both = [child.process for child in compiling._children]"
    )
    cold = os.environ | {kernel_cache.FOLDER_VARIABLE: str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", script], env=cold, capture_output=True, text=True, timeout=120)
    assert "ended: [True, True]" in run.stdout, run.stderr


@pytest.mark.parametrize(
    ("threads", "expected"),
    [
        (0, [["liquid", "smoke"], ["mpm"], ["soft_body", "targets"]]),
        (2, [["liquid", "smoke", "soft_body", "targets"], ["mpm"]]),
        (1, [["liquid", "smoke", "mpm", "soft_body", "targets"]]),
    ],
)
def test_each_group_has_one_child_within_the_thread_limit(started, threads, expected):
    preferences.override_threads(threads)
    for _ in range(2):
        assert compiling.start({"targets", "soft_body", "mpm", "smoke", "liquid"})
    assert [child.names for child in started] == expected


@pytest.mark.parametrize(("threads", "later"), [(0, "targets"), (1, "mpm")])
def test_a_module_waits_for_its_own_group_or_for_a_free_core(started, threads, later):
    preferences.override_threads(threads)
    compiling.start({"soft_body"})
    steps = compiling.in_child({later})
    next(steps)
    assert len(started) == 1
    started[0].exit_code = 0
    next(steps)
    started[1].exit_code = 0
    assert list(steps) == [] and started[1].names == [later] and stamps.exists("soft_body") and stamps.exists(later)


def test_the_next_job_takes_over_the_children_of_a_cancelled_one(started):
    cancelled = compiling.in_child({"soft_body", "mpm"})
    next(cancelled)
    cancelled.close()
    steps = compiling.in_child({"mpm"})
    next(steps)
    started[0].exit_code = 0
    assert list(steps) == [] and len(started) == 2 and compiling.busy() and not started[1].killed


def test_with_no_child_to_be_had_there_is_no_wait(monkeypatch):
    monkeypatch.setattr(sys, "executable", str(Path(__file__).with_name("no_such_python")))
    assert list(compiling.in_child({"soft_body", "mpm"})) == [] and not stamps.exists("mpm")


def test_the_groups_name_each_module_at_most_once():
    names = [name for group in warm.GROUPS for name in group]
    assert len(names) == len(set(names)) and all(find_spec(f"{warm.__name__}.{name}") for name in names)


SOURCE = """
def step(dt, mode="linear"):
    if dt < 0:
        raise PliantError(f"The step {dt} is negative. Don't.")
    return 2 * dt
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("is negative", "is below zero", True),
        ('(f"The step {dt} is negative. Don\'t.")', '(\n    \'It is "#1" of \'\n    f"many {dt}."\n  )', True),
        ("    if dt", '    """Takes a step.\n\n    In "seconds".\n    """\n    if dt', True),
        ("2 * dt", '2 * dt  # It\'s "twice".', True),
        ("2 * dt", "3 * dt", False),
        ('"linear"', '"quadratic"', False),
        ("    return", "        return", False),
    ],
)
def test_only_code_changes_a_stamp(old, new, same):
    assert old in SOURCE
    assert (stamps.without_prose(SOURCE.replace(old, new)) == stamps.without_prose(SOURCE)) == same
