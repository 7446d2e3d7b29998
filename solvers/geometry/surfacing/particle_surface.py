"""Surface reconstruction from particles: marching cubes on their density, then fairing and volume correction."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from ...core import checks, memory
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_CELLS, MAX_PARTICLES, refuse_past
from ...core.steps import Steps, finished
from ...kernels.threads import even_edges
from ..triangles import sum_by
from ..union_find import label_sets
from . import density_grid, fairing, marching_cubes
from .marching_cubes import CAP, CAP_GAP

_FARTHEST = 2**40  # In cells: float64 still places a vertex within a thousandth of one.
_SMALLEST_BUBBLE = 27.0  # In cells. Smaller ones are gaps between particles.
_NARROW_ROUNDS, _WIDE_ROUNDS = 3, 24
_LARGEST_DROPLET, _SMALL_PIECE = 12, 64  # In particles.
_BYTES_PER_NODE, _BYTES_PER_DROPLET = 30, 2000
_AS_POINTS = "Use fewer particles, or show them as points."


class ParticleSurface(NamedTuple):
    """As `surface_particles` gives it, and with a row for each vertex of the `values` that were carried, by name."""

    vertices: Array
    triangles: Array
    velocities: Array
    values: dict[str, Array]


@dataclass
class _Mesh:
    """In cells. `thickness` is 1 on a thick body and falls to 0 where it thins to nothing.

    `pieces` is the connected component of material that each vertex bounds, and `flags` are those of `marching_cubes`.
    """

    triangles: Array
    vertices: Array
    normals: Array
    thickness: Array
    flags: Array
    pieces: Array
    velocities: Array

    def keep(self, kept: Array) -> "_Mesh":
        if kept.all():
            return self
        numbers = np.cumsum(kept, dtype=np.int32) - np.int32(1)
        per_vertex = (self.vertices, self.normals, self.thickness, self.flags, self.pieces, self.velocities)
        return _Mesh(numbers[self.triangles[kept[self.triangles[:, 0]]]], *(values[kept] for values in per_vertex))


def surface_particles(
    points: ArrayLike,
    spacing: float,
    velocities: ArrayLike | None = None,
    *,
    bounds: ArrayLike | None = None,
    smoothing: float = 1.0,
) -> tuple[Array, Array, Array]:
    """A closed, manifold mesh round particles, as its vertices, triangles and velocities.

    `points` are (n, 3) in m, and each stands for a cube of material `spacing` m wide. `velocities` are (n, 3) in m/s.
    `bounds`, a lower and an upper corner in m, is a tank whose walls the surface meets flush. `smoothing`, from 0 to
    10, scales the area over which bumps are evened out; 0 leaves them.

    The vertices are (v, 3) in m, the triangles (t, 3) int32 and outward, and the velocities (v, 3) float32 in m/s, or
    zero if none were given. Each piece of the surface is moved, by half a spacing at most, to hold the volume of its
    particles, and particles that belong to no piece become droplets.
    """
    return finished(surfacing(points, spacing, velocities, bounds=bounds, smoothing=smoothing))[:3]


def surfacing(
    points: ArrayLike,
    spacing: float,
    velocities: ArrayLike | None,
    *,
    bounds: ArrayLike | None,
    smoothing: float,
    blended: Mapping[str, Array] | None = None,
    nearest: Mapping[str, Array] | None = None,
) -> Steps[ParticleSurface]:
    """`surface_particles`, in steps. It also carries named (n,) or (n, k) values from the particles to the vertices.

    A vertex has the float32 mean of the `blended` values round it, and the `nearest` values of its nearest particle.
    """
    vertices, triangles, motion = yield from _surfacing(points, spacing, velocities, bounds, smoothing)
    values = {name: rows[:0] for name, rows in {**(blended or {}), **(nearest or {})}.items()}
    if values and len(vertices):
        distances, found = cKDTree(points).query(vertices, 8)
        weights = np.exp(-((distances / spacing) ** 2) + (distances[:, :1] / spacing) ** 2)
        weights, found = weights / weights.sum(axis=1, keepdims=True), np.where(np.isfinite(distances), found, 0)
        for name, rows in (blended or {}).items():
            values[name] = np.einsum("vn,vn...->v...", weights, rows[found]).astype(np.float32)
        values |= {name: rows[found[:, 0]] for name, rows in (nearest or {}).items()}
    return ParticleSurface(vertices, triangles, motion, values)


def _surfacing(
    points: ArrayLike, spacing: float, velocities: ArrayLike | None, bounds: ArrayLike | None, smoothing: float
) -> Steps[tuple[Array, Array, Array]]:
    spacing = checks.positive(spacing, "The particle spacing")
    smoothing = checks.number(smoothing, "The surface's smoothing", least=0, most=10)
    positions = _rows(points, "The particles' positions")
    motion = np.zeros((0, 3)) if velocities is None else _rows(velocities, "The particles' velocities")
    if velocities is not None and len(motion) != len(positions):
        raise PliantError(f"There are {len(positions)} particles and {len(motion)} velocities. Give one for each.")
    origin, cell, walls = _grid_frame(spacing, bounds)
    if not len(positions):
        return np.zeros((0, 3)), np.zeros((0, 3), np.int32), np.zeros((0, 3), np.float32)

    places = density_grid.to_cells(positions.astype(np.float64, copy=False), origin, cell, walls)
    if bounds is None and np.abs([places.min(), places.max()]).max() >= _FARTHEST:
        raise PliantError(f"A particle is too far out to surface at a spacing of {spacing:g} m. Remove the strays.")
    motion = np.require(motion, np.float32, ["C", "W"])
    volume = float(np.prod(spacing / cell, dtype=np.float64))
    yield
    mesh, owners = yield from _extracting_isosurface(places, motion, walls, volume)
    yield
    counts = np.bincount(owners + 1, minlength=mesh.pieces.max(initial=0) + 2)[1:]
    if len(mesh.vertices):
        mesh = mesh.keep(~_in_bubbles(mesh) & (counts[mesh.pieces] > _LARGEST_DROPLET))
    if len(mesh.vertices):
        yield
        _fair(mesh, counts * volume, walls, smoothing)
        yield

    loose = np.flatnonzero(np.append(counts <= _LARGEST_DROPLET, True)[owners])
    groups = np.where(owners[loose] < 0, len(counts) + loose, owners[loose])
    loose_motion = motion[loose] if len(motion) else np.zeros((len(loose), 3))
    corners, faces, drop_motion = _droplets(places[loose], loose_motion, groups, spacing / cell, walls)
    return (
        np.concatenate([mesh.vertices, corners]) * cell + origin,
        np.concatenate([mesh.triangles, faces + len(mesh.vertices)], dtype=np.int32),
        np.concatenate([mesh.velocities, drop_motion], dtype=np.float32),
    )


def _rows(value: ArrayLike, what: str) -> Array:
    """Finite (n, 3) floats. A clean array is not copied, since liquids pass millions of rows each frame."""
    refuse_past(MAX_PARTICLES, np.size(value) // 3 if isinstance(value, np.ndarray) else 0, "particles", "Use fewer.")
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.shape[1:] == (3,):  # noqa: SIM102
        if np.isfinite(value).all():
            return np.require(value, requirements=["C", "W"])
    result = checks.floats(value, what)
    return checks.points(result, what) if result.size else result.reshape(0, 3)


def _grid_frame(spacing: float, bounds: ArrayLike | None) -> tuple[Array, Array, Array]:
    """The grid's origin and cell sides in m, and its first and last nodes. It stretches to put nodes on the walls."""
    if bounds is None:
        return np.zeros(3), np.full(3, spacing), np.array([[-_FARTHEST] * 3, [_FARTHEST] * 3], np.int64)
    box = checks.floats(bounds, "The surface's bounds")
    if box.shape != (2, 3) or (box[1] <= box[0]).any():
        raise PliantError("The surface's bounds are not a box. Give a lower corner, then an upper corner above it.")
    cells = np.maximum(np.round((box[1] - box[0]) / spacing), 1)
    refuse_past(_FARTHEST, cells.max(), "particle spacings across the bounds", "Give smaller bounds, or none.")
    cell = (box[1] - box[0]) / (cells + 2 * CAP_GAP)
    return box[0] + CAP_GAP * cell, cell, np.array([np.zeros(3), cells], np.int64)


def _extracting_isosurface(places: Array, velocities: Array, walls: Array, volume: float) -> Steps[tuple[_Mesh, Array]]:
    """The raw level set of the particles' density, and the piece that each particle is in, or -1."""
    blocks, neighbours, particle_blocks = density_grid.build_grid(places)
    nodes = len(blocks) * density_grid.BLOCK_NODES
    refuse_past(MAX_CELLS, nodes, "grid cells for the surface", _AS_POINTS)
    memory.require(_BYTES_PER_NODE * nodes, "The particles' surface", _AS_POINTS)
    sums = np.zeros((nodes, 4), np.float32)
    density_grid.splat(places, velocities, particle_blocks, neighbours, sums)
    yield
    field = density_grid.filter_density(sums, blocks, neighbours, walls, volume)
    pieces = density_grid.connect_inside_nodes(field, neighbours)
    label_sets(pieces)
    yield

    table = marching_cubes.case_table()
    cells, cases, count = marching_cubes.crossed_cells(field, neighbours, table)
    triangles = np.empty((count, 3), np.int32)
    edges = marching_cubes.triangulate_cells(cells, cases, neighbours, table, triangles)
    vertices, normals, slopes, flags, insides = marching_cubes.place_vertices(edges, field, blocks, neighbours, walls)
    motion = marching_cubes.node_velocities(insides, sums, neighbours)
    mesh = _Mesh(triangles, vertices, normals, np.clip(2 * slopes - 0.5, 0, 1), flags, pieces[insides], motion)
    return mesh, density_grid.assign_particles(places, particle_blocks, neighbours, pieces)


def _local_origins(vertices: Array, labels: Array) -> Array:
    """For each vertex, a node near one vertex of its label. Sums taken from there keep their precision far out."""
    chosen = np.zeros(labels.max() + 1, np.int64)
    chosen[labels] = np.arange(len(labels), dtype=np.int64)
    return np.floor(vertices[chosen]).take(labels, axis=0)


def _in_bubbles(mesh: _Mesh) -> Array:
    """(v,) which vertices bound a cavity so small that it is only a gap between particles."""
    shells = fairing.connect_vertices(mesh.triangles, len(mesh.vertices))
    count = label_sets(shells)
    local = mesh.vertices - _local_origins(mesh.vertices, shells)
    volumes = fairing.signed_volumes(local, mesh.triangles, shells, count)
    return ((volumes < 0) & (volumes > -_SMALLEST_BUBBLE))[shells]


def _fair(mesh: _Mesh, targets: Array, walls: Array, smoothing: float) -> None:
    """Insets the mesh to the true isovalue, smooths it, and offsets each piece to its target volume."""
    origins = _local_origins(mesh.vertices, mesh.pieces)
    normals, flags, pieces = mesh.normals, mesh.flags, mesh.pieces
    inset = (density_grid.TRUE_ISOVALUE - density_grid.ISOVALUE) * mesh.thickness
    vertices = mesh.vertices - origins - inset[:, None] * normals
    starts, ring = fairing.one_rings(mesh.triangles, flags)
    free, caps = np.flatnonzero(flags < CAP), np.flatnonzero(flags >= CAP)
    fairing.relax_tangentially(vertices, normals, flags, starts, ring, free)

    moments = fairing.vertex_moments(vertices, normals)
    spare, chunks = np.empty_like(moments), even_edges(len(free), fairing.VERTICES_PER_CHUNK)
    for rounds, agreement in ((_NARROW_ROUNDS, 0.5), (_WIDE_ROUNDS, 0.75)) if smoothing else ():
        for _ in range(round(rounds * smoothing)):
            fairing.average_moments(chunks, moments, starts, ring, free, spare)
            moments, spare = spare, moments
        fairing.project_onto_spheres(vertices, normals, flags, moments, free, agreement)

    gains = targets - fairing.signed_volumes(vertices, mesh.triangles, pieces, len(targets))
    # Thin parts shrink less, or they would turn inside out. The level set of a few particles is far too small.
    moves = normals * np.where(gains[pieces] < 0, mesh.thickness, 1.0)[:, None]
    limits = np.where((targets < _SMALL_PIECE) & (gains > 0), 1.5, 0.5)
    vertices += fairing.volume_offsets(vertices, moves, mesh.triangles, pieces, gains, limits)[pieces, None] * moves
    vertices += origins
    gaps = np.where(flags >= CAP, CAP_GAP, 0.0)[:, None]
    np.clip(vertices, walls[0] - gaps, walls[1] + gaps, out=vertices)
    for _ in range(4):  # The waterline has moved, and may have passed the caps next to it.
        fairing.relax_tangentially(vertices, normals, flags, starts, ring, caps)
    mesh.vertices = vertices


def _droplets(places: Array, velocities: Array, groups: Array, spacing: Array, walls: Array) -> tuple[Array, ...]:
    """The vertices, triangles and velocities of a ball for each group of particles too small for the grid to shape."""
    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    memory.require(_BYTES_PER_DROPLET * len(counts), f"A surface of {len(counts):,} droplets", _AS_POINTS)
    corners, faces = _icosahedron()
    sizes = np.cbrt(counts)[:, None] * spacing
    margins = np.minimum(sizes * corners.max(), (walls[1] - walls[0]) / 2)
    centres = np.clip(sum_by(groups, places, len(counts)) / counts[:, None], walls[0] + margins, walls[1] - margins)
    return (
        np.clip((centres[:, None] + sizes[:, None] * corners).reshape(-1, 3), walls[0], walls[1]),
        (len(corners) * np.arange(len(counts), dtype=np.int64)[:, None, None] + faces).reshape(-1, 3),
        np.repeat(sum_by(groups, velocities, len(counts)) / counts[:, None], len(corners), axis=0),
    )


@cache
def _icosahedron() -> tuple[Array, Array]:
    """Of unit volume."""
    golden = (1 + 5**0.5) / 2
    corners = np.array([np.roll([0, a, b], turn) for turn in range(3) for a in (-1, 1) for b in (-golden, golden)])
    adjacent = np.linalg.norm(corners[:, None] - corners, axis=2) < 2.1
    faces = np.array([face for face in combinations(range(12), 3) if adjacent[np.ix_(face, face)].all()], np.int32)
    volumes = np.linalg.det(corners[faces]) / 6
    faces[volumes < 0] = faces[volumes < 0, ::-1]
    return corners / np.cbrt(np.abs(volumes).sum()), faces
