"""Kinematic meshes, which push bodies and are not pushed back."""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from ..core import checks
from ..core.checks import Array, Checked
from ..core.contact_log import ISLANDS, LINKS, PARTICLES
from ..core.errors import PliantError
from ..core.protocol import State, Thing
from .trajectory import Trajectory, bounding_box, loose_parts


class Collider(Thing):
    """A triangle mesh that pushes bodies and is not pushed back. It may be open, and touches on both sides.

    `vertices` are (v, 3) in m and `triangles` are (t, 3) indices. It stays where it is until `move_to` is called.
    """

    friction = Checked(checks.non_negative)
    """Coulomb's coefficient of friction for whatever touches it, 0 or more; 0.5 by default."""
    restitution = Checked(checks.fraction)
    """The share of its speed that a rigid body bounces back with, from 0 to 1. The larger of the two is used."""
    adhesion = Checked(checks.non_negative)
    """In Pa, the greatest pull per area with which it holds liquid and particles, and the shear that it holds them
    against besides friction. The default is 0."""
    _via: list[Array]
    _trajectory: Trajectory | None
    _box: Array | None

    def __init__(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        friction: float = 0.5,
        restitution: float = 0.0,
        adhesion: float = 0.0,
    ) -> None:
        super().__init__()
        self.friction, self.restitution, self.adhesion = friction, restitution, adhesion
        self._revision = 0
        self.replace(vertices, triangles)

    @property
    def vertices(self) -> Array:
        """(v, 3) positions in m, as of the end of the last step. Change them with `move_to`."""
        return self._vertices

    @property
    def triangles(self) -> Array:
        """(t, 3) int32 indices into `vertices`."""
        return self._triangles

    @property
    def contact_force(self) -> Array:
        """(3,) in N, the mean over the last step of the force of all bodies on it. That of fluids is not known."""
        return self.sensed_force(ISLANDS, LINKS, PARTICLES)

    @property
    def revision(self) -> int:
        """Rises whenever the mesh is replaced, so that solvers know when what they built from it is stale."""
        return self._revision

    @property
    def moving(self) -> bool:
        """Whether it moves during the next step."""
        return self._target is not self._vertices

    @property
    def turn(self) -> float:
        """The greatest angle in rad that any part turns through in the next step; 0 if none turns.

        Over a share s of the step, a chord at r from the axis is at most r (s turn)² / 8 off its arc.
        """
        return self._trajectory.turn if self._trajectory else 0.0

    @property
    def travel(self) -> float:
        """The distance in m that its fastest vertex covers in the next step, along its arc."""
        return self._trajectory.travel if self._trajectory else 0.0

    @property
    def moves_straight(self) -> bool:
        """Whether every vertex keeps one velocity throughout the next step."""
        return self._trajectory is None or self._trajectory.is_straight

    @property
    def chord_count(self) -> int:
        """Into how many equal shares to cut the next step, for chords to be within 1% of the length of its arcs."""
        return self._trajectory.chord_count if self._trajectory else 1

    def surface(self) -> tuple[Array, Array]:
        """Its `vertices` in m and its `triangles`."""
        return self._vertices, self._triangles

    def loose_parts(self) -> Array:
        """(v,) int32, the number of the connected part that each vertex is in. Do not change it."""
        return self._parts()

    def replace(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        """Swap in another mesh at once, with no motion in between."""
        self._vertices, self._triangles = checks.triangle_mesh(vertices, triangles, self.name)
        self._parts = cache(partial(loose_parts, len(self._vertices), self._triangles))
        self._previous: Array | None = None
        self._stay()
        self._revision += 1

    def move_to(self, vertices: ArrayLike, *, via: Iterable[ArrayLike] = ()) -> None:
        """Has the mesh travel to these (v, 3) `vertices` in m during the next step.

        Each loose part turns along an arc, the shorter way round, and what it deforms by is added in straight lines.
        For half a turn or more, give `via`: the (v, 3) poses that it passes on the way, at equal intervals of time.
        One such pose also settles what a part turns about, which is otherwise judged from its shape and its last step.
        """
        poses = [checks.points(pose, f"{self.name}'s vertices") for pose in (*via, vertices)]
        for pose in poses:
            if pose.shape != self._vertices.shape:
                raise PliantError(
                    f"{self.name} has {len(self._vertices)} vertices and was moved to {len(pose)}. "
                    "Keep its topology, or call replace."
                )
        if all((pose == self._vertices).all() for pose in poses):
            self._stay()
        else:
            self._via, self._target = poses[:-1], poses[-1]
            self._trajectory = Trajectory([self._vertices, *poses], self._parts, self._previous)

    def vertices_at(self, fraction: float) -> Array:
        """(v, 3), where the vertices are in m, `fraction` of the way through the next step. Do not change them."""
        return self._trajectory.at(fraction) if self._trajectory else self._vertices

    def velocities_at(self, fraction: float) -> Array:
        """(v, 3), the vertices' velocities at that fraction, in m for each step. Divide by the world's `dt` for m/s."""
        return self._trajectory.velocities_at(fraction) if self._trajectory else np.zeros_like(self._vertices)

    def swept_box(self, start: float = 0.0, end: float = 1.0) -> Array:
        """(2, 3), the lowest and highest corners in m of a box round all that it passes between two fractions."""
        if self._trajectory:
            return self._trajectory.swept_box(start, end)
        if self._box is None:
            self._box = bounding_box(self._vertices)
        return self._box.copy()

    def end_step(self) -> None:
        self._previous = self._vertices if self.moving and not self._via else None
        if self.moving:
            self._vertices = self._target
            self._stay()

    def _stay(self) -> None:
        self._target = self._vertices
        self._via, self._trajectory, self._box = [], None, None

    def state(self) -> State:
        """Copies of its mesh, of where it is moving to and of where it came from, as arrays by name."""
        state = {"vertices": self._vertices.copy(), "target": self._target.copy(), "triangles": self._triangles.copy()}
        if self._previous is not None:
            state["previous"] = self._previous.copy()
        if self._via:
            state["via"] = np.array(self._via)
        return state

    def restore(self, state: State) -> None:
        """Goes back to what `state` gave."""
        self.replace(state["vertices"], state["triangles"])
        if "previous" in state:
            self._previous = checks.shaped(state["previous"], f"{self.name}'s last pose", self._vertices.shape)
        self.move_to(state["target"], via=state.get("via", ()))
