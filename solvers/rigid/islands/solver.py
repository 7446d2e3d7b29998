"""Advances rigid bodies and robots in islands, with compiled code for all that is done to each body."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ...core.checks import Array
from ...core.field import Field
from ...core.protocol import State, Substep
from ...implicit.body import ImplicitBody
from ...implicit.link_solver import LinkContacts, LinkSolver
from ...kernels.fixed_types import FixedTypes
from ...scene.collider import Collider
from ..stepper import LONGEST_SUBSTEP, field_wrenches
from . import saving, schedule, sleep
from .broad_phase import Filters, with_room
from .layout import CHUNKS, Layout
from .motion import Drivers, move_bodies
from .notices import report_faults
from .records import BEGIN, FINISH, NO_TASK, Tick
from .response.clusters import Clusters, solve_clusters
from .search import search_pairs

if TYPE_CHECKING:
    from ...core.world import World

_plan, _find_clusters = FixedTypes(schedule.plan), FixedTypes(schedule.find_clusters)
_take_in, _seal = FixedTypes(sleep.take_in), FixedTypes(sleep.seal)
_NO_FIELDS = np.zeros((0, 6))
_LINKS_PER_CHUNK, _PAIRS_PER_CHUNK, _CLUSTERS_PER_CHUNK = 64, 24, 1


def _edges(count: int, chunks: int) -> Array:
    """Of even chunks, as many as are asked for within bounds."""
    if chunks <= 1:
        return np.array([0, count], np.int64)
    chunks = min(chunks, CHUNKS)
    return np.arange(chunks + 1, dtype=np.int64) * count // chunks


class IslandSolver(LinkSolver):
    """`records` explains the words, and `schedule` the order of the work."""

    def __init__(self, world: "World") -> None:
        super().__init__(world)
        self._layout: Layout | None = None
        self._found = saving.no_pairs()
        self._members: tuple[list[ImplicitBody], list[Collider]] = [], []
        self._taken: Sequence[ImplicitBody] | None = None

    def _laid_out(self, fraction: float) -> Layout:
        """The layout of the world as it is, `fraction` of the way through a step. What is remembered carries over."""
        members, old = (self.world.things(ImplicitBody), self.world.things(Collider)), self._layout
        if old is None or members != self._members or old.revisions != [each.revision for each in members[1]]:
            kept = {} if old is None else dict(zip(zip(old.colliders, old.revisions), old.meshes, strict=True))
            meshes = [kept.get((each, each.revision), each.vertices) for each in members[1]]
            layout = self._lay_out(meshes)
            if old is not None:
                replaced = {each for each in members[1] if (each, each.revision) not in kept}
                successors = [-1 if each in replaced else layout.indices.get(each, -1) for each in old.things]
                self._found = saving.recall(layout, saving.remembered(old, self._found), np.array(successors, np.int64))
                for index, each in enumerate(layout.colliders):
                    if each not in replaced:
                        layout.placed[index] = None, old.placed[old.colliders.index(each)][1]
        layout = self._layout
        assert layout is not None
        for index, (collider, (_, left)) in enumerate(zip(layout.colliders, layout.placed, strict=True)):
            now = collider.vertices_at(fraction)
            if now is not left and not (left is not None and np.array_equal(now, left)):
                record = layout.pool.bodies[index - len(layout.colliders)]
                record["is_edited"] = record["is_placed"] = True
        return layout

    def _lay_out(self, meshes: Sequence[Array]) -> Layout:
        self._members = bodies, colliders = self.world.things(ImplicitBody), self.world.things(Collider)
        self._layout = Layout([body for body in bodies if body.is_rigid], colliders, meshes)  # type: ignore[misc]
        count = len(self._layout.things)
        self._clusters = Clusters(*(np.zeros(count + 2, np.int64) for _ in Clusters._fields))
        self._drivers = Drivers(self._layout.ensemble.trees, _NO_FIELDS, np.zeros_like(self._layout.pool.memory))
        self._found, self._taken = saving.no_pairs(), None
        return self._layout

    def _read(self, layout: Layout, bodies: Sequence[ImplicitBody]) -> Filters:
        """Take in all that scripts and other solvers may have changed."""
        ensemble, pool = layout.ensemble, layout.pool
        if bodies != self._taken:
            self._taken, self._rows = list(bodies), np.array([layout.indices[body] for body in bodies], np.int64)
            pool.bodies["is_taken"][: len(ensemble.bodies)] = False
            pool.bodies["is_taken"][self._rows] = True
        rows = [body.link_settings() for body in ensemble.bodies]
        rows += [(0, 1, 0, each.friction, each.restitution, 0, 0, 0, 0) for each in layout.colliders]
        pool.settings.view(np.float64)[:] = list(chain.from_iterable(rows))
        ensemble.gather(pool.memory)
        return Filters(self.world.touching_table(layout.things), layout.excluded_links())

    def advance(self, bodies: Sequence[ImplicitBody], substep: Substep) -> Iterator[None]:
        world, layout = self.world, self._laid_out(substep.start)
        pool, filters, gravity = layout.pool, self._read(layout, bodies), tuple(world.gravity.tolist())
        inputs = pool.settings.view(np.int64).reshape(len(pool.bodies), -1)
        surroundings = np.array([*gravity, world.tolerance]).view(np.int64)
        _take_in.call(pool, inputs, surroundings)
        count, has_fields = max(math.ceil(substep.dt / LONGEST_SUBSTEP - 1e-9), 1), bool(world.things(Field))
        for each in substep.split(count):
            layout.place_colliders(each.start, each.end)
            drivers = self._drivers._replace(fields=self._fields(layout, each)) if has_fields else self._drivers
            tick = Tick(float(each.dt), world.dt, float(each.start), float(each.end), gravity, world.tolerance)
            ending = yield from self._tick(layout, filters, drivers, tick)
            if ending == schedule.FAULTY:
                report_faults(world, layout, self._found.pairs, each.time)
            if ending == schedule.AT_REST and not has_fields:
                break
        self.parts_taken = count * int(pool.bodies["parts"].max())
        _seal.call(pool, inputs, surroundings)
        layout.ensemble.scatter(pool.memory, pool.bodies["has_moved"][: len(layout.ensemble.bodies)].nonzero()[0])

    def _fields(self, layout: Layout, tick: Substep) -> Array:
        ensemble = layout.ensemble
        poses, twists = ensemble.observe(layout.pool.memory, let_go=True)
        local, masses = ensemble.mass_points
        arms = (poses[:, None, :3, :3] * local[:, :, None]).sum(axis=3)
        points, velocities = poses[:, None, :3, 3] + arms, twists[:, None, 3:] + np.cross(twists[:, None, :3], arms)
        return field_wrenches(self.world, points.reshape(-1, 3), velocities.reshape(-1, 3), masses, tick.time, tick.dt)

    def _tick(self, layout: Layout, filters: Filters, drivers: Drivers, tick: Tick) -> Iterator[None]:
        """Returns how it ended. Every island has a bounded count of parts, of restarts, and of passes in a part."""
        pool, geometry, task = layout.pool, layout.geometry, BEGIN
        bodies = _edges(len(layout.ensemble.bodies), len(pool.links) // _LINKS_PER_CHUNK)
        while True:
            move_bodies(bodies, pool, drivers, tick, task)
            stale, self._found = _plan.call(pool, self._found, geometry.solids, filters, tick, task == BEGIN)
            if stale < 0:
                move_bodies(bodies, pool, drivers, tick, FINISH)
                return stale
            chunks, task = min(stale // _PAIRS_PER_CHUNK + 1, CHUNKS), NO_TASK
            while stale and any(search_pairs(_edges(chunks, chunks), pool, self._found, geometry, tick, chunks)):
                self._found = with_room(*self._found)
            if len(self._clusters.pairs) < len(self._found.pairs):
                self._clusters = self._clusters._replace(pairs=np.zeros(2 * len(self._found.pairs), np.int64))
            if count := _find_clusters.call(pool, self._found.pairs, self._clusters):
                solve_clusters(_edges(count, count // _CLUSTERS_PER_CHUNK), pool, self._found, self._clusters, tick)
                self.world.stats["iterations"] += 1
            yield

    def swept_boxes(self) -> Array:
        assert self._layout is not None
        return self._layout.pool.bodies["swept_box"][self._rows].reshape(-1, 2, 3)

    def contacts(self, bodies: Sequence[ImplicitBody], moves: Array, substep: Substep) -> LinkContacts:
        raise NotImplementedError

    def state(self) -> State:
        if self._layout is None or not any(body.is_rigid for body in self.world.things(ImplicitBody)):
            return {}
        layout = self._laid_out(0.0)
        state = saving.remembered(layout, self._found)
        for index, (collider, mesh) in enumerate(zip(layout.colliders, layout.meshes, strict=True)):
            if not np.array_equal(mesh, collider.vertices):
                state[f"meshes/{index}"] = mesh.copy()
        return state

    def restore(self, state: State) -> None:
        self._layout, self._found = None, saving.no_pairs()
        if state:
            colliders = self.world.things(Collider)
            layout = self._lay_out([state.get(f"meshes/{k}", each.vertices).copy() for k, each in enumerate(colliders)])
            layout.placed = [(None, collider.vertices) for collider in colliders]
            bodies = layout.pool.bodies
            if np.array_equal(state["shape_counts"], bodies["shape_end"] - bodies["shape"]):
                self._found = saving.recall(layout, state, np.arange(len(bodies), dtype=np.int64))
