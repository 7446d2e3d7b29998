"""Advances soft and rigid bodies together, with their contacts and ties."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..checks import Array
from ..contact.arrays import MARGIN
from ..protocol import NotConverged, Solver, State, Substep, nest, unnest
from .body import ImplicitBody
from .impacts import Impacts
from .lbfgs import Search
from .objective import Objective
from .touching import Touching

if TYPE_CHECKING:
    from ..world import World

_MOST_ITERATIONS = 600
_MOST_ROUNDS = 12
_PATIENT_ROUNDS = 3
_ROUGH = 10.0
_WORST_OVERLAP = 4.0  # contact tolerances
_DEEPEST_GUESS = 0.4  # body sizes


class ImplicitSolver(Solver):
    """Minimises the bodies' energies plus an augmented Lagrangian for contact.

    Rounds of rough descent alternate with updates of the multipliers, and with a new search for contacts when the
    bodies have strayed from the path that was searched. The last round descends to the full tolerance.
    """

    order = 0

    def __init__(self, world: "World") -> None:
        super().__init__(world)
        self._touching, self._impacts = Touching(world), Impacts(world)

    def longest_substep(self) -> float:
        return min(body.longest_substep(self.world) for body in self.world.things(ImplicitBody))

    def advance(self, substep: Substep) -> Iterator[None]:
        self._impacts.admit(substep.dt)
        bodies = self.world.things(ImplicitBody)
        problems = [body.begin(substep, self.world) for body in bodies]
        objective = Objective(problems, [len(body.carriers()) for body in bodies])
        search = Search(objective, objective.guess)
        sudden = False
        if len(objective.guess) and self._touching.begin(bodies, problems, substep):
            sudden = yield from self._solve_with_contact(bodies, objective, search, substep.dt)
        elif len(objective.guess):
            yield from objective.prepare()
            yield from self._descend(bodies, objective, search, 1.0)
        self._touching.commit(objective.constraints)
        self._impacts.commit()
        for body, (problem, own, carriers) in zip(bodies, objective.members, strict=True):
            body.contact_force = -objective.pushback[carriers].sum(axis=0) if objective.constraints else np.zeros(3)
            if sudden and body.contact_force.any():
                problem.deaden()
            problem.commit(search.unknowns[own])

    def _descend(self, bodies: list[ImplicitBody], objective: Objective, search: Search, slack: float) -> Iterator[None]:
        before = search.iterations
        converged = yield from search.run(slack, _MOST_ITERATIONS)
        self.world.stats["iterations"] += search.iterations - before
        if not converged:
            raise NotConverged(bodies[objective.owner_of(search.worst_unknown())].name)

    def _solve_with_contact(
        self, bodies: list[ImplicitBody], objective: Objective, search: Search, dt: float
    ) -> Generator[None, None, bool]:
        """Returns whether the substep holds a sudden impact."""
        usual = min(self.longest_substep(), self.world.dt / self.world.substeps)
        objective.evaluate(search.unknowns, np.empty_like(search.unknowns))
        guessed = objective.moves.copy()
        constraints = objective.constraints = self._touching.find(guessed, None)
        depths = self._touching.overlaps(constraints)
        shocked = [member[0].brace(depth) for member, depth in zip(objective.members, depths, strict=True)]
        if not any(shocked) and any(depth > _DEEPEST_GUESS * body.contact_shape().size for body, depth in zip(bodies, depths, strict=True)):
            self._impacts.refine(dt, usual)
        yield from objective.prepare()
        yield from self._rounds(bodies, objective, search, guessed, dt > usual / 6)
        if not objective.constraints:
            return False
        if any(shocked):
            return True
        return self._impacts.judge(bodies, *self._touching.blows(objective.constraints, guessed), dt, usual)

    def _rounds(self, bodies: list[ImplicitBody], objective: Objective, search: Search, searched: Array, patient: bool) -> Iterator[None]:
        leeway = 0.5 * MARGIN * self._touching.carrier_sizes[:, None]
        objective.match_stiffness()
        slack = _ROUGH if objective.constraints else 1.0
        for number in range(1, _MOST_ROUNDS + 1):
            yield from self._descend(bodies, objective, search, slack)
            error = objective.constraints.update(stiffen=number > _PATIENT_ROUNDS) if objective.constraints else 0.0
            if (np.abs(objective.moves - searched) > leeway).any():
                searched = objective.moves.copy()
                objective.constraints = self._touching.find(searched, objective.constraints)
                objective.match_stiffness()
                error = max(error, objective.constraints.overlap())
            if error <= 1 and slack == 1:
                return
            slack = 1.0 if error <= 2 or number == _MOST_ROUNDS - 1 else _ROUGH
        # A body between colliders that meet has no way out, so an overlap must pass once splitting has not helped.
        if patient and objective.constraints and objective.constraints.overlap() > _WORST_OVERLAP:
            raise NotConverged(bodies[int(self._touching.overlaps(objective.constraints).argmax())].name)

    def state(self) -> State:
        return nest("touching", self._touching.state()) | nest("impacts", self._impacts.state())

    def restore(self, state: State) -> None:
        self._touching.restore(unnest("touching", state))
        self._impacts.restore(unnest("impacts", state))
