"""What released versions offered and saved goes on working.

`format_1.json` is what `describe_format` gave with commit 73e182f installed. It is never made again: a change of
format needs a new version number, and a way to load the old one. `format_2.json` is the same for the present format.
"""

import io
import json
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import playback
from pliant.addon.features.shot import settled, settling
from pliant.addon.run import jobs
from pliant.addon.run.run import Run

RELEASED = Path(__file__).resolve().parents[4] / "shared" / "released"
needs_releases = pytest.mark.skipif(not RELEASED.is_dir(), reason="the records in ../shared/released are absent")


@needs_releases
def test_released_scripts_and_files_still_work():
    check = [sys.executable, str(RELEASED / "release.py"), "check"]
    run = subprocess.run(check, capture_output=True, text=True, timeout=3600)
    assert run.returncode == 0 and "Both promises hold" in run.stdout, run.stdout + run.stderr


@needs_releases
def test_a_released_checkpoint_loads_and_steps_on(tmp_path):
    shutil.copytree(RELEASED / "73e182f", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in (tmp_path, *tmp_path.rglob("*")):
        path.chmod(0o755)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    saved = playback.folder_of(bpy.context.scene).checkpoint()
    run = Run(bpy.context.scene)
    try:
        jobs.drive(run.starting(saved), np.inf)
        loaded = run.state()
        assert saved["world/version"] == 1
        assert_things_unchanged(loaded, saved)
        soft = run.role_for(bpy.data.objects["Soft"]).body
        before = soft.positions.copy()
        jobs.drive(run.stepping(), np.inf)
        assert run.frame == 5 and run.world.time == pytest.approx(4 / 24)
        assert 0 < np.abs(soft.positions - before).max() < 0.1
    finally:
        run.close()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("solvers.geometry.primitives", "box"),
        ("solvers.mapping.transfer", "pinned_nodes"),
        ("solvers.formats.vtu_series", "VtuSeries"),
        ("solvers.formats.cells", "FormatNotice"),
        ("addon.cli", "main"),
    ],
)
def test_a_documented_module_imports(module, name):
    assert callable(getattr(import_module(f"pliant.{module}"), name))


def is_migrated(key):
    """Format 2 finds the implicit solver's contacts afresh, and packs a liquid's derivatives (test_sparse.py)."""
    return key.startswith("world/ImplicitSolver/") or key.endswith(("/plane 2", "/plane 3", "/plane 4"))


def assert_things_unchanged(loaded, saved):
    kept = [key for key in saved if key != "world/version" and not is_migrated(key)]
    assert [key for key in kept if key not in loaded or loaded[key].tobytes() != saved[key].tobytes()] == []


def pinned(version):
    return json.loads(Path(__file__).with_name(f"format_{version}.json").read_text())


def settled_state(obj):
    return dict(np.load(io.BytesIO(obj.pliant.shot["state"])))


def store_settled_state(obj, arrays):
    np.savez(file := io.BytesIO(), **arrays)
    del obj.pliant.shot["state"]  # Blender cuts bytes at the first zero when they replace others.
    obj.pliant.shot["state"] = file.getvalue()


def test_format_2_keeps_every_array_of_format_1_but_those_that_it_migrates():
    old, new = pinned(1), pinned(2)
    assert new["classes"] == old["classes"]
    changed = [key for key, kind in old["checkpoint"].items() if new["checkpoint"].get(key) != kind]
    assert [key for key in changed if not is_migrated(key)] == []


@pytest.mark.parametrize(("name", "add_role"), [("Hanging", pliant.add_soft_body), ("Rigid", pliant.add_rigid_body)])
def test_a_settled_state_of_format_1_loads_and_a_newer_one_is_refused(name, add_role, add, scene, monkeypatch):
    monkeypatch.setattr(settling, "MAX_SECONDS", 0.1)
    obj = add("cube", size=0.4, location=(0, 0, 1))
    add_role(obj, **({"target_tets": 40} if name == "Hanging" else {}))
    pliant.use_settled_state()
    old = {key: array for key, array in settled_state(obj).items() if key in pinned(1)["settled"][name]}

    store_settled_state(obj, old | {"version": np.array(1)})
    with pliant.simulate() as simulation:
        body, height = simulation[obj], simulation[obj].centre_of_mass[2]
        assert body.state()["motion/positions"].tobytes() == old["changes/0/motion/positions"].tobytes()
        simulation.step(2)
        assert body.centre_of_mass[2] < height < 0.99 and not simulation.world.notices

    store_settled_state(obj, old | {"version": np.array(settled.VERSION + 1)})
    with pliant.simulate() as simulation:
        assert simulation[obj].centre_of_mass[2] == pytest.approx(1)
        assert "Settle it again" in simulation.world.notices[0]


def test_checkpoints_and_settled_states_keep_format_2(monkeypatch, tmp_path):
    monkeypatch.setattr(settling, "MAX_SECONDS", 0.01)
    build_one_of_each()
    pliant.use_settled_state()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    pliant.bake()
    assert describe_format(tmp_path) == pinned(2)


def build_one_of_each():
    """Each kind of body, each kind of attachment, and pins on tets and on particles."""

    def cube(name, location, size=0.5):
        bpy.ops.mesh.primitive_cube_add(size=size, location=location)
        obj = bpy.context.object
        obj.name = name
        obj.vertex_groups.new(name="Top").add(
            [vertex.index for vertex in obj.data.vertices if vertex.co.z > 0], 1, "ADD"
        )
        return obj

    pliant.add_collider(cube("Floor", (0, 0, -10), 20))
    soft, hanging, rigid = cube("Soft", (0, 0, 1.3)), cube("Hanging", (0, 0, 0.8)), cube("Rigid", (0.5, 0, 1.3))
    pliant.add_soft_body(soft, target_tets=40, pin_group="Top")
    pliant.add_muscle(soft, "Pulse")
    pliant.add_skin(cube("Skin", (0, 0, 1.3), 0.4), soft)
    pliant.add_soft_body(hanging, target_tets=40)
    pliant.add_rigid_body(rigid)
    jelly, weight = cube("Jelly", (3, 0, 1.3)), cube("Weight", (3, 0, 0.8))
    pliant.add_mpm_body(jelly, preset="JELLY", target_particles=200, pin_group="Top")
    pliant.add_rigid_body(weight, density=100)
    for obj, to in ((hanging, soft), (rigid, soft), (jelly, weight)):
        pliant.attach(obj, to)
    pliant.add_mpm_body(cube("Sand", (2, 0, 0.3)), preset="SAND", target_particles=200)
    pliant.add_mpm_emitter(cube("Spout", (5, 0, 1)), across=4, speed=20)
    pliant.add_mpm_sink(cube("Drain", (5, 0, 0.3)))
    pliant.add_liquid_domain(cube("Tank", (0, 3, 1), 1), resolution=8)
    pliant.add_liquid(cube("Water", (0, 3, 1)))
    pliant.add_smoke_domain(cube("Room", (3, 3, 1), 1), resolution=8)
    pliant.add_smoke(cube("Vent", (3, 3, 0.8), 0.3))
    bpy.ops.object.armature_add(radius=0.5, location=(-2, 0, 1))
    robot = bpy.context.object
    pliant.add_robot(robot)
    pliant.set_joint(robot.pose.bones[0], kind="REVOLUTE", control="VELOCITY", speed=2)
    pliant.grow_skin(robot, 0.1, young=3e4, target_particles=200)
    bpy.context.scene.frame_end, bpy.context.scene.render.fps = 3, 240


def describe_format(folder):
    """The class names in the checkpoint under `folder`, and the kind and rank of every saved array."""

    def layout(arrays):
        return {key: f"{arrays[key].dtype.kind}{arrays[key].ndim}" for key in sorted(arrays)}

    (file,) = folder.rglob("checkpoint.npz")
    checkpoint = dict(np.load(file))
    states = {obj.name: settled_state(obj) for obj in bpy.data.objects if obj.pliant.shot.settled}
    return {
        "versions": sorted({int(checkpoint["world/version"]), *(int(state["version"]) for state in states.values())}),
        "classes": checkpoint["world/kinds"].tolist(),
        "checkpoint": layout(checkpoint),
        "settled": {name: layout(state) for name, state in states.items()},
    }
