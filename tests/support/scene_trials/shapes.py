"""The shapes of random scenes, as (v, 3) vertices and (t, 3) triangles that face outward."""

import itertools
from functools import cache
from pathlib import Path

import numpy as np
import pliant.solvers as ps

Mesh = tuple[np.ndarray, np.ndarray]

PRIMITIVES = ("box", "slab", "bar", "ball", "torus", "cylinder")
ROUND = ("ball", "cylinder")
REAL_MESHES = {
    "armadillo": "Armadillo_Tetra_4406.vtu",
    "bunny": "Bunny.vtk",
    "duck": "duck.obj",
    "finger": "cable_finger.vtk",
    "liver": "liver-smooth.obj",
    "worm": "worm.obj",
}
_BOX_FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]


def box(sides, centre=(0, 0, 0)) -> Mesh:
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    return corners * sides + centre, _fans(_BOX_FACES)


def sheet(side: float, height: float = 0.0) -> Mesh:
    """A level square."""
    return np.array([[x, y, height] for x in (-side / 2, side / 2) for y in (-side / 2, side / 2)]), _fans(
        [[0, 2, 3, 1]]
    )


def revolved(profile, segments: int) -> Mesh:
    """The surface that (radius, height) points sweep about z. It faces outward where they rise."""
    turns = (np.arange(segments) + 0.5) * 2 * np.pi / segments
    points = np.array([[radius * np.cos(turn), radius * np.sin(turn), z] for radius, z in profile for turn in turns])
    here = np.arange(len(points)).reshape(-1, segments)
    beside = np.roll(here, -1, axis=1)
    quads = np.stack([here[:-1], beside[:-1], beside[1:], here[1:]], axis=2).reshape(-1, 4)
    return _welded(points, _fans(quads.tolist()))


def cylinder(radius: float, bottom: float, top: float, segments: int) -> Mesh:
    return revolved([(0, bottom), (radius, bottom), (radius, top), (0, top)], segments)


def primitive(name: str, stoutness: float, segments: int) -> Mesh:
    """Centred, and of size 1. `stoutness` from 0 to 1 picks the proportions."""

    def between(thin, thick):
        return thin + stoutness * (thick - thin)

    if name == "ball":
        angles = np.linspace(0, np.pi, segments // 2 + 1)
        mesh = revolved(zip(np.sin(angles).round(15), -np.cos(angles), strict=True), segments)
    elif name == "torus":
        angles, tube = np.arange(9) % 8 * np.pi / 4, between(0.25, 0.45)
        mesh = revolved(zip(1 + tube * np.cos(angles), tube * np.sin(angles), strict=True), segments)
    elif name == "cylinder":
        mesh = cylinder(between(0.2, 1.2), -0.5, 0.5, segments)
    else:
        thin = between(0.12, 0.25)
        mesh = box({"box": (1, between(0.7, 1), between(0.5, 1)), "slab": (1, 0.8, thin), "bar": (1, thin, thin)}[name])
    return _normalised(*mesh)


@cache
def real_mesh(folder: Path, name: str) -> Mesh:
    """Centred, and of size 1, with whatever holes and crossings the file has."""
    path = folder / REAL_MESHES[name]
    if path.suffix != ".obj":
        tets = ps.read_tets(path)
        return _normalised(*_welded(tets.points, tets.surface()))
    rows = [line.split() for line in path.read_text(encoding="utf-8").splitlines()]
    points = np.array([row[1:4] for row in rows if row[:1] == ["v"]], float)
    polygons = [[int(corner.split("/")[0]) - 1 for corner in row[1:]] for row in rows if row[:1] == ["f"]]
    return _normalised(*_welded(points, _fans(polygons)))


def volume(mesh: Mesh) -> float:
    return float(np.linalg.det(mesh[0][mesh[1]]).sum() / 6)


def _fans(polygons) -> np.ndarray:
    return np.array([[each[0], *pair] for each in polygons for pair in itertools.pairwise(each[1:])], np.int32)


def _welded(points, triangles) -> Mesh:
    vertices, corners = np.unique(points[triangles.ravel()] + 0.0, axis=0, return_inverse=True)
    corners = corners.reshape(-1, 3).astype(np.int32)
    return vertices, corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]


def _normalised(vertices, triangles) -> Mesh:
    lower, upper = vertices.min(axis=0), vertices.max(axis=0)
    return (vertices - (lower + upper) / 2) / (upper - lower).max(), triangles
