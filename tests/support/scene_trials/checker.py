"""Judges a running world frame by frame, from its bodies' surfaces, momenta and energies alone.

- crossing: a soft surface crosses any other, or itself where its rest shape does not.
- overlap: two rigid things overlap by more than `OVERLAP` of the smaller one's size.
- tunnelling: a body lies wholly inside a solid, or has got behind a surface that it had no time to go round.
- energy: the sum of kinetic, elastic and gravitational energy is `ENERGY_SHARE` above an earlier value, after allowing
  for what colliders could have given since.
- not finite: a position or an energy is infinite or not a number.

A body rests if, for a whole window, its vertices travel less than `REST_TRAVEL` and it is slower than `REST_SPEED`.
Nothing slows a round rigid body that rolls or spins, so it also rests while it coasts: over the window its own energy
rises by less than `COASTING_GAIN` and falls by less than `COASTING_LOSS`, and it turns back at most twice.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .crossings import CrossingFinder, Surface, overlap_depths, tangled_vertices

OVERLAP = 1e-3
ENERGY_SHARE = 0.01  # of the most that the scene has had, counted from the floor at z = 0
REST_TRAVEL = 5e-3  # of the body's size, summed over the window's frames
REST_SPEED = 0.01  # root mean square, of the speed of a fall by the body's size
COASTING_GAIN = 0.01  # of the body's weight times its size
COASTING_LOSS = 0.1  # likewise; the creases of a bowl take a little at each pass, and would need minutes for it all
_LEAST_WINDOW = 6  # frames
_PROBES = 4


@dataclass(eq=False)
class Subject:
    """A body or a collider. `size` is its longest side in m; a `solid` has an inside, and one that `rolls` is round."""

    name: str
    thing: Any
    size: float
    soft: bool = False
    solid: bool = True
    rolls: bool = False


class Fault(NamedTuple):
    cause: str
    frame: int
    detail: str

    def __str__(self) -> str:
        return f"{self.cause} in frame {self.frame}: {self.detail}"


class Reading(NamedTuple):
    """One frame. The arrays have a row for each body, in SI units."""

    surfaces: list[Surface]
    centres: np.ndarray
    momenta: np.ndarray
    kinetic: np.ndarray
    energies: np.ndarray
    travels: np.ndarray  # of the vertex that went farthest since the frame before


class Checker:
    """Reads frame 0 when it is made. Call `check` after each step of `dt` s. `rest_time` is the window's, in s."""

    def __init__(self, bodies: list[Subject], colliders: list[Subject], *, dt: float, gravity: float, rest_time: float):
        self.bodies, self.subjects, self.dt, self.gravity = bodies, bodies + colliders, dt, gravity
        self.frame = 0
        self.faults: dict[str, Fault] = {}  # the first of each cause
        self.depth = 0.0  # of this frame's deepest crossing or overlap, as a share of the smaller size
        self.gain = 0.0  # this frame's energy from nowhere, as a share of the scene's
        self._masses = np.array([body.thing.mass for body in bodies])
        self._sizes = np.array([subject.size for subject in self.subjects])
        self._soft = np.array([subject.soft for subject in self.subjects])
        self._readings: deque[Reading] = deque(maxlen=max(math.ceil(rest_time / dt), _LEAST_WINDOW))
        self._readings.append(first := self._read())
        self._ceiling = self._most_energy = self.energy
        self._probes = [_far_apart(surface.vertices) for surface in first.surfaces[: len(bodies)]]
        self._widths = [_least_width(surface.vertices) for surface in first.surfaces[: len(bodies)]]
        self._owners, self._finder = self._soft_finder(first.surfaces)
        self._overlaps: dict[tuple[int, int], float] = {}
        self._crossing = 0.0
        self._check_surfaces(np.ones(len(self.subjects), bool))

    @property
    def energy(self) -> float:
        return float(self._readings[-1].energies.sum())

    @property
    def surfaces(self) -> list[Surface]:
        return self._readings[-1].surfaces

    @property
    def top_speed(self) -> float:
        """Of any body's vertex over the last frame, in m/s."""
        return float(self._readings[-1].travels.max()) / self.dt

    def check(self) -> None:
        self.frame += 1
        before, now = self._readings[-1], self._read()
        if not (finite := np.isfinite(now.energies + now.travels)).all():
            self.report("not finite", self.bodies[finite.argmin()].name)
            return
        self._readings.append(now)
        moved = np.array([old is not new for old, new in zip(before.surfaces, now.surfaces, strict=True)])
        self._check_surfaces(moved)
        self._check_paths(before, now)
        self._check_energy(before, now)

    def report(self, cause: str, detail: str) -> None:
        self.faults.setdefault(cause, Fault(cause, self.frame, detail))

    def restless(self) -> dict[str, float]:
        """The bodies that are not at rest, each with how many times over the limits it is."""
        if len(self._readings) < self._readings.maxlen:
            return dict.fromkeys((body.name for body in self.bodies), math.inf)
        sizes = self._sizes[: len(self.bodies)]
        travels = np.sum([each.travels for each in self._readings], axis=0)
        speeds = np.sqrt(2 * np.max([each.kinetic for each in self._readings], axis=0) / self._masses)
        excess = np.maximum(travels / (REST_TRAVEL * sizes), speeds / (REST_SPEED * np.sqrt(2 * self.gravity * sizes)))
        return {
            body.name: float(excess[k])
            for k, body in enumerate(self.bodies)
            if excess[k] > 1 and not (body.rolls and self._coasts(k))
        }

    def _coasts(self, k: int) -> bool:
        energies = np.array([each.energies[k] for each in self._readings])
        energies /= self._masses[k] * self.gravity * self._sizes[k]
        if (energies - np.minimum.accumulate(energies)).max() > COASTING_GAIN or np.ptp(energies) > COASTING_LOSS:
            return False
        steps = np.diff([each.centres[k] for each in self._readings], axis=0)
        steps = steps[np.linalg.norm(steps, axis=1) > REST_TRAVEL * self._sizes[k] / len(steps)]
        return ((steps[1:] * steps[:-1]).sum(axis=1) < 0).sum() <= 2

    def _read(self) -> Reading:
        surfaces, travels = [], np.zeros(len(self.subjects))
        for k, subject in enumerate(self.subjects):
            vertices, triangles = subject.thing.surface()
            if self._readings:
                travels[k] = np.linalg.norm(vertices - self.surfaces[k].vertices, axis=1).max()
            surfaces.append(self.surfaces[k] if self._readings and travels[k] == 0 else Surface(vertices, triangles))
        self._collider_speed = travels[len(self.bodies) :].max(initial=0) / self.dt
        things = [body.thing for body in self.bodies]
        centres, kinetic = np.array([t.centre_of_mass for t in things]), np.array([t.kinetic_energy for t in things])
        elastic = np.array([body.thing.elastic_energy if body.soft else 0.0 for body in self.bodies])
        energies = kinetic + elastic + self._masses * self.gravity * centres[:, 2]
        momenta = np.array([thing.momentum for thing in things])
        return Reading(surfaces, centres, momenta, kinetic, energies, travels[: len(things)])

    def _soft_finder(self, surfaces: list[Surface]) -> tuple[np.ndarray, CrossingFinder | None]:
        """All that is rigid is one patch, as are each soft body's tangles. Any other vertex is a patch of its own."""
        counts = [len(surface.vertices) for surface in surfaces]
        owners, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum([0, *counts])
        if not self._soft.any():
            return owners, None
        patches = np.where(self._soft[owners], 1 + len(counts) + np.arange(len(owners)), 0)
        for k in np.flatnonzero(self._soft):
            patches[starts[k] + np.flatnonzero(tangled_vertices(surfaces[k].vertices, surfaces[k].triangles))] = 1 + k
        triangles = np.vstack([surface.triangles + start for surface, start in zip(surfaces, starts, strict=False)])
        return owners, CrossingFinder(np.vstack([surface.vertices for surface in surfaces]), triangles, patches)

    def _check_surfaces(self, moved: np.ndarray) -> None:
        """What has not moved keeps its last result."""
        surfaces, count = self.surfaces, len(self.bodies)
        if self._finder is not None and moved.any():
            self._check_crossings()
        lowers, uppers = np.array([each.lower for each in surfaces]), np.array([each.upper for each in surfaces])
        changed = moved[:count, None] | moved
        meet = ((lowers[:count, None] <= uppers) & (uppers[:count, None] >= lowers)).all(axis=2)
        self._overlaps = {pair: depth for pair, depth in self._overlaps.items() if not changed[pair]}
        self._check_overlaps(np.argwhere(np.triu(meet & changed & ~self._soft[:count, None] & ~self._soft, 1)))
        self.depth = max([self._crossing, *self._overlaps.values()])

        boxed = ((lowers[:count, None] > lowers) & (uppers[:count, None] < uppers)).all(axis=2) & changed
        for other in np.flatnonzero(boxed.any(axis=0) & [subject.solid for subject in self.subjects]):
            inner = np.flatnonzero(boxed[:, other])
            probes = np.vstack([surfaces[k].vertices[self._probes[k]] for k in inner])
            for k in inner[surfaces[other].encloses(probes).reshape(-1, _PROBES).all(axis=1)]:
                vertices = surfaces[k].vertices
                if surfaces[other].encloses(vertices[:: 1 + len(vertices) // 100]).all():
                    self.report("tunnelling", f"{self.bodies[k].name} is inside {self.subjects[other].name}")

    def _check_crossings(self) -> None:
        edges, faces, depths = self._finder.crossings(np.vstack([surface.vertices for surface in self.surfaces]))
        pairs = np.sort(self._owners[np.column_stack([edges[:, 0], faces[:, 0]])], axis=1)
        shares = depths / self._sizes[pairs].min(axis=1)
        self._crossing = float(shares.max(initial=0))
        if len(shares):
            self.report("crossing", self._describe(*pairs[shares.argmax()], self._crossing))

    def _check_overlaps(self, pairs: np.ndarray) -> None:
        near = [self.surfaces[first].near_pairs(self.surfaces[second]) for first, second in pairs]
        if not any(counts := [len(corners) for corners, _ in near]):
            return
        depths = overlap_depths(*map(np.concatenate, zip(*near, strict=True)))
        for (first, second), own in zip(pairs, np.split(depths, np.cumsum(counts)), strict=False):
            self._overlaps[first, second] = share = float(own.max(initial=0) / self._sizes[[first, second]].min())
            if share > OVERLAP:
                self.report("overlap", self._describe(first, second, share))

    def _describe(self, first: int, second: int, share: float) -> str:
        other = "itself" if first == second else self.subjects[second].name
        return f"{self.subjects[first].name} and {other}, by {100 * share:.2g}% of the smaller size"

    def _check_paths(self, before: Reading, now: Reading) -> None:
        """A body has gone through a surface if the straight paths of its probes all do, with no way round in reach."""
        both = list(zip(before.surfaces, now.surfaces, strict=True))
        lowers = np.array([np.minimum(old.lower, new.lower) for old, new in both])
        uppers = np.array([np.maximum(old.upper, new.upper) for old, new in both])
        travels = np.r_[now.travels, np.full(len(both) - len(self.bodies), self._collider_speed * self.dt)]
        speeds = np.sqrt(2 * np.maximum(before.kinetic, now.kinetic) / self._masses) + self.gravity * self.dt
        flights = np.maximum(travels, np.r_[speeds * self.dt, travels[len(self.bodies) :]])
        for k, body in enumerate(self.bodies):
            starts, ends = (surface.vertices[self._probes[k]] for surface in both[k])
            # To get right through, it must go its own width. Half of that allows for squashing.
            meet = ((lowers <= uppers[k]) & (uppers >= lowers[k])).all(axis=1)
            for other in np.flatnonzero(meet & (travels[k] + travels > self._widths[k] / 2)):
                if other == k:
                    continue
                old, new = both[other]
                carried = new.carried_from(old, starts)
                if np.linalg.norm(ends - carried, axis=1).min() < self._widths[k] / 2:
                    continue
                if not new.blocks(carried[:1], ends[:1])[0] or not new.blocks(carried, ends).all():
                    continue
                # The other may have changed its shape, and swallowed the start as it was carried.
                if self.subjects[other].solid and new.encloses(carried[:1])[0]:
                    continue
                reach = 1.5 * max(flights[k] + flights[other], np.linalg.norm(ends[0] - carried[0]))
                if not new.has_way_round(carried[0], ends[0], reach):
                    self.report("tunnelling", f"{body.name} went through {self.subjects[other].name}")

    def _check_energy(self, before: Reading, now: Reading) -> None:
        """Colliders give at most their speed times their impulse. The bodies' net impulses count double, for spin."""
        impulses = now.momenta - before.momenta + np.outer(self._masses, [0, 0, self.gravity * self.dt])
        ceiling = self._ceiling + 2 * self._collider_speed * np.linalg.norm(impulses, axis=1).sum()
        self._most_energy = max(self._most_energy, min(ceiling, self.energy))
        self._ceiling, self.gain = min(ceiling, self.energy), max(self.energy - ceiling, 0) / self._most_energy
        if self.gain > ENERGY_SHARE:
            gainer = self.bodies[(now.energies - before.energies).argmax()].name
            self.report("energy", f"{100 * self.gain:.2g}% of the scene's from nowhere, most to {gainer}")


def _far_apart(vertices: np.ndarray) -> list[int]:
    chosen = [int(vertices[:, 0].argmax())]
    while len(chosen) < _PROBES:
        chosen.append(int(np.linalg.norm(vertices[:, None] - vertices[chosen], axis=2).min(axis=1).argmax()))
    return chosen


def _least_width(vertices: np.ndarray) -> float:
    return float(np.ptp(vertices @ np.linalg.eigh(np.cov(vertices.T))[1], axis=0).min())
