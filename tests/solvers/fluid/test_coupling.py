import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere, tet_box
from pliant.solvers.geometry.queries.interior import Interior

SIZE, DEPTH = (0.8, 0.6, 0.8), 0.4
HEIGHT = 0.15
WEIGHTLESS = {"gravity": (0, 0, 0), "dt": 0.02}
KINDS = ["rigid", "FEM", "MPM"]


def block(kind, lower, upper, density, *, cells=(4, 3, 2), young=2e5):
    if kind == "rigid":
        return ps.RigidBody(*box(lower, upper), density=density)
    if kind == "FEM":
        return ps.FemBody(tet_box(lower, upper, cells), ps.Elastic(young, 0.3, density))
    material = ps.Sand() if kind == "sand" else ps.Elastic(100 * density, 0.3, density, damping=2)
    return ps.MpmBody(ps.sample_volume(*box(lower, upper), 0.025), 0.025**3, material)


def slab(kind, density, bottom, **options):
    return block(kind, (0.225, 0.15, bottom), (0.575, 0.45, bottom + HEIGHT), density, **options)


def throw(body, velocity):
    setattr(body, "velocity" if isinstance(body, ps.RigidBody) else "velocities", velocity)


@pytest.fixture
def pool(tank):
    return lambda **options: tank(SIZE, (*SIZE[:2], DEPTH), **{"resolution": 16, "dt": 1 / 30} | options)


def shares_under(world, liquid, body, density, frames):
    """How much of a slab's height is under the level that it would settle the water at, frame by frame."""
    heights = []
    for _ in range(frames):
        world.step()
        heights.append(body.centre_of_mass[2])
    level = (liquid.mass / 1000 + body.mass / max(density, 1000)) / (SIZE[0] * SIZE[1])
    return (level - np.array(heights)) / HEIGHT + 0.5


@pytest.mark.parametrize("kind", ["rigid", "FEM"])
def test_a_slab_of_density_500_floats_half_under(pool, kind, measured, plotted):
    world, liquid = pool()
    under = shares_under(world, liquid, world.add(slab(kind, 500, DEPTH - 0.03)), 500, 96)
    measured(f"Floating {kind} slab of density 500: share under water", under[36:].mean(), at_least=0.4, at_most=0.6)
    assert np.ptp(under[72:]) < 0.5 * np.ptp(under[:24])
    curves = {f"Pliant, {kind}": (np.arange(1, 97) / 30, under), "Archimedes": ([0, 3.2], [0.5, 0.5])}
    plotted(f"A floating {kind} slab of density 500", "time (s)", "share under water", curves)


def test_an_elastic_mpm_slab_floats_half_under(pool):
    world, liquid = pool()
    under = shares_under(world, liquid, world.add(slab("MPM", 500, DEPTH - HEIGHT / 2)), 500, 12)
    assert under[4:] == pytest.approx(0.5, abs=0.1)


def test_a_slab_floats_alike_in_a_turned_tank_and_may_be_taken_out(tank, run):
    turn = np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]])
    world, liquid = tank(SIZE, resolution=16, rotation=turn)
    vertices, triangles = box((0, 0, 0), (*SIZE[:2], DEPTH))
    liquid.fill(vertices @ turn.T, triangles)
    vertices, triangles = box((0.225, 0.15, DEPTH - HEIGHT / 2), (0.575, 0.45, DEPTH + HEIGHT / 2))
    body = world.add(ps.RigidBody(vertices @ turn.T, triangles, density=500))
    run(world, 8)
    assert body.centre_of_mass @ turn == pytest.approx([0.4, 0.3, DEPTH], abs=0.01)
    world.remove(body)
    run(world, 2)
    assert np.abs(liquid.velocities).max() > 0.2


@pytest.mark.parametrize(("kind", "cells"), [("rigid", None), ("FEM", (8, 7, 5))])
def test_a_slab_of_density_100_floats_calmly(pool, kind, cells, measured):
    world, liquid = pool()
    under = shares_under(world, liquid, world.add(slab(kind, 100, DEPTH, cells=cells, young=5e6)), 100, 42)[24:]
    measured(f"Floating {kind} slab of density 100: share under water", under.mean(), at_least=0.07, at_most=0.13)
    measured(f"Floating {kind} slab of density 100: bobbing, in its heights", np.ptp(under), at_most=0.1)


@pytest.mark.parametrize(("kind", "density"), [("rigid", 2000), ("FEM", 2000), ("FEM", 10000)])
def test_a_heavy_slab_sinks_and_rests_on_the_tanks_floor(pool, run, kind, density, measured):
    world, liquid = pool()
    body = world.add(slab(kind, density, 0.2, young=2e6))
    run(world, 27)
    vertices, triangles = body.surface()
    measured(
        f"Sunk {kind} slab of density {density}: height over the floor",
        vertices[:, 2].min(),
        "m",
        at_least=-0.003,
        at_most=0.003,
    )
    assert Interior(vertices, triangles).contains(liquid.positions).sum() < 10
    assert body.contact_force[2] == pytest.approx(body.mass * 9.81 * (1 - 1000 / density), rel=0.15)


def test_a_light_slab_leaves_the_floor(pool):
    world, liquid = pool()
    assert shares_under(world, liquid, world.add(slab("rigid", 600, 0)), 600, 20)[-1] < 2


@pytest.mark.parametrize("density", [100, 10000])
@pytest.mark.parametrize("kind", KINDS)
def test_a_blob_and_a_block_that_meet_keep_their_momentum(tank, run, kind, density, measured):
    world, liquid = tank((1.2, 0.9, 0.9), resolution=32, **WEIGHTLESS)
    liquid.fill(*sphere(0.17, centre=(0.35, 0.45, 0.45)), velocity=(1, 0, 0))
    body = world.add(block(kind, (0.55, 0.35, 0.35), (0.7, 0.55, 0.55), density))
    before = liquid.momentum
    run(world, 12)
    assert body.momentum[0] > 0.2 * min(body.mass, 0.3 * liquid.mass)
    error = np.linalg.norm(liquid.momentum + body.momentum - before) / before[0]
    measured(f"Liquid thrown at a {kind} block: error of momentum", 100 * error, "%", at_most=5)


@pytest.mark.parametrize("density", [100, 1000, 10000])
def test_a_ball_under_water_starts_with_half_its_volume_of_added_mass(tank, density, measured):
    world, _ = tank((1, 1, 1), (1, 1, 1), resolution=32, dt=0.004)
    ball = world.add(ps.RigidBody(*sphere(0.13, centre=(0.5, 0.5, 0.5)), density=density))
    for _ in range(3):
        world.step()
    expected = 9.81 * (1000 - density) / (density + 500)
    assert ball.velocity[2] / world.time == pytest.approx(expected, rel=0.15, abs=0.02)


def test_a_ball_sinks_through_honey_at_stokes_speed(tank, run, measured):
    world, _ = tank((0.1, 0.1, 0.2), (0.1, 0.1, 0.19), resolution=40, viscosity=20, dt=0.01)
    ball = world.add(ps.RigidBody(*sphere(0.015, centre=(0.05, 0.05, 0.12)), density=3000))
    run(world, 40)
    # The first-order correction for the walls of a square duct.
    share = 0.015 / 0.05
    expected = 2 / 9 * 2000 * 9.81 * 0.015**2 / 20 * (1 - 1.903 * share)
    measured("Ball in honey: speed over Stokes'", -ball.velocity[2] / expected, at_least=0.8, at_most=1.2)


def test_water_slows_a_ball_and_its_spin(tank, run, measured):
    world, _ = tank((1.2, 0.6, 0.6), (1.2, 0.6, 0.6), resolution=32, **WEIGHTLESS)
    ball = world.add(ps.RigidBody(*sphere(0.1, centre=(0.25, 0.3, 0.3), segments=16), density=1000))
    ball.velocity, ball.angular_velocity = (3, 0, 0), (20, 0, 0)
    world.step()
    speed, place, spin = ball.velocity[0], ball.centre_of_mass[0], ball.angular_velocity[0]
    run(world, 15)
    # With added mass, (3/2) · (4/3) r · dv/dx = -Cd · v / 2.
    drag = 4 * 0.1 * np.log(speed / ball.velocity[0]) / (ball.centre_of_mass[0] - place)
    measured("Ball in water, five cells across: drag coefficient", drag, at_least=0.2, at_most=1)
    assert 0 < ball.angular_velocity[0] < 0.98 * spin


def test_a_dense_boat_floats_on_the_air_in_it(pool):
    world, liquid = pool(resolution=24)
    vertices, triangles = box((0.2, 0.1, 0.4), (0.6, 0.5, 0.65))
    inner = box((0.22, 0.12, 0.42), (0.58, 0.48, 0.65))[0]
    top = (vertices[triangles][:, :, 2] == 0.65).all(axis=1)
    rim = [
        (a, b)
        for a, b in triangles[top][:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        if (vertices[a] != vertices[b]).sum() == 1
    ]
    faces = [
        *triangles[~top],
        *(triangles[~top, ::-1] + 8),
        *[(a, b, b + 8) for a, b in rim],
        *[(a, b + 8, a + 8) for a, b in rim],
    ]
    boat = world.add(ps.RigidBody(np.vstack([vertices, inner]), faces, density=1500))
    bottoms = []
    for _ in range(36):
        world.step()
        bottoms.append(boat.surface()[0][:4, 2].mean())
    level = (liquid.mass + boat.mass) / 1000 / (SIZE[0] * SIZE[1])
    assert level - np.mean(bottoms[12:]) == pytest.approx(boat.mass / 1000 / 0.16, rel=0.15)


def test_a_soft_fin_thinner_than_a_cell_rests_deep_under_water(tank, run):
    world, liquid = tank((0.6, 0.3, 1), (0.6, 0.3, 0.9), resolution=28)
    vertices, triangles = sphere(segments=24)
    mesh = ps.tetrahedralize(vertices * (0.2, 0.015, 0.1) + (0.3, 0.15, 0.3), triangles, target_tets=1000)
    fin = world.add(ps.FemBody(mesh, ps.Elastic(1e6, 0.4, 1000), self_collision=False))
    run(world, 14)
    assert np.abs(liquid.velocities).max() < 0.02 and np.ptp(fin.surface()[0][:, 1]) < 0.04
    assert fin.centre_of_mass == pytest.approx([0.3, 0.15, 0.3], abs=0.005)


def test_deep_water_does_not_turn_a_rigid_plate(tank, run):
    world, _ = tank((0.6, 0.4, 2), (0.6, 0.4, 1.9), resolution=40)
    vertices, triangles = sphere(segments=16)
    plate = world.add(ps.RigidBody(vertices * (0.2, 0.04, 0.1) + (0.31, 0.21, 0.3), triangles, density=1000))
    run(world, 8)
    assert np.abs(plate.angular_velocity).max() < 0.1 and np.abs(plate.velocity).max() < 0.01


def test_the_surface_for_a_render_reaches_into_a_floating_body(pool, run):
    world, liquid = pool()
    body = world.add(slab("rigid", 500, DEPTH - HEIGHT / 2))
    run(world, 2)
    just_inside = body.centre_of_mass[None] - (0, 0, HEIGHT / 2 - 0.015)
    wetted = [
        Interior(*liquid.moving_surface(overlap=overlap)[:2]).contains(just_inside)[0] for overlap in (False, True)
    ]
    assert wetted == [False, True]


def test_a_lid_rests_on_the_liquid_that_it_seals(pool, run):
    world, liquid = pool()
    lid = world.add(ps.RigidBody(*box((0, 0, DEPTH), (*SIZE[:2], DEPTH + 0.1)), density=3000))
    run(world, 12)
    assert lid.centre_of_mass[2] == pytest.approx(DEPTH + 0.05, abs=0.005)
    assert liquid.pressure[8, 6, 0] == pytest.approx(9.81 * (3000 * 0.1 + 1000 * (DEPTH - 0.025)), rel=0.03)


def test_a_log_that_sticks_out_of_the_domain_is_not_shot_out_of_it(pool, run):
    world, _ = pool(dt=0.02)
    log = world.add(block("rigid", (0.4, 0.2, 0.15), (1.2, 0.4, 0.3), 500))
    run(world, 3)
    # The water bears its weight, but by the inner half only, so it tips.
    assert abs(log.velocity[0]) < 0.03 * 9.81 * world.time and abs(log.velocity[2]) < 0.3 * 9.81 * world.time
    assert log.angular_velocity[1] > 0


def test_bodies_pass_through_what_they_do_not_touch(pool, run):
    world, liquid = pool()
    ghost, sand = world.add(slab("rigid", 100, 0.1)), world.add(block("sand", (0, 0, 0.2), (0.1, 0.1, 0.3), 1500))
    paddle = world.add(ps.Collider(*box((0.6, 0, 0), (0.7, 0.6, 0.6))))
    world.set_touching(liquid, ghost, False)
    world.set_touching(liquid, paddle, False)
    mass = liquid.mass
    run(world, 5)
    assert sand.momentum[2] / sand.mass == pytest.approx(-9.81 * world.time, rel=0.05)
    run(world, 2)
    assert ghost.velocity[2] == pytest.approx(-9.81 * world.time)
    assert liquid.mass == mass and np.abs(liquid.velocities).max() < 1e-3


@pytest.mark.parametrize("way", ["open floor", "not held"])
def test_a_tank_may_let_bodies_out(tank, run, way):
    world, liquid = tank(SIZE, resolution=8)
    body = world.add(slab("rigid", 2000, 0.05))
    if way == "open floor":
        liquid.set_side("-z", "open")
    else:
        liquid.holds_bodies = False
    run(world, 6)
    assert body.velocity[2] == pytest.approx(-9.81 * world.time)


def pendulum(density):
    """A bar that lies along x under water, from a hinge about y."""
    links = [
        ps.Link("base", mass=1),
        ps.Link("bar", shapes=[ps.Shape(*box((0, -0.05, -0.05), (0.25, 0.05, 0.05)))], density=density),
    ]
    return ps.Robot(links, [ps.Joint("hinge", "revolute", "base", "bar", axis=(0, 1, 0))], position=(0.3, 0.3, 0.2))


@pytest.mark.parametrize(("density", "way"), [(100, -1), (1000, 0), (3000, 1)])
def test_a_hinged_link_swings_up_if_light_and_down_if_heavy(pool, run, density, way):
    world, _ = pool()
    robot = world.add(pendulum(density))
    run(world, 7)
    assert way * robot.joint_positions[0] > 0.4 if way else abs(robot.joint_positions[0]) < 0.05


def test_a_skinned_robot_floats_by_its_flesh(pool, run):
    world, _ = pool()
    bone = ps.Link("bone", shapes=[ps.Shape(*box((-0.1, -0.015, -0.015), (0.1, 0.015, 0.015)))], density=2000)
    robot = ps.Robot([bone], [], position=(0.4, 0.3, 0.42), fixed=False)
    skin = robot.grow_skin(ps.Elastic(1e4, 0.3, 400, damping=5), 0.07)
    world.add(robot)
    run(world, 10)
    assert robot.centre_of_mass[2] == pytest.approx(DEPTH + 0.02, abs=0.04)
    assert robot.centre_of_mass == pytest.approx(skin.centre_of_mass, abs=0.02)


@pytest.mark.parametrize("kind", [*KINDS, "sand", "liquid"])
def test_every_body_pushes_smoke_and_goes_on_unslowed(kind):
    world = ps.World(**WEIGHTLESS)
    gas, corners = world.add(ps.Smoke((0, 0, 0), (1, 1, 1), resolution=16)), ((0.3, 0.35, 0.35), (0.5, 0.65, 0.65))
    if kind == "liquid":
        body = world.add(ps.Liquid((0, 0, 0), (1, 1, 1), resolution=20))
        body.fill(*box(*corners))
    else:
        body = world.add(block(kind, *corners, 500))
    throw(body, (1, 0, 0))
    world.step()
    assert 0.4 < gas.velocities[8, 7:9, 7:9, 0].mean() < 1.1
    assert body.momentum[0] / body.mass == pytest.approx(1, abs=1e-3)
    world.reset()
    world.set_touching(gas, body, False)
    world.step()
    assert not gas.velocities.any()


def test_a_coupled_run_goes_on_bit_for_bit(pool, run):
    def scene():
        world, _ = pool(viscosity=5, resolution=12)
        world.add(ps.Smoke((0, 0, 0), SIZE, resolution=8)).emit(*box((0, 0, 0.5), (0.3, 0.3, 0.7)))
        for index, kind in enumerate(KINDS):
            world.add(
                block(kind, (0.05 + 0.25 * index, 0.2, 0.35), (0.2 + 0.25 * index, 0.4, 0.5), 600, cells=(2, 2, 2))
            )
        return world

    def after(world, steps):
        run(world, steps)
        return {name: value.tobytes() for name, value in world.state().items()}

    world = scene()
    run(world, 2)
    middle, end = world.state(), after(world, 3)
    for each in (scene(), world):
        each.restore(middle)
        assert after(each, 3) == end
    world.reset()
    assert after(world, 5) == end


def test_a_body_far_away_changes_nothing(tank, run):
    def positions(far):
        world, liquid = tank(SIZE, (0.3, 0.6, 0.4), resolution=12)
        if far:
            world.add(block("rigid", (5, 5, 5), (6, 6, 6), 500))
        run(world, 6)
        return liquid.positions

    assert positions(True) == pytest.approx(positions(False), abs=1e-5)


def snapshot(world):
    state = {name: value.tobytes() for name, value in world.state().items()}
    return state, world.touching_table(world.things()).tolist()


def test_asking_for_the_longest_substep_leaves_the_state_and_the_filters_alone(pool):
    world, liquid = pool(resolution=8)
    world.add(slab("MPM", 500, DEPTH - 0.03))
    world.add(block("rigid", (5, 5, 5), (6, 6, 6), 500))
    # The tank has yet to find the far block outside it, and then to hear that it holds nothing.
    for holds_bodies in (True, False):
        liquid.holds_bodies, before = holds_bodies, snapshot(world)
        longest = liquid.solver_type(world).longest_substep()
        assert snapshot(world) == before
        world.step()
        assert snapshot(world)[1] != before[1]
    assert longest <= 1 / 60


def test_reading_results_changes_nothing_that_follows(pool):
    def end(reads):
        world, liquid = pool(resolution=8)
        gas = world.add(ps.Smoke((0, 0, 0), SIZE, resolution=8))
        gas.emit(*box((0, 0, 0.5), (0.3, 0.3, 0.7)))
        world.add(slab("rigid", 500, DEPTH - 0.03))
        for _ in range(3):
            world.step()
            if reads:
                results = [*liquid.surface(), *liquid.moving_surface(overlap=True), *liquid.particles(), *gas.surface()]
                results += [liquid.positions, liquid.pressure, gas.density, gas.temperature]
                for fluid in (liquid, gas):
                    results += [fluid.velocities, fluid.momentum, fluid.centre_of_mass, *fluid.state().values()]
                for result in results:
                    result[...] = 0
        return snapshot(world), liquid.pressure.tobytes()

    assert end(reads=True) == end(reads=False)


@pytest.mark.parametrize("parted_from", ["liquid", "tank"])
def test_a_users_filter_outlasts_the_tanks_choice_of_bodies(pool, parted_from):
    world, liquid = pool(resolution=8)
    (walls,) = liquid.companions()
    body, other = world.add(slab("rigid", 2000, 0.2)), liquid if parted_from == "liquid" else walls
    world.set_touching(other, body, False)
    for holds_bodies in (True, False, True):
        liquid.holds_bodies = holds_bodies
        world.step()
        assert not world.touching(other, body) and not world.touching(walls, body)
    world.set_touching(other, body, True)
    world.step()
    assert world.touching(liquid, body) and world.touching(walls, body)
