"""The Hessian of the constraints' energy, in 3 x 3 blocks, for a preconditioner."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels import matrix
from ...kernels.jit import kernel, lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import dot, length, row
from .force_kernels import Duals, trial_friction
from .rows import Rows


class BlockJacobian(NamedTuple):
    """In compressed rows: a control point's move is Σ matrix · (unknowns of block), over its entries."""

    starts: Array  # (c + 1,)
    blocks: Array  # (entries,)
    matrices: Array  # (entries, 9)


@lean_inlined
def _matrix_at(table: Array, k: int) -> Matrix:
    a = table[k]
    return a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]


@lean_inlined
def _row_hessian(rows: Rows, duals: Duals, index: int) -> Matrix:
    """A sliding contact gets the secant of its friction in both tangents, which bounds the true curvature above."""
    x, y, z = normal = row(rows.normals, index)
    penalty = duals.penalties[index]
    pushing = dot(row(duals.multipliers, index), normal) - penalty * duals.gaps[index]
    along = penalty if 0 < pushing < duals.force_limits[index] else 0.0
    across = penalty * min(
        duals.friction_bounds[index] / max(length(trial_friction(duals, index, normal)), 1e-200), 1.0
    )
    outer = (x * x, x * y, x * z, x * y, y * y, y * z, x * z, y * z, z * z)
    return matrix.plus_diagonal(matrix.scaled(along - across, outer), across)


@kernel
def _assemble(rows: Rows, duals: Duals, jacobian: BlockJacobian, diagonal: Array, pairs: Array, values: Array) -> int:
    """Returns the number of off-diagonal blocks. If there is no room for any, it only counts."""
    places, count = np.full(len(diagonal), -1, np.int64), 0
    blocks, sums = np.empty(len(diagonal), np.int64), np.empty((len(diagonal), 9))
    for index in range(len(rows.keys)):
        if duals.energies[index] == 0 and duals.friction_bounds[index] == 0:
            continue
        used = 0
        for entry in range(rows.side_ends[index, 1]):
            point = rows.control_points[index, entry]
            for item in range(jacobian.starts[point], jacobian.starts[point + 1]):
                block = jacobian.blocks[item]
                if places[block] < 0:
                    places[block], blocks[used] = used, block
                    for k in range(9):
                        sums[used, k] = 0.0
                    used += 1
                for k in range(9):
                    sums[places[block], k] += rows.weights[index, entry] * jacobian.matrices[item, k]
        hessian = _row_hessian(rows, duals, index)
        for i in range(used):
            places[blocks[i]] = -1
            left = matrix.product(matrix.transposed(_matrix_at(sums, i)), hessian)
            for j in range(i + 1 if len(pairs) else 0):
                product = matrix.product(left, _matrix_at(sums, j))
                for k in range(9):
                    if j == i:
                        diagonal[blocks[i], k] += product[k]
                    else:
                        values[count + j, k] = product[k]
                if j < i:
                    pairs[count + j, 0], pairs[count + j, 1] = blocks[i], blocks[j]
            count += i
    return count


def add_hessian(rows: Rows, duals: Duals, jacobian: BlockJacobian, diagonal: Array) -> tuple[Array, Array]:
    """At the last evaluation. It adds to the (b, 3, 3) `diagonal`, and gives (q, 2) pairs and their blocks."""
    flat = diagonal.reshape(-1, 9)
    count = _assemble(rows, duals, jacobian, flat, np.zeros((0, 2), np.int64), np.zeros((0, 9)))
    pairs, values = np.empty((count + 1, 2), np.int64), np.empty((count + 1, 9))
    _assemble(rows, duals, jacobian, flat, pairs, values)
    return pairs[:count], values[:count].reshape(-1, 3, 3)
