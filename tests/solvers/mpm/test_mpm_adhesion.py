import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from scipy.spatial.transform import Rotation

STRONG = {"young": 1e5, "damping": 50}  # Each bears several times the adhesions below.
MATERIALS = {
    "goo": ps.Goo(yield_stress=3e3, **STRONG),
    "snow": ps.Snow(critical_stretch=0.03, **STRONG),
    "wet sand": ps.Sand(cohesion=3e3, **STRONG),
    "jelly": ps.Elastic(poisson=0.3, density=1000, **STRONG),
}
THICKNESS = 0.03


@pytest.fixture
def coated(sheet):
    """Makes a world with no gravity, in which a layer lies against the underside of a sticky sheet."""

    def make(material, adhesion, spacing=0.01, friction=0.0):
        world = ps.World(dt=0.01, gravity=(0, 0, 0))
        points = ps.sample_volume(*primitives.box((0, 0, -THICKNESS), (0.1, 0.1, 0)), spacing)
        layer, ceiling = world.add(ps.MpmBody(points, spacing**3, material)), world.add(sheet(friction=friction))
        ceiling.adhesion = adhesion
        return world, layer, ceiling

    return make


def stress_that_moves(world, layer, direction, expected, pressure=0.0):
    """Raises the layer's weight for each m² along a direction, until it gains speed."""
    per_pascal = 1 / (layer.material.density * THICKNESS)
    for stress in expected * np.arange(0.025, 2, 0.025):
        world.gravity = per_pascal * (stress * np.array(direction) + (0, 0, pressure))
        world.step()
        if layer.momentum @ direction / layer.mass > 0.06 * per_pascal * expected * world.dt:
            return stress
    return np.inf


@pytest.mark.parametrize(
    ("name", "spacing", "adhesion"),
    [("goo", 0.01, 300), ("goo", 0.006, 500), ("snow", 0.012, 100), ("wet sand", 0.008, 400), ("jelly", 0.01, 600)],
)
def test_a_layer_hangs_from_a_ceiling_until_it_outweighs_the_adhesion(coated, name, spacing, adhesion):
    world, layer, _ = coated(MATERIALS[name], adhesion, spacing)
    assert stress_that_moves(world, layer, (0, 0, -1), adhesion) == pytest.approx(adhesion, rel=0.08)


@pytest.mark.parametrize(("friction", "pressure"), [(0.0, 0.0), (0.5, 400.0)])
def test_adhesion_adds_to_the_shear_that_friction_holds(coated, friction, pressure):
    world, layer, _ = coated(MATERIALS["goo"], 300, friction=friction)
    expected = 300 + friction * pressure
    assert stress_that_moves(world, layer, (1, 0, 0), expected, pressure) == pytest.approx(expected, rel=0.08)


def test_what_hangs_does_not_creep_and_falls_once_the_adhesion_is_gone(coated, run):
    world, layer, ceiling = coated(MATERIALS["goo"], 450)
    world.gravity = (2, 0, -9.81)
    run(world, 0.5)
    before = layer.centre_of_mass
    run(world, 1.5)
    assert np.abs(layer.centre_of_mass - before).max() < 1e-3 * layer.spacing
    assert ceiling.contact_force == pytest.approx(layer.mass * world.gravity, abs=1e-3)
    ceiling.adhesion = 0
    run(world, 0.1)
    assert layer.momentum / layer.mass == pytest.approx(0.1 * world.gravity, abs=0.01)


@pytest.mark.parametrize(("share", "is_carried"), [(0.8, True), (1.2, False)])
def test_a_ceiling_that_speeds_away_carries_what_its_adhesion_can(coated, share, is_carried):
    world, layer, ceiling = coated(MATERIALS["goo"], 300)
    world.dt, speed = 0.001, 0.0
    for step in range(300):
        speed += share * 300 / (1000 * THICKNESS) * min(step / 100, 1) * world.dt
        ceiling.move_to(ceiling.vertices + np.array([0, 0, speed * world.dt]))
        world.step()
    assert (ceiling.vertices[0, 2] - layer.positions[:, 2].max() < layer.spacing) == is_carried


@pytest.mark.parametrize(("radius", "adhesion", "spacing"), [(0.2, 400, 0.008), (0.35, 900, 0.005)])
def test_a_clod_leaves_a_drum_at_the_spin_that_outpulls_the_adhesion(measured, radius, adhesion, spacing):
    thickness, goo = 0.02, ps.Goo(young=2e5, yield_stress=2e4, density=1500, damping=50)
    across, along, up = ps.sample_volume(*primitives.box((-0.03, -0.03, 0), (0.03, 0.03, thickness)), spacing).T
    # Bent round the drum, with its volume kept.
    distance, angle = np.sqrt(radius**2 + 2 * radius * up), across / radius
    points = np.column_stack([distance * np.cos(angle), distance * np.sin(angle), along])
    expected = np.sqrt(adhesion / (goo.density * thickness * distance.mean()))
    world = ps.World(dt=0.01, gravity=(0, 0, 0))
    clod = world.add(ps.MpmBody(points, spacing**3, goo))
    outline = np.array([0, radius, radius, 0]), np.array([-0.1, -0.1, 0.1, 0.1])
    rest, triangles = primitives.revolve(*outline, 96, (0, 0, 0))
    drum, turned = world.add(ps.Collider(rest, triangles, adhesion=adhesion)), 0.0
    for spin in expected * np.concatenate([np.linspace(0, 0.8, 80), np.arange(0.8, 1.3, 0.004)]):
        turned += spin * world.dt
        drum.move_to(Rotation.from_rotvec((0, 0, turned)).apply(rest))
        world.step()
        if np.hypot(*clod.centre_of_mass[:2]) > distance.mean() + spacing:
            break
    label = f"Spin at which a clod leaves a sticky drum of {radius} m, over the closed form"
    measured(label, spin / expected, at_least=0.95, at_most=1.05)


@pytest.mark.parametrize(("adhesion", "stays"), [(1000, True), (0, False)])
def test_thrown_goo_sticks_only_to_the_collider_that_is_sticky(sheet, run, adhesion, stays):
    world, goo = ps.World(), ps.Goo(young=1e5, yield_stress=1e3, viscosity=2, density=1700)
    points = ps.sample_volume(*primitives.sphere(0.04), 0.008) - (0, 0, 0.05)
    world.add(ps.MpmBody(points, 0.008**3, goo)).velocities = (0, 0, 2.5)
    world.add(sheet(at=-5)).adhesion = 1000
    world.add(sheet()).adhesion = adhesion
    run(world, 0.5)
    heights = world.things(ps.MpmBody)[0].positions[:, 2]
    assert (heights > -0.04).all() if stays else (heights < -0.3).all()


def test_a_run_with_adhesion_resumes_bit_for_bit(coated, run):
    (world, layer, _), (other, twin, _) = (coated(ps.Goo(viscosity=100), 1e30) for _ in range(2))
    world.gravity = other.gravity = (1, 0, -9.81)
    run(world, 0.05)
    other.restore(world.state())
    run(world, 0.05)
    run(other, 0.05)
    assert np.array_equal(layer.positions, twin.positions)
    assert layer.positions[:, 2].max() > -layer.spacing
