"""The STL, OBJ, COLLADA and glTF files that URDF links are made of."""

import base64
import json
import os
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pliant import solvers as ps
from pliant.solvers.formats.robots.polygons import triangulate
from pliant.solvers.formats.robots.urdf_meshes import read_mesh
from pliant.solvers.geometry.primitives import box
from pliant.solvers.geometry.triangles import area_vectors, cone_volumes

VERTICES, TRIANGLES = box((0, 0, 0), (1, 2, 3))
QUADS = np.column_stack([TRIANGLES[0::2], TRIANGLES[1::2, 2]])


def words(values):
    return " ".join(map(str, np.ravel(values)))


def dae(faces, nodes='<node><instance_geometry url="#g"/></node>', metres=1):
    return f"""<?xml version="1.0"?><COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema">
<asset><unit meter="{metres}"/><up_axis>Y_UP</up_axis></asset>
<library_effects><effect id="e"><phong><diffuse><color>1 0.5 0 1</color></diffuse></phong></effect></library_effects>
<library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
<library_geometries><geometry id="g"><mesh><source id="s"><float_array>{words(VERTICES)}</float_array></source>
<vertices id="v"><input semantic="POSITION" source="#s"/></vertices>{faces}</mesh></geometry></library_geometries>
<library_nodes><node id="part"><instance_geometry url="#g"><bind_material>
<instance_material symbol="paint" target="#m"/></bind_material></instance_geometry></node></library_nodes>
<library_visual_scenes><visual_scene id="scene">{nodes}</visual_scene></library_visual_scenes></COLLADA>"""


def gltf(uri, nodes=({"mesh": 0},), primitive=(), **more):
    """The box, with y up, and with a vertex for each corner of each face, between which other numbers lie."""
    indices = {"bufferView": 1, "componentType": 5123, "count": 36, "type": "SCALAR"}
    positions = {"bufferView": 0, "byteOffset": 4, "componentType": 5126, "count": 36, "type": "VEC3"}
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": list(nodes),
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "material": 0, **dict(primitive)}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0.5, 0, 1]}}],
        "accessors": [positions, indices],
        "bufferViews": [
            {"buffer": 0, "byteLength": 576, "byteStride": 16},
            {"buffer": 0, "byteOffset": 576, "byteLength": 72},
        ],
        "buffers": [{"byteLength": len(BUFFER)} | ({"uri": uri} if uri else {})],
    } | more


def glb(document):
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(BUFFER), b"BIN") + BUFFER
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


# Each vertex follows what would be a byte-order mark in a text file.
BUFFER = b"".join(b"\xff\xfe.." + struct.pack("<3f", x, z, -y) for x, y, z in VERTICES[TRIANGLES.ravel()])
BUFFER += np.arange(36, dtype="<u2").tobytes()
EMBEDDED = "data:application/octet-stream;base64," + base64.b64encode(BUFFER).decode()
INPUT = '<input semantic="VERTEX" source="#v" offset="0"/>'
DAE_TRIANGLES = f'<triangles material="paint">{INPUT}<p>{words(TRIANGLES)}</p></triangles>'
FACETS = ["".join(f"vertex {words(corner)}\n" for corner in corners) for corners in VERTICES[TRIANGLES]]
TEXTS = {
    "text.stl": "solid box\n"
    + "".join(f"facet normal 0 0 0\nouter loop\n{facet}endloop\nendfacet\n" for facet in FACETS)
    + "endsolid box\n",
    "quads.obj": "# box\nmtllib none.mtl\n"
    + "".join(f"v {words(vertex)} 1 1 1\n" for vertex in VERTICES)
    + "vn 0 0 1\nl 1 2\n"
    + "".join(f"f {a + 1}//1 {b - 8}/1/1 \\\n {c + 1} {d + 1}\n" for a, b, c, d in QUADS),
    "triangles.dae": dae(DAE_TRIANGLES),
    "polylist.dae": dae(
        '<polylist><input semantic="NORMAL" offset="0"/><input semantic="VERTEX" source="#v" offset="1"/>'
        f"<vcount>4 4 4 4 4 4</vcount><p>{words([(99, corner) for corner in QUADS.ravel()])}</p></polylist>"
    ),
    "polygons.dae": dae(f"<polygons>{INPUT}{''.join(f'<p>{words(quad)}</p>' for quad in QUADS)}</polygons>"),
    "strips.dae": dae(f"<tristrips>{INPUT}{''.join(f'<p>{words(q[[0, 1, 3, 2]])}</p>' for q in QUADS)}</tristrips>"),
    "embedded.gltf": json.dumps(gltf(EMBEDDED), indent=1),
    "external.GLTF": json.dumps(gltf("b%C3%BCffer%201.bin"), indent=1),
}
FILES = {name: text.encode() for name, text in TEXTS.items()}
FILES["binary.STL"] = struct.pack("<80sI", b"solid, and yet binary", 12) + b"".join(
    struct.pack("<12fH", 0, 0, 0, *corners.ravel(), 0) for corners in VERTICES[TRIANGLES]
)
FILES["binary.glb"] = glb(gltf(None))
FILES["wrongly named.stl"] = FILES["quads.obj"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meshes")
    (folder / "büffer 1.bin").write_bytes(BUFFER)

    def read(name, data):
        (folder / name).write_bytes(data)
        return read_mesh(folder / name)

    return read


def volume(vertices, triangles, _colour):
    return cone_volumes(vertices, triangles, np.zeros(3)).sum()


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_box(read, name):
    (part,) = read(name, FILES[name])
    assert (len(part[0]), len(part[1]), volume(*part)) == (8, 12, pytest.approx(6))


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("ascii", "\r")])
def test_text_is_read_however_it_was_saved(read, name, encoding, ending):
    assert volume(*read(name, TEXTS[name].replace("\n", ending).encode(encoding))[0]) == pytest.approx(6)


def test_collada_applies_its_unit_nodes_and_colours(read):
    nodes = (
        "<node><translate>100 0 0</translate><rotate>0 0 1 90</rotate>"
        '<node><scale>1 1 -2</scale><instance_node url="#part"/></node></node>'
    )
    (part,) = read("placed.dae", dae(DAE_TRIANGLES, nodes, metres=0.01).encode())
    assert np.r_[part[0].min(axis=0), part[0].max(axis=0)] == pytest.approx([0.98, 0, -0.06, 1, 0.01, 0])
    assert volume(*part) == pytest.approx(12e-6)
    assert part[2] == (1, 0.5, 0, 1)


def test_gltf_turns_y_up_into_z_up_and_applies_its_nodes_and_colours(read):
    mirror = np.diag([1.0, -2, 1, 1])
    mirror[0, 3] = 1
    nodes = [
        {"translation": [10, 0, 0], "rotation": [0, 0.5**0.5, 0, 0.5**0.5], "scale": [1, 1, 3], "children": [1]},
        {"matrix": mirror.T.ravel().tolist(), "mesh": 0},
        {"mesh": 0, "name": "in no scene"},
    ]
    (plain,), (part,) = read("plain.glb", FILES["binary.glb"]), read("placed.glb", glb(gltf(None, nodes)))
    assert np.array_equal(np.unique(plain[0], axis=0), np.unique(VERTICES, axis=0))
    assert np.r_[part[0].min(axis=0), part[0].max(axis=0)] == pytest.approx([4, 1, -6, 10, 2, 0])
    assert (volume(*part), part[2]) == (pytest.approx(36), (1, 0.5, 0, 1))
    assert len(read("no scene.glb", glb(gltf(None, nodes, scenes=[])))) == 2


@pytest.mark.parametrize(("mode", "corners"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])], ids=["strip", "fan"])
def test_gltf_reads_strips_fans_quantised_and_sparse_positions(read, mode, corners):
    square = np.array([[0, 0, 0], [255, 0, 0], [9, 9, 9], [0, 255, 0]], "u1")[corners]
    data = square.tobytes() + bytes([corners.index(2), 255, 255, 0])
    sparse = {
        "count": 1,
        "indices": {"bufferView": 0, "byteOffset": 12, "componentType": 5121},
        "values": {"bufferView": 0, "byteOffset": 13},
    }
    document = gltf(
        "data:;base64," + base64.b64encode(data).decode(),
        meshes=[{"primitives": [{"attributes": {"POSITION": 0}, "mode": each} for each in (mode, 1)]}],
        accessors=[
            {"bufferView": 0, "componentType": 5121, "normalized": True, "count": 4, "type": "VEC3", "sparse": sparse}
        ],
        bufferViews=[{"buffer": 0, "byteLength": 16}],
    )
    ((vertices, triangles, _),) = read("square.gltf", json.dumps(document).encode())
    assert area_vectors(vertices, triangles) == pytest.approx(np.array([[0, -0.5, 0]] * 2))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("cut.stl", FILES["binary.STL"][:-20], "truncated"),
        ("cut.stl", FILES["text.stl"][:400], "truncated"),
        ("cut.dae", FILES["triangles.dae"][:700], "truncated"),
        ("stray.obj", FILES["quads.obj"] + b"f 1 2 9", "not defined"),
        ("nan.obj", FILES["quads.obj"].replace(b"v 0.0", b"v nan"), "NaN"),
        ("points.obj", b"v 0 0 0\n", "no faces"),
        ("loop.dae", dae("", '<node id="n"><instance_node url="#n"/></node>').encode(), "holds itself"),
        ("other.ply", b"ply\n", "not an STL, OBJ or DAE"),
        ("cut.glb", FILES["binary.glb"][:-9], "truncated"),
        ("cut.gltf", FILES["embedded.gltf"][:-60], "truncated"),
        ("broken.gltf", FILES["embedded.gltf"].replace(b":", b";", 1), "broken on line 2"),
        ("lost.gltf", json.dumps(gltf("gone.bin")).encode(), "needs the file 'gone.bin'"),
        ("draco.glb", glb(gltf(None, extensionsRequired=["KHR_draco_mesh_compression"])), "with Draco"),
        ("old.glb", glb(gltf(None, asset={"version": "1.0"})), "It is glTF 1.0"),
        ("loop.glb", glb(gltf(None, [{"children": [0]}])), "holds itself"),
        ("stray.glb", glb(gltf(None, primitive={"indices": 7})), "number 7 of its accessors"),
        ("long.gltf", FILES["embedded.gltf"].replace(b'"count": 36', b'"count": 9000000'), "reaches past"),
        ("huge.gltf", FILES["embedded.gltf"].replace(b'"count": 36', b'"count": 4e12'), "past the limit"),
        ("other.json", b'{"a": 1}', "not glTF"),
    ],
    ids=range(19),
)
def test_damage_is_named(read, name, data, message):
    with pytest.raises(ps.PliantError, match=message):
        read(name, data)


@settings(max_examples=4 * int(os.environ.get("PLIANT_FUZZ_ROUNDS", 100)), deadline=None, derandomize=True)
@given(
    st.sampled_from(sorted(FILES)), st.floats(0, 1), st.integers(0, 9), st.sampled_from([b"", b"-1", b"9" * 30, b" x"])
)
def test_any_damage_gives_a_sound_mesh_or_a_clear_error(read, name, where, length, filling):
    start = int(where * len(FILES[name]))
    try:
        parts = read(name, FILES[name][:start] + filling + FILES[name][start + length :])
    except ps.PliantError:
        return
    assert all(0 <= triangles.min() <= triangles.max() < len(vertices) for vertices, triangles, _ in parts)


def test_any_wrong_value_in_a_gltf_gives_a_sound_mesh_or_a_clear_error(read):
    nodes = [{"children": [1], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}, {"mesh": 0, "translation": [0, 0, 0]}]
    holders, refused = [document := gltf(EMBEDDED, nodes)], 0
    for holder in holders:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            right = holder[key]
            holders += [right] if isinstance(right, dict | list) else []
            for holder[key] in (None, -1, 0, 1, 0.5, 10**30, float("nan"), "x\0", [], [[]], {}, True):
                try:
                    parts = read("wrong.gltf", json.dumps(document).encode())
                except ps.PliantError:
                    refused += 1
                else:
                    assert all(np.isfinite(points).all() and faces.max() < len(points) for points, faces, _ in parts)
            holder[key] = right
    assert refused > 400


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.integers(4, 20))
def test_concave_polygons_are_cut_without_folds(seed, count):
    angles, radii = np.arange(count) * 2 * np.pi / count, np.random.default_rng(seed).uniform(0.1, 1, count)
    star = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), np.zeros(count)])
    areas = area_vectors(star, triangulate(star, np.arange(count), np.array([count])))[:, 2]
    assert areas.min() >= 0
    assert areas.sum() == pytest.approx(radii @ np.roll(radii, 1) * np.sin(angles[1]) / 2)
