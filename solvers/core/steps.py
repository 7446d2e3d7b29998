"""Long work as a generator, which yields often enough to keep a window alive, and then returns its result.

Such a function is named for what it is doing, as `tetrahedralizing` is, beside the plain one that `finished` it.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

import numpy as np

from .checks import Array

Result = TypeVar("Result")
Steps = Generator[None, None, Result]


def finished(steps: Steps[Result]) -> Result:
    """Do all of the work now."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: Result = stop.value
        return result


def in_batches(function: Callable[[Array], Array], rows: Array, size: int = 50_000) -> Steps[Array]:
    """`function(rows)`, for a function that treats each row by itself."""
    results = [function(rows[:size])]
    for first in range(size, len(rows), size):
        yield
        results.append(function(rows[first : first + size]))
    yield
    return results[0] if len(results) == 1 else np.concatenate(results)
