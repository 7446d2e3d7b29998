from pathlib import Path

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import playback
from pliant.addon.cache import paths, vdb
from pliant.addon.outputs import volume


@pytest.fixture
def save():
    def save(path, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(path), **options)
        return path

    return save


@pytest.fixture
def every_kind(add, scene):
    """One tiny body for each kind of output, side by side along x and moving freely. Returns their names."""

    def named(name, x, size=1, primitive="cube", **options):
        obj = add(primitive, size=size, location=(x, 0, options.pop("z", 0)), **options)
        obj.name = name
        return obj

    pliant.add_soft_body(named("Soft", 0), target_tets=20, spin=(0, 0, 1))
    pliant.add_mpm_body(named("Sand", 3), preset="SAND", target_particles=64)
    pliant.add_rigid_body(named("Rigid", 6), spin=(1, 0, 0))
    pliant.add_liquid(named("Water", 9, z=0.4))
    pliant.add_liquid_domain(named("Tank", 9, 2), resolution=8)
    pliant.add_smoke(named("Fire", 13, z=-0.4), temperature=900)
    pliant.add_smoke_domain(named("Air", 13, 2), resolution=8)
    return ["Soft", "Sand", "Rigid", "Tank", "Air"]


@pytest.fixture
def seen(shown, grains):
    """seen(frame) gives what Blender shows of each of `every_kind`, whether Pliant is enabled or not."""

    def smoke(frame):
        bpy.context.scene.frame_set(frame)
        data = next(obj for obj in bpy.context.scene.objects if obj.type == "VOLUME")
        grids = data.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.grids
        grids.load()
        first = paths.absolute(data.data.filepath)
        if vdb.blender_can_read(first.parent):
            return _density(grids.frame_filepath)
        return _density(first.with_name(first.name.replace("000000.", f"{grids.frame:06d}.")))

    def seen(frame):
        objects = {obj.name.removeprefix("../In:flow/"): obj for obj in bpy.context.scene.objects}
        meshes = {name: shown(objects[name], frame) for name in ("Soft", "Rigid", "Tank")}
        return meshes | {"Sand": grains(objects["Sand"], frame)["position"], "Air": smoke(frame)}

    return seen


@pytest.fixture
def stored():
    """stored() gives the contents of the scene's bake. A VDB file has a random header, so there it is the density."""

    def stored():
        files = [file for file in playback.folder_of(bpy.context.scene).files() if file.name[0].isdigit()]
        whole = [file for file in files if file.suffix != ".partial"]
        return {file.name: _density(file).tobytes() if file.suffix == ".vdb" else file.read_bytes() for file in whole}

    return stored


@pytest.fixture
def top(shown):
    return lambda obj, frame: shown(obj, frame)[:, 2].max()


def _density(file):
    values = np.zeros((8, 8, 8), np.float32)
    with vdb.openable(Path(file)) as name:
        volume.openvdb().read(name, "density").copyToArray(values)
    return values
