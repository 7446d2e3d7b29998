"""Steps all the MPM bodies of a world together, in substeps that follow their wave speeds and velocities."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import PliantError
from ..core.field import Field
from ..core.limits import MAX_SUBSTEPS
from ..core.protocol import Body, Solid, Solver, State, Substep
from ..scene.rubber.materials import rubber_of
from .contact.multi_body import MultiBodyContact
from .contact.obstacles import Obstacles, top_speed
from .estimate import MOST_POISSON, PARTICLES_ACROSS_CELL
from .flow.exchange import Exchange
from .mixing import age_and_mix
from .stepper import BodyStepper

if TYPE_CHECKING:
    from ..core.world import World
    from .body import MpmBody

FIELD_SUBSTEPS = 8  # Force fields are sampled once in this many substeps.
RUNAWAY = 1.2  # In cells for each substep at rest; it takes three times as many.
SOLID_TRAVEL = 0.3  # The most that a solid and the particles may close in a substep of the world, in spacings.
SOLID_SAG = 0.03  # The most that gravity alone, or the particles alone, may move a solid in one.
SOLID_SUBSTEPS = 8  # The most substeps of MPM in one.
_ON_TIME = 1e-9  # Of a step.


class MpmSolver(Solver):
    order = 10

    def __init__(self, world: "World") -> None:
        super().__init__(world)
        self._obstacles = Obstacles(world)
        self._multi_body = MultiBodyContact()
        self._steppers: dict[MpmBody, BodyStepper] = {}
        self._notified: set[tuple[MpmBody, str]] = set()

    def _bodies(self) -> list["MpmBody"]:
        return [body for body in self.world.things(Body) if body.solver_type is MpmSolver]

    def _cell_size(self) -> float:
        return self.world.cell_size or PARTICLES_ACROSS_CELL * max(body.spacing for body in self._bodies())

    def _active_steppers(self) -> list[BodyStepper]:
        known = self._steppers
        bodies = [body for body in self._bodies() if body.active and body.particle_count]
        self._steppers = {body: known.get(body) or BodyStepper(body, self.world, self._obstacles) for body in bodies}
        for stepper in self._steppers.values():
            stepper.begin()
        return list(self._steppers.values())

    def begin_step(self) -> None:
        cell = self._cell_size()
        for body in self._bodies():
            body.exchange.begin_step(self.world, cell)
            if body.active and body.particle_count:
                self._check_cost(body, cell)
        self._obstacles.note_inactive_solids()
        steppers = self._active_steppers() if self.world.things(Solid) else []
        self._obstacles.predictor.begin_step(has_particles=bool(steppers))
        for stepper in steppers:
            stepper.sort(cell)

    def longest_substep(self) -> float:
        """Solids feel the particles' forces a substep late, so near them the world's substeps must be short."""
        cell, longest = self._cell_size(), math.inf
        for solid in self.world.things(Solid):
            for stepper in self._steppers.values():
                if solid.active and (stepper.touches(solid) or stepper.holds(solid)):
                    longest = min(longest, self._longest_near(stepper, solid, cell))
        return longest

    def begin_substep(self, substep: Substep) -> None:
        self._obstacles.predictor.predict(substep.dt)

    def _check_cost(self, body: "MpmBody", cell: float) -> None:
        cost, speed = body.estimate(self.world.dt, cell_size=cell), body._particles.speed
        if cost.refusal:
            raise PliantError(f"{body.name} cannot be solved. {cost.refusal}")
        if cost.warning:
            self._notify(body, "stiffness", cost.warning)
        if body.material.poisson > MOST_POISSON + 1e-6:
            advice = f"Lower it to {MOST_POISSON} or less, or make this a FEM body."
            self._notify(body, "poisson", f"At its Poisson's ratio particles are slow, and bend too stiffly. {advice}")
        if rubber := rubber_of(body.material):
            rubber.watch(lambda: body.deformation_gradients, body.name, self.world, self.world.time)
        if cell < body.spacing:
            advice = f"Use cells of {PARTICLES_ACROSS_CELL * body.spacing:.3g} m, or more particles."
            self._notify(body, "cells", f"Its particles are further apart than the cells, so it will crumble. {advice}")
        if speed * self.world.dt > RUNAWAY * cost.substeps * cell:
            advice = "If they are falling out of the scene, catch them with a floor or a sink."
            when = self.world.name_time(self.world.time)
            self._notify(body, "speed", f"Particles at {speed:.0f} m/s {when} are slowing the whole run. {advice}")

    def _notify(self, body: "MpmBody", topic: str, text: str) -> None:
        if (body, topic) not in self._notified:
            self._notified.add((body, topic))
            self.world.notices.append(f"{body.name}: {text}")

    def _longest_near(self, stepper: BodyStepper, solid: Solid, cell: float) -> float:
        vertices, keys, gravity = solid.surface()[0], stepper.grid.layout.keys, math.hypot(*self.world.gravity)
        speed = top_speed(solid.surface_velocities()) + stepper.speed(cell) + gravity * self.world.dt
        if not len(vertices):
            return math.inf
        gaps = np.maximum(4 * cell * keys - vertices.max(axis=0), vertices.min(axis=0) - 4 * cell * (keys + 2))
        if gaps.max(axis=1).min() > 2 * speed * self.world.dt and not stepper.holds(solid):
            return math.inf
        own, spacing = stepper.longest_substep(cell, 0.0), stepper.body.spacing
        push = 0.0 if (pushed := self._obstacles.predictor.accelerations(solid)) is None else top_speed(pushed)
        sag = max(math.sqrt(SOLID_SAG * spacing / max(gravity, push, 1e-30)), own / 2)
        return min(SOLID_SUBSTEPS * own, sag, SOLID_TRAVEL * spacing / max(speed, 1e-30))

    def advance(self, substep: Substep) -> Iterator[None]:
        steppers, obstacles = self._active_steppers(), self._obstacles
        exchanges = [body.exchange for body in self._bodies() if body.exchange.due < math.inf]
        if not steppers and not exchanges:
            obstacles.predictor.correct({})
            return
        cell, fields = self._cell_size(), bool(self.world.things(Field))
        obstacles.begin(substep)
        if not substep.start:
            self._multi_body.begin_tallies()
        for stepper in steppers:
            if not substep.start:
                stepper.begin_tallies()
            stepper.update_ignored()
            if not fields:
                stepper.clear_fields()
        rest, taken, is_exchanged = substep, 0, False
        while True:
            due = min((each.due for each in exchanges), default=math.inf)
            parts = self._substeps_needed(steppers, cell, rest) if steppers else _parts_until(due, rest)
            part = Substep(rest.time, rest.dt / parts, rest.start, rest.start + (rest.end - rest.start) / parts)
            for stepper in steppers:
                stepper.sort(cell)
                if fields and (taken % FIELD_SUBSTEPS == 0 or is_exchanged):
                    stepper.sample_fields(part.time, part.dt * min(FIELD_SUBSTEPS, parts))
            self._substep(steppers, part, cell)
            taken += 1
            if is_exchanged := part.end >= due - _ON_TIME:
                steppers = self._exchange(exchanges, steppers, part.end)
            if parts == 1:
                break
            rest = Substep(rest.time + part.dt, rest.dt - part.dt, part.end, rest.end)
            yield
        obstacles.end()
        if substep.end == 1:
            age_and_mix([stepper.body for stepper in steppers], cell, self.world.dt)
            self._hand_in_tallies(steppers)
        self.world.stats["mpm_substeps"] = taken + (self.world.stats.get("mpm_substeps", 0) if substep.start else 0)

    def _exchange(self, exchanges: list[Exchange], steppers: list[BodyStepper], fraction: float) -> list[BodyStepper]:
        """Add and remove the particles that are due, and give the steppers to go on with. Tallies go by particle."""
        if fraction > 1 - _ON_TIME:  # The last is at the end of the step, once all solvers are done.
            return steppers
        self._hand_in_tallies(steppers)
        for exchange in exchanges:
            if fraction >= exchange.due - _ON_TIME:
                exchange.run(fraction)
        self._multi_body.begin_tallies()
        for stepper in (steppers := self._active_steppers()):
            stepper.begin_tallies()
            stepper.update_ignored()
        return steppers

    def _hand_in_tallies(self, steppers: list[BodyStepper]) -> None:
        log = self.world.contact_log.pending
        log += [*self._multi_body.tallies(), *(each for stepper in steppers for each in stepper.tallies())]

    def _substeps_needed(self, steppers: list[BodyStepper], cell: float, rest: Substep) -> int:
        """How many substeps the rest would take at the present speeds."""
        limits = [stepper.longest_substep(cell, self._obstacles.speed) for stepper in steppers]
        if self.world.dt > MAX_SUBSTEPS * min(limits):
            stepper = steppers[limits.index(min(limits))]
            when = self.world.name_time(rest.time + rest.dt)
            raise PliantError(
                f"{stepper.body.name} would need over {MAX_SUBSTEPS:,} substeps in one step {when}, "
                f"where it or a collider moves at {stepper.speed(cell) + self._obstacles.speed:.3g} m/s. "
                "Slow it, remove falling particles with a sink, or use larger cells."
            )
        return max(math.ceil(rest.dt / min(limits) - 1e-9), 1)

    def _substep(self, steppers: list[BodyStepper], substep: Substep, cell: float) -> None:
        obstacles, dt = self._obstacles, substep.dt
        obstacles.set_velocities(substep)
        obstacles.occupied_sides.fill(False)
        for stepper, in_touch in zip(steppers, self._multi_body.blocks_in_touch(steppers), strict=True):
            stepper.find_contacts(dt, in_touch)
        two_sided = obstacles.occupied_sides[0] & obstacles.occupied_sides[1]
        for stepper in steppers:
            stepper.particles_to_grid(dt, two_sided if np.count_nonzero(two_sided) else None)
        self._multi_body.resolve(steppers)
        for index, stepper in enumerate(steppers):
            if stepper.is_packing_due:
                stepper.measure_packing(self._multi_body.mixed_in(steppers, index))
            stepper.apply_constraints(substep)
            stepper.grid_to_particles(substep)
        obstacles.move(dt, cell)

    def state(self) -> State:
        return self._obstacles.predictor.state()

    def restore(self, state: State) -> None:
        self._obstacles.predictor.restore(state)


def _parts_until(due: float, rest: Substep) -> int:
    """With no particles to step, into how many parts to cut the rest so as to stop by this fraction of the step."""
    return max(math.ceil((rest.end - rest.start) / (due - rest.start) - _ON_TIME), 1)
