"""Advances soft and rigid bodies together, with their contacts and ties."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..checks import Array
from ..contact.arrays import MARGIN
from ..protocol import NotConverged, Solver, State, Substep
from .body import ImplicitBody
from .lbfgs import Search
from .objective import Objective
from .touching import Touching

if TYPE_CHECKING:
    from ..world import World

_MOST_ITERATIONS = 600
_MOST_ROUNDS = 12
_PATIENT_ROUNDS = 3
_ROUGH = 10.0


class ImplicitSolver(Solver):
    """Minimises the bodies' energies plus an augmented Lagrangian for contact.

    Rounds of rough descent alternate with updates of the multipliers, and with a new search for contacts when the
    bodies have strayed from the path that was searched. The last round descends to the full tolerance.
    """

    order = 0

    def __init__(self, world: "World") -> None:
        super().__init__(world)
        self._touching = Touching(world)

    def longest_substep(self) -> float:
        return min(body.longest_substep(self.world) for body in self.world.things(ImplicitBody))

    def advance(self, substep: Substep) -> Iterator[None]:
        bodies = self.world.things(ImplicitBody)
        problems = [body.begin(substep, self.world) for body in bodies]
        for problem in problems:
            yield from problem.prepare()
        objective = Objective(problems, [len(body.carriers()) for body in bodies])
        search = Search(objective, objective.guess)
        converged = True
        if len(objective.guess):
            touches = self._touching.begin(bodies, problems, substep)
            converged = yield from (self._rounds(objective, search) if touches else search.run(1.0, _MOST_ITERATIONS))
        self.world.stats["iterations"] += search.iterations
        if not converged:
            worst = search.worst_unknown()
            raise NotConverged(
                next(b.name for b, own in zip(bodies, objective.unknown_spans, strict=True) if worst < own.stop)
            )
        self._touching.commit(objective.constraints)
        for body, problem, own, carriers in zip(
            bodies, problems, objective.unknown_spans, objective.carrier_spans, strict=True
        ):
            problem.commit(search.unknowns[own])
            body.contact_force = -objective.pushback[carriers].sum(axis=0) if objective.constraints else np.zeros(3)

    def _rounds(self, objective: Objective, search: Search) -> Generator[None, None, bool]:
        leeway = 0.5 * MARGIN * self._touching.carrier_sizes[:, None]
        objective.evaluate(search.unknowns, np.empty_like(search.unknowns))
        searched = self._find_contacts(objective)
        slack = _ROUGH if objective.constraints else 1.0
        for number in range(1, _MOST_ROUNDS + 1):
            if not (yield from search.run(slack, _MOST_ITERATIONS)):
                return False
            constraints, stiffen = objective.constraints, number > _PATIENT_ROUNDS
            error = constraints.update(stiffen=stiffen) if constraints else 0.0
            strayed = (np.abs(objective.moves - searched) > leeway).any()
            if number == _MOST_ROUNDS:
                break
            if strayed:
                searched = self._find_contacts(objective)
                if objective.constraints:
                    error = max(error, objective.constraints.overlap())
            if error <= 1 and slack == 1:
                break
            slack = 1.0 if error <= 2 or number == _MOST_ROUNDS - 1 else _ROUGH
        return True

    def _find_contacts(self, objective: Objective) -> Array:
        """Search along the present moves, and return them."""
        objective.constraints = self._touching.find(objective.moves, objective.constraints)
        if objective.constraints:
            objective.constraints.match_stiffness(objective.moves, objective.respond)
        return objective.moves.copy()

    def state(self) -> State:
        return self._touching.state()

    def restore(self, state: State) -> None:
        self._touching.restore(state)
