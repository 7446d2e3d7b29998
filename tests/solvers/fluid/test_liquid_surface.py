import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere
from pliant.solvers.geometry.triangles import components, lengths


def piece_count(vertices, triangles):
    return components(len(vertices), triangles[:, :2].ravel(), triangles[:, 1:].ravel()).max() + 1


def holding(points, collider=None, **options):
    """A weightless liquid with cells 1/32 m wide, whose particles are these."""
    world = ps.World(dt=1e-4, gravity=(0, 0, 0))
    tank = world.add(ps.Liquid((0, 0, 0), (1, 1, 1), resolution=32, **options))
    tank.fill(*box((0, 0, 0), (1, 0.25, 0.125)))
    if collider:
        world.add(ps.Collider(*collider))
    world.step()
    tank._particles.keep(np.arange(len(points), dtype=np.int32))
    tank.positions = points
    return tank


def on_ball(radius, count):
    rises, turns = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    rings = np.sqrt(1 - rises**2)
    return 0.5 + radius * np.column_stack([rings * np.cos(turns), rings * np.sin(turns), rises])


@pytest.mark.parametrize("fineness", [1, 2])
@pytest.mark.parametrize("count", [1200, 3600])
def test_a_thin_coat_is_whole_and_has_no_gap_under_it(count, fineness):
    ball = sphere(0.25, centre=(0.5, 0.5, 0.5), segments=48)
    tank = holding(on_ball(0.25 + 1 / 128, count), ball, viscosity=5)
    vertices, triangles, _ = tank.moving_surface(overlap=True, fineness=fineness)
    assert piece_count(vertices, triangles) == 2  # The outer face and the inner, with no hole to join them.
    depths = (lengths(vertices - 0.5) - 0.25) * 32
    assert np.abs(depths).min() > 0.05
    assert 0.35 < (depths < 0).mean() < 0.5
    assert depths.max() < 0.8
    assert depths[depths > 0].std() < 0.05


@pytest.mark.parametrize("thickness", [0, 0.01])
def test_a_coat_is_not_carried_through_a_thin_plate(thickness):
    vertices, triangles = box((0.2, 0.2, 0.51 - max(thickness, 0.01)), (0.8, 0.8, 0.51))
    top = triangles[(vertices[triangles, 2] > 0.505).all(axis=1)]
    layers = (np.indices((24, 24, 2)).reshape(3, -1).T + 0.5) / 64 + (0.3, 0.3, 0.51)
    tank = holding(layers, (vertices, triangles if thickness else top), viscosity=5)
    assert np.array_equal(tank.moving_surface(overlap=True)[0], tank.surface()[0])


def test_a_thick_liquid_keeps_a_thread_that_water_breaks_into_drops():
    thread = np.linspace((0.2, 0.3, 0.2), (0.7, 0.5, 0.9), 24)
    assert piece_count(*holding(thread, viscosity=5).surface()) == 1
    assert piece_count(*holding(thread).surface()) == 24


def test_a_turned_tank_gives_its_surface_in_world_space():
    rotation = np.array([[0.6, 0, 0.8], [0, 1, 0], [-0.8, 0, 0.6]])
    tank = ps.Liquid((-1, -1, -1), (1, 1, 1), resolution=24, rotation=rotation)
    tank.fill(*sphere(0.4, centre=(0.2, -0.1, 0.3)), velocity=(1, 2, 3))
    vertices, _, velocities = tank.moving_surface(fineness=2)
    assert lengths(vertices - (0.2, -0.1, 0.3)) == pytest.approx(0.4, abs=0.02)
    assert np.abs(velocities - (1, 2, 3)).max() < 1e-5
