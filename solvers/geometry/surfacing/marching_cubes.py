"""Marching cubes (Lorensen and Cline 1987) on the sparse grid of `density_grid`.

A cell's corner is 4x + 2y + z, and an edge is three times its lower corner plus its axis.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core import memory
from ...core.checks import Array
from ...core.steps import Steps
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined
from ...kernels.threads import even_edges, threaded
from .bins import block_corner
from .controls import BYTES_PER_VERTEX
from .density_grid import BLOCKS_PER_CHUNK, DEEP, Grid, above, inside_bits, row_of, upper_sides
from .pieces import Pieces, count_bits, piece_at

CAP = 8
"""The flag of a vertex that closes the mesh against a wall. Flags 1, 2 and 4 hold x, y and z on a wall."""
FACES_UP, AXIS_SHIFT = 16, 5
"""Its other flags: whether the lower node of its edge is the inside one, and above that the edge's axis."""
CAP_GAP = 0.01
"""How far caps lie beyond the last nodes, in cells, so that no triangle is without area."""
NORMAL, THICKNESS = 4, 3
"""Columns of `Mesh.vertices`."""
FREE_AXES = np.array([[not held >> axis & 1 for axis in range(3)] + [False] for held in range(8)], np.float32)
"""By a vertex's three lowest flags."""
_TRIANGLE_COUNT, _EDGE_COUNT, _CORNERS, _LINKS = 0, 1, 2, 17  # Columns of the table of cases.
_FIRST_VERTEX = 3  # Of a row's crossings, after its masks along x, y and z.

_FACES = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))  # Anticlockwise.


class Mesh(NamedTuple):
    vertices: Array
    """(v, 8) float32: a position in cells from its piece's origin, a thickness, and the outward normal.

    The thickness is 1 on a thick body, and falls to 0 where it thins to nothing.
    """
    flags: Array
    pieces: Array
    rings: Array
    """(v, 4) uint32: a vertex's neighbour in each of the four faces of the grid that meet at its edge."""
    triangles: Array


class _Crossings(NamedTuple):
    blocks: Array
    """The blocks that the surface may cross."""
    numbers: Array
    """(b + 1,) each block's place among those. The others have the last."""
    rows: Array
    """(blocks, side², 4) int32: the edges that are crossed, and the vertices before the row in its block."""
    firsts: Array
    """(blocks + 1, 2) the first vertex and triangle of each."""


def _edge(first: int, second: int) -> int:
    return 3 * min(first, second) + (4, 2, 1).index(first ^ second)


_FACE_EDGES = [{_edge(face[k - 1], face[k]) for k in range(4)} for face in _FACES]


def _loops(case: int) -> list[list[int]]:
    """The polygons of a case. An ambiguous face separates its inside corners, so both cells that share it agree."""
    following = {}
    for face in _FACES:
        inside = [case >> corner & 1 for corner in face]
        for start in range(4):
            if inside[start] and not inside[start - 1]:
                end = next(k % 4 for k in range(start, start + 4) if not inside[k % 4])
                following[_edge(face[start - 1], face[start])] = _edge(face[end - 1], face[end])
    loops = []
    while following:
        loop = [min(following)]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        loops.append(loop)
    return loops


def _fan(loop: list[int]) -> list[int]:
    """Triangles with no diagonal in a face of the cell, where the next cell might put the same one."""
    turns = (loop[k:] + loop[:k] for k in range(len(loop)))
    apex, *rim = next(t for t in turns if not any({t[0], far} <= face for far in t[2:-1] for face in _FACE_EDGES))
    return [edge for k in range(len(rim) - 1) for edge in (apex, rim[k], rim[k + 1])]


def _quadrant(edge: int) -> int:
    """Which of the four cells round an edge this one is."""
    low, high = (edge // 3 >> 2 - axis & 1 for axis in range(3) if axis != edge % 3)
    return low + 2 * high


@cache
def _case_table() -> Array:
    """For each case, the edges of its outward triangles; then each edge, its quadrant and the next in its polygon."""
    table = np.zeros((256, 64), np.uint8)
    for case in range(256):
        corners = [edge for loop in _loops(case) for edge in _fan(loop)]
        links = [(loop[k - 1], _quadrant(loop[k - 1]), loop[k]) for loop in _loops(case) for k in range(len(loop))]
        table[case, [_TRIANGLE_COUNT, _EDGE_COUNT]] = len(corners) // 3, len(links)
        table[case, _CORNERS : _CORNERS + len(corners)] = corners
        table[case, _LINKS : _LINKS + 3 * len(links)] = np.ravel(links)
    return table


@lean
def _read_rows(grid: Grid, block: int, rows: Array) -> None:
    """The (side + 1)² rows of inside bits that a block's cells touch, each with one bit more."""
    for i in range(grid.side + 1):
        for j in range(grid.side + 1):
            low, row = row_of(grid, block, i, j, 0)
            high, _ = row_of(grid, block, i, j, 1)
            rows[i, j] = inside_bits(grid, low, row) | (inside_bits(grid, high, row) & 1) << grid.side


@lean_inlined
def _crossed_cells(rows: Array, i: int, j: int, side: int) -> int:
    some = rows[i, j] | rows[i, j + 1] | rows[i + 1, j] | rows[i + 1, j + 1]
    every = rows[i, j] & rows[i, j + 1] & rows[i + 1, j] & rows[i + 1, j + 1]
    return (some | some >> 1) & ~(every & every >> 1) & (1 << side) - 1


@lean_inlined
def _case(rows: Array, i: int, j: int, k: int) -> int:
    lower = rows[i, j] >> k & 3 | (rows[i, j + 1] >> k & 3) << 2
    return lower | (rows[i + 1, j] >> k & 3) << 4 | (rows[i + 1, j + 1] >> k & 3) << 6


@lean
def _count_block(side: int, rows: Array, table: Array, crossings: _Crossings, index: int) -> None:
    vertices = triangles = 0
    for i in range(side):
        for j in range(side):
            crossings.rows[index, i * side + j, _FIRST_VERTEX] = vertices
            for axis, other in enumerate((rows[i + 1, j], rows[i, j + 1], rows[i, j] >> 1)):
                crossed = (rows[i, j] ^ other) & (1 << side) - 1
                crossings.rows[index, i * side + j, axis] = crossed
                vertices += count_bits(crossed)
            cells = _crossed_cells(rows, i, j, side)
            while cells:
                triangles += table[_case(rows, i, j, simd.lowest_bit(cells)), _TRIANGLE_COUNT]
                cells &= cells - 1
    crossings.firsts[index + 1, 0], crossings.firsts[index + 1, 1] = vertices, triangles


@threaded(least_chunks=1, allocates=True)
def _count_crossings(first: int, last: int, grid: Grid, table: Array, crossings: _Crossings) -> float:
    rows = np.empty((grid.side + 1, grid.side + 1), np.int64)
    for index in range(first, last):
        _read_rows(grid, crossings.blocks[index], rows)
        _count_block(grid.side, rows, table, crossings, index)
    return 0.0


@lean
def _number_edges(grid: Grid, crossings: _Crossings, block: int, numbers: Array) -> None:
    """The vertex on each crossed edge of a block's cells, by node of (side + 1)³ and then by axis.

    A row's vertices along x come first, then those along y and z.
    """
    side = grid.side
    for i in range(side + 1):
        for j in range(side + 1):
            for z in range(2):
                holder, row = row_of(grid, block, i, j, z)
                index, at = np.uint32(crossings.numbers[np.uint64(holder)]), np.uint64(row)
                masks = crossings.rows[index, at, 0], crossings.rows[index, at, 1], crossings.rows[index, at, 2]
                if not (masks[0] | masks[1] | masks[2]) & (1 if z else -1):
                    continue
                vertex = crossings.firsts[index, 0] + crossings.rows[index, at, _FIRST_VERTEX]
                start = 3 * ((i * (side + 1) + j) * (side + 1) + z * side)
                if z:
                    numbers[start], numbers[start + 1] = vertex, vertex + count_bits(np.int64(masks[0]))
                for axis in range(0 if z else 3):
                    crossed = np.int64(masks[axis])
                    while crossed:
                        numbers[np.uint64(start + 3 * simd.lowest_bit(crossed) + axis)] = vertex
                        crossed, vertex = crossed & crossed - 1, vertex + 1


@lean
def _connect_block(side: int, rows: Array, numbers: Array, steps: Array, table: Array, mesh: Mesh, first: int) -> None:
    """Writes triangles from the `first` on, and polygons' sides as rings. `steps` lead from a cell to its edges."""
    made = np.uint64(first)
    for i in range(side):
        for j in range(side):
            cells = _crossed_cells(rows, i, j, side)
            while cells:
                k = simd.lowest_bit(cells)
                case, cell = np.uint8(_case(rows, i, j, k)), np.uint32(3 * ((i * (side + 1) + j) * (side + 1) + k))
                for at in range(_CORNERS, _CORNERS + 3 * table[case, _TRIANGLE_COUNT], 3):
                    for corner in range(3):
                        mesh.triangles[made, corner] = numbers[cell + steps[table[case, np.uint64(at + corner)]]]
                    made += np.uint64(1)
                for at in range(_LINKS, _LINKS + 3 * table[case, _EDGE_COUNT], 3):
                    vertex = numbers[cell + steps[table[case, np.uint64(at)]]]
                    following = numbers[cell + steps[table[case, np.uint64(at + 2)]]]
                    mesh.rings[vertex, table[case, np.uint64(at + 1)]] = following
                cells &= cells - 1


@lean
def _read_field(grid: Grid, block: int, tile: Array) -> None:
    """Nodes -1 to side + 1 on each axis."""
    side, at = grid.side, 0
    for i in range(-1, side + 2):
        x = np.int64(i >= side) - np.int64(i < 0)
        for j in range(-1, side + 2):
            y = np.int64(j >= side) - np.int64(j < 0)
            row = ((i - x * side) * side + j - y * side) * side
            under = grid.slots[np.uint32(above(grid, block, x, y, -1))] * side**3 + row
            own = grid.slots[np.uint32(above(grid, block, x, y, 0))] * side**3 + row
            over = grid.slots[np.uint32(above(grid, block, x, y, 1))] * side**3 + row
            simd.poke(tile, at, simd.peek(grid.field, under + side - 1))
            for k in range(0, side, 8):
                simd.store(tile, at + 1 + k, simd.load(grid.field, own + k, 8))
            simd.store(tile, at + 1 + side, simd.load(grid.field, over, 2))
            at += side + 3


_AXES = np.eye(3, 4, dtype=np.float32)


@lean_inlined
def _falls(tile: Array, at: int, pitch: int) -> Any:
    """Twice the field's downhill gradient at a node."""
    x = simd.peek(tile, at - pitch * pitch) - simd.peek(tile, at + pitch * pitch)
    y = simd.peek(tile, at - pitch) - simd.peek(tile, at + pitch)
    return simd.pack((x, y, simd.peek(tile, at - 1) - simd.peek(tile, at + 1), np.float32(0)))


@lean_inlined
def _wall_in_block(grid: Grid, block: int, end: int) -> Any:
    corners, side = grid.table.blocks, grid.side
    x, y = grid.walls[end, 0] - side * corners[block, 0], grid.walls[end, 1] - side * corners[block, 1]
    z = grid.walls[end, 2] - side * corners[block, 2]
    return simd.pack((np.float32(x), np.float32(y), np.float32(z), np.float32(2 * end - 1)))


@lean
def _place_block(grid: Grid, labels: Any, crossings: _Crossings, index: int, tile: Array, mesh: Mesh) -> None:
    (pieces, origins, steepness), block, vertex = labels, crossings.blocks[index], crossings.firsts[index, 0]
    side, pitch, fineness = grid.side, grid.side + 3, np.float32(grid.side // 8)
    first, last = _wall_in_block(grid, block, 0), _wall_in_block(grid, block, 1)
    gap, least, one = np.float32(CAP_GAP) * fineness, np.float32(CAP_GAP), np.float32(1)
    corner, known, zero = first, -1, np.float32(0)
    for i in range(side):
        for j in range(side):
            for axis in range(3):
                crossed = np.int64(crossings.rows[index, np.uint64(i * side + j), axis])
                while crossed:
                    k, along = simd.lowest_bit(crossed), simd.load(_AXES, 4 * axis, 4)
                    low = ((i + 1) * pitch + j + 1) * pitch + k + 1
                    high = low + (pitch * pitch if axis == 0 else pitch if axis == 1 else 1)
                    lower, fall = simd.peek(tile, low), simd.peek(tile, low) - simd.peek(tile, high)
                    share = min(max((lower - np.float32(grid.isovalue)) / fall, least), one - least)
                    place = simd.pack((np.float32(i), np.float32(j), np.float32(k), zero))
                    held = simd.bits((place + along * 0.5 <= first) | (place + along * 0.5 >= last))
                    normal, thickness, is_cap = along * zero, zero, held >> axis & 1
                    if is_cap:
                        share = gap if fall > 0 else one - gap
                    else:
                        across = (_falls(tile, low, pitch) * (one - share) + _falls(tile, high, pitch) * share) * 0.5
                        normal = simd.select(along > 0, fall, across * simd.load(FREE_AXES, 4 * held, 4))
                        slope = math.sqrt(simd.total(normal * normal))
                        normal *= one / slope
                        thickness = min(max(slope * fineness * np.float32(2 / steepness) - np.float32(0.5), zero), one)
                    up = np.int64(fall < 0)
                    piece = piece_at(
                        grid, pieces, block, i + up * (axis == 0), j + up * (axis == 1), k + up * (axis == 2)
                    )
                    if piece != known:
                        offset = block_corner(grid.table.blocks, block) - block_corner(origins, piece)
                        corner, known = simd.convert(offset, tile) - np.float32(grid.shift) / fineness, piece
                    simd.store(mesh.vertices, 8 * vertex, corner + (place + along * share) * (one / fineness))
                    simd.poke(mesh.vertices, 8 * vertex + THICKNESS, thickness)
                    simd.store(mesh.vertices, 8 * vertex + NORMAL, normal)
                    mesh.flags[np.uint64(vertex)] = held | CAP * is_cap | FACES_UP * (1 - up) | axis << AXIS_SHIFT
                    mesh.pieces[np.uint64(vertex)] = piece
                    crossed, vertex = crossed & crossed - 1, vertex + 1


@threaded(least_chunks=1, allocates=True)
def _mesh_blocks(
    first: int, last: int, grid: Grid, labels: Any, crossings: _Crossings, tables: tuple[Array, Array], mesh: Mesh
) -> float:
    side, (table, steps) = grid.side, tables
    rows, numbers = np.empty((side + 1, side + 1), np.int64), np.empty(3 * (side + 1) ** 3, np.uint32)
    tile = np.empty((side + 3) ** 3, np.float32)
    for index in range(first, last):
        block = crossings.blocks[index]
        if crossings.firsts[index + 1, 1] > crossings.firsts[index, 1]:
            _read_rows(grid, block, rows)
            _number_edges(grid, crossings, block, numbers)
            _connect_block(side, rows, numbers, steps, table, mesh, crossings.firsts[index, 1])
            _read_field(grid, block, tile)
            _place_block(grid, labels, crossings, index, tile, mesh)
    return 0.0


def marching(grid: Grid, pieces: Pieces, origins: Array, steepness: float, way_out: str) -> Steps[Mesh]:
    """The level set of a field that grows by `steepness` in a cell across a flat face."""
    side, table = grid.side, _case_table()
    has_inside, is_solid = grid.inside.any(axis=1), (grid.inside == grid.inside[DEEP]).all(axis=1)
    slots = grid.slots[grid.neighbours[:-1, upper_sides()]]
    blocks = np.flatnonzero(has_inside[slots].any(axis=1) & ~is_solid[slots].all(axis=1))
    numbers = np.full(len(grid.slots), len(blocks), np.int32)
    numbers[blocks] = np.arange(len(blocks), dtype=np.int32)
    rows, firsts = np.empty((len(blocks) + 1, side**2, 4), np.int32), np.zeros((len(blocks) + 1, 2), np.int64)
    rows[-1] = 0
    crossings, chunks = _Crossings(blocks, numbers, rows, firsts), even_edges(len(blocks), 2 * BLOCKS_PER_CHUNK)
    _count_crossings(chunks, grid, table, crossings)
    np.cumsum(firsts, axis=0, dtype=np.int64, out=firsts)
    count, triangles = firsts[-1].tolist()
    memory.require(BYTES_PER_VERTEX * count, f"A surface of {count:,} vertices", way_out)
    yield
    mesh = Mesh(
        np.empty((count, 8), np.float32),
        np.empty(count, np.uint8),
        np.empty(count, np.uint32),
        np.empty((count, 4), np.uint32),
        np.empty((triangles, 3), np.uint32),
    )
    nodes = [(corner >> 2) * (side + 1) ** 2 + (corner >> 1 & 1) * (side + 1) + (corner & 1) for corner in range(8)]
    steps = np.array([3 * node + axis for node in nodes for axis in range(3)], np.uint32)
    _mesh_blocks(chunks, grid, (pieces, origins, steepness), crossings, (table, steps), mesh)
    return mesh
