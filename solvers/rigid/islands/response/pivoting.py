"""Friction against spin about a contact's normal.

A mere point would offer none, and a cube that leans between two of its corners would turn for ever. So a contact counts
as a small patch. Its torque is slight beside the others, and is applied once, to the velocities that a solve ends with.
"""

from ....core.checks import Array
from ....kernels.jit import lean
from ....kernels.vector import Vector, dot, row
from ..records import Pairs, Pool, Record, Six, dot6, plus_times6, put_row6, row6, times6, vector
from .system import System, blocks_of

PATCH = 1e-3  # the arm of that friction, as a fraction of the smaller shape's size


@lean
def _spin_row(pool: Pool, shape: Record, block: int, normal: Vector) -> Six:
    """From a block of its body's velocities to a shape's spin about the normal."""
    jacobian = pool.jacobians[pool.links[shape.link].jacobian + block].matrix
    total = plus_times6(times6(normal[0], row6(jacobian, 0)), normal[1], row6(jacobian, 1))
    return plus_times6(total, normal[2], row6(jacobian, 2))


@lean
def resist_pivoting(system: System, pool: Pool, found: Pairs, places: Array) -> None:
    """Slow each loaded contact's spin, at most to none. A collider that turns has no spin to compare with."""
    u = system.u
    for index in range(len(system.constraints)):
        constraint = system.constraints[index]
        if constraint.stiffness > 0 or not constraint.impulse[0] > 0:
            continue
        pair, normal = found.pairs[constraint.pair], row(constraint.frame, 0)
        first, second = pool.shapes[pair.first], pool.shapes[pair.second]
        if second.turn > 0 or first.body == second.body:
            continue
        spin, mobility = 0.0, 1e-300
        for side in range(2):
            shape, sign = (second, -1.0) if side else (first, 1.0)
            spin += sign * dot(normal, vector(pool.bodies[shape.body].carried))
            for k in range(blocks_of(pool, shape)):
                own = _spin_row(pool, shape, k, normal)
                spin, mobility = spin + sign * dot6(own, row6(u, places[shape.body] + k)), mobility + dot6(own, own)
        most = constraint.friction * constraint.impulse[0] * PATCH * min(first.size, second.size)
        impulse = min(max(-spin / mobility, -most), most)
        for side in range(2):
            shape, sign = (second, -1.0) if side else (first, 1.0)
            for k in range(blocks_of(pool, shape)):
                block = places[shape.body] + k
                put_row6(u, block, plus_times6(row6(u, block), sign * impulse, _spin_row(pool, shape, k, normal)))
