import numpy as np
import pytest
from pliant.solvers.linalg.lbfgs import Lbfgs
from scipy import sparse
from scipy.optimize import rosen, rosen_der


class Function:
    rounding_error = 0.0

    def __init__(self, value, gradient, inverse_hessian, tolerance=1e-8):
        self._value, self._gradient, self._inverse_hessian = value, gradient, inverse_hessian
        self._tolerance = tolerance

    def evaluate(self, unknowns, gradient):
        self.last, gradient[:] = unknowns.copy(), self._gradient(unknowns)
        return self._value(unknowns)

    reevaluate = evaluate

    def error(self):
        return np.abs(self._gradient(self.last)).max() / self._tolerance

    def precondition(self, gradient, out):
        out[:] = self._inverse_hessian @ gradient


def minimise(search, most_iterations=500):
    run = search.run(1.0, most_iterations)
    try:
        while True:
            next(run)
    except StopIteration as stop:
        return stop.value


def quadratic(size, condition):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(size, size)))[0]
    hessian, answer = basis * np.geomspace(1, condition, size) @ basis.T, rng.normal(size=size)
    return hessian, answer, lambda x: 0.5 * (x - answer) @ hessian @ (x - answer), lambda x: hessian @ (x - answer)


def test_an_exact_preconditioner_gives_newton_s_step():
    hessian, answer, *function = quadratic(21, 1e6)
    search = Lbfgs(Function(*function, np.linalg.inv(hessian), tolerance=1e-3), np.zeros(21))
    assert minimise(search)
    assert search.iterations == 1
    assert search.unknowns == pytest.approx(answer, abs=1e-8)


def test_curvature_pairs_beat_steepest_descent():
    """At a condition number of 100, steepest descent needs about 800 iterations for these digits."""
    _, answer, *function = quadratic(21, 100)
    search = Lbfgs(Function(*function, np.eye(21) / 10), np.zeros(21))
    assert minimise(search, 120)
    assert search.unknowns == pytest.approx(answer, abs=1e-5)


def test_it_follows_rosenbrock_s_valley_and_evaluates_the_answer_last():
    function = Function(rosen, rosen_der, np.eye(2) / 100)
    search = Lbfgs(function, np.array([-1.2, 1.0]))
    assert minimise(search)
    assert search.unknowns == pytest.approx([1, 1], abs=1e-6)
    assert np.array_equal(function.last, search.unknowns)


def test_it_says_when_it_runs_out_of_iterations_and_can_go_on():
    search = Lbfgs(Function(rosen, rosen_der, np.eye(2) / 100), np.array([-1.2, 1.0]))
    assert not minimise(search, 5)
    assert search.iterations == 5
    assert minimise(search)


def test_it_backs_out_of_where_the_energy_is_infinite():
    barrier = Function(lambda x: x[0] - np.log(x[0]) if x[0] > 0 else np.inf, lambda x: 1 - 1 / x, 100 * np.eye(1))
    search = Lbfgs(barrier, np.array([5.0]))
    assert minimise(search)
    assert search.unknowns == pytest.approx([1])


def test_it_fails_on_nan_and_stays_where_it_was():
    function = Function(lambda x: 0.0, lambda x: np.array([0, np.nan, 0]), np.eye(3))
    function.precondition = lambda gradient, out: np.copyto(out, gradient)
    search = Lbfgs(function, np.zeros(3))
    assert not minimise(search)
    assert not search.unknowns.any()


def bowl(size, seed, offset=0.0):
    """Its curvatures are from 1 to 50, along the axes."""
    rng = np.random.default_rng(seed)
    curvatures, answer = rng.uniform(1, 50, size), rng.normal(size=size)
    value, gradient = lambda x: offset + 0.5 * curvatures @ (x - answer) ** 2, lambda x: curvatures * (x - answer)
    return Function(value, gradient, sparse.identity(size) / 25), answer


@pytest.mark.parametrize("size", [1, 1023, 1025, 7001])
def test_every_unknown_is_found_however_they_fall_into_chunks(size):
    function, answer = bowl(size, size)
    search = Lbfgs(function, np.zeros(size))
    assert minimise(search, 150)
    assert np.abs(search.unknowns - answer).max() <= 1e-8


def test_it_goes_on_by_the_slopes_where_rounding_hides_the_energy():
    function, answer = bowl(40, 1, offset=1e12)
    search = Lbfgs(function, np.zeros(40))
    assert minimise(search, 150)
    assert np.abs(search.unknowns - answer).max() <= 1e-8


def test_no_iteration_raises_the_energy():
    search = Lbfgs(Function(rosen, rosen_der, np.eye(6), tolerance=1e-5), np.linspace(-2, 2, 6))
    energies = [rosen(search.unknowns), *(rosen(search.unknowns) for _ in search.run(1.0, 500))]
    assert len(energies) > 20 and np.diff(energies).max() <= 1e-12


def test_slack_stops_it_sooner():
    rough, fine = (Lbfgs(bowl(30, 2)[0], np.zeros(30)) for _ in range(2))
    list(rough.run(1e6, 500))
    list(fine.run(1.0, 500))
    assert rough.iterations < 0.6 * fine.iterations


def test_it_keeps_its_curvature_when_the_objective_shifts():
    _, answer, *function = quadratic(5, 1e3)
    search = Lbfgs(Function(*function, np.eye(5) / 1e3), np.zeros(5))
    assert minimise(search)
    first, answer[:] = search.iterations, answer + 0.1
    assert minimise(search)
    assert search.unknowns == pytest.approx(answer, abs=1e-7)
    assert search.iterations - first < first
