"""Files saved by this release must open in later ones. Add to what is pinned here; never change it."""

import json
import struct
from pathlib import Path

import bpy
import numpy as np
import pliant
from pliant.addon.bake import playback
from pliant.addon.cache import cache_folder, pc2, ply
from pliant.addon.core import properties, settings
from pliant.addon.features.shot import settled
from pliant.solvers.core import world

SETTINGS = Path(__file__).with_name("settings_format_1.json")
MANIFEST = {
    "version": 1,
    "first_frame": 5,
    "frames": 2,
    "fingerprint": "0123456789abcdef",
    "stems": {"000_Cube": "Cube"},
    "kept": {"001_Sand": "bake_00000000/000_Sand"},
}
PC2 = b"POINTCACHE2\0" + struct.pack("<iiffi6f", 1, 1, 0, 1, 2, 1, 2, 3, 4, 5, 6)
PLY = (
    b"ply\nformat binary_little_endian 1.0\nelement vertex 3\n"
    b"property float x\nproperty float y\nproperty float z\nproperty float vx\n"
    b"element face 1\nproperty list uchar int vertex_indices\nend_header\n"
) + struct.pack("<12fB3i", *range(12), 3, 0, 1, 2)


def saved_settings():
    """{path: type}, with each choice of an enum under its number, since that is what a .blend stores."""
    found = {}

    def visit(path, fields):
        for field in fields:
            name = f"{path}.{field.identifier}"
            if (
                field.type in ("POINTER", "COLLECTION")
                and getattr(field.fixed_type.base, "identifier", "") == "PropertyGroup"
            ):
                visit(name, settings.fields(field.fixed_type))
            elif field.type == "ENUM":
                found[name] = " ".join(f"{item.value}={item.identifier}" for item in field.enum_items)
            else:
                found[name] = field.type

    for owner in (bpy.types.Object, bpy.types.Scene, bpy.types.PoseBone):
        visit(owner.__name__, [field for field in owner.bl_rna.properties if field.identifier.startswith("pliant")])
    return found


def test_the_versions_are_those_in_the_manual():
    page = (Path(__file__).resolve().parents[3] / "docs" / "cache-format.md").read_text(encoding="utf-8")
    versions = {
        "Cache": cache_folder.CACHE_VERSION,
        "Settings": properties.FORMAT_VERSION,
        "Solver state": world.STATE_VERSION,
        "Settled state": settled.VERSION,
    }
    assert list(versions.values()) == [1, 1, 2, 1], (
        "A new format needs a way to read the old one, and a test of that here"
    )
    assert all(f"| {name} | {version} |" in page for name, version in versions.items())


def test_every_saved_setting_keeps_its_name_its_type_and_its_numbers():
    now = saved_settings()
    pinned = json.loads(SETTINGS.read_text())
    assert [name for name, was in pinned.items() if name not in now or set(was.split()) - set(now[name].split())] == []


def test_a_cache_of_format_1_is_read_and_freed(scene, save, tmp_path):
    save(tmp_path / "shot.blend")
    path = tmp_path / "pliant_cache" / "shot" / "bake_0a1b2c3d"
    path.mkdir(parents=True)
    (path / "pliant_bake.json").write_text(json.dumps(MANIFEST))
    (path / "000_Cube.pc2").write_bytes(PC2)
    (path / "001_Sand_000000.ply").write_bytes(PLY)
    np.savez(path / "checkpoint.npz", frame=6)
    scene.pliant.cache_folder = "//pliant_cache/shot/bake_0a1b2c3d"

    folder = playback.folder_of(scene)
    assert folder.manifest.last_frame == 6 and folder.checkpoint()["frame"] == 6
    assert folder.kept_as("bake_00000000", "000_Sand") == "001_Sand"
    assert pc2.read(path / "000_Cube.pc2", 1).tolist() == [[4, 5, 6]]
    columns, triangles = ply.read(path / "001_Sand_000000.ply")
    assert columns["vx"].tolist() == [3, 7, 11] and triangles.tolist() == [[0, 1, 2]]
    pliant.free_bake()
    assert not (tmp_path / "pliant_cache").exists()


def test_what_is_written_is_still_format_1(jelly, scene, tmp_path):
    for index, point in enumerate([(1, 2, 3), (4, 5, 6)]):
        pc2.write(tmp_path / "a.pc2", index, np.array([point]))
    table = dict(zip(("x", "y", "z", "vx"), np.arange(12).reshape(3, 4).T, strict=True))
    ply.write(tmp_path / "a.ply", table, np.array([[0, 1, 2]]))
    assert (tmp_path / "a.pc2").read_bytes() == PC2 and (tmp_path / "a.ply").read_bytes() == PLY

    pliant.bake()
    assert json.loads((playback.folder_of(scene).path / "pliant_bake.json").read_text()).keys() == MANIFEST.keys()
    reader, nodes = jelly.modifiers
    assert reader.name == "Pliant Cache" and nodes.node_group["pliant_purpose"] == "result"
    assert {"Pliant Folder", "Stem", "Sample", "Range"} <= set(nodes.node_group.nodes.keys())
