"""What happens on the nodes: contact between bodies, and damping."""

from typing import Any

import numpy as np

from ..jit import inlined, kernel
from .facets import cross
from .matrices import dot, plus, scaled

# Two bodies that just touch have their centroids, as a node by the interface weighs them, 0.8 to 0.9 cells apart.
TOUCHING = 0.9


@inlined
def _read(nodes: Any, block: int, at: int) -> Any:
    return np.float64(nodes[block, at]), np.float64(nodes[block, at + 1]), np.float64(nodes[block, at + 2])


@inlined
def _write(nodes: Any, block: int, at: int, value: Any) -> None:
    nodes[block, at], nodes[block, at + 1], nodes[block, at + 2] = value


@kernel
def meet(
    blocks: Any, other_blocks: Any, nodes: Any, other_nodes: Any, offsets: Any, other_offsets: Any,
    mass_ratio: float, volume_ratio: float, friction: float,
) -> None:  # fmt: skip
    """Coulomb contact at the nodes that two bodies share (Bardenhagen 2000); with no offsets, they move as one.

    The ratios are of the other body's particles to this one's.
    """
    for pair in range(len(blocks)):
        block, other = blocks[pair], other_blocks[pair]
        for at in range(0, 256, 4):
            count, other_count = nodes[block, at + 3], other_nodes[other, at + 3]
            if count <= 0 or other_count <= 0:
                continue
            velocity, other_velocity = _read(nodes, block, at), _read(other_nodes, other, at)
            change = plus(other_velocity, velocity, -1.0)
            if len(offsets):
                here, there = _read(offsets, block, at), _read(other_offsets, other, at)
                normal = plus(scaled(there, other_count * volume_ratio), here, -np.float64(count))
                normal = scaled(normal, 1 / np.sqrt(dot(normal, normal) + 1e-60))
                closing = -dot(change, normal)
                if closing <= 0 or dot(there, normal) - dot(here, normal) > TOUCHING:
                    continue
                sliding = plus(change, normal, closing)
                stopped = min(friction * closing / np.sqrt(dot(sliding, sliding) + 1e-60), 1.0)
                change = plus(scaled(normal, -closing), sliding, stopped)
            share = other_count * mass_ratio / (count + other_count * mass_ratio)
            _write(nodes, block, at, plus(velocity, change, share))
            _write(other_nodes, other, at, plus(other_velocity, change, share - 1))


@inlined
def _place(keys: Any, block: int, at: int) -> Any:
    x, y, z = keys[block, 0] - keys[0, 0], keys[block, 1] - keys[0, 1], keys[block, 2] - keys[0, 2]
    return 4.0 * x + (at >> 6), 4.0 * y + (at >> 4 & 3), 4.0 * z + (at >> 2 & 3)


@kernel
def damp(keys: Any, nodes: Any, loss: float) -> None:
    """Takes the share `loss` off all motion but the rigid one with the same momenta."""
    zero = 0.0, 0.0, 0.0
    mass, centre, momentum, spin, squares, products = 0.0, zero, zero, zero, zero, zero
    for block in range(len(keys)):
        for at in range(0, 256, 4):
            if nodes[block, at + 3] > 0:
                weight, place, velocity = (
                    np.float64(nodes[block, at + 3]),
                    _place(keys, block, at),
                    _read(nodes, block, at),
                )
                x, y, z = place
                mass, centre, momentum = mass + weight, plus(centre, place, weight), plus(momentum, velocity, weight)
                spin = plus(spin, cross(place, velocity), weight)
                squares = plus(squares, (x * x, y * y, z * z), weight)
                products = plus(products, (x * y, y * z, z * x), weight)
    x, y, z = centre = scaled(centre, 1 / mass)
    spin = plus(spin, cross(centre, momentum), -1.0)
    xx, yy, zz = plus(squares, (x * x, y * y, z * z), -mass)
    xy, yz, zx = plus(products, (x * y, y * z, z * x), -mass)
    a, b, c = (yy + zz, -xy, -zx), (-xy, zz + xx, -yz), (-zx, -yz, xx + yy)
    turning = scaled((dot(spin, cross(b, c)), dot(spin, cross(c, a)), dot(spin, cross(a, b))), 1 / dot(a, cross(b, c)))
    for block in range(len(keys)):
        for at in range(0, 256, 4):
            if nodes[block, at + 3] > 0:
                rigid = plus(cross(turning, plus(_place(keys, block, at), centre, -1.0)), momentum, 1 / mass)
                _write(nodes, block, at, plus(scaled(_read(nodes, block, at), 1 - loss), rigid, loss))
