import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import tet_box

STILL = (0, 0, 0)


def carry(world, body, velocity, steps):
    for _ in range(steps):
        body.set_targets(body.mesh.points + (world.time + world.dt) * np.array(velocity))
        world.step()


def test_pins_follow_their_targets_and_let_go_with_velocity(block):
    world = ps.World(dt=1 / 24, gravity=STILL)
    body = world.add(block(stiffness_damping=0.05))
    body.pin(range(16))
    carry(world, body, (1, 0, 0), 24)
    assert body.positions[:16] == pytest.approx(body.mesh.points[:16] + np.array([1, 0, 0]))
    body.pin_strength = 0
    for _ in range(12):
        world.step()
    assert body.momentum / body.mass == pytest.approx([1, 0, 0], abs=0.01)


@pytest.mark.parametrize("hold", ["goal", "pins"])
def test_half_strength_is_a_spring_of_3_hz(block, hold):
    world = ps.World(dt=0.1, integrator="backward_euler")
    body = world.add(block(1e8))
    if hold == "goal":
        body.set_goal(1.0)
        body.goal_strength = 0.5
    else:
        body.pin(np.flatnonzero(body.positions[:, 2] > 0.19))
        body.pin_strength = 0.5
    for _ in range(20):
        world.step()
    assert 0.1 - body.centre_of_mass[2] == pytest.approx(9.81 / (6 * np.pi) ** 2, rel=0.02)


def test_a_waiting_body_follows_its_targets_then_flies_on(block):
    world = ps.World()
    body = world.add(block())
    body.velocities, body.active = (0, 2, 0), False
    carry(world, body, (1, 0, 0), 10)
    assert body.centre_of_mass == pytest.approx([0.2, 0.1, 0.1])
    body.active = True
    world.step()
    assert body.momentum / body.mass == pytest.approx([1, 2, -0.0981])


def test_painted_stiffness_and_density(block):
    world = ps.World(dt=0.2, integrator="backward_euler")
    body = world.add(block(1e7, 0.0, upper=(0.1, 0.1, 1), cells=(1, 1, 10)))
    upper = body.mesh.points[body.mesh.tets, 2].mean(axis=1) > 0.5
    body.set_scales(stiffness=np.where(upper, 4, 1), density=2)
    body.pin(np.flatnonzero(body.positions[:, 2] == 1))
    for _ in range(10):
        world.step()
    assert body.mass == pytest.approx(20)
    stretch = 2000 * 9.81 / 1e7 * (1 / 8 + 3 / 8 / 4)
    assert -body.positions[body.mesh.points[:, 2] == 0, 2].mean() == pytest.approx(stretch, rel=0.02)


@pytest.mark.parametrize(("strain", "kept"), [(0.005, 0.0), (0.1, 0.09)])
def test_a_plastic_bar_keeps_what_it_was_stretched_past_yield(strain, kept):
    mesh = tet_box((0, 0, 0), (1, 0.1, 0.1), (20, 1, 1))
    world = ps.World(dt=0.05, gravity=STILL, integrator="backward_euler")
    body = world.add(ps.FemBody(mesh, ps.Plastic(young=1e6, yield_stress=1e4)))
    body.pin(np.flatnonzero(mesh.points[:, 0] % 1 == 0))
    for share in np.linspace(0.05, 1, 20):
        body.set_targets(mesh.points * [1 + share * strain, 1, 1])
        world.step()
    assert body.stress.max() < 1.01e4
    body.unpin()
    for _ in range(20):
        world.step()
    assert np.ptp(body.positions[:, 0]) - 1 == pytest.approx(kept, abs=0.004)
    assert body.volume == pytest.approx(mesh.volume, rel=0.01)
    world.reset()
    assert body.elastic_energy == pytest.approx(0, abs=1e-9)


def test_the_mouse_drags_a_body(block):
    world = ps.World(gravity=STILL)
    body = world.add(block())
    body.grab((0.1, 0.1, 0.2))
    body.drag_to((0.1, 0.1, 1.2))
    for _ in range(100):
        world.step()
    assert body.centre_of_mass[2] == pytest.approx(1.1, abs=0.02)
    body.release()
    with pytest.raises(ps.PliantError, match="not being held"):
        body.drag_to(STILL)


def test_an_attached_body_hangs_from_another_until_let_go(block):
    world = ps.World()
    upper, lower = world.add(block(1e6, stiffness_damping=0.02)), world.add(block(1e6, stiffness_damping=0.02))
    lower.positions = lower.positions - [0, 0, 0.2]
    upper.pin(np.flatnonzero(upper.positions[:, 2] > 0.19))
    tie = world.add(ps.Attachment(lower, upper, [(x, y, 0) for x in (0.05, 0.15) for y in (0.05, 0.15)]))
    for _ in range(60):
        world.step()
    assert lower.centre_of_mass == pytest.approx([0.1, 0.1, -0.1], abs=0.004)
    assert lower.contact_force == pytest.approx([0, 0, 9.81 * lower.mass], abs=0.5)
    tie.active = False
    for _ in range(30):
        world.step()
    assert lower.centre_of_mass[2] < -0.5


def test_impulses_do_what_respond_says(block):
    body = block()
    impulses = np.random.default_rng(0).normal(size=body.surface()[0].shape)
    expected = body.respond(impulses)
    assert not body.velocities.any()
    body.apply_impulses(impulses)
    assert body.surface_velocities() == pytest.approx(expected)
    assert body.momentum == pytest.approx(impulses.sum(axis=0))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda body: ps.Elastic(1e5, 0.5, 1000), "0.49"),
        (lambda body: ps.Elastic(-1, 0.3, 1000), "young"),
        (lambda body: ps.Elastic(1e5, 0.3, 1000, model="hooke"), "corotated"),
        (lambda body: ps.FemBody(body.mesh, ps.Sand()), "MpmBody"),
        (lambda body: ps.FemBody(body.positions, body.material), "TetMesh"),
        (lambda body: body.pin([1000]), "out of range"),
        (lambda body: setattr(body, "positions", np.nan * body.positions), "NaN"),
        (lambda body: setattr(body, "velocities", np.zeros((2, 3))), "shape"),
        (lambda body: setattr(body, "velocity", STILL), "velocity"),
        (lambda body: setattr(body, "pin_strength", 2), "from 0 to 1"),
        (lambda body: body.set_scales(stiffness=0), "above zero"),
        (lambda body: body.set_actuation([1]), "Muscle"),
        (lambda body: ps.Attachment(body, body, [STILL]), "itself"),
    ],
)
def test_bad_input_is_named(block, fault, words):
    with pytest.raises(ps.PliantError, match=words):
        fault(block())
