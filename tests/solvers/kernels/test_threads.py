import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from pliant.solvers.kernels.threads import even_edges, threaded


class Samples(NamedTuple):
    values: np.ndarray
    squares: np.ndarray
    bounds: tuple[float, float]


@threaded()
def square_within(first, last, samples, gain):
    count = 0.0
    for index in range(first, last):
        if samples.bounds[0] <= samples.values[index] < samples.bounds[1]:
            samples.squares[index] = gain * samples.values[index] ** 2
            count += 1
    return count


def test_chunks_cover_the_work_once_and_take_nested_tuples():
    values = np.arange(100.0)
    for size, counts in ((20, [10, 20, 20, 20, 5]), (40, [75])):
        samples = Samples(values, np.zeros(100), (10.0, 85.0))
        assert square_within(even_edges(100, size), samples, 2.0) == counts
        assert np.array_equal(samples.squares, 2 * values**2 * ((values >= 10) & (values < 85)))


@threaded(least_chunks=2, allocates=True)
def sum_of_copy(first, last, values):
    if values[first] < 0:
        raise ValueError("negative")
    return values[first:last].copy().sum()


def test_a_kernel_may_allocate_and_take_other_types_at_each_call():
    for dtype in (np.float64, np.int32):
        assert sum_of_copy(even_edges(9, 3), np.arange(9, dtype=dtype)) == [3, 12, 21]


def test_an_error_on_the_calling_thread_is_raised():
    with pytest.raises(ValueError, match="negative"):
        sum_of_copy(even_edges(3, 3), -np.ones(3))


@threaded(least_chunks=2)
def count_slowly(first, last, visits, delays):
    total = 0.0
    for index in range(first, last):
        for step in range(delays[index]):
            total += np.sqrt(step)
        visits[index] += 1
    return total


def visit_uneven_chunks():
    rng = np.random.default_rng(0)
    for count in rng.integers(2, 60, 300):
        visits, delays = np.zeros(count, np.int64), rng.integers(0, 2, count) * rng.integers(0, 20_000, count)
        count_slowly(even_edges(count, 1), visits, delays)
        assert (visits == 1).all()


def test_threads_that_take_each_others_chunks_run_each_once():
    subprocess.run([sys.executable, __file__], env=os.environ | {"NUMBA_NUM_THREADS": "5"}, check=True)


if __name__ == "__main__":
    visit_uneven_chunks()
