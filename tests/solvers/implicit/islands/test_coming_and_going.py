"""Things that join or leave the world far away change nothing of what others do."""

import numpy as np
import pliant.solvers as ps
import pytest
from pliant.solvers.geometry.primitives import box
from soft_scenes import brick, grid, world_of


def stack_on_a_slope():
    return [brick((0, 0, 0.091)), brick((0.02, 0, 0.272), density=3000)], lambda step: None


def tangled_pair():
    return [brick((0, 0, 0.091)), brick((0.1, 0.03, 0.21))], lambda step: None


def pinched_brick():
    vertices, triangles = box((-0.5, -0.5, 0.2), (0.5, 0.5, 1))
    lid = ps.Collider(vertices, triangles)
    return [brick((0, 0, 0.091), young=2e4), lid], lambda step: lid.move_to(vertices - (0, 0, min(0.06 * step, 0.24)))


def stranger(step):
    """Each has its own count of features."""
    if step % 3 == 2:
        vertices, triangles = grid(1, step + 1)
        return ps.Collider(vertices + np.array([0, 30 + 2 * step, 0]), triangles)
    return brick((20 + step, 0, 50), cells=(1 + step % 4, 1, 2))


def positions_after(scene, *, has_strangers, steps=8):
    things, animate = scene()
    strangers = [stranger(0)] if has_strangers else []
    world = world_of(*strangers, *things, ps.Collider(*grid(4, 3)), gravity=(2, 0, -9.6))
    for step in range(1, steps):
        if has_strangers:
            strangers.append(world.add(stranger(step)))
            if step % 2:
                world.remove(strangers.pop(0))
        animate(step)
        world.step()
    return np.vstack([thing.positions for thing in things if isinstance(thing, ps.FemBody)])


@pytest.mark.parametrize("scene", [stack_on_a_slope, tangled_pair, pinched_brick])
def test_friction_recovery_and_pinches_go_on_undisturbed(scene):
    alone, among_others = (positions_after(scene, has_strangers=each) for each in (False, True))
    np.testing.assert_allclose(among_others, alone, rtol=0, atol=1e-9)


@pytest.mark.parametrize("saved_before_the_change", [True, False])
def test_a_state_goes_on_bit_for_bit_across_a_change(saved_before_the_change):
    def build():
        return world_of(stranger(0), *stack_on_a_slope()[0], ps.Collider(*grid(4, 3)), gravity=(2, 0, -9.6))

    def change(world):
        world.remove(world.things(ps.FemBody)[0])
        world.add(stranger(1))
        world.add(stranger(2))

    first, second = build(), build()
    for _ in range(3):
        first.step()
    if saved_before_the_change:
        second.restore(first.state())
    change(first)
    change(second)
    if not saved_before_the_change:
        second.restore(first.state())
    for world in (first, second):
        world.step()
        world.step()
    for ours, theirs in zip(first.things(ps.FemBody), second.things(ps.FemBody), strict=True):
        assert np.array_equal(ours.positions, theirs.positions)
