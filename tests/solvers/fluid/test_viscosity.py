import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, revolve, sphere


def test_the_lid_driven_cavity_matches_ghia(table, run, measured, plotted):
    cells, rows = 32, table("ghia_re100.csv")
    world = ps.World(dt=0.05)
    air = world.add(ps.Smoke((0, 0, 0), (1, 1, 1 / cells), resolution=cells, viscosity=0.01))
    air.set_side("+y", "closed", velocity=(1, 0, 0))
    air.set_side("-z", "slip")
    air.set_side("+z", "slip")
    run(world, 300)
    flow, places, middle = air.velocities[:, :, 0], np.r_[0, (np.arange(cells) + 0.5) / cells, 1], slice(15, 17)
    u, v = np.r_[0, flow[middle, :, 0].mean(axis=0), 1], np.r_[0, flow[:, middle, 1].mean(axis=1), 0]
    errors = np.r_[np.interp(rows["y"], places, u) - rows["u"], np.interp(rows["x"], places, v) - rows["v"]]
    measured("Lid-driven cavity at Re 100 against Ghia: worst error", np.abs(errors).max(), at_most=0.03)
    curves = {"Pliant, u": (places, u), "Pliant, v": (places, v)}
    curves |= {"Ghia, u": (rows["y"], rows["u"]), "Ghia, v": (rows["x"], rows["v"])}
    plotted("The lid-driven cavity at Re 100", "place along the centre line", "velocity over the lid's", curves)


@pytest.mark.parametrize("floor", ["side", "sheet"])
def test_a_film_runs_down_a_slope_at_nusselts_speed(tank, run, floor):
    world, liquid = tank((0.32, 0.01, 0.04), resolution=128, viscosity=20, gravity=(3, 0, -3), dt=0.005)
    liquid.fill(*box((0, 0, 0.005 * (floor == "sheet")), (0.32, 0.01, 0.02 + 0.005 * (floor == "sheet"))))
    if floor == "sheet":
        vertices, triangles = box((-1, -1, 0), (1, 1, 0.005))
        world.add(ps.Collider(vertices, triangles[2:4]))
    liquid.set_side("-y", "slip")
    liquid.set_side("+y", "slip")
    run(world, 20)
    middle = np.abs(liquid.positions[:, 0] - 0.16) < 0.03
    assert liquid.velocities[middle, 0].mean() == pytest.approx(3 * 0.02**2 / (3 * 0.02), rel=0.1)


def test_a_thick_blob_keeps_spinning(tank, run):
    world, liquid = tank([0.2] * 3, resolution=20, viscosity=1000, gravity=(0, 0, 0), dt=0.01)
    liquid.fill(*sphere(0.06, centre=[0.1] * 3))
    start = liquid.positions - 0.1
    liquid.velocities = np.cross((0, 0, 3), start)
    spin = np.cross(start, liquid.velocities).sum(axis=0)
    run(world, 50)
    assert np.cross(liquid.positions - 0.1, liquid.velocities).sum(axis=0) == pytest.approx(spin, abs=0.05 * spin[2])
    turned = (start[:, 0] + 1j * start[:, 1]) * np.exp(1.5j)
    assert (liquid.positions[:, :2] - 0.1) @ (1, 1j) == pytest.approx(turned, abs=0.005)


def test_a_rope_of_honey_coils(tank, run):
    world, liquid = tank((0.09, 0.09, 0.12), resolution=48, viscosity=50, density=1420)
    middle, (spokes, heights) = (0.045, 0.045, 0), np.array([[0, 5, 5, 0], [110, 110, 120, 120]]) / 1000
    liquid.emit(*revolve(spokes, heights, 16, middle), velocity=(0, 0, -0.15))
    run(world, 22)
    offsets = []
    for _ in range(30):
        world.step()
        x, y, z = (liquid.positions - middle).T
        offsets.append((x + 1j * y)[np.abs(z - 0.05) < 0.003].mean())
    assert np.abs(offsets).max() > 0.002 and np.ptp(np.unwrap(np.angle(offsets))) > 2 * np.pi


def test_honey_stands_where_water_falls_flat(tank, run):
    def height(viscosity):
        world, liquid = tank((0.1, 0.02, 0.05), (0.03, 0.02, 0.04), resolution=24, viscosity=viscosity)
        run(world, 4)
        return liquid.centre_of_mass[2]

    assert height(0.001) < 0.7 * height(10) < 0.7 * height(1000) < 0.7 * 0.021
