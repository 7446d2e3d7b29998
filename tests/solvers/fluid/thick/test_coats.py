import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, revolve
from pliant.solvers.geometry.round_shapes import cylinder
from scipy.spatial.transform import Rotation

CELL = 0.002


def coated_plate(tank, tilt, adhesion, *, is_sheet=False, **options):
    """A patch 1.5 cells thick, on a plate that faces down when `tilt` is 180°."""
    world, liquid = tank([0.056] * 3, resolution=28, **options)
    axes, origin = Rotation.from_euler("y", tilt, degrees=True).as_matrix(), np.array([0.028, 0.028, 0.04])
    vertices, triangles = box((-0.014, -0.02, -0.006), (0.014, 0.02, 0))
    triangles = triangles[2:4] if is_sheet else triangles
    plate = world.add(ps.Collider(vertices @ axes.T + origin, triangles, adhesion=adhesion))
    vertices, triangles = box((-0.008, -0.008, 0), (0.008, 0.008, 1.5 * CELL))
    liquid.fill(vertices @ axes.T + origin, triangles)
    return world, liquid, plate, (liquid.positions - origin) @ axes[:, 2]


@pytest.mark.parametrize(("tilt", "is_sheet", "viscosity"), [(180, False, 0.001), (150, True, 0.1), (90, False, 0.1)])
@pytest.mark.parametrize("adhesion", [0, 10, 20])
def test_adhesion_holds_the_thickness_that_it_can_carry(tank, run, tilt, is_sheet, viscosity, adhesion):
    world, liquid, _, heights = coated_plate(tank, tilt, adhesion, is_sheet=is_sheet, viscosity=viscosity)
    start = liquid.positions
    run(world, 12)
    stayed = np.linalg.norm(liquid.positions - start, axis=1) < 0.1 * CELL
    assert stayed.mean() * 2 * heights.mean() == pytest.approx(adhesion / (1000 * 9.81), abs=0.15 * CELL)


@pytest.mark.parametrize("rotation", [None, [(0, 1, 0), (0, 0, 1), (1, 0, 0)]])
def test_a_coat_rides_with_its_collider_and_falls_when_the_adhesion_ends(tank, run, rotation):
    world, liquid, plate, _ = coated_plate(tank, 180, 100, viscosity=0.01, rotation=rotation)
    start, first = liquid.positions, plate.vertices
    for step in range(1, 7):
        turn = Rotation.from_rotvec((0.02 * step, 0, 0.1 * step))
        plate.move_to(turn.apply(first - 0.028) + 0.028 + (0.001 * step, 0, 0))
        world.step()
    assert liquid.positions == pytest.approx(turn.apply(start - 0.028) + 0.028 + (0.006, 0, 0), abs=0.1 * CELL)
    plate.adhesion = 0
    run(world, 8)
    assert liquid.centre_of_mass[2] < 0.015


def spun_coat(tank, spin, adhesion=10, **options):
    """A shell one particle thick on a roller, which turns with it, and how far each particle is from the roller."""
    world, liquid = tank((0.064, 0.064, 0.008), resolution=32, gravity=(0, 0, 0), dt=0.01, **options)
    liquid.set_side("-z", "slip")
    liquid.set_side("+z", "slip")
    vertices, triangles = cylinder(0.016, 0.1)
    middle = np.array([0.032, 0.032, 0])
    roller = world.add(ps.Collider(vertices + middle, triangles, adhesion=adhesion))
    liquid.fill(*revolve(np.array([15.9, 17, 17, 15.9, 15.9]) / 1000, np.array([-1, -1, 1, 1, -1]) / 10, 48, middle))
    liquid.velocities = np.cross((0, 0, spin), liquid.positions - middle)
    for step in range(1, 13):
        roller.move_to(Rotation.from_rotvec((0, 0, spin * 0.01 * step)).apply(vertices) + middle)
        world.step()
    arms = (liquid.positions - middle)[:, :2]
    return np.linalg.norm(arms, axis=1) - 0.016, np.cross(liquid.positions - middle, liquid.velocities)[:, 2] / (
        arms**2
    ).sum(axis=1)


def test_a_coat_is_flung_off_when_its_pull_passes_the_adhesion(tank):
    def leaving_spin(thickness):
        return np.sqrt(10 / (1000 * thickness * (0.016 + thickness)))

    assert spun_coat(tank, 0.9 * leaving_spin(0.001))[0].max() < 0.0011
    assert np.median(spun_coat(tank, 1.1 * leaving_spin(0.0005))[0]) > 0.004


def test_a_thick_film_turns_with_its_collider_without_adhesion(tank):
    heights, spins = spun_coat(tank, 10, adhesion=0, viscosity=50)
    assert heights.max() < 0.0015 and spins == pytest.approx(10, rel=0.02)
