"""Soft skin on a robot: MPM particles that are tied to its links, and push back on them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from ..core import checks
from ..core.checks import Array
from ..core.errors import PliantError
from ..core.protocol import State, Thing
from ..geometry.triangles import sum_by
from ..mpm.anchoring import anchors_on_links
from ..mpm.body import MpmBody
from ..scene.materials import Elastic
from .flesh import Bones
from .skeleton import require_function

if TYPE_CHECKING:
    from .robot import Robot

Associate = Callable[["Robot", Array], ArrayLike]
"""Takes the robot and (n, 3) particles, and gives each one's index in `link_names`, or -1 to leave it free."""

_DEFAULT_GRIP = 1.25  # In spacings.
_JOINT_GAP = 4.0  # In spacings. Closer particles would share nodes of the grid, and so lock their links together.
_LEAST_TIED = 6


class Skin(MpmBody):
    """An `MpmBody`, with the same arguments, that `bind` puts on a robot.

    `Robot.grow_skin` and `Robot.from_mesh` make one for you. The particles by each link are tied to it, and add their
    inertia to its own, which keeps a light link steady in heavy flesh. The rest are held by their neighbours alone.
    """

    _robot: "Robot | None" = None

    def bind(self, robot: "Robot", *, associate: Associate | None = None, grip: float | None = None) -> None:
        """Tie the particles that are within `grip` m of their links, as the robot stands now. It may be done again.

        By default `grip` is 1.25 spacings, and each particle belongs to the nearest link. `associate(robot, points)`
        replaces that choice: it returns each particle's index in `link_names`, or -1 to leave it free. The skin takes
        the links' velocities, and joins a world along with the robot.
        """
        if robot.skin not in (None, self):
            raise PliantError(f"{robot.name} has a skin already. Use that one, or make another robot.")
        if self._robot not in (None, robot):
            raise PliantError(f"{self.name} is on another robot already. Make another skin.")
        reach = _DEFAULT_GRIP * self.spacing if grip is None else checks.non_negative(grip, f"{self.name}'s grip")
        points, bones = self.positions.copy(), Bones.of(robot)
        nearest, distances = bones.nearest(points)
        links = nearest
        if associate is not None:
            links = _checked_links(require_function(associate, "associate")(robot, points.copy()), robot, len(points))
            distances = bones.nearest(points, among=links)[1]
        near = np.flatnonzero(distances <= reach)
        tied = near[_clear_of_joints(points[near], robot.rigid_parts[links[near]], _JOINT_GAP * self.spacing)]
        if not len(tied):
            raise PliantError(
                f"{self.name} has no particle within {reach:.3g} m of its link in {robot.name}. "
                "Put the links inside the flesh, or widen the grip."
            )
        self.tie(robot, tied, *anchors_on_links(robot, links[tied], points[tied]), carried=True)
        self._poses = robot.link_poses()
        ids = self.ids
        self._links = np.zeros(ids[-1] + 1, np.int64)  # By id, as are the points in the links' frames.
        self._links[ids] = np.where(links < 0, nearest, links)
        self._local_points = np.zeros((len(self._links), 3))
        own = self._poses[self.links]
        self._local_points[ids] = np.einsum("nd,nde->ne", points - own[:, :3, 3], own[:, :3, :3])
        self._robot = robot
        robot.set_skin(self)
        self._update_payload()
        self.follow_link_velocities()

    @property
    def robot(self) -> "Robot":
        """The `Robot` that it is bound to."""
        if self._robot is None:
            raise PliantError(f"{self.name} is not on a robot. Call bind first.")
        return self._robot

    def filtered_as(self) -> tuple[Thing, ...]:
        return (self,) if self._robot is None else (self, self._robot)

    @property
    def links(self) -> Array:
        """(n,) each particle's index in the robot's `link_names`. Particles that were added after `bind` get 0."""
        return np.append(self._links, 0)[np.minimum(self.ids, len(self._links))]

    @property
    def tied(self) -> Array:
        """The indices of the particles that are tied to their links."""
        return self._tied_to(self.robot)

    @property
    def material(self) -> Elastic:
        return self._material

    @material.setter
    def material(self, material: Elastic) -> None:
        vars(MpmBody)["material"].fset(self, material)
        self._update_payload()

    def remove_particles(self, indices: ArrayLike) -> None:
        super().remove_particles(indices)
        self._update_payload()

    def _update_payload(self) -> None:
        """Gravity on the tied particles arrives through their ties, so the payload has no weight."""
        if self._robot is None:
            return
        ids, count = self.ids[self.tied], len(self._poses)
        links, local_points = self._links[ids], self._local_points[ids]
        particles = np.bincount(links, minlength=count)
        centres = sum_by(links, local_points, count) / np.maximum(particles, 1)[:, None]
        arms = local_points - centres[links]
        moments = sum_by(links, (arms[:, :, None] * arms[:, None]).reshape(-1, 9), count).reshape(-1, 3, 3)
        inertias = np.einsum("lii,jk->ljk", moments, np.eye(3)) - moments
        self._robot.set_payload(self.particle_mass * particles, centres, self.particle_mass * inertias)

    def follow_link_poses(self) -> None:
        """Move each particle as its link has moved since the last step. The robot does this when it is posed."""
        poses = self.robot.link_poses()
        if (poses != self._poses).any():
            moves = (poses @ np.linalg.inv(self._poses))[self.links]
            gradients = moves[:, :3, :3] @ self.deformation_gradients
            self.positions = np.einsum("nde,ne->nd", moves[:, :3, :3], self.positions) + moves[:, :3, 3]
            self._set_deformation_gradients(gradients)
            self._poses = poses

    def follow_link_velocities(self) -> None:
        """Give each particle its link's velocity. The robot does this when its own is assigned."""
        self._set_solved_velocities(self._link_velocities())

    def _link_velocities(self) -> Array:
        twists = self.robot.link_twists()[self.links]
        return twists[:, 3:] + np.cross(twists[:, :3], self._arms())

    def _arms(self) -> Array:
        return self.positions - self.robot.link_poses()[self.links, :3, 3]

    def _share_velocities(self, velocities: Array) -> Array:
        """A tied particle moves with its link, so a velocity that it is given is shared with the link."""
        if self._robot is None:
            return velocities
        present, tied = self._solved_velocities(), self.tied
        impulses = self.particle_mass * (velocities - present)[tied]
        wrenches = np.hstack([np.cross(self._arms()[tied], impulses), impulses])
        before = self._link_velocities()
        self._robot.apply_wrenches(sum_by(self.links[tied], wrenches, len(self._poses)))
        velocities[tied] = (present + self._link_velocities() - before)[tied]
        return velocities

    def end_step(self) -> None:
        super().end_step()
        if self._robot is not None:
            if not self.active:
                self.follow_link_poses()
                self.follow_link_velocities()
            self._poses = self._robot.link_poses()

    def state(self) -> State:
        return super().state() | ({} if self._robot is None else {"link_poses": self._poses.copy()})

    def restore(self, state: State) -> None:
        super().restore(state)
        if self._robot is not None:
            self._poses = state["link_poses"].reshape(self._poses.shape).copy()
            self._update_payload()


def _checked_links(given: ArrayLike, robot: "Robot", count: int) -> Array:
    links, size = checks.shaped(given, "The associate function's result", (count,)), len(robot.link_names)
    if len(unknown := np.setdiff1d(links, np.arange(-1, size, dtype=np.int64))):
        raise PliantError(
            f"The associate function gave {unknown[0]:g}, which is no link of {robot.name}. "
            f"Give each particle an index from 0 to {size - 1}, or -1 to leave it free."
        )
    return links.astype(np.int64)


def _clear_of_joints(points: Array, parts: Array, gap: float) -> Array:
    """A mask of the points with none of another part within `gap`. A short part keeps its least crowded few."""
    pairs = cKDTree(points).query_pairs(gap, output_type="ndarray") if len(points) else np.zeros((0, 2), np.int64)
    crowding = np.bincount(pairs[parts[pairs[:, 0]] != parts[pairs[:, 1]]].ravel(), minlength=len(points))
    clear = crowding == 0
    for part in np.unique(parts):
        own = np.flatnonzero(parts == part)
        clear[own[np.argsort(crowding[own], kind="stable")[:_LEAST_TIED]]] = True
    return clear
