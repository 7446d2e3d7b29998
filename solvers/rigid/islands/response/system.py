"""A cluster's contacts and joint laws as one system: u = free + Jᵀ impulses, with a law for each constraint.

A contact has three rows: its normal and two tangents. A joint law uses only the first.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.checks import Array
from ....kernels.jit import allocating, lean, lean_inlined
from ....kernels.vector import Vector, cross, dot, row, times, unit
from ..records import (
    AWAKE,
    Pairs,
    Pool,
    Record,
    dot6,
    plus_times6,
    put,
    put_row6,
    record,
    row6,
    six,
    six_at,
    times6,
    vector,
)
from ..tree_motion import DIRECTION, HIGHEST, IMPULSE, IS_LISTED, LOWEST, STIFFNESS

CONSTRAINT = record(
    wholes="first last pair contact stage",  # its entries; `stage` is for impacts
    reals="friction stiffness lowest highest"  # a contact has no stiffness, and a joint law no friction
    " normal_mobility tangent_mobility penalty shift"
    " firmness",  # its curvature in the last Hessian, or NaN if it was sliding
    flags="is_off",
    of_3="target impulse trial velocity rate",  # a joint law's target is its impulse at zero velocity
    of_6="inverse",  # of its symmetric 3 x 3 mobility, J Jᵀ; or zeros
    of_3_3="frame",
)
ENTRY = record(wholes="block", of_3_6="jacobian")


class System(NamedTuple):
    constraints: Array  # the contacts, then the joint laws
    entries: Array
    free: Array  # (n, 6)
    u: Array  # (n, 6)
    mobilities: Array  # (n,), the most speed that a unit of each block gives at a constraint


@lean_inlined
def velocity_of(constraint: Record, entries: Array, u: Array) -> Vector:
    """J u."""
    x = y = z = 0.0
    for e in range(constraint.first, constraint.last):
        jacobian, own = entries[e].jacobian, row6(u, entries[e].block)
        x, y, z = x + dot6(row6(jacobian, 0), own), y + dot6(row6(jacobian, 1), own), z + dot6(row6(jacobian, 2), own)
    return x, y, z


@lean_inlined
def add_impulse(constraint: Record, entries: Array, impulse: Vector, u: Array) -> None:
    """u += Jᵀ impulse."""
    for e in range(constraint.first, constraint.last):
        jacobian, block = entries[e].jacobian, entries[e].block
        total = plus_times6(plus_times6(row6(u, block), impulse[0], row6(jacobian, 0)), impulse[1], row6(jacobian, 1))
        put_row6(u, block, plus_times6(total, impulse[2], row6(jacobian, 2)))


@lean_inlined
def in_frame(constraint: Record, v: Vector) -> Vector:
    return dot(row(constraint.frame, 0), v), dot(row(constraint.frame, 1), v), dot(row(constraint.frame, 2), v)


@lean_inlined
def in_world(constraint: Record, v: Vector) -> Vector:
    frame = constraint.frame
    return (
        frame[0, 0] * v[0] + frame[1, 0] * v[1] + frame[2, 0] * v[2],
        frame[0, 1] * v[0] + frame[1, 1] * v[1] + frame[2, 1] * v[2],
        frame[0, 2] * v[0] + frame[1, 2] * v[1] + frame[2, 2] * v[2],
    )


@lean
def _add_side(constraint: Record, entry: Record, link_jacobian: Array, arm: Vector, sign: float, adds: bool) -> None:
    for k in range(3):
        direction = times(sign, row(constraint.frame, k))
        moment = cross(arm, direction)
        total = row6(entry.jacobian, k) if adds else (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for d in range(3):
            total = plus_times6(total, moment[d], row6(link_jacobian, d))
            total = plus_times6(total, direction[d], row6(link_jacobian, 3 + d))
        put_row6(entry.jacobian, k, total)


@lean
def _set_mobility(constraint: Record, entries: Array, mobilities: Array) -> None:
    xx = xy = xz = yy = yz = zz = 0.0
    for e in range(constraint.first, constraint.last):
        entry = entries[e]
        x, y, z = row6(entry.jacobian, 0), row6(entry.jacobian, 1), row6(entry.jacobian, 2)
        xx, xy, xz = xx + dot6(x, x), xy + dot6(x, y), xz + dot6(x, z)
        yy, yz, zz = yy + dot6(y, y), yz + dot6(y, z), zz + dot6(z, z)
        mobilities[entry.block] = max(mobilities[entry.block], dot6(x, x), dot6(y, y), dot6(z, z))
    if constraint.stiffness == 0 and xx <= 1e-10 * (yy + zz):  # No joint can press it, so nothing rubs there.
        constraint.friction, constraint.target[0] = 0.0, -1.0
        put(constraint.impulse, (0.0, 0.0, 0.0))
    least = 1e-9 * (xx + yy + zz) + 1e-100
    constraint.normal_mobility = max(xx, least)
    constraint.tangent_mobility = max((yy + zz) / 2 + math.sqrt((yy - zz) ** 2 / 4 + yz * yz), least)
    cofactors = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy, xx * zz - xz * xz, xy * xz - xx * yz
    determinant = xx * cofactors[0] + xy * cofactors[1] + xz * cofactors[2]
    scale = 1 / determinant if determinant > 1e-6 * (xx + yy + zz) ** 3 else 0.0
    put(constraint.inverse, times6(scale, (*cofactors, xx * yy - xy * xy)))


@lean_inlined
def blocks_of(pool: Pool, shape: Record) -> int:
    """How many of the system's blocks move this shape."""
    body = pool.bodies[shape.body]
    return body.blocks if body.role == AWAKE and not pool.links[shape.link].is_held else 0


@lean
def _add_pair(system: System, pool: Pool, found: Pairs, index: int, places: Array, count: int, dt: float) -> int:
    """Returns the new count of constraints."""
    pair = found.pairs[index]
    first, second = pool.shapes[pair.first], pool.shapes[pair.second]
    friction = pool.settings[second.body].friction
    if second.size < math.inf:
        friction = math.sqrt(friction * pool.settings[first.body].friction)
    for at in range(pair.start, pair.start + pair.count):
        contact, constraint = found.contacts[at], system.constraints[count]
        normal = vector(contact.normal)
        tangent = unit(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.6 else (0.0, 1.0, 0.0)))
        put(constraint.frame[0], normal)
        put(constraint.frame[1], tangent)
        put(constraint.frame[2], cross(normal, tangent))
        put(constraint.target, in_frame(constraint, vector(contact.target)))
        pressure, along, across = in_frame(constraint, times(dt, vector(contact.force)))
        pressure = max(pressure, 0.0)
        scale = min(friction * pressure / (math.sqrt(along * along + across * across) + 1e-300), 1.0)
        put(constraint.impulse, (pressure, scale * along, scale * across))
        constraint.friction, constraint.pair, constraint.contact = friction, index, at
        constraint.first = constraint.last = system.constraints[count - 1].last if count else 0
        for side in range(2):
            shape, arm = (second, vector(contact.second_arm)) if side else (first, vector(contact.first_arm))
            adds = side == 1 and first.body == second.body and constraint.last > constraint.first
            start = constraint.first if adds else constraint.last
            for k in range(blocks_of(pool, shape)):
                entry, jacobian = system.entries[start + k], pool.jacobians[pool.links[shape.link].jacobian + k].matrix
                entry.block, constraint.last = places[shape.body] + k, start + k + 1
                _add_side(constraint, entry, jacobian, arm, -1.0 if side else 1.0, adds)
        count += 1
    return count


@lean_inlined
def _law_at(body: Record, r: int) -> int:
    return body.joint_table + r * (DIRECTION + 6 * body.blocks)


@lean
def list_joint_laws(body: Record, pool: Pool, u: Array, place: int) -> bool:
    """List for `assemble` the limits that push at the body's blocks of u, from `place`. True if any is new."""
    is_new = False
    for r in range(body.joint_rows):
        law, speed = pool.work[_law_at(body, r) :], 0.0
        if not law[IS_LISTED]:
            for k in range(body.blocks):
                speed += dot6(six_at(law, DIRECTION + 6 * k), row6(u, place + k))
            if law[IMPULSE] > law[STIFFNESS] * speed:
                law[IS_LISTED], is_new = 1.0, True
    return is_new


@lean
def _add_joints(system: System, body: Record, work: Array, place: int, count: int) -> int:
    for r in range(body.joint_rows):
        law = work[_law_at(body, r) :]
        if not law[IS_LISTED]:
            continue
        constraint = system.constraints[count]
        constraint.target[0], constraint.stiffness = law[IMPULSE], law[STIFFNESS]
        constraint.lowest, constraint.highest = law[LOWEST], law[HIGHEST]
        constraint.first = constraint.last = system.constraints[count - 1].last if count else 0
        for k in range(body.blocks):
            entry, direction = system.entries[constraint.last], six_at(law, DIRECTION + 6 * k)
            if dot6(direction, direction) > 0:
                entry.block, constraint.last = place + k, constraint.last + 1
                for i in range(3):
                    put_row6(entry.jacobian, i, times6(0.0 if i else 1.0, direction))
        count += 1
    return count


@allocating
def assemble(pool: Pool, found: Pairs, members: Array, pairs: Array, places: Array, dt: float) -> System:
    """For the bodies and pairs of these indices. Each member's blocks start at its entry of `places`."""
    blocks, constraints, entries = 0, 0, 0
    for index in members:
        body = pool.bodies[index]
        blocks += body.blocks
        for r in range(body.joint_rows):
            if pool.work[_law_at(body, r) + IS_LISTED]:
                constraints, entries = constraints + 1, entries + body.blocks
    for index in pairs:
        pair = found.pairs[index]
        constraints += pair.count
        entries += pair.count * (blocks_of(pool, pool.shapes[pair.first]) + blocks_of(pool, pool.shapes[pair.second]))
    free, u = np.empty((blocks, 6)), np.empty((blocks, 6))
    system = System(np.zeros(constraints, CONSTRAINT), np.empty(entries, ENTRY), free, u, np.zeros(blocks))
    count = np.int64(0)
    for index in pairs:
        count = _add_pair(system, pool, found, index, places, count, dt)
    for index in members:
        body = pool.bodies[index]
        count = _add_joints(system, body, pool.work, places[index], count)
        for k in range(body.blocks):
            put_row6(free, places[index] + k, six(pool.blocks[body.block + k].free))
            put_row6(u, places[index] + k, six(pool.blocks[body.block + k].mean))
    for index in range(constraints):
        _set_mobility(system.constraints[index], system.entries, system.mobilities)
    for block in range(blocks):
        system.mobilities[block] = math.sqrt(system.mobilities[block])
    return system
