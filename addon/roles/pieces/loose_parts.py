"""Cuts a mesh into the parts that an artist sees as separate solids."""

from typing import NamedTuple

import numpy as np

from ....solvers.core.checks import Array
from ...scene.meshes import grouped
from ..common.solids import is_flat


class Part(NamedTuple):
    rows: Array  # (v,) its vertices in the mesh, rising
    triangles: Array  # (t, 3) into those: the faces that enclose its volume


def loose_parts(vertices: Array, triangles: Array) -> list[Part]:
    """The solids of a mesh, in the order of their first vertices. Each vertex is in one, unless there is none.

    Open borders that coincide are joined, as a letter's face is to its sides, but closed shards that touch stay apart.
    The wall of a cavity belongs to the solid round it, and what has no volume is carried by the nearest solid.
    """
    from scipy.spatial import cKDTree

    if not len(triangles):
        return []
    labels = connected(vertices, triangles)
    rows, faces = grouped(labels, labels.max() + 1), grouped(labels[triangles[:, 0]], labels.max() + 1)
    solids = [label for label, own in enumerate(faces) if len(own) and not is_flat(vertices[rows[label]])]
    if not solids:
        return []
    owners = np.full(len(rows), -1, np.int64)
    owners[solids] = np.take(solids, _containers([vertices[triangles[faces[label]]] for label in solids]))
    is_solid = owners[labels] >= 0
    if not is_solid.all():
        carried = np.flatnonzero(owners < 0)
        nearest = cKDTree(vertices[is_solid]).query([vertices[rows[label]].mean(axis=0) for label in carried])[1]
        owners[carried] = owners[labels[is_solid][nearest]]
    labels = np.unique(owners[labels], return_inverse=True)[1].ravel()
    triangles, count = triangles[is_solid[triangles[:, 0]]], labels.max() + 1
    parts = [
        Part(own, np.searchsorted(own, triangles[chosen]).astype(np.int32))
        for own, chosen in zip(grouped(labels, count), grouped(labels[triangles[:, 0]], count), strict=True)
    ]
    return sorted(parts, key=lambda part: part.rows[0])


def connected(vertices: Array, triangles: Array) -> Array:
    """(v,) labels from 0 of what is joined by faces, or by open borders in the same place."""
    from ....solvers.geometry import triangles as tri

    first, second = triangles[:, :2].ravel(), triangles[:, 1:].ravel()
    is_open = tri.next_around_edges(triangles) == np.arange(triangles.size, dtype=np.int64)
    if len(border := np.unique(triangles.ravel()[is_open])):
        first, second = np.r_[first, border], np.r_[second, border[tri.same_places(vertices[border])]]
    return tri.components(len(vertices), first, second)


def _containers(shells: list[Array]) -> Array:
    """For each shell of (t, 3, 3) corners, itself; or if it faces inwards within another, the smallest such."""
    volumes = np.array([np.linalg.det(corners - corners.mean(axis=(0, 1))).sum() for corners in shells])
    volumes *= np.sign(volumes[np.abs(volumes).argmax()])  # The largest shows which way is out.
    lower, upper = (np.array([bound(corners, axis=(0, 1)) for corners in shells]) for bound in (np.min, np.max))
    owners = np.arange(len(shells), dtype=np.int64)
    for hollow in np.flatnonzero(volumes < 0):
        around = np.flatnonzero(
            (volumes > 0) & (lower < lower[hollow]).all(axis=1) & (upper > upper[hollow]).all(axis=1)
        )
        around = around[np.argsort(volumes[around], kind="stable")]
        owners[hollow] = next((each for each in around if _encloses(shells[each], shells[hollow][0, 0])), hollow)
    return owners


def _encloses(corners: Array, point: Array) -> bool:
    """By the solid angle of Van Oosterom and Strackee (1983), which needs no kernel to be compiled first."""
    arms = corners - point
    lengths = np.linalg.norm(arms, axis=2)
    dots = np.einsum("tkd,tkd->tk", np.roll(arms, 1, axis=1), np.roll(arms, 2, axis=1))
    angles = 2 * np.arctan2(np.linalg.det(arms), lengths.prod(axis=1) + (dots * lengths).sum(axis=1))
    return bool(abs(angles.sum()) > 2 * np.pi)
