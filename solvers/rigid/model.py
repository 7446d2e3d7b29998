"""Lays a description of links and joints out as the arrays that the kernels read, and as a collision surface."""

import copy
import itertools
import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from ..contact.build_shape import making_contact_surface
from ..contact.shape import ContactShape
from ..core.checks import Array
from ..core.steps import Steps
from ..scene.robot_description import Joint, Link, resolve_mimics, root_first
from .configuration import LinkPoints
from .inertia import MASS, equimomental_points, link_inertials, merged_mesh
from .kinematics import (
    BALL,
    FIXED,
    PRISMATIC,
    REVOLUTE,
    ROOT,
    ROOT_DOFS,
    KinematicTree,
    forward_kinematics,
    quaternion_of,
)
from .prediction import Mechanism

KINDS = {"fixed": FIXED, "revolute": REVOLUTE, "continuous": REVOLUTE, "prismatic": PRISMATIC, "ball": BALL}


class MultibodyModel:
    """What never changes in a multibody. Its D *dofs* are those of the movable joints, in the order they were given."""

    def __init__(self, links: Sequence[Link], joints: Sequence[Joint], *, fixed: bool, owner: str) -> None:
        self.links, self.joints = list(links), list(joints)
        self.notices: list[str] = []
        self.link_index = {link.name: i for i, link in enumerate(links)}
        order = root_first(links, joints, owner)
        self.root = order[0]
        self.movable = [joint for joint in joints if joint.dofs]
        starts = np.cumsum([0, *(joint.dofs for joint in self.movable)], dtype=np.int64)
        self.joint_dofs = {
            joint.name: np.arange(*starts[i : i + 2], dtype=np.int64) for i, joint in enumerate(self.movable)
        }
        self.dof_count = int(starts[-1])
        self._resolve_mimics(owner)
        self._build_tree(order, fixed)

        self.rigid_parts = np.arange(len(links), dtype=np.int64)
        """For each link, the topmost of the links that fixed joints join it to."""
        for link in order:
            if self.tree.kinds[link] == FIXED:
                self.rigid_parts[link] = self.rigid_parts[self.tree.parents[link]]
        self.size = self._extent()
        self.inertials = link_inertials(links, self.rigid_parts, self.size, self.notices)
        angular = np.array([joint.kind != "prismatic" for joint in self.movable for _ in range(joint.dofs)], bool)
        self.dof_lengths = np.where(angular, self.size, 1.0)
        self.scales = np.r_[np.ones(3), np.full(3, self.size), self.dof_lengths[self.independent]]
        """(n,), the metres that a unit of each generalised displacement counts as."""
        self.counts = len(links), self.tree.velocity_count, self.dof_count

    @staticmethod
    def of_one_link(link: Link, inertials: Array) -> "MultibodyModel":
        """A free link of one shape, with its (1, 13) inertials. All such models share the arrays of their tree."""
        model, vertices = copy.copy(_one_free_link()), link.shapes[0].vertices
        model.links, model.link_index, model.inertials = [link], {link.name: 0}, inertials
        model.size = math.hypot(*(vertices.max(axis=0) - vertices.min(axis=0)))
        model.scales = np.array([1.0] * 3 + [model.size] * 3)
        return model

    @cached_property
    def mechanism(self) -> Mechanism:
        return Mechanism(self.tree, self.inertials, self.limits, self.scales, self.dof_lengths, self.size)

    @cached_property
    def all_dofs(self) -> Array:
        """0 to D - 1. If no joint is a mimic, it is the array `independent` itself."""
        every = np.arange(self.dof_count, dtype=np.int64)
        return self.independent if len(self.independent) == self.dof_count else every

    @cached_property
    def mass(self) -> float:
        return float(self.inertials[:, MASS].sum())

    @cached_property
    def mass_points(self) -> LinkPoints:
        """With `point_masses`, an equimomental system, on which fields act."""
        return LinkPoints.on_every_link(equimomental_points(self.inertials))

    @cached_property
    def point_masses(self) -> Array:
        return np.repeat(self.inertials[:, MASS] / 6, 6)

    @cached_property
    def control_points(self) -> LinkPoints:
        """Each link's origin, and a point along each of its axes."""
        return LinkPoints.on_every_link(np.tile(self.size * np.eye(4, 3, -1), (len(self.links), 1, 1)))

    def _resolve_mimics(self, owner: str) -> None:
        self.leaders = np.arange(self.dof_count, dtype=np.int64)
        self.ratios, self.offsets = np.ones(self.dof_count), np.zeros(self.dof_count)
        for name, (leader, ratio, offset) in resolve_mimics(self.joints, owner).items():
            dofs = self.joint_dofs[name]
            self.leaders[dofs], self.ratios[dofs], self.offsets[dofs] = self.joint_dofs[leader], ratio, offset
        self.independent = np.unique(self.leaders)

    def _build_tree(self, order: list[int], fixed: bool) -> None:
        count = len(order)
        parents, kinds = np.full(count, -1, np.int64), np.full(count, ROOT, np.int64)
        column_ranges = np.zeros((count, 2), np.int64)
        origins, axes = np.tile(np.eye(4), (count, 1, 1)), np.zeros((count, 3))
        self.limits = np.tile([-np.inf, np.inf, np.inf], (count, 1))
        column_ranges[self.root] = 0, ROOT_DOFS
        for joint in self.joints:
            link = self.link_index[joint.child]
            parents[link], kinds[link] = self.link_index[joint.parent], KINDS[joint.kind]
            origins[link], axes[link] = joint.origin, joint.axis
            if joint.dofs:
                column_ranges[link] = ROOT_DOFS + self.joint_dofs[joint.name][0] + np.array([0, joint.dofs], np.int64)
                self.limits[link] = joint.lower, joint.upper, joint.swing if joint.kind == "ball" else np.inf
        leaders = ROOT_DOFS + np.searchsorted(self.independent, self.leaders)
        velocity_indices = np.r_[np.arange(ROOT_DOFS, dtype=np.int64), leaders]
        self.tree = KinematicTree(
            order=np.array(order, np.int64),
            parents=parents,
            kinds=kinds,
            column_ranges=column_ranges,
            origins=origins,
            axes=axes,
            velocity_indices=velocity_indices.astype(np.int64),
            ratios=np.r_[np.ones(ROOT_DOFS), self.ratios],
            velocity_count=ROOT_DOFS + len(self.independent),
            fixed_dofs=ROOT_DOFS if fixed else 0,
        )
        self._single_dof_links = np.flatnonzero((kinds == REVOLUTE) | (kinds == PRISMATIC))
        self._ball_links = np.flatnonzero(kinds == BALL)
        self._single_dofs = column_ranges[self._single_dof_links, 0] - ROOT_DOFS
        self._ball_dofs = column_ranges[self._ball_links, :1] - ROOT_DOFS + np.arange(3, dtype=np.int64)

    def _extent(self) -> float:
        """The diagonal, in m, of the box round the links with all joints at zero."""
        points = []
        for link, pose in zip(self.links, forward_kinematics(self.tree, self.positions(np.eye(4)))[0], strict=True):
            shapes = link.shapes or link.visuals
            centre = np.zeros(3) if link.centre is None else link.centre
            local = merged_mesh(shapes)[0] if shapes else np.array([np.zeros(3), centre])
            points.append(local @ pose[:3, :3].T + pose[:3, 3])
        return float(np.linalg.norm(np.ptp(np.concatenate(points), axis=0))) or 1.0

    def positions(self, root_pose: Array, values: Array | None = None) -> Array:
        """The positions of `kinematics`, from a 4 x 4 pose and (D,) joint positions, which are zero by default."""
        values = self.offsets + (0 if values is None else self.ratios * values[self.leaders])
        positions = np.zeros((len(self.links) + 1, 4))
        positions[self._single_dof_links, 0] = values[self._single_dofs]
        if len(self._ball_links):
            positions[self._ball_links] = np.roll(Rotation.from_rotvec(values[self._ball_dofs]).as_quat(), 1, axis=1)
        return self.with_root(positions, root_pose)

    def with_root(self, positions: Array, pose: Array) -> Array:
        """A copy of `positions`, with the root at a 4 x 4 pose."""
        positions = positions.copy()
        positions[self.root], positions[-1, :3] = quaternion_of(np.ascontiguousarray(pose)), pose[:3, 3]
        return positions

    def joint_values(self, positions: Array) -> Array:
        """(D,), a ball's being its rotation vector."""
        values = np.zeros(self.dof_count)
        values[self._single_dofs] = positions[self._single_dof_links, 0]
        if len(self._ball_links):
            values[self._ball_dofs] = Rotation.from_quat(np.roll(positions[self._ball_links], -1, axis=1)).as_rotvec()
        return values


@cache
def _one_free_link() -> MultibodyModel:
    return MultibodyModel([Link("link", mass=1.0)], [], fixed=False, owner="RigidBody")


def making_surface(model: MultibodyModel, *, touches: bool) -> Steps[tuple[ContactShape, LinkPoints]]:
    """The contact shape, and its vertices as points on links."""
    parts = [(np.zeros((0, 3)), np.zeros((0, 3), np.int32), np.zeros((0, 3)), np.zeros(0, np.int64))]
    count, sizes = 0, []
    for index, link in enumerate(model.links):
        if touches and link.shapes:
            vertices, triangles = merged_mesh(link.shapes)
            sizes.append(float(np.ptp(vertices, axis=0).max()))
            vertices, triangles, inner = yield from making_contact_surface(vertices, triangles, None)
            parts.append((vertices, triangles + count, inner, np.full(len(vertices), index, np.int64)))
            count += len(vertices)
    local, triangles, inner, links = map(np.concatenate, zip(*parts, strict=True))
    shape = ContactShape(
        triangles=triangles.astype(np.int32),
        control_points=(4 * links[:, None] + np.arange(4, dtype=np.int64)).astype(np.int32),
        weights=_control_weights(local / model.size),
        inner_weights=_control_weights(inner / model.size),
        size=float(np.median(sizes)) if sizes else model.size,
        links=model.rigid_parts[links].astype(np.int32),
        ignored_links=adjacent_links(model),
    )
    return shape, LinkPoints(links, local)


def _control_weights(coordinates: Array) -> Array:
    return np.column_stack([1 - coordinates.sum(axis=1), coordinates])


def adjacent_links(model: MultibodyModel) -> Array:
    """Pairs of solid links that meet at a joint, or at a row of joints with nothing solid between them."""
    solid = {int(part) for part, link in zip(model.rigid_parts, model.links, strict=True) if link.shapes}
    hub_of: dict[int, int] = {}
    hubs: dict[int, list[int]] = {}
    for link in model.tree.order.tolist():
        if model.rigid_parts[link] != link:
            continue
        parent = int(model.rigid_parts[model.tree.parents[link]]) if link != model.root else None
        if parent is not None and parent not in solid:
            hub_of[link] = hub_of[parent]
        else:
            hub_of[link], hubs[link] = link, [] if parent is None else [parent]
        if link in solid:
            hubs[hub_of[link]].append(link)
    pairs = [pair for members in hubs.values() for pair in itertools.combinations(members, 2)]
    return np.array(pairs, np.int32).reshape(-1, 2)
