"""Distances, and the bound on a step that is built on them."""

from types import FunctionType

import numpy as np
import pytest
from exact_distances import distances
from pliant.solvers.contact.proximity import step_bound
from pliant.solvers.kernels.jit import lean_kernel
from scipy.spatial.transform import Rotation

THICKNESS = 1e-3
both_kinds = pytest.mark.parametrize("are_edges", [False, True], ids=["point and triangle", "edges"])
anywhere = pytest.mark.parametrize("offset", [0.0, 3e4], ids=["near", "far from the origin"])


@lean_kernel
def separation(corners, are_edges):
    """Python cannot call a kernel's helpers itself."""
    return step_bound.separation(corners, are_edges)


@lean_kernel
def _time_of_impact(starts, ends, are_edges):
    return step_bound.time_of_impact(starts, ends, are_edges, THICKNESS)


def tuples(corners):
    return tuple(map(tuple, np.asarray(corners, float).tolist()))


def time_of_impact(starts, ends, are_edges):
    return _time_of_impact(tuples(starts), tuples(ends), are_edges)


def awkward_corners(rng, count, are_edges):
    """A fifth each are plain, have a side of no length, are flat, are parallel or in line, and are nearly so."""
    corners = rng.normal(size=(5, count // 5, 4, 3))
    corners[1, :, 3] = corners[1, :, 2]
    corners[1, ::3, 1] = corners[1, ::3, 0 if are_edges else 2]
    corners[2, :, :, 2] = 0
    along = corners[3:, :, 1] - corners[3:, :, 0 if are_edges else 2]
    corners[3:, :, 3] = corners[3:, :, 2] + rng.normal(size=(2, count // 5, 1)) * along
    corners[4, :, 3] += rng.normal(size=(count // 5, 3)) * 10 ** rng.uniform(-13, -3, (count // 5, 1))
    return corners.reshape(-1, 4, 3)


def facing(gap, are_edges):
    """The first side is `gap` above the middle of the second, which lies in z = 0 and is 200 m long."""
    if are_edges:
        return np.array([[0, -1, gap], [0, 1, gap], [-100, 0, 0], [100, 0, 0]], float)
    return np.array([[0, 0, gap], [-100, -9, 0], [100, -9, 0], [90, 9, 0]], float) - [[-9, 4, 0], *[[0, 0, 0]] * 3]


def first_side_moved(corners, move, are_edges):
    return corners + np.outer([1, are_edges, 0, 0], move)


@both_kinds
@anywhere
def test_distances_are_those_of_brute_force(are_edges, offset):
    corners = awkward_corners(np.random.default_rng(0), 2000, are_edges) + offset
    found = [separation(tuples(each), are_edges) for each in corners]
    expected = distances(corners, are_edges)
    assert np.abs([distance for distance, _ in found] - expected).max() < 1e-7
    # The direction is that of a plane with the whole distance between the two sides.
    heights = np.einsum("kcd,kd->kc", corners - corners[:, :1], np.array([direction for _, direction in found]))
    gaps = heights[:, : 1 + are_edges].min(axis=1) - heights[:, 1 + are_edges :].max(axis=1)
    assert np.abs(gaps - expected)[expected > 1e-2].max() < 1e-5


@both_kinds
@anywhere
def test_it_never_goes_past_a_crossing(are_edges, offset):
    """Each path is made to meet at a known time, from which both its ends are worked out."""
    rng = np.random.default_rng(1)
    for corners in awkward_corners(rng, 1500, are_edges):
        weights = (
            np.r_[rng.dirichlet([1, 1]), -rng.dirichlet([1, 1])] if are_edges else np.r_[1, -rng.dirichlet([1] * 3)]
        )
        meeting, time = first_side_moved(corners, -weights @ corners, are_edges) + offset, rng.uniform(0.01, 1)
        moves = rng.normal(size=(4, 3)) * 10 ** rng.uniform(-3, 2)
        if rng.random() < 0.5:
            moves = first_side_moved(0 * moves, moves[0], are_edges)
        assert 0 <= time_of_impact(meeting - time * moves, meeting + (1 - time) * moves, are_edges) < time


@both_kinds
def test_features_keep_apart_up_to_the_bound_and_a_clear_path_is_taken_whole(are_edges):
    rng = np.random.default_rng(2)
    starts = awkward_corners(rng, 500, are_edges)
    starts = starts[distances(starts, are_edges) > THICKNESS]
    moves = 1.5 * rng.normal(size=starts.shape)
    times = np.array(
        [time_of_impact(start, start + move, are_edges) for start, move in zip(starts, moves, strict=True)]
    )
    least = distances(starts + (np.linspace(0, 1, 300)[:, None] * times)[..., None, None] * moves, are_edges).min(
        axis=0
    )
    assert least.min() > 0.1 * THICKNESS
    assert 0.02 < (times < 1).mean() < 0.5
    stops = distances(starts + times[:, None, None] * moves, are_edges)[times < 1]
    assert (stops < THICKNESS).mean() > 0.9


@pytest.fixture(scope="module")
def single_advance():
    """The step bound, compiled to give up after one advance."""
    function = step_bound.time_of_impact.py_func
    return lean_kernel(FunctionType(function.__code__, function.__globals__ | {"_MOST_ADVANCES": 1}))


@both_kinds
@anywhere
@pytest.mark.parametrize("gap", [1e-6, 1e-3])
def test_sliding_takes_one_advance_however_fast_and_near(are_edges, offset, gap, single_advance):
    turn, starts = Rotation.from_rotvec([0.3, -1, 0.7]), facing(gap, are_edges)
    starts, ends = (turn.apply(each) + offset for each in (starts, first_side_moved(starts, [50, 0, 0], are_edges)))
    assert time_of_impact(starts, ends, are_edges) == 1
    if gap > 1e-4 and not offset:
        assert single_advance(tuples(starts), tuples(ends), are_edges, THICKNESS) == 1


@both_kinds
@pytest.mark.parametrize("travel", [0.6, 1e4])
def test_a_head_on_path_stops_just_short(are_edges, travel):
    starts = facing(0.5, are_edges)
    time = time_of_impact(starts, first_side_moved(starts, [0, 0, -travel], are_edges), are_edges)
    assert 0 < 0.5 - time * travel < THICKNESS


@both_kinds
def test_features_that_touch_may_not_move_and_those_that_move_as_one_are_free(are_edges):
    touching, near = facing(0, are_edges), facing(1e-5, are_edges)
    assert time_of_impact(touching, first_side_moved(touching, [0, 0, -1], are_edges), are_edges) == 0
    assert time_of_impact(near, near + np.array([30, -70, 500]), are_edges) == 1
