from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.formats.vtu_series import VtuSeries


def test_meshio_reads_back_every_frame_and_field(strip, tmp_path):
    points, tets = strip
    series = VtuSeries(tmp_path / "new folder" / "тест & é.001")
    stress, name = np.arange(9.0 * len(tets)).reshape(-1, 3, 3), 'σ "<&>"'
    for frame in range(3):
        fields = {"speed": points[:, 0] * frame, "velocity": points * frame}
        series.add(frame / 24, points + frame, tets, point_fields=fields, cell_fields={name: stress})
        assert len(ElementTree.parse(series.path).findall("Collection/DataSet")) == frame + 1

    assert series.path.name == "тест & é.001.pvd"
    for frame, entry in enumerate(ElementTree.parse(series.path).iter("DataSet")):
        mesh = meshio.vtu.read(series.path.parent / entry.get("file"))
        assert float(entry.get("timestep")) == frame / 24
        np.testing.assert_array_equal(mesh.points, points + frame)
        np.testing.assert_array_equal(mesh.cells_dict["tetra"], tets)
        np.testing.assert_array_equal(mesh.point_data["speed"], points[:, 0] * frame)
        np.testing.assert_array_equal(mesh.point_data["velocity"], points * frame)
        np.testing.assert_array_equal(mesh.cell_data[name][0], stress.reshape(-1, 9))


def test_a_frame_can_be_imported_again(strip, tmp_path):
    mesh = ps.read_tets(VtuSeries(tmp_path / "a.pvd").add(0, *strip))
    assert mesh.volume == ps.TetMesh(*strip).volume


def test_a_bad_field_or_folder_is_named_and_nothing_is_written(strip, tmp_path):
    with pytest.raises(ps.PliantError, match=r"'stress'.*10 rows"):
        VtuSeries(tmp_path / "a.pvd").add(0, *strip, cell_fields={"stress": np.zeros(13)})
    assert not any(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(ps.PliantError, match="Cannot write"):
        VtuSeries(tmp_path / "file" / "a.pvd").add(0, *strip)
