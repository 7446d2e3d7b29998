"""Damping of a body's deformation alone. Lengths are in cells, from its first block."""

from typing import Any

import numpy as np

from ..jit import inlined, kernel
from ..simd import total
from .facets import cross, minus, row_of
from .lanes import load_triple, only, store_triple, zeros
from .matrices import dot, load_matrix, plus, scaled, store_matrix


@inlined
def _totals(triple: Any) -> Any:
    return np.float64(total(triple[0])), np.float64(total(triple[1])), np.float64(total(triple[2]))


@inlined
def _widened(triple: Any) -> Any:
    zero = zeros()
    return zero + triple[0], zero + triple[1], zero + triple[2]


@kernel
def damp(
    keys: Any, starts: Any, live: Any, positions: Any, velocities: Any, gradients: Any, cell: float, loss: float
) -> None:
    """Takes the share `loss` off all motion but the rigid one with the same momentum and angular momentum."""
    none = 0.0, 0.0, 0.0
    count, centre, momentum, spin, squares, products = 0.0, none, none, none, none, none
    for block in range(len(keys)):
        corner = _widened(scaled(minus(row_of(keys, block), row_of(keys, 0)), 4.0))
        places = moves = spins = block_squares = block_products = _widened(none)
        for tile in range(starts[block], starts[block + 1]):
            real = only(live[tile], zeros() + 1.0)
            x, y, z = place = scaled(plus(corner, load_triple(positions, tile * 48), 1.0), real)
            velocity, (a, b, c) = load_triple(velocities, tile * 48), load_matrix(gradients, tile)
            places, moves = plus(places, place, 1.0), plus(moves, velocity, real)
            spins = plus(spins, (c[1] - b[2], a[2] - c[0], b[0] - a[1]), real * (cell / 4))
            spins = plus(spins, cross(place, velocity), 1.0)
            block_squares = plus(block_squares, (x * x, y * y, z * z), 1.0)
            block_products = plus(block_products, (x * y, y * z, z * x), 1.0)
            count += live[tile]
        centre, momentum = plus(centre, _totals(places), 1.0), plus(momentum, _totals(moves), 1.0)
        spin, squares = plus(spin, _totals(spins), 1.0), plus(squares, _totals(block_squares), 1.0)
        products = plus(products, _totals(block_products), 1.0)

    cx, cy, cz = centre = scaled(centre, 1 / count)
    spin = minus(spin, cross(centre, momentum))
    xx, yy, zz = plus(squares, (cx * cx - 0.25, cy * cy - 0.25, cz * cz - 0.25), -count)  # ¼ is a particle's own.
    xy, yz, zx = plus(products, (cx * cy, cy * cz, cz * cx), -count)
    i, j, k = (yy + zz, -xy, -zx), (-xy, zz + xx, -yz), (-zx, -yz, xx + yy)
    turning = dot(spin, cross(j, k)), dot(spin, cross(k, i)), dot(spin, cross(i, j))
    turn = _widened(scaled(turning, 1 / max(dot(i, cross(j, k)), 0.1 * count**3)))
    drift, (u, v, w), zero = _widened(scaled(momentum, 1 / count)), scaled(turn, 1 / cell), zeros()
    for block in range(len(keys)):
        corner = _widened(minus(scaled(minus(row_of(keys, block), row_of(keys, 0)), 4.0), centre))
        for tile in range(starts[block], starts[block + 1]):
            rigid = plus(drift, cross(turn, plus(corner, load_triple(positions, tile * 48), 1.0)), 1.0)
            velocity, (a, b, c) = load_triple(velocities, tile * 48), load_matrix(gradients, tile)
            store_triple(velocities, tile * 48, plus(velocity, minus(rigid, velocity), loss))
            a, b = plus(a, minus((zero, -w, v), a), loss), plus(b, minus((w, zero, -u), b), loss)
            store_matrix(gradients, tile, (a, b, plus(c, minus((-v, u, zero), c), loss)))
