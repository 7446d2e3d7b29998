"""A multibody at one set of positions, and the linear maps that hold there."""

from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from . import dynamics, kinematics
from .kinematics import KinematicTree


class LinkPoints(NamedTuple):
    """Points that are fixed to links."""

    links: Array  # (p,) int64
    local: Array  # (p, 3), each in its link's frame

    @classmethod
    def on_every_link(cls, local: Array) -> "LinkPoints":
        """From (L, k, 3)."""
        return cls(np.repeat(np.arange(len(local), dtype=np.int64), local.shape[1]), local.reshape(-1, 3).copy())


class Configuration:
    """The `poses`, `subspace` and `mass_matrix` at `positions`. It never changes; `kinematics` explains the arrays."""

    def __init__(self, tree: KinematicTree, inertials: Array, positions: Array) -> None:
        self.tree, self.positions = tree, positions
        self.poses, self.subspace, self.mass_matrix = dynamics.configure(tree, inertials, positions)

    def point_positions(self, points: LinkPoints) -> Array:
        """(p, 3), in m."""
        return kinematics.point_positions(self.poses, *points)

    def jacobian(self, points: LinkPoints) -> Array:
        """(3p, n), from generalised velocities to the points'."""
        return kinematics.jacobian(self.tree, self.poses, self.subspace, *points)

    def point_velocities(self, points: LinkPoints, velocities: Array) -> Array:
        """(p, 3), from (n,) generalised velocities."""
        return dynamics.point_velocities(self.tree, self.poses, self.subspace, *points, velocities)

    def point_forces(self, points: LinkPoints, forces: Array) -> Array:
        """The (n,) generalised force of (p, 3) forces."""
        return dynamics.point_forces(self.tree, self.poses, self.subspace, *points, forces)

    def link_twists(self, velocities: Array) -> Array:
        """(L, 6), each about its link's own origin."""
        return kinematics.link_twists(self.tree, self.poses, self.subspace, velocities)

    def wrench_forces(self, wrenches: Array) -> Array:
        """The transpose of `link_twists`."""
        wrenches = wrenches.copy()
        wrenches[:, :3] += np.cross(self.poses[:, :3, 3] - self.positions[-1, :3], wrenches[:, 3:])
        return kinematics.generalised_forces(self.tree, self.subspace, wrenches)
