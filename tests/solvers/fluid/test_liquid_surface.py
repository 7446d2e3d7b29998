import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, revolve, sphere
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
    lowest, plain = tank.moving_surface(overlap=True)[0][:, 2].min(), tank.surface()[0][:, 2].min()
    assert lowest == pytest.approx(plain if thickness else 0.51, abs=0.02 / 32)  # A sheet holds it back altogether.


def cup(thickness):
    spokes, heights = [0, 0.3 + thickness, 0.3 + thickness, 0.3, 0.3, 0], [0.1, 0.1, 0.9, 0.9, 0.2, 0.2]
    return revolve(np.array(spokes), np.array(heights), 96, (0.5, 0.5, 0))


def spokes_of(points):
    return np.hypot(*(points[:, :2] - 0.5).T)


@pytest.mark.parametrize("thickness", [0.06, 0.15])
def test_the_reach_into_solids_is_the_same_before_a_step_and_after_a_restore(thickness):
    def built():
        world = ps.World(dt=1e-4, gravity=(0, 0, 0))
        tank = world.add(ps.Liquid((0, 0, 0), (1, 1, 1), resolution=20, viscosity=5))
        tank.fill(*revolve(np.array([0, 0.299, 0.299, 0]), np.array([0.2, 0.2, 0.5, 0.5]), 96, (0.5, 0.5, 0)))
        world.add(ps.Collider(*cup(thickness)))
        world.add(ps.RigidBody(*box((0.4, 0.4, 0.5), (0.6, 0.6, 0.7))))
        return world, tank

    (world, tank), (restored, copy) = built(), built()
    first = tank.moving_surface(overlap=True)[0]
    world.step()
    restored.restore(world.state())
    later = tank.moving_surface(overlap=True)[0]
    assert np.array_equal(copy.moving_surface(overlap=True)[0], later)
    for vertices in (first, later):
        depths = (spokes_of(vertices) - 0.3)[(np.abs(vertices[:, 2] - 0.35) < 0.08)] * 20
        assert 0.03 < depths.min() < depths.max() < 0.11
        assert vertices[:, 2].max() > 0.5 + 0.5 / 20  # In the body.


def test_a_film_is_shown_with_no_small_holes_or_teeth():
    turns, heights = (each.ravel() for each in np.meshgrid(np.arange(118), np.arange(24)))
    is_tooth, is_hole = (turns % 15 < 2) & (heights < 22), (turns % 30 < 4) & (np.abs(heights - 8) < 3)
    is_wet = ((heights < 18) | is_tooth) & ~is_hole
    places = 0.5 + 0.5j + (0.3 - 1 / 128) * np.exp(2j * np.pi * turns / 118)
    tank = holding(np.column_stack([places.real, places.imag, 0.35 + heights / 64])[is_wet], cup(0.1), viscosity=5)
    found = []
    for overlap in (False, True):
        vertices, triangles, _ = tank.moving_surface(overlap=overlap)
        sectors = (np.arctan2(*(vertices[:, :2] - 0.5).T) * 30 // np.pi).astype(np.int64)
        rim = [vertices[sectors == sector, 2].max() for sector in range(-30, 30)]
        found.append((len(triangles) // 4 - len(vertices) // 2, np.ptp(rim) * 32))  # Its holes, and in cells.
    assert found[0][0] > 0 and found[0][1] > 1.7
    assert found[1][0] == 0 and found[1][1] < 0.8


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
