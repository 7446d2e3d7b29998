"""Preconditioned L-BFGS (Nocedal and Wright 2006, chapter 7).

The two-loop recursion runs on dot products alone (Chen, Wang and Zhou 2014), so that threads can share each pass over
the vectors. Sums run over fixed chunks, in a fixed order.
"""

from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np

from ..core.checks import Array
from ..kernels.fixed_types import FixedTypes
from ..kernels.jit import lean, lean_kernel
from ..kernels.threads import threaded

MEMORY = 8
_SLOTS = MEMORY + 1  # The spare one takes a pair that may be rejected.
_CHUNK = 1024
_FEWEST_CHUNKS_FOR_THREADS = 6
_MOST_BACKTRACKS = 20
_LEAST_SCALE = 0.02
_RECORD, _PROJECT, _MEASURE, _STEP = range(4)


class Minimisable(Protocol):
    """A function of n unknowns. `rounding_error` is its rounding error.

    `evaluate` gives its value and overwrites `gradient`. `reevaluate` does the same, at the last unknowns if there
    were any, for a function that may have changed. `precondition` applies an estimate of the inverse Hessian.
    `error` says how far the last evaluation is from a minimum, where 1 is tolerable.
    """

    rounding_error: float

    def evaluate(self, unknowns: Array, gradient: Array) -> float: ...
    def reevaluate(self, unknowns: Array, gradient: Array) -> float: ...
    def precondition(self, gradient: Array, out: Array) -> None: ...
    def error(self) -> float: ...


class _History(NamedTuple):
    """A ring of pairs. They only shape the next step, so float32 serves."""

    steps: Array  # (slots, n)
    gradient_changes: Array  # (slots, n)
    curvatures: Array  # (slots, slots): each step times each later change
    slopes: Array  # (slots,) each step times the gradient
    weights: Array  # (slots,) of the vectors that the next pass adds up
    sums: Array  # (chunks, slots + 1), what the last pass found


@lean
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@lean
def _add_scaled(scale: float, b: Array, out: Array) -> None:
    for k in range(len(out)):
        out[k] += scale * b[k]


@threaded(least_chunks=2, fixed_types=True)
def _pass(
    first: int, last: int, history: _History, task: int, stored: int, scale: float, vectors: Array, at: int
) -> float:
    """`vectors` are two places, their two gradients, the projected gradient and the step; `at` is the present place."""
    for chunk in range(first, last):
        start, stop = chunk * _CHUNK, min((chunk + 1) * _CHUNK, vectors.shape[1])
        here, there = vectors[at, start:stop], vectors[1 - at, start:stop]
        gradient, new_gradient = vectors[2 + at, start:stop], vectors[3 - at, start:stop]
        projected, step, sums = vectors[4, start:stop], vectors[5, start:stop], history.sums[chunk]
        if task == _RECORD:
            moved, change = (
                history.steps[stored % _SLOTS, start:stop],
                history.gradient_changes[stored % _SLOTS, start:stop],
            )
            for k in range(len(moved)):
                moved[k], change[k] = there[k] - here[k], new_gradient[k] - gradient[k]
            sums[stored % _SLOTS], sums[_SLOTS] = _dot(moved, new_gradient), _dot(moved, change)
        elif task == _PROJECT:
            for k in range(len(step)):
                projected[k] = gradient[k]
        elif task == _MEASURE:
            sums[_SLOTS] = _dot(projected, step)
        else:
            for k in range(len(step)):
                step[k] *= scale
        for pair in range(max(stored - MEMORY, 0), stored):
            slot = pair % _SLOTS
            vector = (history.steps if task in (_RECORD, _STEP) else history.gradient_changes)[slot, start:stop]
            if task in (_RECORD, _MEASURE):
                sums[slot] = _dot(vector, new_gradient if task == _RECORD else step)
            else:
                _add_scaled(history.weights[slot], vector, step if task == _STEP else projected)
        for k in range(len(step) if task == _STEP else 0):
            there[k] = here[k] - step[k]
    return 0.0


@lean
def _total(sums: Array, column: int) -> float:
    total = 0.0
    for chunk in range(len(sums)):
        total += sums[chunk, column]
    return total


@FixedTypes
@lean_kernel
def _first_loop(history: _History, stored: int, has_new_pair: bool) -> None:
    """Take in the slopes that the last pass found, and set the weights of the gradient's changes."""
    newest, oldest = (stored - 1) % _SLOTS, max(stored - MEMORY, 0)
    for pair in range(stored - 1, oldest - 1, -1):
        slot = pair % _SLOTS
        slope = _total(history.sums, slot)
        if has_new_pair:
            history.curvatures[slot, newest] = (
                _total(history.sums, np.int64(_SLOTS)) if slot == newest else slope - history.slopes[slot]
            )
        history.slopes[slot] = slope
        for later in range(pair + 1, stored):
            slope += history.weights[later % _SLOTS] * history.curvatures[slot, later % _SLOTS]
        history.weights[slot] = -slope / history.curvatures[slot, slot]


@FixedTypes
@lean_kernel
def _second_loop(history: _History, stored: int, scale: float) -> float:
    """Set the weights of the steps. Returns the product of the gradient with the step, which is to be subtracted."""
    descent, oldest = scale * _total(history.sums, np.int64(_SLOTS)), max(stored - MEMORY, 0)
    for pair in range(oldest, stored):
        slot = pair % _SLOTS
        alpha, curvature, along = (
            -history.weights[slot],
            history.curvatures[slot, slot],
            scale * _total(history.sums, slot),
        )
        for earlier in range(oldest, pair):
            along += history.weights[earlier % _SLOTS] * history.curvatures[earlier % _SLOTS, slot]
        history.weights[slot] = alpha - along / curvature
        descent += alpha * alpha * curvature
    return descent


class Lbfgs:
    """A search from `start` that can be resumed after the objective has changed a little, keeping its curvature.

    The objective's last evaluation is always at `unknowns`.
    """

    def __init__(self, objective: Minimisable, start: Array) -> None:
        self._objective, chunks = objective, -(-len(start) // _CHUNK)
        self.iterations = 0
        self._vectors, self._at = np.zeros((6, len(start))), 0
        self._vectors[0] = start
        self._rows = list(self._vectors)
        steps, changes = np.empty((2, _SLOTS, len(start)), np.float32)
        slopes, weights = np.zeros((2, _SLOTS))
        self._history = _History(
            steps, changes, np.zeros((_SLOTS, _SLOTS)), slopes, weights, np.zeros((chunks, _SLOTS + 1))
        )
        self._edges = np.arange(
            0, chunks + 1, 1 if chunks >= _FEWEST_CHUNKS_FOR_THREADS else max(chunks, 1), dtype=np.int64
        )
        self.clear_history()

    @property
    def unknowns(self) -> Array:
        return self._rows[self._at]

    def clear_history(self) -> None:
        self._stored, self._scale = 0, 1.0

    def _pass(self, task: int, at: int) -> None:
        _pass(self._edges, self._history, task, self._stored, float(self._scale), self._vectors, at)

    def run(self, slack: float, most_iterations: int) -> Generator[None, None, bool]:
        """Take one step or more, until the error is under `slack`, and say whether it got there."""
        objective, history = self._objective, self._history
        energy = objective.reevaluate(self.unknowns, self._rows[2 + self._at])
        if self._stored:
            self._pass(_RECORD, 1 - self._at)
        _first_loop.call(history, self._stored, False)
        for _ in range(most_iterations):
            self._pass(_PROJECT, self._at)
            objective.precondition(self._rows[4], self._rows[5])
            self._pass(_MEASURE, self._at)
            descent = _second_loop.call(history, self._stored, float(self._scale))
            if not np.isfinite(descent + energy):
                return False
            self._pass(_STEP, self._at)
            self.iterations += 1
            energy, moved = self._line_search(energy, descent)
            if objective.error() <= slack:
                return True
            if not moved:
                if not self._stored:
                    return False
                self.clear_history()
            yield
        return False

    def _line_search(self, energy: float, descent: float) -> tuple[float, bool]:
        """Backtrack until Armijo's condition holds. Gives the new energy, and whether it moved."""
        objective, length, other = self._objective, 1.0, 1 - self._at
        rounding_error = objective.rounding_error + 1e-13 * abs(energy)
        for _ in range(_MOST_BACKTRACKS):
            new_energy = objective.evaluate(self._rows[other], self._rows[2 + other])
            self._pass(_RECORD, self._at)
            curvature = sum(self._history.sums[:, _SLOTS].tolist())
            # Where rounding hides the gain in energy, the slopes at the two ends still show it.
            gain = (
                energy - new_energy if abs(energy - new_energy) > rounding_error else length * descent - 0.5 * curvature
            )
            if gain >= 1e-4 * length * descent and np.isfinite(curvature):
                if has_new_pair := bool(curvature > 1e-6 * length * descent > 0):
                    self._stored += 1
                    # Scale the preconditioner so that whole steps land near the minimum of their line.
                    best_length = length * length * descent / curvature
                    self._scale = min(max(self._scale * best_length**0.5, _LEAST_SCALE), 1.0)
                self._at = other
                _first_loop.call(self._history, self._stored, has_new_pair)
                return new_energy, True
            parabola = 0.5 * length * descent / (length * descent - gain) if length * descent > gain > -np.inf else 0
            length *= min(0.5, max(0.05, parabola))
            np.subtract(self.unknowns, length * self._rows[5], out=self._rows[other])
        return objective.evaluate(self.unknowns, self._rows[2 + self._at]), False
