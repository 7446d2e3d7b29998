"""Surface reconstruction from particles: marching cubes on their density, then fairing and volume correction."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_PARTICLES, refuse_past
from ...core.steps import Steps, finished
from ...kernels.threads import even_edges
from ..block_table import BlockTable
from . import density_grid, fairing, volumes
from .assembly import assemble
from .bins import (
    FRAME_FIRST,
    FRAME_LAST,
    FRAME_ORIGIN,
    FRAME_SCALE,
    Bins,
    Cloud,
    Ghosts,
    binning,
    make_cloud,
)
from .carrying import Carrier, sort_vertices
from .controls import MeshingControls
from .droplets import Droplets, group_droplets, shape_droplets
from .marching_cubes import CAP, CAP_GAP, Mesh, marching
from .pieces import Census, take_census
from .thin_parts import bridging

_FARTHEST = 2**40  # In cells: float64 still places a vertex within a thousandth of one.
_LARGEST_DROPLET, _LARGEST_COHESIVE_DROPLET = 12, 3  # In particles.
_LOWEST_ISOVALUE = 1.0
_MOST_PARTICLES_KEPT_BINNED = 2**23


class ParticleSurface(NamedTuple):
    """As `surface_particles` gives it, and with a row for each vertex of the `values` that were carried, by name."""

    vertices: Array
    triangles: Array
    velocities: Array
    values: dict[str, Array]


class Carried(NamedTuple):
    """What goes from the particles to the vertices. Each array has a row for each particle."""

    velocities: Array | None
    """Its first three columns are read."""
    blended: Mapping[str, Array]
    """(n,) or (n, k). A vertex gets the float32 mean of those round it."""
    nearest: Mapping[str, Array]
    """Of any type. A vertex gets the row of its nearest particle."""


class _LevelSet(NamedTuple):
    """The raw mesh, which lies `depth` cells too far out, and the blocks of the grid that made it."""

    mesh: Mesh
    census: Census
    depth: float
    table: BlockTable
    uppers: Array


class _Outline(NamedTuple):
    """A finished mesh with room for its droplets at the end, and what carrying values to it needs."""

    vertices: Array
    triangles: Array
    droplets: Droplets
    table: BlockTable
    uppers: Array


def surface_particles(
    points: ArrayLike,
    spacing: float,
    velocities: ArrayLike | None = None,
    *,
    bounds: ArrayLike | None = None,
    smoothing: float = 1.0,
    radius: float = 1.0,
    fineness: int = 1,
    smallest_piece: int = 0,
    cohesive: bool = False,
) -> tuple[Array, Array, Array]:
    """A closed, manifold mesh round particles, as its vertices, triangles and velocities.

    `points` are (n, 3) in m, and each stands for a cube of material `spacing` m wide. `velocities` are (n, 3) in m/s.
    `bounds`, a lower and an upper corner in m, is a tank whose walls the surface meets flush. `smoothing`, from 0 to
    10, scales the area over which bumps are evened out; 0 leaves them.

    `radius`, from 0.5 to 3, scales the particles: larger ones thicken the surface and close its holes. `fineness`, from
    1 to 3, is the count of the mesh's cells in a spacing. Pieces of fewer than `smallest_piece` particles are left out.
    With `cohesive`, particles up to six spacings apart are joined in threads and films, as a thick liquid's should be.

    The vertices are (v, 3) in m, the triangles (t, 3) int32 and outward, and the velocities (v, 3) float32 in m/s, or
    zero if none were given. Each piece of the surface is moved, by half a spacing at most, to hold the volume of its
    particles, and particles that belong to no piece become droplets.
    """
    controls = asdict(MeshingControls(smoothing, radius, fineness, smallest_piece, cohesive))
    return finished(surfacing(points, spacing, velocities, bounds=bounds, **controls))[:3]


def surfacing(
    points: ArrayLike,
    spacing: float,
    velocities: ArrayLike | None,
    *,
    bounds: ArrayLike | None,
    blended: Mapping[str, Array] | None = None,
    nearest: Mapping[str, Array] | None = None,
    **controls: Any,
) -> Steps[ParticleSurface]:
    """`surface_particles`, in steps. It also carries named values from the particles to the vertices: see `Carried`."""
    spacing = checks.positive(spacing, "The particle spacing")
    positions = _rows(points, "The particles' positions").astype(np.float64, copy=False)
    motion = None if velocities is None else _rows(velocities, "The particles' velocities")
    if motion is not None and len(motion) != len(positions):
        raise PliantError(f"There are {len(positions)} particles and {len(motion)} velocities. Give one for each.")
    if bounds is None and max(positions.max(initial=0), -positions.min(initial=0)) >= _FARTHEST * spacing:
        raise PliantError(f"A particle is too far out to surface at a spacing of {spacing:g} m. Remove the strays.")
    carried = Carried(motion, blended or {}, nearest or {})
    return (yield from surfacing_in_place(positions, spacing, carried, bounds, MeshingControls(**controls)))


def surfacing_in_place(
    points: Array,
    spacing: float,
    carried: Carried,
    bounds: ArrayLike | None,
    controls: MeshingControls,
    ghosts: Sequence[Ghosts] = (),
) -> Steps[ParticleSurface]:
    """`surfacing` for finite (n, 3) or (n, 4) `points` in C order, which it neither checks nor copies."""
    cloud = make_cloud(points, _grid_frame(spacing, bounds), *ghosts)
    for name, rows in (*carried.blended.items(), *carried.nearest.items()):
        if len(rows) != len(points):
            raise PliantError(f'There are {len(points)} particles and {len(rows)} of "{name}". Give one for each.')
    if not len(points):
        values = {name: rows.astype(np.float32) for name, rows in carried.blended.items()} | dict(carried.nearest)
        return ParticleSurface(np.zeros((0, 3)), np.zeros((0, 3), np.int32), np.zeros((0, 3), np.float32), values)
    volume = float(np.prod(spacing * cloud.frame[FRAME_SCALE, :3], dtype=np.float64))
    bins = yield from binning(cloud)
    if controls.cohesive:
        cloud = make_cloud(points, cloud.frame, *ghosts, (yield from bridging(cloud, bins, volume, controls.way_out)))
        bins = yield from binning(cloud)
    level_set = yield from _extracting(cloud, bins, volume, controls)
    # Fairing takes the most memory, so the bins of a great many particles are dropped for it, and made again.
    kept_bins = bins if len(points) <= _MOST_PARTICLES_KEPT_BINNED else None
    del bins
    outline = yield from _finishing(level_set, cloud.frame, volume, controls)
    del level_set
    bins = kept_bins or (yield from binning(cloud))
    droplets = outline.droplets
    ends = cloud.frame[[FRAME_FIRST, FRAME_LAST], :3] / cloud.frame[FRAME_SCALE, :3] + cloud.frame[FRAME_ORIGIN, :3]
    count = len(outline.vertices) - len(droplets.counts) * len(droplets.corners)
    shape_droplets(droplets, points, spacing * controls.radius, ends, outline.vertices[count:])
    velocities, values = yield from _carrying(cloud, bins, outline, count, carried)
    return ParticleSurface(outline.vertices, outline.triangles, velocities, values)


def _rows(value: ArrayLike, what: str) -> Array:
    """Finite (n, 3) floats. A clean array is not copied, since liquids pass millions of rows each frame."""
    refuse_past(MAX_PARTICLES, np.size(value) // 3 if isinstance(value, np.ndarray) else 0, "particles", "Use fewer.")
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.shape[1:] == (3,):  # noqa: SIM102
        if np.isfinite(value).all():
            return np.require(value, requirements=["C", "W"])
    result = checks.floats(value, what)
    return checks.points(result, what) if result.size else result.reshape(0, 3)


def _grid_frame(spacing: float, bounds: ArrayLike | None) -> Array:
    """As in a `Cloud`. The cells stretch to put nodes on the walls."""
    frame = np.zeros((4, 4))
    if bounds is None:
        frame[FRAME_SCALE, :3], frame[FRAME_FIRST, :3], frame[FRAME_LAST, :3] = 1 / spacing, -_FARTHEST, _FARTHEST
        return frame
    box = checks.floats(bounds, "The surface's bounds")
    if box.shape != (2, 3) or (box[1] <= box[0]).any():
        raise PliantError("The surface's bounds are not a box. Give a lower corner, then an upper corner above it.")
    cells = np.maximum(np.round((box[1] - box[0]) / spacing), 1)
    refuse_past(_FARTHEST, cells.max(), "particle spacings across the bounds", "Give smaller bounds, or none.")
    cell = (box[1] - box[0]) / (cells + 2 * CAP_GAP)
    frame[FRAME_ORIGIN, :3], frame[FRAME_SCALE, :3], frame[FRAME_LAST, :3] = box[0] + CAP_GAP * cell, 1 / cell, cells
    return frame


def _extracting(cloud: Cloud, bins: Bins, volume: float, controls: MeshingControls) -> Steps[_LevelSet]:
    fineness, way_out = controls.fineness, controls.way_out
    steepness = density_grid.steepness(fineness)
    isovalue = max(density_grid.ISOVALUE - max(controls.skin, 0) * steepness, _LOWEST_ISOVALUE)
    grid = yield from density_grid.gridding(cloud, bins, volume, way_out, fineness=fineness, isovalue=isovalue)
    yield
    pieces, census = take_census(
        cloud, bins, grid, _LARGEST_COHESIVE_DROPLET if controls.cohesive else _LARGEST_DROPLET
    )
    yield
    mesh = yield from marching(grid, pieces, census.origins, steepness, way_out)
    uppers = grid.neighbours[: len(bins.blocks)].take(density_grid.upper_sides(), axis=1)
    depth = (density_grid.TRUE_ISOVALUE - isovalue) / steepness - controls.skin
    return _LevelSet(mesh, census, depth, grid.table, uppers)


def _finishing(level_set: _LevelSet, frame: Array, volume: float, controls: MeshingControls) -> Steps[_Outline]:
    """Leaves out what is not shown, smooths the rest, and offsets each piece to its volume."""
    mesh, census, depth, table, uppers = level_set
    is_shown = ~census.is_droplet & (census.counts >= max(controls.smallest_piece, 1))
    is_kept = is_shown[mesh.pieces] & ~volumes.in_bubbles(mesh, controls.fineness)
    is_cap = mesh.flags & CAP > 0
    yield
    yield from fairing.fairing(mesh, np.flatnonzero(is_kept & ~is_cap).astype(np.uint32), depth, controls)
    offsets = volumes.volume_offsets(mesh, is_kept, census.volumes * volume, controls)
    walls = np.zeros((len(offsets), 2, 4), np.float32)
    walls[:, :, :3] = frame[[FRAME_FIRST, FRAME_LAST], :3] - 8 * census.origins[:, None]
    volumes.offset_pieces(even_edges(len(is_kept), 2 * fairing.VERTICES_PER_CHUNK), mesh, offsets, walls)
    caps = np.flatnonzero(is_kept & is_cap).astype(np.uint32)
    fairing.relax_caps(mesh, caps, np.zeros(len(is_kept), np.uint8), np.empty_like(caps))
    yield
    droplets = group_droplets(census, controls.smallest_piece, controls.fineness)
    return _Outline(
        *assemble(mesh, is_kept, census.origins, droplets, frame, controls.way_out), droplets, table, uppers
    )


def _carrying(
    cloud: Cloud, bins: Bins, outline: _Outline, count: int, carried: Carried
) -> Steps[tuple[Array, dict[str, Array]]]:
    """The velocities and values of the vertices, of which the first `count` are not a droplet's."""
    total, droplets = len(outline.vertices), outline.droplets
    velocities = np.zeros((total, 3), np.float32)
    values = {name: np.empty((total, *rows.shape[1:]), np.float32) for name, rows in carried.blended.items()}
    given = [(rows, values[name]) for name, rows in carried.blended.items()]
    given = given if carried.velocities is None else [(carried.velocities, velocities), *given]
    if not given and not carried.nearest:
        return velocities, values
    receivers = sort_vertices(outline.vertices[:count], cloud.frame, outline.table, outline.uppers)
    triangles = outline.triangles[: len(outline.triangles) - len(droplets.counts) * len(droplets.faces)]
    carrier = Carrier(cloud, bins, receivers, triangles)
    arrays = [np.require(rows if rows.ndim == 2 else rows[:, None], np.float32, ["C", "W"]) for rows, _ in given]
    results = [result if result.ndim == 2 else result[:, None] for _, result in given]
    yield from carrier.blending(arrays, results)
    for rows, result in zip(arrays, results, strict=True):
        result[count:] = droplets.for_corners(droplets.means(rows[:, : result.shape[1]]).astype(np.float32))
    if carried.nearest:
        nearest = np.append((yield from carrier.finding_nearest()), droplets.for_corners(droplets.firsts()))
        values |= {name: rows[nearest] for name, rows in carried.nearest.items()}
    return velocities, values
