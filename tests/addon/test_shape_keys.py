import json

import bpy
import numpy as np
import pliant
import pytest


def play_gltf(path, time):
    """The morphed vertices of a file's one mesh. Blender's importer would keep the bpy wheel from exiting."""
    gltf, data = json.loads(path.read_text()), path.with_suffix(".bin").read_bytes()

    def floats(index):
        view = gltf["bufferViews"][gltf["accessors"][index]["bufferView"]]
        return np.frombuffer(data, "<f4", view["byteLength"] // 4, view.get("byteOffset", 0))

    primitive, sampler = gltf["meshes"][0]["primitives"][0], gltf["animations"][0]["samplers"][0]
    times = floats(sampler["input"])
    weights = floats(sampler["output"]).reshape(len(times), -1)[np.abs(times - time).argmin()]
    targets = zip(weights, primitive["targets"], strict=True)
    morph = sum(weight * floats(target["POSITION"]) for weight, target in targets if weight)
    return (floats(primitive["attributes"]["POSITION"]) + morph).reshape(-1, 3) + gltf["nodes"][0]["translation"]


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
    options = {"export_format": "GLTF_SEPARATE", "export_yup": False, "export_try_sparse_sk": False}
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "jelly.gltf"), **options)
    exported = play_gltf(tmp_path / "jelly.gltf", 7 / 24)
    assert np.linalg.norm(exported[:, None] - baked[7], axis=2).min(axis=1).max() < 1e-4


def test_it_needs_a_bake(jelly):
    with pytest.raises(pliant.PliantError, match='"Cube" has no bake'):
        pliant.bake_to_keyframes(jelly)
