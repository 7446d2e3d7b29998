"""Against SOFA 25.12, as shares of the largest displacement, and against the elastica."""

import numpy as np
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


def test_liver_push(shared_data, measured):
    nodes, skin = run_liver(shared_data, "liver_push", 1000, (0, 0, 0), lambda body: body.add_force((1, 0, 0)))
    measured("Pushed liver, nodes from SOFA's", 100 * nodes, "%", at_most=0.5)
    measured("Pushed liver, mapped skin from SOFA's", 100 * skin, "%", at_most=3)


def test_liver_hang(shared_data, measured):
    nodes, _ = run_liver(shared_data, "liver_hang", 30000, (0, -9.81, 0), lambda body: body.pin([3, 39, 64]))
    measured("Hanging liver, nodes from SOFA's", 100 * nodes, "%", at_most=2)


def test_beam(shared_data, measured, plotted):
    beam = np.load(shared_data / "reference/beam.npz")
    world = ps.World(gravity=(0, -9.81, 0), integrator="backward_euler")
    body = world.add(
        ps.FemBody(ps.TetMesh(beam["points"], beam["tets"]), ps.Elastic(1e6, 0.4, 1000, model="corotated"))
    )
    body.pin(range(81))
    theirs, ours = beam["tip"][:, 1], [body.positions[beam["tip_index"], 1]]
    for _ in theirs[1:]:
        world.step()
        assert world.stats["substeps"] == 1
        ours.append(body.positions[beam["tip_index"], 1])
    times = world.dt * np.arange(len(ours))
    plotted("FEM beam", "time (s)", "tip height (m)", {"Pliant": (times, ours), "SOFA": (times, theirs)})
    measured(
        "Beam, tip from SOFA's at the worst step", 100 * np.abs(ours - theirs).max() / np.ptp(theirs), "%", at_most=2
    )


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


def test_a_refined_cantilever_converges_to_the_elastica(shared_data, measured, plotted):
    table = np.loadtxt(shared_data / "reference/cantilever_elastica.csv", delimiter=",", skiprows=3)
    load, *exact = table[1]
    cells = (1, 2, 4, 6)
    tips = np.array([cantilever_tip(across, load) for across in cells])
    errors = [np.linalg.norm(tip - exact) / np.linalg.norm(exact) for tip in tips]
    curves = {"Pliant": (cells, tips[:, 1]), "Elastica": (cells, [exact[1]] * len(cells))}
    plotted("FEM cantilever", "cells across", "tip deflection (m)", curves)
    assert errors == sorted(errors, reverse=True)
    measured("Cantilever 6 cells across, tip from the elastica", 100 * errors[-1], "%", at_most=6)
