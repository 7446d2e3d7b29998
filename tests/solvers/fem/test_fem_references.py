"""Against SOFA 25.12, as shares of the largest displacement, and against the elastica."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import tet_box


def run_liver(shared_data, name, young, gravity, prepare):
    reference = np.load(shared_data / f"reference/{name}.npz")
    mesh = ps.read_tets(shared_data / "meshes/liver.msh")
    world = ps.World(gravity=gravity, integrator="backward_euler")
    body = world.add(ps.FemBody(mesh, ps.Elastic(young, 0.4, 1, model="corotated")))
    prepare(body)
    history = [body.positions]
    for _ in range(100):
        world.step()
        history.append(body.positions)
    largest = np.linalg.norm(reference["positions"] - mesh.points, axis=2).max()
    nodes = np.linalg.norm(np.array(history)[reference["steps"]] - reference["positions"], axis=2).max()
    skin = ps.BarycentricMapping(mesh, reference["mapped_rest"]).apply(body.positions)
    assert not world.notices
    return nodes / largest, np.linalg.norm(skin - reference["mapped_end"], axis=1).max() / largest


def test_liver_push(shared_data):
    nodes, skin = run_liver(shared_data, "liver_push", 1000, (0, 0, 0), lambda body: body.add_force((1, 0, 0)))
    print(f"nodes {nodes:.2%}, skin {skin:.2%}")
    assert nodes < 0.005
    assert skin < 0.03


def test_liver_hang(shared_data):
    nodes, _ = run_liver(shared_data, "liver_hang", 30000, (0, -9.81, 0), lambda body: body.pin([3, 39, 64]))
    print(f"nodes {nodes:.2%}")
    assert nodes < 0.02


def test_beam(shared_data):
    beam = np.load(shared_data / "reference/beam.npz")
    world = ps.World(gravity=(0, -9.81, 0), integrator="backward_euler")
    body = world.add(
        ps.FemBody(ps.TetMesh(beam["points"], beam["tets"]), ps.Elastic(1e6, 0.4, 1000, model="corotated"))
    )
    body.pin(range(81))
    heights = beam["tip"][:, 1]
    for height in heights[1:]:
        world.step()
        assert world.stats["substeps"] == 1
        assert body.positions[beam["tip_index"], 1] == pytest.approx(height, abs=0.02 * np.ptp(heights))


def cantilever_tip(across, load):
    """Retreat and deflection of a beam 1 m long. The load is the weight of a dense last slice."""
    side, young, cells = 1 / 16, 1e7, 16 * across
    mesh = tet_box((0, 0, 0), (1, side, side), (cells, across, across))
    world = ps.World(dt=2, integrator="backward_euler")
    body = world.add(ps.FemBody(mesh, ps.Elastic(young, 0.0, 1e-2, model="corotated"), self_collision=False))
    body.pin(np.flatnonzero(mesh.points[:, 0] == 0))
    last = mesh.points[mesh.tets, 0].mean(axis=1) > 1 - 1 / cells
    tip_mass = load * young * side**4 / 12 / 9.81
    body.set_scales(density=np.where(last, tip_mass / (1e-2 * mesh.tet_volumes[last].sum()), 1))
    for _ in range(12):
        world.step()
    tip = (body.positions - mesh.points)[mesh.points[:, 0] == 1].mean(axis=0)
    return -tip[[0, 2]]


def test_a_refined_cantilever_converges_to_the_elastica(shared_data):
    table = np.loadtxt(shared_data / "reference/cantilever_elastica.csv", delimiter=",", skiprows=3)
    load, *exact = table[1]
    errors = [np.linalg.norm(cantilever_tip(across, load) - exact) / np.linalg.norm(exact) for across in (1, 2, 4, 6)]
    print(errors)
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.06
