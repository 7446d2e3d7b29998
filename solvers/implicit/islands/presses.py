"""Finds where colliders pinch a soft body, and sets and lifts the `Stops` that hold them back."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...contact.arrays import FIRST_PART, SECOND_PART, Contacts
from ...contact.response.constraints import Constraints
from ...contact.stops import NO_STOPS, Stops
from ...core.checks import Array
from ...core.protocol import Substep
from ...scene.collider import Collider
from .contact_scene import ContactScene

if TYPE_CHECKING:
    from ...core.world import World

_CRUSHED = 0.05  # of a body's thickness at rest
_UNOPPOSED = 0.5  # of a press's force; more than this left over is a blow or a push, and no pinch
_RELIEF = 1.5  # times its thinness when it was stopped, at which a body is no longer pinched
_SAMPLES = 32  # contacts, of those that bear most
_CATCHING_UP = 2.0  # 1/s


class Squeeze(NamedTuple):
    """The k contacts of colliders that bear on one body, which something else holds against them."""

    number: int  # the body's, in its island
    thinness: float  # what is left of its thickness between the two, as a fraction
    vertices: Array  # (k, 4) of the colliders
    forces: Array  # (k, 4, 3) N, with which each of those presses


class Presses:
    """The `colliders`, by owner, that may pinch the bodies of one island, which have these `numbers`."""

    def __init__(
        self, scene: ContactScene, numbers: list[int], colliders: Mapping[int, Collider], world: "World"
    ) -> None:
        self._scene, self._numbers, self._colliders, self._world = scene, numbers, colliders, world
        self.stops = Stops.joined([scene.memories[number].stops for number in numbers])
        self._watched: tuple[Contacts, Constraints] | None = None

    def begin(self, positions: Array, offsets: Array, substep: Substep) -> None:
        """`positions` are the (c, 3) control points at its start, and `offsets` (p,) say where each part's are."""
        self._mesh, self._positions, self._offsets, self._substep = self._scene.mesh, positions, offsets, substep
        moving = [self._mesh.main_parts[owner] for owner, collider in self._colliders.items() if collider.moving]
        self._parts = moving + (self._mesh.parts_of(self.stops.vertices).tolist() if len(self.stops.vertices) else [])

    def watch(self, contacts: Contacts, constraints: Constraints) -> None:
        """The `constraints` start with a row for each of the `contacts`."""
        self._watched = (contacts, constraints) if self._parts else None

    def stops_for(self, moves: Array, thinnest: float = _CRUSHED) -> Stops:
        """New ones, if these (c, 3) moves leave a body less than a fraction of its thickness."""
        if not (squeezes := [each for each in self._squeezes(moves) if each.thinness < thinnest]):
            return NO_STOPS
        # They are set where the substep starts, so that is the thinness that they keep.
        before = {each.number: each.thinness for each in self._squeezes(0 * moves)}
        return Stops.joined([self._new_stops(each, before[each.number]) for each in squeezes])

    def add_stops(self, stops: Stops) -> None:
        scene, replaced = self._scene, np.isin(self.stops.vertices, stops.vertices)
        self.stops = Stops.joined([self.stops.select(~replaced), stops])
        for body, part in np.unique(
            np.column_stack([stops.bodies, self._mesh.parts_of(stops.vertices)]), axis=0
        ).tolist():
            event = f"{scene.name_of(part)} leaves {scene.bodies[body].name} no room"
            self._world.notify(
                event, self._substep.time, ", and passes into it. The body stays flat until it draws back."
            )

    def lift_stops(self, moves: Array) -> None:
        """End the substep. A body that is out of the pinch may still be in the way, so the vertices catch up gently."""
        if not len(self.stops.vertices):
            return
        stops = self.stops.after(self._substep.dt)
        parts, unheld = self._mesh.parts_of(stops.vertices), np.full(stops.normals.shape, np.nan)
        for owner, collider in self._colliders.items():
            own = parts == (part := self._mesh.main_parts[owner])
            unheld[own] = collider.vertices_at(self._substep.end)[stops.vertices[own] - self._mesh.span(part).start]
        thinness = {self._numbers[each.number]: each.thinness for each in self._squeezes(moves)}
        now, sizes = np.array([(thinness.get(k, np.inf), self._scene.bodies[k].size) for k in stops.bodies.tolist()]).T
        is_relieved, overshoots = now > _RELIEF * np.maximum(stops.thinness, _CRUSHED), stops.overshoots(unheld)
        self.stops = stops._replace(speeds=is_relieved * _CATCHING_UP * (overshoots + sizes)).select(overshoots > 0)

    def _squeezes(self, moves: Array) -> Iterator[Squeeze]:
        if self._watched is None:
            return
        (contacts, constraints), count = self._watched, len(self._watched[0].keys)
        loads, sides = constraints.normal_forces[:count] * ~contacts.sunk, constraints.bodies[:count]
        own_parts = contacts.pairs[:, [FIRST_PART, SECOND_PART]]
        is_pressing = (own_parts[:, :, None] == self._parts).any(axis=(1, 2)) & (loads > 0)
        for number in np.unique(sides[is_pressing].max(axis=1)).tolist():
            signs = (sides[:, 0] == number).astype(float) - (sides[:, 1] == number)
            rows = np.flatnonzero((signs != 0) & (loads > 0))
            load, presses = loads[rows], is_pressing[rows]
            shares, normals = (signs[rows, None] * each[rows] for each in (contacts.coefficients, contacts.normals))
            if np.linalg.norm(load @ normals) > _UNOPPOSED * load[presses].sum():
                continue
            vertices, weights = contacts.pairs[rows, :4], np.maximum(shares, 0)
            offsets = self._offsets[own_parts[rows, (signs[rows] < 0).astype(np.intp)]]
            now, rest = self._points(vertices * (weights > 0), weights, offsets, moves)
            forces = (load[:, None] * (weights - shares))[:, :, None] * normals[:, None]
            thinness = _thinness(now, rest, normals, load * presses, own_parts[rows].sum(axis=1))
            yield Squeeze(number, thinness, vertices[presses], forces[presses])

    def _points(self, vertices: Array, weights: Array, offsets: Array, moves: Array) -> tuple[Array, Array]:
        """The (k, 3) weighted sums of (k, 4) vertices of bodies, after these moves and at rest."""
        surfaces = self._mesh.surfaces
        points = (offsets[:, None, None] + surfaces.control_points[vertices]) * (weights > 0)[:, :, None]
        now = np.einsum("kv,kvc,kvcd->kd", weights, surfaces.weights[vertices], self._positions[points] + moves[points])
        return now, np.einsum("kv,kvd->kd", weights, surfaces.rest[vertices])

    def _new_stops(self, squeeze: Squeeze, thinness: float) -> Stops:
        """Where the substep starts, for the vertices that go on pressing."""
        owner, present = self._numbers[squeeze.number], self.stops
        vertices, places = np.unique(squeeze.vertices.ravel(), return_inverse=True)
        forces = np.column_stack([np.bincount(places, each) for each in squeeze.forces.reshape(-1, 3).T])
        normals = forces / np.maximum(np.linalg.norm(forces, axis=1, keepdims=True), 1e-300)
        # A vertex that lags already keeps its direction, or it would jump.
        _, again, earlier = np.intersect1d(vertices, present.vertices, return_indices=True)
        normals[again] = present.normals[earlier] * normals[again].any(axis=1, keepdims=True)
        origins, ends = self._mesh.paths.origins[vertices], self._mesh.paths.ends[vertices]
        limits = np.einsum("sd,sd->s", origins, normals)
        ones = np.ones(len(limits), np.int64)
        stops = Stops(vertices.astype(np.int64), normals, limits, 0.0 * ones, thinness * ones, owner * ones)
        advances = stops.overshoots(ends) > 1e-6 * self._mesh.parts.thicknesses[self._mesh.main_parts[owner]]
        return stops.select(advances & ~np.isin(vertices, present.vertices[present.speeds == 0]))


def _thinness(now: Array, rest: Array, normals: Array, loads: Array, others: Array) -> float:
    """The gaps from the loaded points to the nearest that are pushed the other way, over those gaps at rest.

    `others` tell what pushes each point. The two sides of one thing, as of a finger in its dent, pinch nothing.
    """
    rows = np.argsort(-loads, kind="stable")[:_SAMPLES]
    offsets, faces = now - now[rows, None], np.einsum("kd,jd->kj", normals[rows], normals) < -0.5
    faces &= (others[rows, None] != others) | (np.einsum("kjd,kd->kj", offsets, normals[rows]) > 0)
    distances = np.where(faces, np.einsum("kjd,kjd->kj", offsets, offsets), np.inf)
    nearest, weights = distances.argmin(axis=1), loads[rows] * faces.any(axis=1)
    across, at_rest = now[nearest] - now[rows], rest[nearest] - rest[rows]
    gaps = np.einsum("kd,kd->k", across, normals[rows])
    aside = np.einsum("kd,kd->k", across, across) - gaps**2
    whole = weights @ np.sqrt(np.maximum(np.einsum("kd,kd->k", at_rest, at_rest) - aside, 0))
    return min(float(weights @ gaps / whole), 1.0) if whole > 0 else 1.0
