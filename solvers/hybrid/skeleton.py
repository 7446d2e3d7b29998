"""Finds the curve skeleton of a mesh, and cuts it into bones.

The inside is cut into bands at equal geodesic distances, through the material, from its middle. The connected pieces of
the bands make a tree, a Reeb graph, whose centres run along the limbs (Verroust and Lazarus 2000).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, dijkstra
from scipy.spatial import cKDTree

from ..core import checks
from ..core.checks import Array
from ..core.errors import PliantError
from ..core.limits import MAX_LINKS, refuse_past
from ..geometry.queries.voxels import Voxels
from ..geometry.triangles import argmax_by, components, lengths, sum_by

Skeletonize = Callable[[Array, Array], tuple[ArrayLike, ArrayLike]]
"""Takes vertices and triangles, and gives (k, 3) points and (k - 1, 2) edges that make a tree, rooted at point 0."""

_VOXELS = 12_000
_BAND = 2.0  # In voxels: wider than a diagonal step.
_LANDMARKS = 6
_DEPTH_WEIGHT = 4.0
_LIMB_SLENDERNESS = 1.4  # Length over radius, below which a branch is a bump.
_BONE_FRACTION = 0.29  # Of the way from the middle to the farthest tip.
_SHORTEST_BONE = 5.0  # In voxels.
_BONE_RADIUS = 0.3  # Of its depth.


@dataclass(frozen=True)
class Skeleton:
    """Point 0 is the root. Every other point ends a bone, of its radius, from the earlier point that is its parent."""

    points: Array  # (k, 3) m
    parents: Array  # (k,), -1 for the root
    radii: Array  # (k,) m

    @property
    def names(self) -> list[str]:
        """Of each point's bone: its limb's number, and its place along that limb."""
        children, labels = np.bincount(self.parents[1:], minlength=len(self.points)), [(0, 0)]
        for parent in self.parents[1:]:
            limb, place = labels[parent]
            labels.append((limb, place + 1) if parent and children[parent] == 1 else (max(labels)[0] + 1, 1))
        return ["Root", *(f"Limb {limb}.{place}" for limb, place in labels[1:])]

    def frame(self, index: int) -> Array:
        """A bone's 4 x 4 pose, at its head: y runs along it as in Blender, and x is level."""
        pose = np.eye(4)
        pose[:3, 3] = self.points[max(self.parents[index], 0)]
        if index:
            along = (self.points[index] - pose[:3, 3]) / self.length(index)
            across = np.cross(along, (0, 0, 1) if abs(along[2]) < 0.95 else (0, -1, 0))
            across /= np.linalg.norm(across)
            pose[:3, :3] = np.column_stack([across, along, np.cross(across, along)])
        return pose

    def length(self, index: int) -> float:
        return float(np.linalg.norm(self.points[index] - self.points[max(self.parents[index], 0)]))


def find_skeleton(
    vertices: ArrayLike, triangles: ArrayLike, *, bone_length: float | None = None, method: Skeletonize | None = None
) -> Skeleton:
    """By default the longest limb gets about three bones. A `method` replaces the search, and only has radii added."""
    mesh = checks.triangle_mesh(vertices, triangles, "The mesh")
    length = None if bone_length is None else checks.positive(bone_length, "The bone length")
    voxels = Voxels(*mesh, _VOXELS)
    depths = voxels.depths()
    if method is None:
        points, parents = _bones(voxels, depths, length)
    else:
        points, parents = _checked_tree(require_function(method, "skeletonize")(*mesh))
    middles = (points + points[np.maximum(parents, 0)]) / 2
    room = np.minimum(depths[voxels.nearest(middles)], 2 * depths[voxels.nearest(points)])
    return Skeleton(points, parents, _BONE_RADIUS * np.maximum(room, voxels.size))


def require_function(given: Any, name: str) -> Any:
    if not callable(given):
        raise PliantError(f"{name} is {given!r}, which is not a function. Give a function, or None.")
    return given


def _checked_tree(given: Any) -> tuple[Array, Array]:
    """The points and parents of what a user's function gave, parents first."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise PliantError("The skeletonize function gave no skeleton. Return (k, 3) points and (k - 1, 2) edges.")
    points = checks.points(given[0], "The skeleton's points")
    refuse_past(MAX_LINKS, len(points), "bones", "Return fewer points.")
    edges = checks.indices(given[1], "The skeleton's edges", len(points), width=2)
    graph = sparse.csr_matrix((np.ones(len(edges)), tuple(edges.T)), (len(points),) * 2)
    order, parents = breadth_first_order(graph, 0, directed=False)
    if not len(edges) or len(order) != len(points) or len(edges) != len(points) - 1:
        raise PliantError("The skeleton's edges are not one tree. Connect all of its points, with no loops.")
    if not lengths(points[edges[:, 0]] - points[edges[:, 1]]).all():
        raise PliantError("The skeleton has a bone of no length. Merge the points that coincide.")
    return points[order], np.r_[-1, np.argsort(order)[parents[order[1:]]]]


class _ReebGraph:
    """Its nodes are the *pieces* of the bands, numbered outward, with their centres, radii and children."""

    def __init__(self, voxels: Voxels, depths: Array) -> None:
        count, (first, second) = len(voxels.centres), _connected_edges(voxels)
        steps = lengths(voxels.centres[first] - voxels.centres[second])
        graph = sparse.csr_matrix((steps, (first, second)), (count, count))
        self.middle = _root_voxel(graph, depths)
        distances, before = dijkstra(graph, directed=False, indices=self.middle, return_predecessors=True)
        bands = (distances / (_BAND * voxels.size)).astype(np.int64)
        level = bands[first] == bands[second]
        pieces = components(count, first[level], second[level])
        entries = argmax_by(pieces, -distances)
        order = np.argsort(distances[entries], kind="stable")
        pieces, entries = np.argsort(order)[pieces], entries[order]

        sizes = np.bincount(pieces)
        self.centres = sum_by(pieces, voxels.centres, len(sizes)) / sizes[:, None]
        self.radii = np.sqrt(2 * np.bincount(pieces, lengths(voxels.centres - self.centres[pieces]) ** 2) / sizes)
        self.starts, self.ends = distances[entries], distances[argmax_by(pieces, distances)]
        self.children: list[list[int]] = [[] for _ in sizes]
        for piece in range(len(sizes) - 1, 0, -1):
            parent = pieces[before[entries[piece]]]
            self.children[parent].append(piece)
            self.ends[parent] = max(self.ends[parent], self.ends[piece])
        self._least_limb = 2 * _BAND * voxels.size

    def branch(self, piece: int) -> tuple[list[int], list[int]]:
        """The pieces from this one to the next fork or tip, and the first pieces of the limbs that part there."""
        run = [piece]
        while True:
            children = self.children[run[-1]]
            limbs = [child for child in children if self._is_limb(child)] if len(children) > 1 else children
            if len(limbs) != 1:
                return run, limbs
            run.append(limbs[0])

    def _is_limb(self, piece: int) -> bool:
        length = self.ends[piece] - self.starts[piece]
        if length > max(_LIMB_SLENDERNESS * self.radii[piece], self._least_limb):
            return True
        return any(self._is_limb(child) for child in self.children[piece] if length > self._least_limb)


def _connected_edges(voxels: Voxels) -> tuple[Array, Array]:
    """Neighbours, and the shortest jumps that join loose parts to the rest."""
    first, second = voxels.neighbours(diagonal=True)
    parts = components(len(voxels.centres), first, second)
    joined = parts == np.bincount(parts).argmax()
    loose, jumps = np.flatnonzero(~joined), [(first, second)]
    gaps, nearest, added = np.full(len(loose), np.inf), np.zeros(len(loose), np.int64), np.flatnonzero(joined)
    while len(loose):
        distances, found = cKDTree(voxels.centres[added]).query(voxels.centres[loose])
        nearest, gaps = np.where(distances < gaps, added[found], nearest), np.minimum(distances, gaps)
        best = gaps.argmin()
        jumps.append((loose[best, None], nearest[best, None]))
        left = parts[loose] != parts[loose[best]]
        added, loose, gaps, nearest = loose[~left], loose[left], gaps[left], nearest[left]
    return np.concatenate([jump[0] for jump in jumps]), np.concatenate([jump[1] for jump in jumps])


def _root_voxel(graph: Any, depths: Array) -> int:
    """A deep voxel that is far from none of some geodesic landmarks, chosen by farthest point sampling."""
    landmark = dijkstra(graph, directed=False, indices=depths.argmax()).argmax()
    nearest, farthest = np.full(len(depths), np.inf), np.zeros(len(depths))
    for _ in range(_LANDMARKS):
        distances = dijkstra(graph, directed=False, indices=landmark)
        nearest, farthest = np.minimum(nearest, distances), np.maximum(farthest, distances)
        landmark = nearest.argmax()
    return int((farthest - _DEPTH_WEIGHT * depths).argmin())


def _bones(voxels: Voxels, depths: Array, length: float | None) -> tuple[Array, Array]:
    """The skeleton's points and their parents."""
    graph = _ReebGraph(voxels, depths)
    length = length or max(_BONE_FRACTION * graph.ends[0], _SHORTEST_BONE * voxels.size)
    points, parents = [voxels.centres[graph.middle]], [-1]

    def add_bones(parent: int, path: Array, *, tip: bool) -> int:
        """Bones from a point along a path. Gives the last one, or the same point if the path goes nowhere."""
        path = np.vstack([points[parent], path])
        travel = np.r_[0, np.cumsum(lengths(np.diff(path, axis=0)), dtype=np.float64)]
        reach = travel[-1] - tip * _BAND * voxels.size
        if reach < _BAND * voxels.size:
            return parent
        count = max(round(reach / length), 1)
        refuse_past(MAX_LINKS, len(points) + count + 1, "bones", "Make the bones longer.")
        for distance in np.linspace(0, reach, count + 1)[1:]:
            point = np.array([np.interp(distance, travel, column) for column in path.T])
            inside = voxels.centres[voxels.nearest(point)]
            point = point if np.linalg.norm(point - inside) < voxels.size else inside
            if (point != points[parent]).any():
                points.append(point)
                parents.append(parent)
                parent = len(points) - 1
        return parent

    queue = [(0, 0)]
    for parent, piece in queue:
        run, limbs = graph.branch(piece)
        # Limbs that leave one trunk part a few at a time, and such forks are one.
        is_trunk = limbs and graph.starts[run[-1]] - graph.starts[piece] < graph.radii[piece or run[-1]]
        if not is_trunk and (limbs or piece or _is_long(graph, run)):
            parent = add_bones(parent, graph.centres[run], tip=not limbs)
        queue += [(parent, limb) for limb in limbs]
    if len(points) == 1:
        for end in _long_axis(voxels.centres, points[0]):
            add_bones(0, end[None], tip=False)
    if len(points) == 1:
        raise PliantError("The mesh is too thin for its length to hold a bone. Give it more thickness.")
    return np.array(points), np.array(parents, np.int64)


def _is_long(graph: _ReebGraph, run: list[int]) -> bool:
    """Whether a shape with no fork is one limb that leaves its middle, as a cone is, rather than a blob."""
    return bool(graph.ends[0] > 2 * _LIMB_SLENDERNESS * graph.radii[run].max())


def _long_axis(cloud: Array, middle: Array) -> Array:
    """Both ends of a spine for a shape with no limbs."""
    axis = np.linalg.eigh(np.cov(cloud.T) if len(cloud) > 1 else np.eye(3))[1][:, -1]
    heights = (cloud - middle) @ axis
    return middle + 0.7 * np.outer([heights.max(), heights.min()], axis)
