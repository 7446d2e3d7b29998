"""Things at rest stay there, because the solve converges and not because they sleep."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, torus
from scipy.spatial.transform import Rotation


def block(sides, centre, density=1000):
    half = np.broadcast_to(sides, 3) / 2
    return ps.RigidBody(*box(centre - half, centre + half), density=density)


def tower(count, side, stagger):
    return [block(side, side * np.array([stagger * (k % 3), stagger * (k % 2), k + 0.5])) for k in range(count)]


STACKS = {
    "steel on wood": lambda: [block(1, (0, 0, 0.5), 600), block(1, (0.1, 0, 1.5), 7800)],
    "1000 to 1": lambda: [block(1, (0, 0, 0.5), 10), block(1, (0.1, 0.2, 1.5), 10_000)],
    "a million to 1": lambda: [block(0.1, (0, 0, 0.05), 10), block(1, (0.01, 0.02, 0.6), 10_000)],
    "slab on blocks": lambda: [
        *(block(0.2, (x, y, 0.1)) for x in (-0.8, 0.8) for y in (-0.4, 0.4)),
        block((2, 1, 0.2), (0, 0, 0.3)),
    ],
    "crate on a board": lambda: [block((1.2, 1.2, 0.03), (0, 0, 0.015)), block(1, (0, 0, 0.53))],
    "tower of 30": lambda: tower(30, 0.2, 0),
    "staggered tower of 30": lambda: tower(30, 1.0, 0.05),
    "tower of 1 cm": lambda: tower(30, 0.01, 0.05),
}


@pytest.mark.parametrize("sleeps", [True, False])
@pytest.mark.parametrize("name", STACKS)
def test_a_stack_moves_under_a_tenth_of_a_millimetre_in_five_seconds(run, floor, name, sleeps):
    bodies, ground = STACKS[name](), floor()
    world, starts = run(ground, *bodies, seconds=0, dt=1 / 24), [body.surface()[0] for body in bodies]
    for frame in range(120):
        ground.friction = 0.5 + (0 if sleeps else 1e-9 * frame)
        world.step()
    assert (world.stats["iterations"] == 0) == sleeps
    assert max(np.abs(body.surface()[0] - start).max() for body, start in zip(bodies, starts, strict=True)) < 1e-5
    assert sum(body.contact_force[2] for body in bodies) == pytest.approx(
        9.81 * sum(body.mass for body in bodies), rel=1e-4
    )
    assert not world.notices


def test_a_heavy_block_dropped_on_a_light_one_comes_to_rest(run, floor):
    light, heavy = block(0.3, (0, 0, 0.15), 10), block(0.3, (0.05, 0, 0.8), 10_000)
    world = run(floor(), light, heavy, seconds=1, dt=1 / 24)
    assert heavy.centre_of_mass == pytest.approx([0.05, 0, 0.45], abs=3e-4)
    assert not world.notices


def test_a_stack_does_not_creep_down_a_slope(run, floor):
    bodies, ground = [block((0.4, 0.4, 0.1), (0, 0, 0.05), 10), block((0.3, 0.3, 0.1), (0, 0, 0.15), 10_000)], floor()
    world = run(ground, *bodies, seconds=0, dt=1 / 24, gravity=(4, 1, -9))
    for frame in range(48):
        ground.friction = 0.5 + 1e-9 * frame
        world.step()
    assert np.abs(bodies[1].pose - np.eye(4)).max() < 1e-5


@pytest.mark.parametrize(("side", "seed"), [(0.2, 0), (0.05, 1)])
def test_a_heap_of_cubes_falls_asleep(run, floor, side, seed):
    vertices, triangles = box([-side / 2] * 3, [side / 2] * 3)
    centres = 1.8 * side * (np.indices((4, 4, 9)).reshape(3, -1).T + 1)
    turns = Rotation.from_rotvec(np.random.default_rng(seed).uniform(-2, 2, centres.shape)).as_matrix()
    cubes = [ps.RigidBody(vertices @ turn.T + at, triangles) for turn, at in zip(turns, centres, strict=True)]
    world = run(floor(), *cubes, seconds=12, dt=1 / 24)
    assert world.stats["iterations"] == 0 and not world.notices


@pytest.mark.parametrize("ratio", [30, 100])
def test_a_chain_with_a_heavy_end_holds_as_it_snaps_taut(run, ratio):
    vertices, triangles = torus(0.05, 0.012, segments=12)
    meshes = [(vertices[:, [0, 2, 1]] * (1, -1, 1) if k % 2 else vertices) + (0.07 * k, 0, 0) for k in range(6)]
    links = [ps.RigidBody(mesh, triangles, density=100 * (ratio if k == 5 else 1)) for k, mesh in enumerate(meshes)]
    links[0].active = False
    world = run(*links, seconds=1, dt=1 / 24)
    assert np.linalg.norm(np.diff([link.centre_of_mass for link in links], axis=0), axis=1).max() < 0.082
    assert links[-1].centre_of_mass[0] < 0.1 and not world.notices


def test_a_solve_that_cannot_meet_its_tolerance_says_so(run, floor):
    bodies = tower(10, 0.2, 0.1)  # Sweeps can settle a low one to the last bit.
    for body in bodies:
        body.name = "Crate"
    world = run(floor(), *bodies, seconds=0.01, tolerance=1e-20)
    assert any(notice.startswith("Crate did not converge at 0 s") for notice in world.notices)
