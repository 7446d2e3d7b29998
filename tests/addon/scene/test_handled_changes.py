"""Whatever a frame handler changes, its bake is current at every frame, and an edit still puts it out of date."""

import bpy
import pliant
import pytest
from pliant.addon.bake import playback
from pliant.addon.scene import fingerprint

CHANGES = {
    "vertex": lambda floor, t: setattr(floor.data.vertices[0].co, "z", t),
    "modifier": lambda floor, t: setattr(floor.modifiers[0], "strength", t),
    "shape key": lambda floor, t: setattr(floor.data.shape_keys.key_blocks[1], "value", t),
    "setting": lambda floor, t: setattr(floor.pliant.collider, "friction", t),
    "setting that leaves its default": lambda floor, t: setattr(floor.pliant.collider, "restitution", t),
    "setting that comes to its default": lambda floor, t: setattr(floor.pliant.collider, "restitution", 0.5 * (not t)),
    "delta": lambda floor, t: setattr(floor.delta_location, "x", t),
    "gravity": lambda _, t: setattr(bpy.context.scene.gravity, "x", t),
    "one frame only": lambda floor, t: setattr(floor.modifiers[0], "mid_level", float(t == 0.02)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_bake_is_current_at_any_frame_and_resumes(change, scene, floor, add):
    pliant.add_rigid_body(crate := add("cube", size=0.3, location=(0, 0, 2)))
    floor.modifiers.new("Push", "DISPLACE")
    for _ in range(2 * (change == "shape key")):
        floor.shape_key_add()
    bpy.app.handlers.frame_change_pre.append(lambda scene, *_: CHANGES[change](floor, (scene.frame_current - 1) / 100))
    scene.frame_set(4)
    for resume, scene.frame_end in ((False, 5), (True, 7)):
        pliant.bake(resume=resume)
        baked = playback.folder_of(scene).manifest.fingerprint
        assert {scene.frame_set(frame) or fingerprint.of_scene(scene) for frame in range(1, 9)} == {baked}
    crate.pliant.rigid_body.friction = 0.9
    assert fingerprint.of_scene(scene) != baked
