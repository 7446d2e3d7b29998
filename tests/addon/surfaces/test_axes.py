"""The axes and the scale of imported and exported tets."""

import itertools

import bpy
import pliant
import pytest
from pliant import solvers as ps
from pliant.solvers.formats.vtu_series import VtuSeries
from pliant.solvers.geometry.primitives import tet_box

AXES = ["X", "Y", "Z", "NEGATIVE_X", "NEGATIVE_Y", "NEGATIVE_Z"]
MESH = tet_box((10, 20, 30), (110, 220, 330), (1, 1, 1))


@pytest.fixture
def file(tmp_path):
    return VtuSeries(tmp_path / "block").add(0, MESH.points, MESH.tets)


def test_tets_land_where_blender_puts_an_obj_with_the_same_options(file, shown):
    file.with_suffix(".obj").write_text("".join(f"v {x} {y} {z}\n" for x, y, z in MESH.points))
    for forward, up in (pair for pair in itertools.product(AXES, AXES) if pair[0][-1] != pair[1][-1]):
        options = {"forward_axis": forward, "up_axis": up, "global_scale": 0.001}
        bpy.ops.pliant.import_tets(filepath=str(file), **options)
        tets = shown(bpy.context.object)
        bpy.ops.wm.obj_import(filepath=str(file.with_suffix(".obj")), **options)
        assert tets == pytest.approx(shown(bpy.context.object), abs=1e-6)


def test_an_export_goes_back_to_the_file_s_axes(file, tmp_path):
    axes = {"forward_axis": "NEGATIVE_Z", "up_axis": "Y"}
    pliant.import_tets(file, global_scale=0.001, **axes)
    pliant.bake()
    bpy.ops.pliant.export_vtu(filepath=str(tmp_path / "out.pvd"), global_scale=1000, **axes)
    first, last = (ps.read_tets(tmp_path / "out" / f"00000{index}.vtu").points for index in (0, 5))
    assert first == pytest.approx(MESH.points, abs=1e-3)
    assert (last - first).mean(axis=0) == pytest.approx((0, -213, 0), abs=10)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"up_axis": "-Y"}, "along one line"), ({"up_axis": "W"}, "up axis is 'W'"), ({"global_scale": 0}, "scale")],
)
def test_bad_options_add_nothing(options, words, file, census):
    before = census()
    with pytest.raises(pliant.PliantError, match=words):
        pliant.import_tets(file, **options)
    assert census() == before


@pytest.mark.parametrize("axes", [{}, {"forward_axis": "NEGATIVE_Z", "up_axis": "Y"}])
def test_the_liver_and_its_obj_land_together_or_the_bake_says_why_not(axes, shared_data, scene):
    body = pliant.import_tets(shared_data / "meshes" / "liver.msh", **axes).id_data
    bpy.ops.wm.obj_import(filepath=str(shared_data / "meshes" / "liver-smooth.obj"))
    pliant.add_skin(bpy.context.object, body, touches=False)
    scene.frame_end = 2
    assert ["with its axes and scale" in notice for notice in pliant.bake()] == [True] * (not axes)
