"""Bodies of about a cell's size, or less."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere
from scipy.optimize import brentq

CELL, LEVEL = 0.3, 1.2


def ball(radius, place, density):
    return ps.RigidBody(*sphere(radius, centre=place, segments=16), density=density)


def test_light_balls_that_are_dropped_in_come_to_float_at_their_draught(tank, measured):
    world, _ = tank((2.4,) * 3, (2.4, 2.4, LEVEL), resolution=8)
    kinds = [(0.11, 80), (0.11, 3), (0.04, 500), (0.2, 200)]
    balls = [world.add(ball(r, (0.41 + 0.5 * k, 1.3, 1.7 + r), density)) for k, (r, density) in enumerate(kinds)]
    for frame in range(44):
        world.step()
        assert frame < 8 or max(each.centre_of_mass[2] for each in balls) < LEVEL + 0.25
    for each, (radius, density) in zip(balls, kinds, strict=True):
        draught = radius * brentq(lambda h, share=density / 1000: h * h * (3 - h) / 4 - share, 0, 2)
        error = abs(each.centre_of_mass[2] - (LEVEL + radius - draught)) / CELL
        measured("Ball of about a cell or less: error of its draught", error, "cells", at_most=0.1)


def test_a_pebble_sinks_at_its_terminal_speed_and_resumes_bit_for_bit(tank, run):
    world, _ = tank((1.2, 1.2, 2.4), (1.2, 1.2, 2.1), resolution=8)
    pebble = world.add(ball(0.01, (0.6, 0.6, 1.8), 2500))
    run(world, 8)
    middle = world.state()
    run(world, 4)
    velocity = pebble.velocity.copy()
    assert -velocity[2] == pytest.approx(np.sqrt(8 / 3 * 0.01 * 9.81 * 1.5 / 0.5), rel=0.05)
    world.restore(middle)
    run(world, 4)
    assert np.array_equal(pebble.velocity, velocity)


def test_a_small_block_hands_its_momentum_to_the_liquid(tank, run):
    world, liquid = tank((3.6,) * 3, gravity=(0, 0, 0), resolution=12)
    liquid.fill(*box((0.9,) * 3, (2.7,) * 3))
    block = world.add(ps.RigidBody(*box((1.3, 1.7, 1.7), (1.5, 1.9, 1.9)), density=1000))
    block.velocity = (2, 0, 0)
    run(world, 8)
    assert block.momentum[0] < 0.6 * 16
    assert block.momentum[0] + liquid.momentum[0] == pytest.approx(16, rel=0.05)
