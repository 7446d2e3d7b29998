import bpy
import numpy as np
import pliant
import pytest


def test_keys_match_the_bake_and_survive_gltf(jelly, floor, scene, shown, tmp_path):
    jelly.scale, jelly.rotation_euler.z = (-1, 1, 1), 0.4
    jelly.modifiers.new("Subdivision", "SUBSURF")
    scene.frame_end = 8
    pliant.bake()
    baked = {frame: shown(jelly, frame) for frame in (1, 4, 7, 8)}
    copy = pliant.bake_to_keyframes(jelly, step=3)
    assert not copy.modifiers and not copy.pliant.role and len(copy.data.shape_keys.key_blocks) == 5
    assert all(face.normal.dot(face.center) > 0 for face in copy.data.polygons)
    for frame, points in baked.items():
        np.testing.assert_allclose(shown(copy, frame), points, atol=1e-5)
    np.testing.assert_allclose(shown(copy, 2), (2 * baked[1] + baked[4]) / 3, atol=1e-5)

    bpy.data.batch_remove([jelly, floor])
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "jelly.glb"))
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "jelly.glb"))
    back = shown(bpy.data.objects["Cube Keyframes"], 7)
    assert np.linalg.norm(back[:, None] - baked[7], axis=2).min(axis=1).max() < 1e-4


def test_it_needs_a_bake(jelly):
    with pytest.raises(pliant.PliantError, match='"Cube" has no bake'):
        pliant.bake_to_keyframes(jelly)
