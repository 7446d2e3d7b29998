"""Thinning the contacts of two faces keeps those that a body rocks on."""

import numpy as np
import pytest
from pliant.solvers.contact.solids.arrays import END_GAP, GAP, NORMAL, POINT_A, Scratch, new_scratch
from pliant.solvers.contact.solids.reduction import reduce_contacts
from pliant.solvers.kernels.jit import kernel


@kernel
def reduced(scratch, count, tolerance):
    return reduce_contacts(scratch, count, 0.0, tolerance)


@pytest.mark.parametrize("size", [0.01, 0.2, 5.0])
def test_the_lowest_corner_after_a_slight_rock_is_among_those_kept(size):
    rng, scratch = np.random.default_rng(0), Scratch(*(array[0] for array in new_scratch(1)))
    for _ in range(200):
        angles, heading = (np.arange(8) + rng.uniform(-0.3, 0.3, 8)) * np.pi / 4, rng.uniform(0, 2 * np.pi)
        points = size / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
        gaps, contacts = 3e-3 * points @ (np.cos(heading), np.sin(heading)), scratch.contacts[:8]
        contacts[:, POINT_A : POINT_A + 2], contacts[:, NORMAL + 2], scratch.keys[:8] = points, 1, np.arange(8)
        contacts[:, GAP] = contacts[:, END_GAP] = gaps
        kept = scratch.keys[: reduced(scratch, 8, 5e-4 * size)]
        for rock in rng.uniform(-3e-4, 3e-4, (5, 2)):
            assert (gaps + points @ rock).argmin() in kept
