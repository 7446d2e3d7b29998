import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere
from scipy.spatial.transform import Rotation


@pytest.fixture
def air():
    def air(*, temperature=100, **options):
        world = ps.World(dt=1 / 24)
        gas = world.add(ps.Smoke((0, 0, 0), (1, 1, 1), **{"resolution": 20} | options))
        emitter = gas.emit(*sphere(0.15, centre=(0.5, 0.5, 0.3)), temperature=temperature)
        return world, gas, emitter

    return air


def test_a_warm_ball_starts_at_two_thirds_of_its_buoyancy(air):
    world, gas, _ = air(resolution=32, vorticity=0)
    world.step()
    # The air that it pushes aside takes a third, and the closed box a share equal to its own volume.
    assert gas.velocities[16, 16, 9, 2] == pytest.approx(2 / 3 * 9.81 * 100 / 293 / 24, rel=0.05)
    assert gas.mass == pytest.approx(4 / 3 * np.pi * 0.15**3, rel=0.05)
    assert gas.stats["pressure_residual"] <= gas.tolerance


def test_warm_smoke_rises_and_cold_or_heavy_smoke_sinks(air, run):
    def height(**options):
        world, gas, _ = air(**options)
        run(world, 12)
        assert gas.density.min() >= 0 and gas.density.max() <= 1
        return gas.centre_of_mass[2]

    assert height() > 0.35
    assert height(buoyancy=0) == pytest.approx(0.3, abs=1e-3)
    assert height(temperature=-100) < 0.26 and height(temperature=0, weight=0.3) < 0.26


def test_smoke_fades_and_cools_at_the_rates_given(air, run):
    world, gas, emitter = air(buoyancy=0, dissipation=1, cooling=2)
    world.step()
    emitter.enabled = False
    run(world, 24)
    assert (gas.density.max(), gas.temperature.max()) == pytest.approx((np.exp(-1), 100 * np.exp(-2)), rel=1e-4)


def test_maccormack_carries_a_puff_with_less_blur(run):
    def error(advection):
        world = ps.World(dt=0.02)
        gas = world.add(ps.Smoke((0, 0, 0), (1, 1 / 16, 1 / 16), resolution=64, advection=advection, vorticity=0))
        gas.set_side("-x", "open")
        gas.set_side("+x", "open")
        gas.emit(*box((0, 0, 0), (1, 1, 1)), density=0, temperature=0, velocity=(1, 0, 0))
        world.step()
        x = (np.arange(64) + 0.5) / 64
        gas.density = np.broadcast_to(np.exp(-(((x - 0.25) / 0.06) ** 2))[:, None, None], gas.shape)
        run(world, 25)
        return np.abs(gas.density[:, 1, 1] - np.exp(-(((x - 0.75) / 0.06) ** 2))).max()

    assert error("maccormack") < 0.4 * error("semi_lagrangian") < 0.1


def test_vorticity_confinement_adds_swirl(air, run):
    def swirl(vorticity):
        world, gas, _ = air(vorticity=vorticity)
        run(world, 18)
        return sum((np.diff(gas.velocities, axis=axis) ** 2).sum() for axis in range(3))

    assert swirl(4) > 1.1 * swirl(0)


def test_no_smoke_passes_a_tilted_sheet(air, run):
    world, gas, _ = air(temperature=300)
    vertices, triangles = box((-1, -1, 0), (2, 2, 0.5))
    vertices[:, 2] += 0.2 * vertices[:, 0]
    world.add(ps.Collider(vertices, triangles[2:4]))
    run(world, 36)
    x, _, z = (np.indices(gas.shape) + 0.5) / 20
    assert gas.density[z > 0.51 + 0.2 * x].max() == 0 and gas.density[z > 0.4 + 0.2 * x].mean() > 0.05


def paddle_scene(resolution, thickness, turn):
    """Smoke fills half of a box, which a paddle that turns by `turn` a step divides, from wall to wall."""
    world = ps.World(dt=1 / 24)
    gas = world.add(ps.Smoke((-0.5, -0.5, 0), (0.5, 0.5, 0.25), resolution=resolution, buoyancy=0))
    vertices, triangles = box((-1, -thickness / 2, -1), (1, thickness / 2, 1))
    if not thickness:
        vertices, triangles = np.array([[-1.0, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]]), [[0, 1, 2], [0, 2, 3]]
    paddle = world.add(ps.Collider(vertices, triangles))
    x, y, _ = (np.indices(gas.shape) + 0.5) / resolution - 0.5
    gas.density = 1.0 * (y > 0)

    def step(count):
        """Gives each cell's height above the paddle."""
        paddle.move_to(Rotation.from_euler("z", count * turn).apply(vertices))
        world.step()
        return y * np.cos(count * turn) - x * np.sin(count * turn)

    return world, gas, step


@pytest.mark.parametrize(
    ("resolution", "thickness", "steps"), [(24, 0, 24), (32, 0, 5), (16, 0, 60), (24, 0.01, 24), (24, 0.06, 12)]
)
def test_a_turning_paddle_carries_its_smoke_round_and_lets_none_through(resolution, thickness, steps):
    _, gas, step = paddle_scene(resolution, thickness, np.pi / steps)
    for count in range(1, steps + 1):
        height = step(count)
        assert gas.density[height < -1e-6].max() < 1e-6
    assert gas.density[height > thickness].mean() > 0.9


def test_smoke_round_a_paddle_is_restored_bit_for_bit():
    (world, gas, step), (other, other_gas, other_step) = (paddle_scene(16, 0, 0.2) for _ in range(2))
    gas.density = gas.density * np.random.default_rng(0).random(gas.shape)
    for count in range(1, 4):
        step(count)
    other.restore(world.state())
    for count in range(4, 7):
        step(count), other_step(count)
    assert np.array_equal(gas.density, other_gas.density)


def test_a_plume_goes_round_a_sphere_and_out_of_an_open_top(air, run):
    world, gas, emitter = air()
    for side in ("-x", "+x", "+z"):
        gas.set_side(side, "open")
    world.add(ps.Collider(*sphere(0.17, centre=(0.5, 0.5, 0.68))))
    run(world, 36)
    assert gas.density[9:11, 9:11, 12:15].max() == 0 and gas.density[:, :, -1].max() > 0.1
    emitter.enabled, most = False, gas.mass
    run(world, 48)
    assert gas.mass < 0.5 * most


def test_a_moving_collider_pushes_the_air(air):
    world, gas, _ = air(temperature=0)
    vertices, triangles = sphere(0.2, centre=(0.5, 0.5, 0.7))
    world.add(ps.Collider(vertices, triangles)).move_to(vertices + np.array([0.02, 0, 0]))
    world.step()
    # Potential flow, a quarter of a radius ahead of a sphere, less what the box's wall holds back.
    assert gas.velocities[14:16, 9:11, 13:15, 0].mean() == pytest.approx(0.48 / 1.25**3, rel=0.25)


def test_an_outflow_clears_smoke(air, run):
    world, gas, _ = air()
    gas.drain(*box((0, 0, 0.6), (1, 1, 1)))
    run(world, 24)
    assert gas.density[:, :, 12:].max() == 0 < gas.density[:, :, 11].max()
    assert gas.surface()[0][:, 2].max() < 0.65
