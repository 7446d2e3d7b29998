"""Advances soft and rigid bodies with their contacts and attachments: implicit integration as optimisation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.protocol import Body, NotConverged, Solver, State, Substep, nest, unnest
from ..linalg.lbfgs import Lbfgs
from ..scene.attachment import Attachment
from .body import ImplicitBody
from .body_term import BodyTerm
from .contact_manager import ContactManager
from .impacts import Impacts
from .link_solver import LinkSolver
from .objective import Objective

if TYPE_CHECKING:
    from ..core.world import World

_MOST_ITERATIONS = 600
_MOST_ROUNDS = 12
_SLOW_ERROR, _BOOST, _MOST_BOOST = 2.0, 2.0, 30.0  # contact penalties grow while the error stays large
_ROUGH_SLACK = 20.0  # times the goal
_WORST_OVERLAP = 3.0  # contact tolerances
_DEEPEST_GUESS = 0.4  # body sizes


class ImplicitSolver(Solver):
    """Minimises the bodies' energies plus an augmented Lagrangian for contact.

    Rounds of rough descent alternate with updates of the multipliers, and with a new search for contacts when the
    bodies have strayed from the path that was searched. The last round descends to the full tolerance.
    """

    order = 0

    def __init__(self, world: "World") -> None:
        super().__init__(world)
        self._contacts, self._impacts = ContactManager(world), Impacts(world)
        self._links: LinkSolver | None = None
        self._links_state: State = {}

    def _link_solver(self) -> LinkSolver | None:
        """None unless it can take every body."""
        kinds = {body.link_solver_type for body in self.world.things(ImplicitBody)}
        if self.world.things(BodyTerm) or self.world.things(Attachment) or None in kinds:
            return None
        if self._links is None and (kind := kinds.pop()) is not None:
            self._links = kind(self.world)
            self._links.restore(self._links_state)
        return self._links

    def longest_substep(self) -> float:
        if self._link_solver() and len(self.world.things(Body)) == len(self.world.things(ImplicitBody)):
            return np.inf
        return min(body.longest_substep(self.world) for body in self.world.things(ImplicitBody))

    def advance(self, substep: Substep) -> Iterator[None]:
        if links := self._link_solver():
            yield from links.advance(self.world.things(ImplicitBody), substep)
            return
        self._impacts.require_within_limit(substep.dt)
        bodies = self.world.things(ImplicitBody)
        terms = self._begin_terms(bodies, substep)
        problems = [body.begin_with_terms(terms[body], substep, self.world) for body in bodies]
        objective = Objective(problems, [len(body.control_points()) for body in bodies])
        search = Lbfgs(objective, objective.guess)
        if len(objective.guess) and self._contacts.begin(bodies, problems, substep):
            yield from self._solve_with_contact(bodies, objective, search, substep.dt)
        elif len(objective.guess):
            yield from objective.prepare()
            yield from self._minimise(bodies, objective, search, 1.0)
        self._contacts.commit(objective.constraints)
        self._impacts.commit()
        for body, (problem, own, control_points) in zip(bodies, objective.members, strict=True):
            body.contact_force = (
                -objective.constraint_gradient[control_points].sum(axis=0) if objective.constraints else np.zeros(3)
            )
            problem.commit(search.unknowns[own])

    def _begin_terms(self, bodies: list[ImplicitBody], substep: Substep) -> dict[ImplicitBody, list[BodyTerm]]:
        """The terms that the user has added to each body, and that act in this substep."""
        terms: dict[ImplicitBody, list[BodyTerm]] = {body: [] for body in bodies}
        for term in self.world.things(BodyTerm):
            if term.active and term.body.active and term.body in terms:
                term.begin(substep, self.world)
                terms[term.body].append(term)
        return terms

    def _minimise(
        self, bodies: list[ImplicitBody], objective: Objective, search: Lbfgs, slack: float
    ) -> Iterator[None]:
        before = search.iterations
        converged = yield from search.run(slack, _MOST_ITERATIONS)
        self.world.stats["iterations"] += search.iterations - before
        if not converged:
            raise NotConverged(bodies[objective.owner_of(search.worst_unknown())].name)

    def _solve_with_contact(
        self, bodies: list[ImplicitBody], objective: Objective, search: Lbfgs, dt: float
    ) -> Iterator[None]:
        usual = min(self.longest_substep(), self.world.dt / self.world.substeps)
        objective.evaluate(search.unknowns, np.empty_like(search.unknowns))
        guessed = objective.moves.copy()
        constraints = objective.constraints = self._contacts.find(guessed, None)
        depths = self._contacts.penetration_depths(constraints)
        shocked = [
            member[0].add_shock_viscosity(depth) for member, depth in zip(objective.members, depths, strict=True)
        ]
        sizes = np.array([body.contact_shape().size for body in bodies])
        if not any(shocked) and (depths > _DEEPEST_GUESS * sizes).any():
            self._impacts.refine(dt, usual)
        yield from objective.prepare()
        yield from self._augmented_lagrangian(bodies, objective, search, dt > usual / 6)
        if not objective.constraints:
            return
        rows, speeds, impulses = self._contacts.impacts(objective.constraints, guessed)
        if any(shocked) or self._impacts.is_inelastic(bodies, speeds, impulses, dt, usual):
            # An impact's force ends with it, and must not start the next substep.
            objective.constraints.multipliers[rows] = 0
            for index in np.flatnonzero(speeds):
                objective.members[index][0].suppress_rebound()

    def _scale_penalties(self, objective: Objective, boost: float) -> None:
        objective.scale_penalties(boost)
        if objective.constraints:
            self._contacts.stiffen_stacks(objective.constraints)

    def _augmented_lagrangian(
        self, bodies: list[ImplicitBody], objective: Objective, search: Lbfgs, may_split: bool
    ) -> Iterator[None]:
        boost = 1.0
        self._scale_penalties(objective, boost)
        slack = _ROUGH_SLACK if objective.constraints else 1.0
        for number in range(1, _MOST_ROUNDS + 1):
            yield from self._minimise(bodies, objective, search, slack)
            error = objective.constraints.update_multipliers() if objective.constraints else 0.0
            if objective.constraints and error > _SLOW_ERROR and boost < _MOST_BOOST:
                boost *= _BOOST
                objective.constraints.stiffness *= _BOOST
            if self._contacts.exceeds_margin(objective.moves):
                objective.constraints = self._contacts.find(objective.moves, objective.constraints)
                self._scale_penalties(objective, boost)
                error = max(error, objective.constraints.penetration_error())
            if error <= 1 and slack == 1:
                return
            slack = 1.0 if error <= 2 or number == _MOST_ROUNDS - 1 else _ROUGH_SLACK
        # A body between colliders that meet has no way out, so an overlap must pass once splitting has not helped.
        if may_split and objective.constraints and objective.constraints.penetration_error() > _WORST_OVERLAP:
            raise NotConverged(bodies[int(self._contacts.penetration_depths(objective.constraints).argmax())].name)

    def state(self) -> State:
        links = nest("links", self._links.state() if self._links else self._links_state)
        return nest("touching", self._contacts.state()) | nest("impacts", self._impacts.state()) | links

    def restore(self, state: State) -> None:
        self._links_state = {key: value.copy() for key, value in unnest("links", state).items()}
        if self._links:
            self._links.restore(self._links_state)
        self._contacts.restore(unnest("touching", state))
        self._impacts.restore(unnest("impacts", state))
