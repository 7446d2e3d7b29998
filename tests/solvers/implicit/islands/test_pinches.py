"""Colliders that leave a body no room are named, and the body comes back whole and on its own side."""

import re

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box
from soft_scenes import ball, brick, grid, named, run, run_checked, world_of

BODIES = {
    "brick": lambda: brick((0, 0, 0.091), young=3e4, damping=5),
    "stiff brick": lambda: brick((0, 0, 0.091), young=3e6, damping=5),
    "ball": lambda: ball((0, 0, 0.091), 0.09, stiffness_damping=0.004, damping=2),
}
LIDS = {"sheet": grid(2), "fine sheet": grid(2, 20), "slab": box((-1, -1, 0), (1, 1, 0.3))}
HEIGHTS = {"quickly": (0.15, 0.1, 0.05, -0.01, -0.02, 0.05, 0.12, 0.2), "at once": (-0.1, -0.1, 0.2)}


def pressed(body_kind, lid_kind):
    body, (vertices, triangles) = named("Bun", BODIES[body_kind]()), LIDS[lid_kind]
    lid = named("Lid", ps.Collider(vertices + np.array([0, 0, 0.2]), triangles))
    world = world_of(body, named("Floor", ps.Collider(*grid(6))), lid)

    def step_to(height):
        lid.move_to(vertices + np.array([0, 0, height]))
        world.step()

    return world, body, step_to


@pytest.mark.parametrize(
    ("body_kind", "lid_kind", "pace"),
    [
        ("brick", "sheet", "quickly"),
        ("brick", "slab", "at once"),
        ("stiff brick", "sheet", "quickly"),
        ("ball", "slab", "quickly"),
        ("ball", "fine sheet", "at once"),
    ],
)
def test_a_press_that_leaves_no_room_is_named_and_the_body_recovers(body_kind, lid_kind, pace):
    world, body, step_to = pressed(body_kind, lid_kind)
    for height in HEIGHTS[pace]:
        step_to(height)
        assert body.surface()[0][:, 2].min() > 0
    run(world, 45)
    (notice,) = [each for each in world.notices if "Lid leaves Bun no room" in each]
    first_below = next(step for step, height in enumerate(HEIGHTS[pace]) if height < 0)
    assert float(re.search(r" at (\S+) s", notice)[1]) // world.dt == first_below
    run_checked(world, 3)
    assert body.volume == pytest.approx(body.mass / 1000, rel=0.05)
    assert body.surface()[0][:, 2].max() < 0.2 and not len(world.state()["ImplicitSolver/islands/stops/vertices"])


def test_a_press_that_leaves_a_little_room_is_not_held_back():
    world, body, step_to = pressed("brick", "sheet")
    for height in (0.15, 0.1, 0.05, 0.02, 0.02):
        step_to(height)
    assert body.surface()[0][:, 2].max() < 0.02 and not len(world.state()["ImplicitSolver/islands/stops/vertices"])
    # It buckles at a ninth of its height, and rounding decides whether one substep has to be split.
    assert all("that step was split" in notice for notice in world.notices)


def test_a_run_resumes_bit_for_bit_in_a_pinch():
    (world, body, step_to), (other, twin, step_other_to) = pressed("brick", "sheet"), pressed("brick", "sheet")
    for height in HEIGHTS["quickly"][:4]:
        step_to(height)
    assert len(world.state()["ImplicitSolver/islands/stops/vertices"])
    other.restore(world.state())
    for height in HEIGHTS["quickly"][4:]:
        step_to(height)
        step_other_to(height)
    assert twin.positions.tobytes() == body.positions.tobytes()
