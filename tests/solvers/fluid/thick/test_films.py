import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, revolve
from scipy.spatial.transform import Rotation

CELL, DOWNHILL, DENSITY = 0.002, 5.0, 1000


def film(cells, tilt, turn=0, *, wall="solid", steps=7, dt=0.004, **options):
    """The mean speed of a film on a plane that is tilted against the grid, and its thickness as it stands."""
    axes = Rotation.from_euler("yz", (tilt, turn), degrees=True).as_matrix()
    size = np.array([1, 1 if turn else 4 / (20 + 8 * round(cells)), 1]) * (20 + 8 * round(cells)) * CELL
    world = ps.World(dt=dt, gravity=axes @ (DOWNHILL, 0, -8))
    liquid = world.add(ps.Liquid((0, 0, 0), size, resolution=round(size[0] / CELL), density=DENSITY, **options))
    liquid.set_side("-y", "slip")
    liquid.set_side("+y", "slip")
    origin = size * (0.5, 0.5, 0) if wall == "side" else size / 2 + (0, 0, 0.4 * CELL * (wall == "raised"))
    if wall != "side":
        vertices, triangles = box((-1, -1, -1), (1, 1, 0))
        world.add(ps.Collider(vertices @ axes.T + origin, triangles[2:4] if wall == "sheet" else triangles))
    vertices, triangles = box((-0.45 * size[0], -0.2, 0), (0.45 * size[0], 0.2, cells * CELL))
    liquid.fill(vertices @ axes.T + origin, triangles)
    for _ in range(steps):
        before = (liquid.positions - origin) @ axes
        world.step()
    middle = np.linalg.norm(before[:, :2], axis=1) < 5 * CELL
    return ((liquid.positions - origin) @ axes - before)[middle, 0].mean() / dt, 2 * before[middle, 2].mean()


SLOPES = [(0, 0, "side"), (0, 0, "raised"), (12, 0, "solid"), (30, 0, "sheet"), (45, 0, "solid"), (160, 0, "solid")]


@pytest.mark.parametrize("cells", [1.5, 2, 4])
def test_a_film_runs_at_nusselts_speed_on_any_slope(cells, measured):
    errors = []
    for tilt, turn, wall in SLOPES + [(35, 25, "solid")] * (cells == 2):
        speed, thickness = film(cells, tilt, turn, wall=wall, viscosity=10)
        errors.append(speed / (DENSITY * DOWNHILL * thickness**2 / (3 * 10)) - 1)
    label = f"A film {cells:g} cells thick against Nusselt, on floors, slopes and an overhang: worst error"
    measured(label, np.abs(errors).max(), at_most=0.15)


@pytest.mark.parametrize(("tilt", "wall"), [(0, "side"), (30, "solid")])
def test_a_film_with_a_yield_stress_runs_as_binghams_does_or_stays(tilt, wall):
    speed, thickness = film(4, tilt, wall=wall, viscosity=10, yield_stress=15, steps=20)
    sheared = thickness - 15 / (DENSITY * DOWNHILL)
    plug_speed = DENSITY * DOWNHILL * sheared**2 / (2 * 10)
    assert speed == pytest.approx(plug_speed * (1 - sheared / (3 * thickness)), rel=0.15)
    assert abs(film(2, tilt, wall=wall, viscosity=10, yield_stress=30, steps=20)[0]) < 0.015 * speed


@pytest.mark.parametrize("stress", [-1, np.nan, "thick"])
def test_a_bad_yield_stress_is_refused(stress):
    with pytest.raises(ps.PliantError, match="yield"):
        ps.Liquid((0, 0, 0), (1, 1, 1), resolution=4, yield_stress=stress)


@pytest.mark.parametrize("radius", [0.0346, 0.029])
def test_a_falling_level_leaves_a_level_rim_on_a_round_wall(radius):
    """The lattice puts columns of particles at every distance from the wall."""
    world, chocolate = ps.World(dt=1 / 24), {"density": 1250, "viscosity": 3, "yield_stress": 15}
    liquid = world.add(ps.Liquid((0, 0, 0), np.full(3, 20 * CELL), resolution=20, **chocolate))
    liquid.set_side("-x", "slip")
    liquid.set_side("-y", "slip")
    spokes, heights = radius + np.array([0, 0.004, 0.004, 0, 0]), np.array([-0.01, -0.01, 0.06, 0.06, -0.01])
    world.add(ps.Collider(*revolve(spokes, heights, 80, (0, 0, 0))))
    liquid.fill(*revolve(np.array([0, radius, radius, 0]), np.array([0, 0, 0.032, 0.032]), 80, (0, 0, 0)))
    liquid.drain(*box((-1, -1, -1), (0.014, 0.014, 0.004)))
    for _ in range(8):
        world.step()
    x, y, z = liquid.positions.T
    sectors = (np.arctan2(y, x) * 24 / np.pi).astype(np.int64)
    assert z[np.hypot(x, y) < radius / 2].max() < 0.022
    assert np.ptp([z[sectors == sector].max() for sector in range(12)]) < 1.25 * CELL
