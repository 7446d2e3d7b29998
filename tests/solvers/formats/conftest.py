import base64
import lzma
import struct
import warnings
import zlib

import meshio
import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.formats.cells import FormatNotice

GMSH_FORMS = {
    "1": (1, 0),
    "2.2": (2.2, 0),
    "2.2-binary": (2.2, 1),
    "4.0": (4.0, 0),
    "4.1": (4.1, 0),
    "4.1-binary": (4.1, 1),
}


@pytest.fixture(scope="session")
def read():
    """Gives the mesh of a file and its notices. Any other warning is an error."""

    def read(path):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", FormatNotice)
            return ps.read_tets(path), " ".join(str(notice.message) for notice in caught)

    return read


@pytest.fixture
def gmsh():
    import gmsh

    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    yield gmsh
    gmsh.finalize()


@pytest.fixture(params=GMSH_FORMS)
def save_msh(request, gmsh, tmp_path):
    """Saves Gmsh's model in one of its formats."""

    def save():
        for option, value in zip(("Mesh.MshFileVersion", "Mesh.Binary"), GMSH_FORMS[request.param], strict=True):
            gmsh.option.setNumber(option, value)
        gmsh.write(str(tmp_path / "model.msh"))
        return tmp_path / "model.msh"

    return save


@pytest.fixture(scope="session")
def strip():
    """Points and positive tets along a helix. There are enough that a cut index is still a valid one."""
    turn = np.arange(13)
    points = np.round(np.column_stack([np.cos(2.3 * turn), np.sin(2.3 * turn), turn / 2]) * 64) / 64
    return points, turn[:-3, None] + np.arange(4)


@pytest.fixture(scope="session")
def appended_vtu():
    """Lays out a .vtu as ParaView saves it, which meshio cannot write."""

    def build(points, tets, *, raw=True, compressor=None, order="<", header="u8", pieces=1, claimed_points=None):
        def packed(values):
            data = values if isinstance(values, bytes) else values.tobytes()
            if compressor is None:
                parts = [np.array([len(data)], order + header).tobytes() + data]
            else:
                step = max(64, len(data) // 2)
                compress = {"ZLib": zlib.compress, "LZMA": lambda block: lzma.compress(block, preset=0)}[compressor]
                blocks = [compress(data[start : start + step]) for start in range(0, len(data), step)]
                sizes = [len(blocks), step, len(data) % step, *map(len, blocks)]
                parts = [np.array(sizes, order + header).tobytes(), b"".join(blocks)]
            return b"".join(parts if raw else map(base64.b64encode, parts))

        arrays = [
            ("Points", "Float32", packed(points.astype(order + "f4"))),
            ("connectivity", "Int64", packed(tets.astype(order + "i8"))),
            ("offsets", "Int64", packed(np.arange(4, 4 * len(tets) + 1, 4).astype(order + "i8"))),
            ("types", "UInt8", packed(bytes([10] * len(tets)))),
        ]
        offsets = np.cumsum([0] + [len(data) for _, _, data in arrays])
        tags = [
            f'<DataArray type="{kind}" Name="{name}" format="appended" offset="{offset}"/>'
            for (name, kind, _), offset in zip(arrays, offsets, strict=False)
        ]
        piece = (
            f'<Piece NumberOfPoints="{claimed_points or len(points)}" NumberOfCells="{len(tets)}">'
            f"<Points>{tags[0]}</Points><Cells>{''.join(tags[1:])}</Cells></Piece>\n"
        )
        packing = f'compressor="vtk{compressor}DataCompressor"' if compressor else ""
        xml = (
            f'<VTKFile type="UnstructuredGrid" byte_order="{"Big" if order == ">" else "Little"}Endian" '
            f'header_type="UInt{8 * int(header[1])}" {packing}>\n'
            f"<UnstructuredGrid>{piece * pieces}</UnstructuredGrid>\n"
            f'<AppendedData encoding="{"raw" if raw else "base64"}">\n _'
        )
        return xml.encode() + b"".join(data for _, _, data in arrays) + b"\n</AppendedData>\n</VTKFile>\n"

    return build


def gmsh_4_0_from_windows(points, tets):
    """Its counts have four bytes, though its header says eight."""
    nodes = b"".join(struct.pack("<i3d", k + 1, *point) for k, point in enumerate(points))
    cells = b"".join(struct.pack("<5i", k + 1, *tet) for k, tet in enumerate(tets + 1))
    return b"$MeshFormat\n4.0 1 8\n%b\n$EndMeshFormat\n$Nodes\n%b\n$EndNodes\n$Elements\n%b\n$EndElements\n" % (
        struct.pack("<i", 1),
        struct.pack("<2I3iI", 1, len(points), 1, 3, 0, len(points)) + nodes,
        struct.pack("<2I3iI", 1, len(tets), 1, 3, 4, len(tets)) + cells,
    )


@pytest.fixture(scope="session")
def samples(strip, appended_vtu, tmp_path_factory):
    """`strip` in every format, by name. Names of text files start with "text"."""
    folder = tmp_path_factory.mktemp("samples")
    points, tets = strip
    tags = {"gmsh:physical": [np.ones(len(tets), int)], "gmsh:geometrical": [np.ones(len(tets), int)]}
    writers = {
        "text-2.2.msh": (meshio.gmsh, {"fmt_version": "2.2", "binary": False}),
        "text-4.1.msh": (meshio.gmsh, {"fmt_version": "4.1", "binary": False}),
        "binary-2.2.msh": (meshio.gmsh, {"fmt_version": "2.2"}),
        "binary-4.0.msh": (meshio.gmsh, {"fmt_version": "4.0"}),
        "binary-4.1.msh": (meshio.gmsh, {"fmt_version": "4.1"}),
        "text-4.2.vtk": (meshio.vtk, {"fmt_version": "4.2", "binary": False}),
        "text-5.1.vtk": (meshio.vtk, {"binary": False}),
        "binary-4.2.vtk": (meshio.vtk, {"fmt_version": "4.2"}),
        "binary-5.1.vtk": (meshio.vtk, {}),
        "text.vtu": (meshio.vtu, {"binary": False}),
        "text-base64.vtu": (meshio.vtu, {"compression": None}),
        "text-zlib.vtu": (meshio.vtu, {"compression": "zlib"}),
        "lzma.vtu": (meshio.vtu, {"compression": "lzma", "header_type": "UInt64"}),
        "text.mesh": (meshio.medit, {}),
        "binary.meshb": (meshio.medit, {}),
        "text.node": (meshio.tetgen, {}),
    }
    for name, (module, options) in writers.items():
        cell_data = tags if "2.2" in name else {}
        module.write(folder / name, meshio.Mesh(points, [("tetra", tets)], cell_data=cell_data), **options)
    nodes = "".join(f"{k + 1} {x} {y} {z}\n" for k, (x, y, z) in enumerate(points))
    cells = "".join(f"{k + 1} 4 1 1 4 {a} {b} {c} {d}\n" for k, (a, b, c, d) in enumerate(tets + 1))
    text = f"$NOD\n{len(points)}\n{nodes}$ENDNOD\n$ELM\n{len(tets)}\n{cells}$ENDELM\n"
    (folder / "text-1.msh").write_bytes(text.encode())
    (folder / "binary-4.0-windows.msh").write_bytes(gmsh_4_0_from_windows(points, tets))
    (folder / "raw.vtu").write_bytes(appended_vtu(points, tets))
    (folder / "raw-zlib.vtu").write_bytes(appended_vtu(points, tets, compressor="ZLib", order=">", header="u4"))
    (folder / "text-appended.vtu").write_bytes(appended_vtu(points, tets, raw=False, compressor="LZMA"))
    return {file.name: file.read_bytes() for file in sorted(folder.iterdir())}


@pytest.fixture
def place(samples, tmp_path):
    """Writes data under the name of a sample, beside the other half of the TetGen pair."""

    def place(name, data):
        if name.endswith((".node", ".ele")):
            for half in ("text.node", "text.ele"):
                (tmp_path / half).write_bytes(samples[half])
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return place
