"""Inflows and outflows: meshes that put fluid into a domain, or take it out."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array, Checked
from ...core.protocol import State, Thing
from ...geometry import triangles as tri
from ...geometry.primitives import box
from ...geometry.queries.sweeps import CHORD_TURN, NEVER, MovingInterior, first_crossings
from ...scene.attributes.values import Attributes, Newborn, check_fit, checked_attributes, values_on_mesh
from ...scene.collider import Collider
from ..grid.mac_grid import MacGrid
from ..grid.runs import Runs
from . import lattice
from .pose import Pose
from .region import SampledRegion, cells_round, why_idle
from .scattered import Parts, reach_into

_KEPT_POSES = 3  # Both ends of a substep, and one more.
_LONGEST_TRAVEL = 2  # Lengths of the domain. A source that goes further in a step asks for no more substeps.
_FAR = 1e9  # Cells.
_MOST_STRIDES = 32  # Along a path, for parts that are smaller than a cell.


def optional_vector(value: Any, what: str) -> Array | None:
    return None if value is None else checks.vector(value, what)


class Source(Thing):
    """A mesh that acts on the fluid inside it while `enabled`. It belongs to its domain, not to a world."""

    enabled: bool
    """While it is false, the source does nothing. The default is true."""
    probes: Array  # In cells: where it was when it was first inside the domain.
    step_seconds: float
    has_acted: bool  # Whether it has been enabled inside the domain; for a liquid's inflow, whether it has given any.
    is_scattered: bool
    may_wait: bool  # Whether it is known to move later, so that lying idle at first is worth no notice.
    seed: int  # Of its jitter. The sources of a domain have different ones.
    feeds: ClassVar[bool] = True
    """Whether it adds fluid, as an inflow does and an outflow does not."""

    def __init__(
        self, grid: MacGrid, vertices: ArrayLike, triangles: ArrayLike, name: str, domain: str, *, scattered: bool
    ) -> None:
        super().__init__()
        self.name, self.enabled, self.has_acted = name, True, False
        self.is_scattered = self.may_wait = scattered
        self.step_seconds, self.seed = 1.0, 0
        self._grid, self._domain = grid, domain
        self._mesh = Collider(*checks.triangle_mesh(vertices, triangles, name))
        self._mesh.name = name
        self._take_mesh()
        self.probes = self.region(0).probes()
        self._arrives_later = scattered or not len(self.probes)

    def _take_mesh(self) -> None:
        self._parts = Parts(*self._mesh.surface()) if self.is_scattered else None
        self._topology = MovingInterior(self._mesh.triangles)
        self._poses: list[Pose] = []

    @property
    def is_moving(self) -> bool:
        """Whether it moves during the next step."""
        return self._mesh.moving

    def why_idle(self) -> tuple[str, str] | None:
        """Why it can do nothing where it is, and the way out, as in `region.why_idle`."""
        return why_idle(self._grid, self.region(0), *self._mesh.surface(), self._domain)

    @property
    def vertices(self) -> Array:
        """(v, 3) positions in m, as of the end of the last step."""
        return self._mesh.vertices

    def loose_parts(self) -> Array:
        """As for a collider."""
        return self._mesh.loose_parts()

    def move_to(self, vertices: ArrayLike, *, via: Iterable[ArrayLike] = ()) -> None:
        """Have the (v, 3) vertices travel to these places, in m, during the next step, as `Collider.move_to` does."""
        self._mesh.move_to(vertices, via=via)

    def replace(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        """Swap in another mesh at once: (v, 3) vertices in m, and (t, 3) triangles."""
        self._mesh.replace(vertices, triangles)
        self._take_mesh()

    def arrives(self, fraction: float) -> bool:
        """Whether it is inside the domain for the first time, `fraction` of the way through the step."""
        if len(self.probes):
            return False
        self.probes = self.region(fraction).probes()
        return bool(len(self.probes))

    def reach(self, first: float, last: float) -> tuple[Array, Array]:
        """The lower and upper corners, in cells, of a box round all that it acts on between two fractions."""
        corners = self._grid.to_cells(box(*self._mesh.swept_box(first, last))[0])
        return corners.min(axis=0) - 1.5, corners.max(axis=0) + 1.5

    def is_near_domain(self, first: float = 0.0, last: float = 1.0) -> bool:
        """Whether it may act between two fractions of the next step."""
        return bool(reach_into(self._grid, *np.array(self.reach(first, last))[:, None])[0])

    def travel(self) -> float:
        """How far it moves during the next step, in m. What stays outside the domain does not count."""
        mesh, parts, grid = self._mesh, self._parts, self._grid
        if not mesh.moving or not self.is_near_domain():
            return 0.0
        if not mesh.moves_straight:
            return mesh.travel
        ends = mesh.vertices, mesh.vertices_at(1)
        moves = np.abs(ends[1] - ends[0])
        if parts:
            moves = moves[parts.triangles[reach_into(grid, *parts.bounds(*map(grid.to_cells, ends)))[parts.labels]]]
        return min(float(moves.max(initial=0)), math.inf if parts else _LONGEST_TRAVEL * max(grid.counts) * grid.cell)

    def pose(self, fraction: float) -> Pose:
        """Where it is, `fraction` of the way through the step."""
        vertices = self._mesh.vertices_at(fraction)
        for pose in self._poses:
            if pose.vertices is vertices:
                return pose
        self._poses = [
            Pose(self._grid, vertices, self._mesh.triangles, self._topology, self._parts),
            *self._poses[: _KEPT_POSES - 1],
        ]
        return self._poses[0]

    def region(self, fraction: float) -> SampledRegion:
        """The samples that it acts on then."""
        return self.pose(fraction).region

    @property
    def _slip(self) -> float:
        """The share of its motion that the fluid inside it does not follow."""
        return 1.0

    def _fractions(self, first: float, last: float) -> list[float]:
        """From `first` to `last`, near enough for straight lines between the poses."""
        return np.linspace(first, last, max(math.ceil(self._mesh.turn * (last - first) / CHORD_TURN), 1) + 1).tolist()

    def chords(self, first: float, last: float, *, anchor: float) -> list[tuple[Array, Array]]:
        """Its way between two fractions, as pairs of vertices in cells for the last pose's `hull`.

        It is seen from the fluid that follows it, which lies as it does at the fraction `anchor`.
        """
        fixed, capped = self.pose(anchor).cells, self.pose(last).capped
        poses = (self._grid.mesh_to_cells(self._mesh.vertices_at(each)) for each in self._fractions(first, last))
        return list(pairwise(capped(fixed + self._slip * (cells - fixed)) for cells in poses))

    def swept_region(self, first: float, last: float, *, anchor: float) -> SampledRegion:
        """All the samples that it passes over between two fractions. `anchor`, one of the two, is as for `chords`."""
        if not self.is_moving or not self._slip:
            return self.region(anchor)
        regions = [self.region(each) for each in ((first, last) if self._slip == 1 else (anchor,))]
        regions = [region for region in regions if region.inside.size]
        chords, triangles = self.chords(first, last, anchor=anchor), self.pose(last).hull[0]
        bounds = cells_round(self._grid, np.vstack([cells for chord in chords for cells in chord]))
        sweeps = (np.hstack([cells[triangles].reshape(-1, 9) for cells in chord]) for chord in chords)
        sites = np.vstack([lattice.swept_sites(swept, *bounds, lattice.NO_JITTER)[0] for swept in sweeps])
        corners = np.vstack([sites / 2 + 0.25, *(corner for each in regions for corner in (each.lower, each.upper))])
        swept = SampledRegion.empty(*cells_round(self._grid, corners if len(corners) else np.zeros((1, 3))))
        swept.mark(sites)
        for region in regions:
            swept.add(region)
        return swept

    def coverage(self, region: SampledRegion, fraction: float) -> tuple[tuple[slice, ...], Array]:
        """That of one of its regions. A sheet acts in full on both layers of cells that it lies between."""
        cells, shares = region.coverage()
        is_sheet = region.inside.size and not self.is_scattered and self.pose(fraction).has_sheets
        return cells, np.minimum(2 * shares, 1) if is_sheet else shares

    def end_step(self) -> None:
        self._mesh.end_step()

    def state(self) -> State:
        state = self._mesh.state() | {"enabled": np.array(self.enabled)}
        if not self.has_acted:
            state["idle"] = np.array(True)
        return state | {"probes": self.probes.copy()} if self._arrives_later else state

    def restore(self, state: State) -> None:
        self._mesh.restore(state)
        self._take_mesh()
        self.enabled, self.probes = bool(state["enabled"]), state.get("probes", self.probes).copy()
        self.has_acted = "idle" not in state


class Outflow(Source):
    """A mesh that removes the fluid that meets it, as `drain` returns it."""

    feeds = False

    def catches(self, starts: Array, ends: Array, first: float, last: float) -> Array:
        """(n,) whether paths between (n, 3) places in cells, over two fractions of the step, end in it or cross it."""
        lower, upper = self.reach(first, last)
        near = np.flatnonzero(((np.maximum(starts, ends) > lower) & (np.minimum(starts, ends) < upper)).all(axis=1))
        caught = np.zeros(len(ends), bool)
        if not len(near):
            return caught
        starts, ends, region = starts[near].astype(np.float64), ends[near].astype(np.float64), self.region(last)
        hits = region.holds(ends)
        if region.has_slight_parts:  # They act as whole cells, which are larger than their meshes.
            strides = min(math.ceil(2 * np.abs(ends - starts).max()), _MOST_STRIDES)
            for stride in range(1, strides):
                hits |= region.holds(starts + (ends - starts) * (stride / strides))
        fractions = self._fractions(first, last)
        poses = [self._grid.mesh_to_cells(self._mesh.vertices_at(fraction)) for fraction in fractions]
        places = np.linspace(starts, ends, len(fractions))
        for chord, path in zip(pairwise(poses), pairwise(places), strict=True):
            hits |= first_crossings(*chord, self._mesh.triangles, *path) < NEVER
        caught[near] = hits
        return caught


class Inflow(Source):
    """A mesh that keeps itself full of liquid, as `Liquid.emit` returns it."""

    velocity = Checked(optional_vector)
    """(3,) in m/s in world space, which the fluid inside it is given. None leaves the fluid to move by itself."""
    inherit = Checked(checks.non_negative)
    """The share of the mesh's own velocity that is added to `velocity`, place by place. The default is 0."""
    drift: Array  # (3,) in cells: how far the lattice that it takes its particles from has moved with the liquid.

    def __init__(
        self, grid: MacGrid, vertices: ArrayLike, triangles: ArrayLike, name: str, domain: str, *, scattered: bool
    ) -> None:
        super().__init__(grid, vertices, triangles, name, domain, scattered=scattered)
        self.inherit, self.drift = 0.0, np.zeros(3)
        self._newborn = Newborn(0, {})

    @property
    def attributes(self) -> Attributes:
        """What the liquid that it pours from now on carries, as for `Liquid.fill`. Assign a dictionary to change it."""
        values = self._newborn.values
        return {name: (each[0] if each.ndim < 3 and len(each) == 1 else each).copy() for name, each in values.items()}

    @attributes.setter
    def attributes(self, attributes: Attributes | None) -> None:
        vertices, triangles = self._mesh.surface()
        self.give(checked_attributes(attributes, self.name, len(vertices), triangle_count=len(triangles)))

    def give(self, newborn: Newborn) -> None:
        """Take checked attributes. Without a source's number among them, it keeps the one that it has."""
        self._newborn = newborn._replace(source=newborn.source or self._newborn.source)

    def attributes_at(self, positions: Array, fraction: float) -> Newborn:
        """Those of particles born at (n, 3) positions in cells, `fraction` of the way through the step."""
        if not self._newborn.values:
            return self._newborn
        vertices, triangles = self._mesh.vertices_at(fraction), self._mesh.triangles
        check_fit(self._newborn, vertices, triangles, self.name)
        return values_on_mesh(self._newborn, self._grid.to_cells(vertices), triangles, positions)

    @property
    def sets_velocity(self) -> bool:
        """Whether the fluid inside it is given one during the next step."""
        return self.velocity is not None or self._hands_on_motion

    @property
    def _hands_on_motion(self) -> bool:
        return bool(self.inherit) and self._mesh.moving

    @property
    def _slip(self) -> float:
        return 1 - self.inherit

    @property
    def own_velocity(self) -> Array:
        """(3,) in m/s along the box's axes, without what it inherits."""
        return np.zeros(3) if self.velocity is None else self.velocity @ self._grid.rotation

    def is_metered(self, first: float, last: float) -> bool:
        """Whether its speed and area say how much it gives between two fractions. Any other is only kept full."""
        is_coarse = self.is_scattered and (self.region(first).has_slight_parts or self.region(last).has_slight_parts)
        return bool(self.own_velocity.any()) and not is_coarse

    def mean_move(self, first: float, last: float) -> Array:
        """(3,) in cells: how far what the fluid inherits takes it between two fractions, on average."""
        if not self._hands_on_motion:
            return np.zeros(3)
        return self.inherit * (self.pose(last).cells - self.pose(first).cells).mean(axis=0)

    def mesh_velocities_at(self, positions: Array, fraction: float, until: float | None = None) -> Array:
        """The mesh's own, nearest to (n, 3) positions in cells, in m/s along the box's axes: (n, 3), or one (3,).

        With `until`, they are its means from the one fraction to the other.
        """
        mesh = self._mesh
        if not mesh.moving or not len(positions):
            return np.zeros(3)
        if until is None or mesh.moves_straight:
            moves = mesh.velocities_at(fraction)
        else:
            moves = (mesh.vertices_at(until) - mesh.vertices_at(fraction)) / (until - fraction)
        if np.ptp(moves, axis=0).max() <= 1e-6 * np.abs(moves).max():
            moves = moves[0]
        else:
            nearest, weights, _ = self.pose(fraction).own_tree.closest(positions.astype(np.float64))
            moves = np.einsum("nk,nkd->nd", weights, moves[mesh.triangles[nearest]])
        return moves @ self._grid.rotation / self.step_seconds

    def velocities_at(self, positions: Array, fraction: float, until: float | None = None) -> Array:
        """What it gives at (n, 3) positions in cells, in m/s along the box's axes: (n, 3), or one (3,) for all."""
        if not self._hands_on_motion:
            return self.own_velocity
        return self.own_velocity + self.inherit * self.mesh_velocities_at(positions, fraction, until)

    def is_in_lee(self, positions: Array, nearest: Array, fraction: float) -> Array:
        """(n,) whether fluid reaches these places, in cells, through the mesh. `nearest` are the places on it by them.

        The parts of a scattered one are each on their own, and so shelter only their insides.
        """
        pose = self.pose(fraction)
        if self.is_scattered or not len(pose.hull[0]):
            return pose.interior.contains(positions)
        past = self.own_velocity - self._slip * self.mesh_velocities_at(nearest, fraction)
        upstream = tri.unit(np.broadcast_to(-past / self._grid.spacing, positions.shape))
        return pose.tree.back_face_distances(positions, upstream, _FAR) < _FAR

    def impose_velocity(self, flow: Array, fraction: float, runs: Runs | None = None) -> None:
        """Give its velocity to the faces of the cells that it covers, `fraction` of the way through the step.

        With `runs`, faces outside those are left alone.
        """
        region, grid = self.region(fraction), self._grid
        if not self.sets_velocity or not region.inside.size:
            return
        shares = self.coverage(region, fraction)[1].T
        cells = np.argwhere(shares) + region.lower
        speeds = np.broadcast_to(self.velocities_at(cells + 0.5, fraction), cells.shape)
        shares, flat = shares[shares > 0], cells @ grid.strides
        for axis, plane in enumerate(flow[:3].reshape(3, -1)):
            for faces in (flat, flat + grid.strides[axis]):
                rows = slice(None) if runs is None else runs.contains(faces)
                plane[faces[rows]] += shares[rows] * (speeds[rows, axis] - plane[faces[rows]])

    def state(self) -> State:
        return super().state() | ({"drift": self.drift.copy()} if self.drift.any() else {})

    def restore(self, state: State) -> None:
        super().restore(state)
        self.drift = state.get("drift", np.zeros(3)).copy()


class Emitter(Inflow):
    """A mesh that keeps itself full of smoke, as `Smoke.emit` returns it."""

    density = Checked(checks.non_negative)
    """The least density of the smoke inside it, which `Smoke.mass` reads as kg/m³. The default is 1."""
    temperature = Checked(checks.number)
    """Of the smoke inside it, in kelvins above the air's; a negative one is colder. The default is 100."""
