import math
import re

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.mpm.contact import constraints


def ball(centre, density, radius=0.04):
    return ps.RigidBody(*primitives.sphere(radius, centre=centre, segments=12), density=density)


def soft_box(lower, upper, density):
    return ps.FemBody(primitives.tet_box(lower, upper, (2, 2, 2)), ps.Elastic(5e4, 0.3, density))


@pytest.mark.parametrize("density", [5, 1000, 2e4])
@pytest.mark.parametrize("kind", ["rigid", "soft"])
def test_jelly_strikes_a_solid_and_momentum_is_kept(block, jelly, run, kind, density):
    world = ps.World(gravity=(0, 0, 0))
    body = world.add(block(jelly, (-0.1, -0.05, -0.05), (-0.01, 0.05, 0.05)))
    solid = ball((0.04, 0, 0), density) if kind == "rigid" else soft_box((0, -0.03, -0.03), (0.06, 0.03, 0.03), density)
    world.add(solid)
    body.velocities = (0.5, 0, 0)
    momentum, energy = body.momentum, body.kinetic_energy
    run(world, 0.2)
    assert body.momentum + solid.momentum == pytest.approx(momentum, abs=1e-3 * momentum[0])
    together, speed = momentum[0] / (body.mass + solid.mass), solid.momentum[0] / solid.mass
    assert 0.98 * together < speed < 2.05 * together
    assert body.kinetic_energy + 0.5 * solid.mass * speed**2 < energy


def test_a_box_rests_on_tilted_jelly_and_dents_it(block, sheet, run):
    world = ps.World(gravity=(1.5, 0, -9.81))
    world.add(sheet(friction=2))
    world.add(block(ps.Elastic(3e4, 0.3, 1000, damping=60), (-0.08, -0.08, 0), (0.08, 0.08, 0.06), friction=1))
    box = world.add(ps.RigidBody(*primitives.box((-0.04, -0.04, 0.06), (0.04, 0.04, 0.1)), density=4000, friction=1))
    run(world, 0.6)
    settled = box.centre_of_mass
    run(world, 0.3)
    assert box.centre_of_mass == pytest.approx(settled, abs=5e-4)
    assert 0.001 < 0.08 - settled[2] < 0.006


def hinged_paddle(lower, upper):
    paddle = ps.Link("Paddle", shapes=[ps.Shape(*primitives.box(lower, upper))], density=600)
    hinge = ps.Joint("Hinge", "revolute", "Base", "Paddle", axis=np.array([0, 1.0, 0]), damping=1e-3)
    return ps.Robot([ps.Link("Base"), paddle], [hinge])


BEDS = {
    "sand": ps.Sand(young=1e5),
    "snow": ps.Snow(young=4e4),
    "goo": ps.Goo(yield_stress=3000),
    "jelly": ps.Elastic(3e4, 0.3, 1000, damping=30),
}
SOLIDS = {
    "light": lambda *corners: ps.RigidBody(*primitives.box(*corners), density=20),
    "heavy": lambda *corners: ps.RigidBody(*primitives.box(*corners), density=3000),
    "soft": lambda *corners: ps.FemBody(primitives.tet_box(*corners, (1, 1, 1)), ps.Elastic(5e4, 0.3, 600, damping=30)),
    "robot": hinged_paddle,
}


@pytest.mark.parametrize(
    ("kind", "bed"), [("light", "snow"), ("heavy", "goo"), ("soft", "jelly"), ("soft", "sand"), ("robot", "sand")]
)
def test_a_solid_that_rests_on_particles_has_no_velocity(block, run, kind, bed):
    """Stepped apart from the particles, it would be left with the speed of a substep's fall, 3 cm/s, or far more."""
    world = ps.World(dt=0.02)
    world.add(ps.Collider(*primitives.box((0, 0, -0.04), (0.1, 0.1, 1)), friction=0.6))
    world.add(block(BEDS[bed], (0, 0, -0.04), (0.1, 0.1, 0)))
    solid = world.add(SOLIDS[kind]((0.02, 0.02, 0.001), (0.08, 0.08, 0.031)))
    run(world, 0.4)
    assert np.abs(solid.surface_velocities()).max() < 2e-3
    assert solid.surface()[0][:, 2].min() > -0.005 and solid.contact_force[2] > 0


def test_a_solid_falls_freely_once_the_particles_under_it_are_gone(block, sheet, run):
    world = ps.World()
    floor = world.add(sheet())
    bed = world.add(block(BEDS["jelly"], (-0.05, -0.05, 0), (0.05, 0.05, 0.04)))
    box = world.add(SOLIDS["heavy"]((-0.03, -0.03, 0.04), (0.03, 0.03, 0.07)))
    run(world, 0.3)
    world.remove(floor)
    bed.remove_particles(np.ones(bed.particle_count, bool))
    run(world, 0.05)
    assert box.momentum[2] / box.mass == pytest.approx(-9.81 * 0.05, abs=2e-3)


def test_a_light_plate_on_the_floor_bears_heavy_sand(block, sheet, run):
    world = ps.World()
    world.add(sheet())
    plate = world.add(ps.RigidBody(*primitives.box((-0.15, -0.15, 0.001), (0.15, 0.15, 0.021)), density=20))
    sand = world.add(block(ps.Sand(young=1e5), (-0.04, -0.04, 0.03), (0.04, 0.04, 0.11), jitter=0.2))
    run(world, 0.6)
    assert sand.mass > 20 * plate.mass
    assert plate.centre_of_mass == pytest.approx((0, 0, 0.01), abs=0.005)
    assert sand.positions[np.abs(sand.positions[:, :2]).max(axis=1) < 0.14, 2].min() > 0.02
    assert sand.kinetic_energy < 1e-3


@pytest.mark.parametrize("carried", [False, True])
def test_tied_flesh_and_its_bone_share_their_momentum(block, run, carried):
    world = ps.World(gravity=(0, 0, 0))
    bone = world.add(ps.RigidBody(*primitives.box((-0.04, -0.02, -0.02), (0.04, 0.02, 0.02)), density=60))
    flesh = world.add(block(ps.Elastic(1e4, 0.3, 1000, damping=30), (-0.07, -0.05, -0.05), (0.07, 0.05, 0.05)))
    tied = np.flatnonzero((np.abs(flesh.positions) < (0.04, 0.02, 0.02)).all(axis=1))
    corners = bone.surface()[0]
    frame = next(
        k for k in ([0, 1, 2, j] for j in range(3, 8)) if abs(np.linalg.det(corners[k[1:]] - corners[0])) > 1e-9
    )
    weights = np.c_[flesh.positions[tied], np.ones(len(tied))] @ np.linalg.inv(np.c_[corners[frame], np.ones(4)])
    flesh.tie(bone, tied, np.tile(frame, (len(tied), 1)), weights, carried=carried)
    if carried:
        arms, mass = flesh.positions[tied], flesh.particle_mass
        bone.set_payload([mass * len(tied)], [[0, 0, 0]], [mass * ((arms**2).sum() * np.eye(3) - arms.T @ arms)])
    flesh.velocities = (0, 0.5, 0)
    flesh.velocities[tied] = 0
    momentum = flesh.momentum
    run(world, 0.3)
    assert flesh.momentum + bone.momentum == pytest.approx(momentum, abs=2e-3 * momentum[1])
    assert bone.centre_of_mass == pytest.approx(flesh.centre_of_mass, abs=1e-3)


def test_a_coupled_run_is_restored_bit_for_bit(block, jelly, run):
    def build():
        world = ps.World()
        body = world.add(block(jelly, (-0.05, -0.05, 0), (0.05, 0.05, 0.04)))
        body.pin(body.positions[:, 2] < 0.01)
        return world, body, world.add(ball((0, 0, 0.08), 1000))

    world, body, solid = build()
    run(world, 0.05)
    state = world.state()
    run(world, 0.05)
    other, other_body, other_solid = build()
    other.restore(state)
    run(other, 0.05)
    assert (other_body.positions == body.positions).all()
    assert (other_solid.pose == solid.pose).all()


def struck_ball(block, jelly, tolerance):
    world = ps.World(gravity=(0, 0, 0), tolerance=tolerance)
    world.add(block(jelly, (-0.1, -0.05, -0.05), (-0.01, 0.05, 0.05))).velocities = (0.5, 0, 0)
    return world, world.add(ball((0.04, 0, 0), 3000))


def test_a_smaller_tolerance_solves_the_contact_with_a_solid_more_exactly(block, jelly, run):
    def push(tolerance):
        world, solid = struck_ball(block, jelly, tolerance)
        world.substeps = 12  # More than it would choose: one substep more or less matters as much as the tolerance.
        run(world, 0.06)
        assert not world.notices or tolerance < 0.1
        return solid.momentum[0]

    exact = push(0.003)
    assert abs(push(0.1) - exact) < 0.3 * abs(push(10) - exact)


def test_contact_that_does_not_converge_is_reported_once_by_name_and_time(block, jelly, run, monkeypatch):
    monkeypatch.setattr(constraints, "MAX_COUPLED_SWEEPS", 1)
    world, _ = struck_ball(block, jelly, 0.1)
    world.things(ps.MpmBody)[0].name, world.name_time = "Jelly", lambda time: f"in step {math.ceil(time / world.dt)}"
    run(world, 0.06)
    (notice,) = world.notices
    assert "Jelly" in notice and re.search("did not converge in step [1-3],", notice)


def test_an_error_names_the_time_as_the_world_does(block, jelly):
    world, _ = struck_ball(block, jelly, 1)
    world.remove(world.things(ps.RigidBody)[0])
    world.things(ps.MpmBody)[0].velocities, world.name_time = (1e6, 0, 0), lambda _: "on frame 7"
    with pytest.raises(ps.PliantError, match="substeps in one step on frame 7"):
        world.step()
