"""Every kind of solid against every other, and who passes through whom."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.geometry.queries.mesh_queries import closest_points, inside

KINDS = ("FEM body", "MPM jelly", "MPM sand", "rigid body", "robot", "skinned robot")
JELLY = ps.Elastic(5e4, 0.3, 1000)
HALF, SPACING = 0.04, 0.01


def lattice(lower, upper, spacing=SPACING):
    counts = np.round(np.subtract(upper, lower) / spacing).astype(int)
    return lower + spacing * (np.indices(counts).reshape(3, -1).T + 0.5)


def cube_of(kind, centre, velocity=(0, 0, 0)):
    """The bodies that make a cube of 8 cm. A robot's two halves are hinged across the x axis."""
    lower, upper = np.subtract(centre, HALF), np.add(centre, HALF)
    if "robot" in kind:
        half = HALF if kind == "robot" else HALF / 4
        sides = {"left": (-HALF, -0.002), "right": (0.002, HALF)}
        links = [
            ps.Link(name, shapes=[ps.Shape(*primitives.box((-half, start, -half), (half, end, half)))])
            for name, (start, end) in sides.items()
        ]
        hinge = ps.Joint("hinge", "revolute", "left", "right", lower=-0.3, upper=0.3)
        robot = ps.Robot(links, [hinge], position=centre, fixed=False)
        if kind == "skinned robot":
            robot.grow_skin(JELLY, 0.03, spacing=SPACING, grow=lambda *_: lattice(lower, upper))
        robot.base_velocity = velocity
        return [robot, *robot.companions()]
    if kind == "rigid body":
        body = ps.RigidBody(*primitives.box(lower, upper))
        body.velocity = velocity
        return [body]
    if kind == "FEM body":
        body = ps.FemBody(primitives.tet_box(lower, upper, (3, 3, 3)), JELLY)
    else:
        body = ps.MpmBody(lattice(lower, upper), SPACING**3, JELLY if kind == "MPM jelly" else ps.Sand(young=1e5))
    body.velocities = velocity
    return [body]


def world_of(*things, gravity=(0, 0, 0), dt=0.01):
    world = ps.World(dt=dt, gravity=gravity)
    for thing in things:
        world.add(thing)
    return world


def run(world, seconds):
    for _ in range(round(seconds / world.dt)):
        world.step()


def overlap(left, right):
    """How deep, in m, one body is in the other. Particles spill round each other, so only their middles count."""
    points = [body.positions if isinstance(body, ps.MpmBody) else body.surface()[0] for body in (left, right)]
    if isinstance(left, ps.MpmBody) and isinstance(right, ps.MpmBody):
        ahead, behind = (own[np.abs(own[:, 1:]).max(axis=1) < HALF / 2, 0] for own in points)
        return ahead.max() - behind.min()
    depths = [left.centre_of_mass[0] - right.centre_of_mass[0]]
    for body, others in ((left, points[1]), (right, points[0])):
        if not isinstance(body, ps.MpmBody):
            depths += list(closest_points(*body.surface(), others[inside(*body.surface(), others)])[2])
    return max(depths)


def momentum_of(bodies):
    return sum(body.momentum for body in bodies)


@pytest.mark.parametrize(("first", "second"), list(combinations_with_replacement(KINDS, 2)))
def test_a_head_on_meeting_keeps_momentum_and_nothing_passes_through(measured, first, second):
    left, right = cube_of(first, (-0.06, 0, 0), (0.6, 0, 0)), cube_of(second, (0.06, 0.004, 0.003), (-0.3, 0, 0))
    world, before, own = world_of(*left, *right), momentum_of(left + right), -momentum_of(right)[0]
    for _ in range(20):
        world.step()
        assert overlap(left[-1], right[-1]) < 0.002
    drift = np.linalg.norm(momentum_of(left + right) - before) / own
    measured(
        "Momentum lost when two solids meet head on, of the slower one's, over 21 pairs", 100 * drift, "%", at_most=2
    )
    speeds = [momentum_of(side)[0] / sum(body.mass for body in side) for side in (left, right)]
    assert speeds[0] - speeds[1] < (0.3 if first == second == "MPM sand" else 0.05)  # Sand spills on round sand.


@pytest.mark.parametrize(
    ("lower", "upper"),
    [("FEM body", "MPM jelly"), ("rigid body", "MPM jelly"), ("FEM body", "rigid body"), ("robot", "FEM body")],
)
def test_a_glancing_blow_rubs_by_coulombs_law(lower, upper):
    (target,), (shot,) = cube_of(lower, (0, 0, 0)), cube_of(upper, (-0.015, 0, 0.085), (0.6, 0, -0.3))
    target.friction, shot.friction = 0.05, 0.2
    run(world_of(target, shot, dt=0.002), 0.05)
    along, _, down = target.momentum
    assert along / -down == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *(("MPM jelly", kind) for kind in ("MPM jelly", "FEM body", "rigid body", "skinned robot", "collider")),
        ("MPM sand", "MPM sand"),
        ("skinned robot", "rigid body"),
        ("skinned robot", "collider"),
    ],
)
def test_things_that_are_parted_pass_through_each_other(first, second):
    moving = cube_of(first, (-0.09, 0, 0), (2, 0, 0))
    wall = ps.Collider(*primitives.box((-0.04, -1, -1), (0.04, 1, 1)))
    other = wall if second == "collider" else cube_of(second, (0, 0, 0))[0]
    world = world_of(moving[0], other)
    world.set_touching(moving[0], other, False)
    run(world, 0.1)
    assert moving[-1].centre_of_mass == pytest.approx((0.11, 0, 0), abs=1e-4)


def test_touching_can_change_in_mid_run_and_spares_the_others():
    (ghost,), (other,) = cube_of("MPM jelly", (0, 0, HALF)), cube_of("MPM jelly", (0.2, 0, HALF))
    floor = ps.Collider([[-9, -9, 0], [9, -9, 0], [0, 9, 0]], [[0, 1, 2]])
    world = world_of(ghost, other, floor, gravity=(0, 0, -10))
    run(world, 0.05)
    world.set_touching(floor, ghost, False)
    run(world, 0.2)
    assert [ghost.centre_of_mass[2], other.centre_of_mass[2]] == pytest.approx([HALF - 0.2, HALF], abs=0.01)


def test_a_rigid_body_that_is_moved_from_outside_pushes_particles():
    (jelly,), (ram,) = cube_of("MPM jelly", (0, 0, 0)), cube_of("rigid body", (-0.1, 0, 0))
    world, ram.active, pose = world_of(jelly, ram, dt=0.04), False, np.eye(4)
    for _ in range(4):
        pose[0, 3] += 0.04
        ram.move_to(pose)
        world.step()
        assert jelly.positions[:, 0].min() > ram.surface()[0][:, 0].max()
    assert 1 < jelly.momentum[0] / jelly.mass < 2


def tray_on_a_cantilever(gravity):
    """A weightless soft tray, 12 cm wide, that is attached to the end of a weightless soft beam."""
    material = ps.Elastic(4e6, 0.3, 1000, stiffness_damping=0.03)
    block = primitives.tet_box((0.2, -0.06, 0), (0.32, 0.06, 0.06), (6, 6, 3))
    middles = block.points[block.tets].mean(axis=1)
    hollow = (np.abs(middles[:, :2] - (0.26, 0)) < 0.04).all(axis=1) & (middles[:, 2] > 0.02)
    used, tets = np.unique(block.tets[~hollow], return_inverse=True)
    tray = ps.FemBody(ps.TetMesh(block.points[used], tets.reshape(-1, 4)), material, self_collision=False)
    beam = ps.FemBody(primitives.tet_box((0, -0.02, 0), (0.2, 0.02, 0.04), (10, 2, 2)), material, self_collision=False)
    beam.pin(np.flatnonzero(beam.positions[:, 0] == 0))
    tray.gravity_scale = beam.gravity_scale = 0
    joint = ps.Attachment(beam, tray, beam.positions[beam.positions[:, 0] > 0.199])
    return tray, world_of(joint, gravity=gravity, dt=0.02)


def test_poured_sand_bends_a_tray_on_a_cantilever_as_its_weight_would(measured):
    tray, world = tray_on_a_cantilever((0, 0, -9.81))
    level, sand = tray.centre_of_mass[2], world.add(ps.MpmBody(np.zeros((0, 3)), SPACING**3, ps.Sand(young=1e5)))
    for _ in range(10):
        sand.add_particles(lattice((0.24, -0.02, 0.06), (0.28, 0.02, 0.07)), (0, 0, -0.5))
        world.step()
    run(world, 1.2)
    assert np.abs(sand.positions - tray.centre_of_mass).max() < 0.05

    pushed, other = tray_on_a_cantilever((0, 0, 0))
    pushed.add_force(sand.mass * world.gravity)
    run(other, 1.4)
    bends = level - tray.centre_of_mass[2], level - pushed.centre_of_mass[2]
    assert bends[1] > 0.005
    label = "Bend of a cantilever under a tray of poured sand, over that under the same weight as a force"
    measured(label, bends[0] / bends[1], at_least=0.9, at_most=1.1)


def attached(kind, jelly, solid, **options):
    """Ties the jelly's face at low x to the solid, and gives what to add to a world."""
    if kind == "FEM body":
        tie = ps.Attachment(jelly, solid, jelly.positions[jelly.positions[:, 0] < HALF + 1e-6], **options)
        return tie, [tie]
    return jelly.attach(solid, jelly.positions[:, 0] < HALF + SPACING, **options), [jelly, solid]


@pytest.mark.parametrize("solid_kind", ["FEM body", "rigid body", "robot"])
@pytest.mark.parametrize("kind", ["FEM body", "MPM jelly"])
def test_an_attached_jelly_tows_a_solid_until_it_lets_go(kind, solid_kind):
    (solid,), (jelly,) = cube_of(solid_kind, (0, 0, 0)), cube_of(kind, (2 * HALF, 0, 0), (0.4, 0, 0))
    tie, things = attached(kind, jelly, solid)
    world, momentum = world_of(*things), jelly.momentum
    run(world, 0.15)
    assert jelly.momentum + solid.momentum == pytest.approx(momentum, abs=0.01 * momentum[0])
    assert jelly.centre_of_mass - solid.centre_of_mass == pytest.approx((2 * HALF, 0, 0), abs=0.005)
    tie.active, jelly.velocities = False, (1, 0, 0)
    run(world, 0.05)
    assert jelly.momentum[0] / jelly.mass == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("kind", ["FEM body", "MPM jelly"])
def test_a_jelly_on_a_link_loads_the_joint_with_its_weight(kind):
    links = [
        ps.Link("base"),
        ps.Link("bar", shapes=[ps.Shape(*primitives.box((-0.1, -0.05, -0.05), (HALF, 0.05, 0.05)))]),
    ]
    robot = ps.Robot(links, [ps.Joint("hinge", "revolute", "base", "bar", axis=(0, 1, 0))], gravity_compensation=1)
    robot.set_gains(kp=10, kv=0.3)
    robot.control_dofs_position([0])
    (jelly,) = cube_of(kind, (2 * HALF, 0, 0))
    jelly.material = ps.Elastic(1e5, 0.3, 1000, stiffness_damping=0.002)
    run(world_of(*attached(kind, jelly, robot)[1], gravity=(0, 0, -10)), 0.5)
    assert 10 * robot.joint_positions[0] == pytest.approx(10 * jelly.mass * jelly.centre_of_mass[0], rel=0.05)
    assert jelly.centre_of_mass[2] > -0.015


def test_an_attachment_of_particles_is_restored_with_the_world():
    (solid,), (jelly,) = cube_of("rigid body", (0, 0, 0)), cube_of("MPM jelly", (2 * HALF, 0, 0), (0.4, 0, 0))
    tie, things = attached("MPM jelly", jelly, solid, collide=True)
    world = world_of(*things)
    run(world, 0.02)
    state = world.state()
    run(world, 0.02)
    expected, tie.active = jelly.positions.copy(), False
    world.restore(state)
    run(world, 0.02)
    assert (jelly.positions == expected).all()


def test_bad_attachments_of_particles_are_named():
    (jelly,), (other,), (solid,) = (cube_of(kind, (0, 0, 0)) for kind in ("MPM jelly", "MPM sand", "rigid body"))
    for target, indices, message in [
        (other, [0], "cannot be tied"),
        (solid, [], "No particle"),
        (solid, [10**6], "out of range"),
        (ps.Robot([ps.Link("ghost", mass=1)], []), [0], "no surface"),
    ]:
        with pytest.raises(ps.PliantError, match=message):
            jelly.attach(target, indices)
