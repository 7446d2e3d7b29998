"""The tets' Hessian as 3 × 3 blocks on nodes and edges, positive semidefinite by the projections of `eigensystems`.

Elasticity, damping and fibres are projected apart, so a tet's share is exact where each of the three is positive.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels import matrix, simd
from ...kernels.jit import lean, lean_inlined, lean_kernel
from ...kernels.matrix import Matrix
from ...kernels.vector import cross, dot, times
from . import eigensystems
from .element_kernels import TetArrays, _deformation, _load_matrix, _store_matrix
from .models import Law, _fibre

_TAILS, _HEADS = (0, 0, 0, 1, 1, 2), (1, 2, 3, 2, 3, 3)


class _Edges(NamedTuple):
    pairs: Array  # (e, 2) int64, the lower node first
    slots: Array  # (blocks, 6, LANES) uint32: 2 · edge + whether the tet has it the other way round
    gradients: Array  # (2, 4, 3, LANES), scratch for two forms of the corners' shape gradients
    local: Array  # (6, 9, LANES), scratch for the blocks of these tets


class TetHessian:
    """For the tets with these `corners` of a `TetArrays`. Their edges are found at first use."""

    def __init__(self, corners: Array) -> None:
        self._corners = corners

    @cached_property
    def _edges(self) -> _Edges:
        corners = self._corners.astype(np.int64).transpose(0, 2, 1)
        tails, heads, count = corners[:, _TAILS], corners[:, _HEADS], corners.max() + 1
        keys, edges = np.unique(
            (np.minimum(tails, heads) * count + np.maximum(tails, heads)).ravel(), return_inverse=True
        )
        slots = np.ascontiguousarray(2 * edges.reshape(tails.shape) + (tails > heads), np.uint32)
        return _Edges(
            np.column_stack(np.divmod(keys, count)), slots, np.empty((2, 4, 3, LANES)), np.empty((6, 9, LANES))
        )

    @property
    def pairs(self) -> Array:
        """(e, 2) int64, the nodes of each edge."""
        return self._edges.pairs

    def fill(self, positions: Array, tets: TetArrays, law: Law, start: Array, diagonal: Array, blocks: Array) -> None:
        """Overwrites the (n, 3, 3) `diagonal`, and the (e, 3, 3) `blocks` at each pair's row and column, in N/m.

        Both are C-contiguous. The other arguments are those of `element_kernels.gradient_to_slots`.
        """
        blocks.fill(0.0)
        diagonal.fill(0.0)
        _add_blocks(positions, tets, law, start, self._edges, blocks)
        _balance_rows(self._edges.pairs, blocks, diagonal)


@lean
def _set_gradients(gradients: Array, form: int, rows: Matrix) -> None:
    """`rows` are those of corners 1 to 3, and all four sum to zero."""
    at = 12 * LANES * form
    for k in range(9):
        simd.store(gradients, at + (3 + k) * LANES, rows[k])
    x, y, z = matrix.times_vector(matrix.transposed(rows), -1.0, -1.0, -1.0)
    simd.store(gradients, at, x)
    simd.store(gradients, at + LANES, y)
    simd.store(gradients, at + 2 * LANES, z)


@lean_inlined
def _gradient(gradients: Array, form: int, corner: int) -> Any:
    at = 3 * LANES * (4 * form + corner)
    return (
        simd.load(gradients, at, LANES),
        simd.load(gradients, at + LANES, LANES),
        simd.load(gradients, at + 2 * LANES, LANES),
    )


@lean
def _set_elasticity(f: Matrix, inverse: Matrix, law: Law, has_fibres: bool, edges: _Edges) -> None:
    left, right, s, twists, flips = eigensystems.isotropic(f, law, has_fibres)
    _set_gradients(edges.gradients, np.int64(0), matrix.product(inverse, right))
    # A twist and a flip are the difference and the sum of two entries of dF that mirror each other.
    p, q, r = 0.5 * (flips[0] + twists[0]), 0.5 * (flips[1] + twists[1]), 0.5 * (flips[2] + twists[2])
    u, v, w = flips[0] - p, flips[1] - q, flips[2] - r
    for edge in range(6):
        a, b = _gradient(edges.gradients, 0, _TAILS[edge]), _gradient(edges.gradients, 0, _HEADS[edge])
        (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = times(a[0], b), times(a[1], b), times(a[2], b)
        principal = (
            s[0] * xx + r * yy + q * zz, s[3] * xy + w * yx, s[5] * xz + v * zx,
            s[3] * yx + w * xy, r * xx + s[1] * yy + p * zz, s[4] * yz + u * zy,
            s[5] * zx + v * xz, s[4] * zy + u * yz, q * xx + p * yy + s[2] * zz,
        )  # fmt: skip
        _store_matrix(edges.local, edge, matrix.product(matrix.product(left, principal), matrix.transposed(left)))


@lean
def _add_damping(f: Matrix, old: Matrix, inverse: Matrix, law: Law, edges: _Edges) -> None:
    gradients, mu, lam = edges.gradients, law.damping * law.mu, law.damping * law.lam
    turned, w = eigensystems.viscous(f, old, mu, lam)
    _set_gradients(gradients, np.int64(0), inverse)
    _set_gradients(gradients, np.int64(1), matrix.product(inverse, matrix.transposed(turned)))
    for edge in range(6):
        a, b = _gradient(gradients, 1, _TAILS[edge]), _gradient(gradients, 1, _HEADS[edge])
        x, y, z = cross((w[0], w[1], w[2]), a), cross((w[3], w[4], w[5]), a), cross((w[6], w[7], w[8]), a)
        spin = cross((x[0], y[0], z[0]), b) + cross((x[1], y[1], z[1]), b) + cross((x[2], y[2], z[2]), b)
        block = matrix.plus_scaled(spin, lam, times(a[0], b) + times(a[1], b) + times(a[2], b))
        overlap = dot(_gradient(gradients, 0, _TAILS[edge]), _gradient(gradients, 0, _HEADS[edge]))
        block = matrix.plus_diagonal(block, 2.0 * mu * overlap)
        _store_matrix(edges.local, edge, matrix.plus_scaled(block, 1.0, _load_matrix(edges.local, edge)))


@lean
def _add_fibres(f: Matrix, inverse: Matrix, direction: Any, tension: Any, max_stretch: float, edges: _Edges) -> None:
    stiffness = eigensystems.fibre(f, direction, tension, max_stretch)
    _set_gradients(edges.gradients, np.int64(0), inverse)
    for edge in range(6):
        a, b = _gradient(edges.gradients, 0, _TAILS[edge]), _gradient(edges.gradients, 0, _HEADS[edge])
        share = dot(a, direction) * dot(b, direction)
        _store_matrix(edges.local, edge, matrix.plus_scaled(_load_matrix(edges.local, edge), share, stiffness))


@lean_kernel
def _add_blocks(positions: Array, tets: TetArrays, law: Law, start: Array, edges: _Edges, blocks: Array) -> None:
    for block in range(len(tets.corners)):
        f, inverse = (
            _deformation(positions, tets.corners, tets.rest_inverse, block),
            _load_matrix(tets.rest_inverse, block),
        )
        _set_elasticity(f, inverse, law, len(tets.fibres) > 0, edges)
        if law.damping > 0:
            _add_damping(f, _load_matrix(start, block), inverse, law, edges)
        if len(tets.fibres):
            direction, tension = _fibre(tets.fibres, block)
            _add_fibres(f, inverse, direction, tension, law.max_fibre_stretch, edges)
        for edge in range(6):
            for tet in range(LANES):
                slot, weight = np.int64(edges.slots[block, edge, tet]), tets.weights[block * LANES + tet]
                at, down, across = 9 * (slot >> 1), 3 - 2 * (slot & 1), 1 + 2 * (slot & 1)
                for row in range(3):
                    for column in range(3):
                        to, value = at + down * row + across * column, edges.local[edge, 3 * row + column, tet]
                        simd.poke(blocks, to, simd.peek(blocks, to) + weight * value)


@lean_kernel
def _balance_rows(pairs: Array, blocks: Array, diagonal: Array) -> None:
    """A translation costs nothing, so the blocks of each row sum to zero."""
    for edge in range(len(pairs)):
        tail, head = np.uint64(pairs[edge, 0]), np.uint64(pairs[edge, 1])
        for row in range(3):
            for column in range(3):
                diagonal[tail, row, column] -= blocks[edge, row, column]
                diagonal[head, column, row] -= blocks[edge, row, column]
