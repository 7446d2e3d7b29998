"""A text's letters and an instancer's copies fall as soft bodies. The bake is retimed, saved, and tried anew."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler


def scenario(user):
    text, scatter = _set_up(user)
    for obj, place in ((text, 3), (scatter, 2)):
        yield from user.select(obj)
        yield from user.screenshot(f"roles_of_{obj.name}")
        yield from user.click("pliant.add_soft_body")
        yield from user.choose("pliant.soft_body.bodies", place)
        obj.pliant.soft_body.target_tets = 60
    yield from user.bake()
    scene = bpy.context.scene
    user.notes["pieces"] = [obj.pliant.soft_body.cache_pieces for obj in (text, scatter)]
    user.notes["notices"] = user.module("addon.bake.summary").of_scene(scene).notices
    baked = {frame: _shown(user, frame) for frame in (1, 4, 12)}
    user.notes["lowest"] = {frame: points[:, 2].min() for frame, points in baked.items()}
    yield from user.screenshot("pieces")

    def plays(frame, baked_frame):
        return bool(np.allclose(_shown(user, frame), baked[baked_frame], atol=1e-4))

    with user.opened("Playback"):
        yield from user.type("pliant.playback.offset", 3)
        user.notes["offset"] = plays(7, 4) and plays(2, 1)
        yield from user.type("pliant.playback.speed", 0.5)
        user.notes["slowed"] = plays(10, 4)
        yield from user.click_field("pliant.playback.use_curve")
        user.notes["by a curve"] = scene.pliant.playback.use_curve and plays(10, 4)
        yield from user.screenshot("playback")

    with user.in_viewport():
        bpy.ops.wm.save_as_mainfile(filepath=str(Path(__file__).with_name("titles.blend")))
    scene.gravity.z = -1
    yield from user.bake()
    user.notes["the trial differs"] = not plays(10, 4)
    yield from user.screenshot("trial")
    with user.in_viewport():
        bpy.ops.wm.revert_mainfile()
    yield from user.wait(3)
    user.notes["the saved file plays"] = plays(10, 4)
    yield from user.screenshot("reverted")


def _shown(user, frame):
    """The vertices of every visible object that plays the bake."""
    players = [obj for obj in bpy.context.visible_objects if any(m.type == "MESH_CACHE" for m in obj.modifiers)]
    assert len(players) == 2
    return np.concatenate([user.shown(obj, frame) for obj in sorted(players, key=lambda obj: obj.name)])


def _set_up(user):
    bpy.context.scene.frame_end = 12
    with user.in_viewport():
        bpy.data.batch_remove(list(bpy.data.objects))
        bpy.ops.mesh.primitive_plane_add(size=9)
        user.module().add_collider(bpy.context.object)
        bpy.ops.object.text_add(location=(-1, -1, 0.4), rotation=(1.3, 0.1, 0))
        text = bpy.context.object
        bpy.ops.mesh.primitive_plane_add(size=1, location=(0, 1, 0.6))
        scatter = bpy.context.object
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=2, radius=0.2)
        bpy.context.object.parent = scatter
    text.data.body, text.data.extrude, text.data.resolution_u = "SOFT", 0.1, 4
    scatter.name, scatter.instance_type = "Scatter", "VERTS"
    view = user.area.spaces.active.region_3d
    view.view_location, view.view_distance = (0, 0, 0.3), 5
    view.view_rotation = Euler((1.15, 0, 0.3)).to_quaternion()
    return text, scatter
