"""Whether surfaces cross, how deeply, and whether one has got through or into another. None of it uses Pliant."""

import subprocess
import sys
from functools import cache, cached_property, reduce

import numpy as np

_ROUNDING = 1e-10  # Of a mesh's size. A depth below it is that of elements which lie in one plane.
_WAYPOINTS = 600


@cache
def why_toolkit_cannot_run() -> str:
    """Empty if it can. Some of its wheels use instructions that not every processor has, so a child tries it first."""
    status = subprocess.run([sys.executable, __file__], capture_output=True).returncode
    # Status 1 is an exception, such as for a missing package. That is no reason to skip, and the caller will meet it.
    return "" if status in (0, 1) else f"this Python's wheel of ipctk crashes on this processor, with status {status}. "


class CrossingFinder:
    """Finds edges that cross triangles, with the IPC Toolkit. It leaves out pairs whose vertices all share a patch."""

    def __init__(self, vertices, triangles, patches) -> None:
        import ipctk

        ipctk.set_num_threads(1)
        self.triangles = triangles.astype(np.int32)
        self.edges = np.unique(np.sort(self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1), axis=0)
        self._mesh = ipctk.CollisionMesh(vertices, self.edges, self.triangles)
        self._mesh.can_collide = self._filter = ipctk.make_vertex_patches_filter(patches.astype(np.int32))

    def crossings(self, vertices) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each of k crossings, the (k, 2) edge, the (k, 3) triangle, and the (k,) depth."""
        import ipctk

        vertices, broad_phase = np.asfortranarray(vertices), ipctk.LBVH()
        if not ipctk.has_intersections(self._mesh, vertices, broad_phase):
            return self.edges[:0], self.triangles[:0], np.zeros(0)
        broad_phase.can_vertices_collide = self._filter
        broad_phase.build(vertices, self.edges, self.triangles)
        pairs = [(each.edge_id, each.face_id) for each in broad_phase.detect_edge_face_candidates()]
        edges, faces = np.array(pairs, np.int64).reshape(-1, 2).T
        edges, faces = self.edges[edges], self.triangles[faces]
        depths = overlap_depths(vertices[edges[:, [0, 1, 1]]], vertices[faces])
        deep = depths > _ROUNDING * np.ptp(vertices, axis=0).max()
        return edges[deep], faces[deep], depths[deep]


def tangled_vertices(vertices, triangles) -> np.ndarray:
    """(v,) true where a mesh crosses itself, and for two rings around, over which such a crossing may slide."""
    edges, faces, _ = CrossingFinder(vertices, triangles, np.arange(len(vertices))).crossings(vertices)
    tangled = np.zeros(len(vertices), bool)
    tangled[edges] = tangled[faces] = True
    for _ in range(2):
        tangled[triangles[tangled[triangles].any(axis=1)]] = True
    return tangled


def overlap_depths(first, second) -> np.ndarray:
    """(k,) the shortest move that parts each of two sets of (k, 3, 3) triangles, by separating axes; 0 if apart.

    Parting two surfaces takes at least this, so it never overstates their overlap, and it needs no inside or outside.
    It is exact for a shallow overlap, and levels off at about the size of a triangle. It understates one case: equal
    faces that meet flush, whose triangles a slight move sideways would part.
    """
    first, second = first - second[:, :1], second - second[:, :1]
    sides = [np.roll(corners, -1, axis=1) - corners for corners in (first, second)]
    depths = _least_overlap(first, second, np.stack([np.cross(side[:, 0], side[:, 1]) for side in sides], axis=1))
    if (near := depths > 0).any():
        axes = np.cross(sides[0][near, :, None], sides[1][near, None]).reshape(-1, 9, 3)
        depths[near] = np.minimum(depths[near], _least_overlap(first[near], second[near], axes))
    return np.where(np.isfinite(depths), np.maximum(depths, 0), 0)


def _least_overlap(first, second, axes) -> np.ndarray:
    one, other = (axes @ corners.transpose(0, 2, 1) for corners in (first, second))
    overlaps = np.minimum(one.max(axis=2) - other.min(axis=2), other.max(axis=2) - one.min(axis=2))
    lengths = np.linalg.norm(axes, axis=2)
    return np.divide(overlaps, lengths, out=np.full_like(overlaps, np.inf), where=lengths > 0).min(axis=1)


class Surface:
    """A mesh in one frame, with the boxes round it and round each triangle."""

    def __init__(self, vertices, triangles) -> None:
        self.vertices, self.triangles = np.array(vertices, float), triangles
        self.lower, self.upper = self.vertices.min(axis=0), self.vertices.max(axis=0)

    @cached_property
    def corners(self) -> np.ndarray:
        return self.vertices[self.triangles]

    @cached_property
    def lowers(self) -> np.ndarray:
        return reduce(np.minimum, self.corners.swapaxes(0, 1))

    @cached_property
    def uppers(self) -> np.ndarray:
        return reduce(np.maximum, self.corners.swapaxes(0, 1))

    def within(self, lower, upper) -> np.ndarray:
        """The triangles whose boxes meet a box."""
        return np.flatnonzero(((self.lowers <= upper) & (self.uppers >= lower)).all(axis=1))

    def near_pairs(self, other: "Surface") -> tuple[np.ndarray, np.ndarray]:
        """The (k, 3, 3) corners of each side's triangles, for the pairs whose boxes meet."""
        theirs = other.within(self.lower, self.upper)
        if not len(theirs):
            return self.corners[:0], other.corners[:0]
        lowers, uppers = other.lowers[theirs], other.uppers[theirs]
        ours = self.within(lowers.min(axis=0), uppers.max(axis=0))
        meet = np.ones((len(ours), len(theirs)), bool)
        for k in range(3):
            meet &= (self.lowers[ours, k, None] <= uppers[:, k]) & (self.uppers[ours, k, None] >= lowers[:, k])
        rows, columns = np.nonzero(meet)
        return self.corners[ours[rows]], other.corners[theirs[columns]]

    def encloses(self, points) -> np.ndarray:
        """(p,) by the generalised winding number (Jacobson, Kavan and Sorkine-Hornung 2013), which forgives holes."""
        a, b, c = (self.corners[None, :, k] - points[:, None] for k in range(3))
        la, lb, lc = (np.sqrt(_dot(arm, arm)) for arm in (a, b, c))
        below = la * lb * lc + _dot(a, b) * lc + _dot(b, c) * la + _dot(c, a) * lb
        return np.abs(np.arctan2(_dot(a, np.cross(b, c)), below).sum(axis=1)) > np.pi

    def blocks(self, starts, ends) -> np.ndarray:
        """(p,) whether each straight path meets a triangle."""
        starts, ends = np.broadcast_arrays(starts, ends)
        near = self.corners[self.within(np.minimum(starts, ends).min(axis=0), np.maximum(starts, ends).max(axis=0))]
        if not len(near):
            return np.zeros(len(starts), bool)
        a, b, c = (near[None, :, k] - starts[:, None] for k in range(3))
        path = (ends - starts)[:, None]
        spans = np.cross(a, b), np.cross(b, c), np.cross(c, a)
        turns, volume = np.array([_dot(path, span) for span in spans]), _dot(a, spans[1])
        inside = (turns * np.sign(volume) >= 0).all(axis=0)
        return (inside & (volume != 0) & (np.abs(turns.sum(axis=0)) >= np.abs(volume))).any(axis=1)

    def has_way_round(self, start, end, length: float) -> bool:
        """Whether a path with one bend, no longer than `length`, gets from one point to the other unblocked."""
        offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (8 * _WAYPOINTS, 3))
        bends = (start + end) / 2 + length * offsets
        bends = bends[np.linalg.norm(bends - start, axis=1) + np.linalg.norm(bends - end, axis=1) <= length]
        batches = np.array_split(bends[:_WAYPOINTS], 20)
        return any(not (self.blocks(start, each) | self.blocks(each, end)).all() for each in batches if len(each))

    def carried_from(self, earlier: "Surface", points) -> np.ndarray:
        """Where points would be, had they moved with this surface as a rigid whole (Kabsch's fit)."""
        if earlier is self:
            return points
        before, after = earlier.vertices.mean(axis=0), self.vertices.mean(axis=0)
        left, _, right = np.linalg.svd((earlier.vertices - before).T @ (self.vertices - after))
        left[:, 2] *= np.sign(np.linalg.det(left @ right))
        return (points - before) @ left @ right + after


def _dot(first, second) -> np.ndarray:
    return np.einsum("...d,...d->...", first, second)


if __name__ == "__main__":
    scatter = np.random.default_rng(0).normal(size=(30, 3))
    assert tangled_vertices(scatter, np.arange(30).reshape(10, 3)).any()
