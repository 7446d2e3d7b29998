"""Holds the things of a scene and keeps their solvers in time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import checks, memory
from .checks import Array, Checked, Strict
from .contact_log import ContactLog, Contacts, ContactSensor
from .errors import PliantError
from .field import Field, total_acceleration
from .kept_state import KeptState
from .limits import MAX_HALVINGS, MAX_SUBSTEPS, refuse_past, refuse_too_many_bodies
from .protocol import Body, NotConverged, Solver, State, Substep, Thing, TooCoarse, by_prefix, nest
from .steps import Steps, finished

STATE_VERSION = 2
INTEGRATORS = ("bdf2", "backward_euler", "static")

Kind = TypeVar("Kind", bound=Thing)


class World(Strict):
    """Holds bodies, colliders, attachments, loads and force fields, and steps them together.

    The arguments set the attributes of the same names, which may be changed between steps.
    """

    dt = Checked(checks.non_negative)
    """The length of a step, in s."""
    gravity = Checked(checks.vector)
    """(3,), in m/s²."""
    substeps = Checked(checks.count)
    """The least number of parts in a step. Solvers take more when they need them."""
    cell_size = Checked(lambda value, what: None if value is None else checks.positive(value, what))
    """The side of a cell of the MPM grid, in m. None takes twice the widest spacing of the particles."""
    integrator = Checked(partial(checks.choice, options=INTEGRATORS))
    """For FEM bodies: "bdf2", which keeps a wobble alive, or "backward_euler", which damps it as SOFA does.

    With "static", each step is a `solving_static` that is not `exact`, after which time moves on.
    """
    tolerance = Checked(checks.positive)
    """A factor on every solver's tolerance. A smaller one is more exact and slower."""
    name_time: Callable[[float], str]
    """Says when a time in s is, for notices: "at 0.5 s" by default."""
    notices: list[str]
    """What the user should hear of, such as a step that had to be split."""
    stats: dict[str, int]
    """Counts for the last step: `substeps`, `splits`, the implicit solver's `iterations`, and `mpm_substeps`."""
    contact_log: ContactLog
    """Where solvers hand in the impulses of their contacts."""

    def __init__(
        self,
        *,
        dt: float = 0.01,
        gravity: ArrayLike = (0, 0, -9.81),
        substeps: int = 1,
        cell_size: float | None = None,
        integrator: str = "bdf2",
        tolerance: float = 1.0,
    ) -> None:
        self.dt = checks.positive(dt, "World's dt")
        self.gravity, self.substeps, self.cell_size, self.integrator = gravity, substeps, cell_size, integrator
        self.tolerance, self.name_time = tolerance, "at {:.4g} s".format
        self.notices = []
        self.stats = {}
        self._time = 0.0
        self.contact_log = ContactLog()
        self._things: dict[Thing, int] = {}
        self._by_kind: dict[Any, list[Any]] = {}
        self._solvers: list[Solver] = []
        self._starts: dict[Thing, KeptState] = {}
        self._apart: set[frozenset[Thing]] = set()
        self._body_count, self._memory_needed = 0, 0.0

    @property
    def time(self) -> float:
        """Simulated so far, in s."""
        return self._time

    def add(self, thing: Kind) -> Kind:
        """Put a thing in the world, with whatever it needs (an attachment brings its bodies). Returns the thing."""
        if not isinstance(thing, Thing):
            raise PliantError(f"A {type(thing).__name__} cannot be added to a world. Add a body, collider or field.")
        if thing not in self._things:
            thing.check_fits(self)
            self._make_room(
                self._body_count + isinstance(thing, Body), self._memory_needed + thing.memory_needed(), thing
            )
            self._things[thing] = number = self.contact_log.new_number()
            thing.is_in_a_world, thing.sensor = True, ContactSensor(self.contact_log, number)
            thing.enter(self)
            self._by_kind.clear()
            if isinstance(thing, Body) and not any(type(solver) is thing.solver_type for solver in self._solvers):
                self._solvers = sorted([*self._solvers, thing.solver_type(self)], key=lambda solver: solver.order)
        for companion in thing.companions():
            self.add(companion)
        return thing

    def _make_room(self, bodies: int, needed: float, culprit: Thing) -> None:
        """Raise unless that many bodies fit, which need that many bytes between them."""
        refuse_too_many_bodies(bodies, "one world")
        way_out = "Make its largest bodies coarser, or use fewer."
        memory.require(needed + memory.for_pairs(bodies), f"With {culprit.name}, the world", way_out, emptied=True)
        self._body_count, self._memory_needed = bodies, needed

    def remove(self, thing: Thing) -> None:
        """Take a thing out of the world."""
        if thing not in self._things:
            raise PliantError(f"{getattr(thing, 'name', thing)} is not in this world, so it cannot be removed.")
        del self._things[thing]
        self._body_count -= isinstance(thing, Body)
        self._memory_needed = max(self._memory_needed - thing.memory_needed(), 0.0)
        thing.is_in_a_world, thing.sensor = False, None
        thing.enter(None)
        self._by_kind.clear()
        self._starts.pop(thing, None)
        self._apart = {pair for pair in self._apart if thing not in pair}
        for companion in thing.companions():
            if companion in self._things and not isinstance(companion, Body):
                self.remove(companion)
        needed = {body.solver_type for body in self.things(Body)}
        self._solvers = [solver for solver in self._solvers if type(solver) in needed]

    def things(self, kind: Any = None) -> list[Any]:
        """The things of a class, such as `FemBody`, or else all, in the order they were added."""
        if kind not in self._by_kind:
            self._by_kind[kind] = [thing for thing in self._things if isinstance(thing, kind or Thing)]
        return self._by_kind[kind].copy()

    def number_of(self, thing: Thing) -> int:
        """What stands for it in the `contact_log`. Numbers rise in the order that things were added."""
        return self._things[thing]

    def _require(self, *things: Thing) -> None:
        for thing in things:
            if not isinstance(thing, Thing) or thing not in self._things:
                raise PliantError(f"{getattr(thing, 'name', thing)} is not in this world. Add it first.")

    def contacts(self, thing: Thing, other: Thing | None = None) -> Contacts:
        """Where a body or a collider was pushed in the last step, and how hard: by `other`, or else by all others.

        The forces are means over the step, and those on `other` are equal and opposite. A robot's include its skin's.
        Name a body twice for its contact with itself. Pins and attachments are no contacts. A liquid's force on bodies
        is included; its force on colliders is not known, nor is smoke's on anything.
        """
        if other is None:
            self._require(thing)
            return self.contact_log.last.between(self._numbers_of(thing), None)
        self._require(thing, other)
        thing.check_sensed(other)
        other.check_sensed(thing)
        return self.contact_log.last.between(self._numbers_of(thing), self._numbers_of(other))

    def _numbers_of(self, thing: Thing) -> list[int]:
        return [self._things[each] for each in thing.members() if each in self._things]

    def set_touching(self, first: Thing, second: Thing, touching: bool) -> None:
        """Whether two bodies, or a body and a collider, act on each other. At first all do."""
        self._require(first, second)
        if first is second:
            raise PliantError(f"{first.name} was named twice. For contact with itself, set its self_collision.")
        (self._apart.discard if touching else self._apart.add)(frozenset((first, second)))

    def touching(self, first: Thing, second: Thing) -> bool:
        """Whether the collision filters let two things act on each other."""
        for one, other in product(first.filtered_as(), second.filtered_as()):
            if frozenset((one, other)) in self._apart or one in other.passes_through() or other in one.passes_through():
                return False
        return True

    def touching_table(self, things: Sequence[Thing]) -> Array:
        """(n, n) `touching` for all pairs, at a cost that grows with the pairs that are kept apart."""
        rows: dict[Thing, list[int]] = {}
        for row, thing in enumerate(things):
            for identity in thing.filtered_as():
                rows.setdefault(identity, []).append(row)
        table = np.empty((len(things), len(things)), bool)
        table.fill(True)
        for one, other in [*self._apart, *((thing, other) for thing in rows for other in thing.passes_through())]:
            if one in rows and other in rows:
                table[np.ix_(rows[one], rows[other])] = table[np.ix_(rows[other], rows[one])] = False
                if one is other:  # The bodies of a group pass through each other, but not through themselves.
                    table[rows[one], rows[one]] = True
        return table

    def field_acceleration(self, points: Array, velocities: Array, time: float, *, dt: float = 0.0) -> Array | None:
        """(n, 3) in m/s², from all force fields; None if there are none. Drag is stable when applied over `dt`."""
        fields = self.things(Field)
        return total_acceleration(fields, points, velocities, time, dt=dt) if fields else None

    def notify(self, event: str, time: float, sequel: str) -> None:
        """Add the notice that `event` happened at `time`, unless there is one of it. `sequel` ends the sentence."""
        if not any(notice.startswith(f"{event} ") for notice in self.notices):
            self.notices.append(f"{event} {self.name_time(time)}{sequel}")

    def preparing(self) -> Iterator[None]:
        """Do ahead, with yields, the slow work that the first step would otherwise do at one go. No result changes."""
        for solver in self._solvers:
            yield from solver.preparing()

    def step(self) -> None:
        """Advance everything by `dt` seconds."""
        for _ in self.stepping():
            pass

    def stepping(self) -> Iterator[None]:
        """`step` as a generator, which yields between substeps and solver iterations."""
        if self.integrator == "static" and self.dt > 0:
            yield from self.solving_static(exact=False)
            self._time += self.dt
            return
        with memory.exhaustion_explained():
            yield from self._noting_starts()
            yield from self._stepping()

    def solve_static(self) -> float:
        """Put soft bodies, rigid bodies and robots at rest under their loads. Returns the unbalanced share of the load.

        Pins, colliders and drives go where they would in the next step, and time stands still. The result is exact to
        about rounding, whatever `dt` is. If there is no rest, it raises PliantError and leaves the world as it was.
        """
        return finished(self.solving_static())

    def solving_static(self, *, exact: bool = True) -> Steps[float]:
        """`solve_static` as a generator, which yields between solver iterations. Closing it early undoes it.

        Unless it is `exact` it stops within about 1e-5 of each body's size, times `tolerance`. Among rough contacts
        that is several times quicker, but too noisy for an optimiser.
        """
        for body in self.things(Body):
            if body.active and not body.solver_type.can_rest:
                raise PliantError(
                    f"{body.name} has no static solution, which only soft bodies, rigid bodies and robots have. "
                    "Take it out, or step the world until it settles."
                )
        with memory.exhaustion_explained():
            yield from self._noting_starts()
            before, dt, notice_count, residual = self.state(), self.dt, len(self.notices), 0.0
            self.stats.update(substeps=0, splits=0, iterations=0)
            solvers = [solver for solver in self._solvers if solver.can_rest]
            try:
                for solver in solvers:
                    residual = max(residual, (yield from solver.resting(is_exact=exact)))
            except BaseException:
                self._load(before)
                del self.notices[notice_count:]
                raise
            finally:
                self.dt = dt
        for thing in () if solvers else self._things:
            thing.end_step()
        return residual

    def _noting_starts(self) -> Iterator[None]:
        """Keep the state of each thing that is new. They may have been filled since they were added."""
        if fresh := [thing for thing in self._things if thing not in self._starts]:
            needs = {thing: thing.memory_needed() for thing in self._things}
            self._make_room(self._body_count, sum(needs.values()), max(needs, key=needs.__getitem__))
            for thing in fresh:
                self._starts[thing] = KeptState(thing.state())
                self.notices += [notice for notice in thing.starting_notices() if notice not in self.notices]
                yield

    def _stepping(self) -> Iterator[None]:
        self.stats.update(substeps=0, splits=0, iterations=0)
        if self.dt > 0:
            self.contact_log.pending.clear()
            for solver in self._solvers:
                solver.begin_step()
            longest = min((solver.longest_substep() for solver in self._solvers), default=math.inf)
            parts = max(self.substeps, math.ceil(self.dt / longest - 1e-9))
            refuse_past(MAX_SUBSTEPS, parts, "substeps in one step", "Shorten the step, or lower the substeps.")
            for substep in Substep(self._time, self.dt, 0.0, 1.0).split(parts):
                yield from self._advance(substep, MAX_HALVINGS)
            self.contact_log.end_step(self.dt)
        for thing in self._things:
            thing.end_step()
        self._time += self.dt

    def _advance(self, substep: Substep, halvings_left: int) -> Iterator[None]:
        for solver in self._solvers:
            solver.begin_substep(substep)
        try:
            for solver in self._solvers:
                yield from solver.advance(substep)
        except TooCoarse:
            pass
        except NotConverged as failure:
            self.note_split(str(failure), substep, is_last=not halvings_left)
            halvings_left -= 1
        else:
            self.stats["substeps"] += 1
            yield
            return
        for half in substep.split(2):
            yield from self._advance(half, halvings_left)

    def note_split(self, name: str, substep: Substep, *, is_last: bool) -> None:
        """A solver did not converge on the body `name`, and will retake the substep in halves unless it `is_last`."""
        if is_last:
            raise PliantError(
                f"{name} did not converge {self.name_time(substep.time)}, even in steps of {substep.dt:.2g} s. "
                "Look for pins, colliders or forces that tear or crush it, or make it softer."
            ) from None
        self.notify(f"{name} did not converge", substep.time, ", so that step was split, as later ones may be.")
        self.stats["splits"] += 1

    def reset(self) -> None:
        """Go back to time zero, with each thing as it was before its first step."""
        for thing, start in self._starts.items():
            thing.restore(start.read())
        self._solvers = [type(solver)(self) for solver in self._solvers]
        self._starts.clear()
        self.contact_log.restore({}, self._all_numbers())
        self._time = 0.0
        self.notices.clear()

    def state(self) -> State:
        """Everything that changes as the world runs, as arrays that `numpy.savez` can store."""
        state = {"version": np.array(STATE_VERSION, np.int64), "time": np.array(self._time), "kinds": self._kinds()}
        for prefix, part in self._parts():
            state |= nest(prefix, part.state())
        return state | nest("contacts", self.contact_log.state(self._all_numbers()))

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from `state`, which a world built in the same way gave."""
        if not isinstance(state, Mapping) or not {"version", "time", "kinds"} <= state.keys():
            raise PliantError("This is not a world's state. Pass what World.state() returned.")
        if int(state["version"]) > STATE_VERSION:
            raise PliantError(f"This state has format {int(state['version'])}, from a newer Pliant. Update Pliant.")
        mismatch = "This state comes from a world with other things in it. Build the same scene, then restore."
        if list(state["kinds"]) != list(self._kinds()):
            extra = Counter(state["kinds"].tolist()) - Counter(self._kinds().tolist())
            raise PliantError(f"{mismatch} It has these more: {', '.join(extra.elements())}." if extra else mismatch)
        before = self.state()
        try:
            self._load(dict(state))
        except (KeyError, ValueError, PliantError) as fault:
            self._load(before)
            raise PliantError(mismatch) from fault
        starts = by_prefix(before)
        for index, thing in enumerate(self._things):
            if thing not in self._starts:
                self._starts[thing] = KeptState(starts[str(index)])

    def _load(self, state: State) -> None:
        groups = by_prefix(state)
        for prefix, part in self._parts():
            part.restore(groups[prefix])
        self.contact_log.restore(groups["contacts"], self._all_numbers())
        self._time = float(state["time"])

    def _all_numbers(self) -> Array:
        return np.fromiter(self._things.values(), np.int64)

    def _kinds(self) -> Array:
        return np.array([type(thing).__name__ for thing in self._things], dtype=str)

    def _parts(self) -> Iterator[tuple[str, Thing | Solver]]:
        yield from ((str(index), thing) for index, thing in enumerate(self._things))
        yield from ((type(solver).__name__, solver) for solver in self._solvers)
