"""The levels that Surface Detail chooses, and the shape that it keeps."""

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.scene import meshes


def measures(obj):
    """The longest edge over the size, the area, and the number of triangles, of what Blender shows."""
    with meshes.mesh_of(obj.evaluated_get(bpy.context.evaluated_depsgraph_get())) as mesh:
        points, triangles = meshes.positions(mesh).astype(float), meshes.triangles(mesh)
        ends = points[np.array([edge.vertices for edge in mesh.edges])]
    corners = points[triangles]
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1).sum() / 2
    return np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).max() / np.ptp(points, axis=0).max(), area, len(triangles)


def assert_refined(obj, longest):
    before = measures(obj)
    bpy.ops.pliant.add_soft_body()
    after = measures(obj)
    assert after[0] < longest < before[0] and after[2] < 60_000
    assert after[1] == pytest.approx(before[1], rel=1e-3)


@pytest.mark.parametrize(("bevel", "resolution"), [(0.007, 4), (0, 12), (0.007, 12)])
@pytest.mark.parametrize("letter", "GSOTB")
def test_the_long_faces_of_letters_are_split(letter, bevel, resolution):
    bpy.ops.object.text_add()
    text = bpy.context.object.data
    text.body, text.size, text.extrude, text.bevel_depth, text.resolution_u = letter, 0.17, 0.02, bevel, resolution
    bpy.ops.object.convert(target="MESH")
    assert_refined(bpy.context.object, 0.3 if letter == "B" else 0.18)


@pytest.mark.parametrize("kind", ["text", "curve"])
def test_text_and_curves_get_detail_as_they_are(kind, scene):
    bpy.ops.object.text_add() if kind == "text" else bpy.ops.curve.primitive_bezier_circle_add()
    obj, scene.frame_end = bpy.context.object, 3
    obj.data.extrude = 0.15
    if kind == "text":
        obj.data.body = "G"
    else:
        obj.data.dimensions, obj.data.fill_mode = "2D", "BOTH"
    assert_refined(obj, 0.18)
    obj.pliant.soft_body.target_tets, before = 200, measures(obj)
    assert pliant.bake() == []
    scene.frame_set(3)
    assert measures(obj) == pytest.approx(before, rel=1e-3)
    with meshes.mesh_of(obj.evaluated_get(bpy.context.evaluated_depsgraph_get())) as mesh:
        assert meshes.positions(mesh)[:, 2].max() == pytest.approx(0.15 - 9.81 / 2 / 144, abs=0.01)


def test_a_metaball_gets_none():
    bpy.ops.object.metaball_add()
    bpy.ops.pliant.add_soft_body()
    assert bpy.context.object.pliant.soft_body.detail == 0
    bpy.context.object.pliant.soft_body.detail = 2
    assert not bpy.data.node_groups


def test_the_flat_sides_of_a_bevelled_cube_are_split(add):
    cube = add("cube")
    cube.modifiers.new("Bevel", "BEVEL").segments = 4
    assert_refined(cube, 0.125)


@pytest.mark.parametrize(
    ("primitive", "levels"), [("cube", 4), ("cylinder", 3), ("monkey", 0), ("torus", 0), ("uv_sphere", 0)]
)
def test_even_meshes_get_what_their_size_asks_for(primitive, levels, add):
    obj = add(primitive)
    bpy.ops.pliant.add_soft_body()
    assert obj.pliant.soft_body.detail == levels


@pytest.mark.parametrize("is_rigged", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_concave_n_gons_do_not_fold_over(seed, is_rigged, add, rigged):
    """A prism whose ends are a C of random width."""
    random, prism = np.random.default_rng(seed), add("cube")
    angles = np.linspace(0, random.uniform(3.5, 5.5), random.integers(4, 12))
    arc = np.c_[np.cos(angles), np.sin(angles)]
    outline = np.vstack([arc, random.uniform(0.5, 0.8) * arc[::-1]])
    count = len(outline)
    sides = [(k, (k + 1) % count, count + (k + 1) % count, count + k) for k in range(count)]
    prism.data.clear_geometry()
    prism.data.from_pydata(
        [(x, y, z) for z in (0, 0.5) for x, y in outline], [], [*sides, range(count)[::-1], range(count, 2 * count)]
    )
    if is_rigged:
        rigged(prism)
    area = measures(prism)[1]
    pliant.add_soft_body(prism, detail=2)
    assert measures(prism)[1] == pytest.approx(area, rel=1e-5)


def test_convex_n_gons_are_cut_from_their_middle(add, shown):
    cylinder = add("cylinder", vertices=8)
    pliant.add_soft_body(cylinder, detail=1)
    assert len(shown(cylinder)) == 16 + 24 + 10
