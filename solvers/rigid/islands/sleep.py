"""Puts still islands to sleep, and notices the edits that must wake them."""

import math
from typing import Any

import numpy as np

from ...core.checks import Array
from ...kernels.jit import allocating, kernel, lean, lean_inlined
from ...kernels.vector import Vector, length, vector_at
from ..drives import MODES, START_TARGETS, TARGETS, VELOCITY_CONTROL
from ..memory import HAS_TARGET, HEAD, IS_GRABBED, VELOCITY_ROWS
from .ensemble import memory_of
from .records import ABSENT, ASLEEP, AWAKE, PRESCRIBED, Pool, Record, Tick, vector
from .response.clusters import REST_TOLERANCE

SLEEP_TIME = 0.5  # s, for which every body of an island must have been still
# These are at a size of 1 m, and go as the root of the size.
_STILL_SPEED, _TREMBLING_SPEED = 1e-4, 1e-3  # m/s
_STILL_DRIFT = 3e-5  # m
_CREEP = 4.0  # times the tolerance of its solve; a body in a heap may go so fast from that error alone
_MOST_GROWTH = 1.5  # of its speed in that time; more may be the start of a fall


@lean_inlined
def _mixed_with(fingerprint: int, word: Any) -> int:
    fingerprint = (fingerprint ^ word) * 0x5851F42D4C957F2D
    return fingerprint ^ fingerprint >> 29


@lean_inlined
def _mixed(fingerprint: int, words: Array) -> int:
    for word in words:
        fingerprint = _mixed_with(fingerprint, word)
    return fingerprint


@allocating
def _fingerprints(body: Record, pool: Pool, settings: Array, tick: Tick) -> tuple[int, int]:
    """Hashes of all that a body's motion depends on but other bodies, and of its positions alone."""
    words, fingerprint = pool.memory[body.memory : body.memory_end].view(np.int64), np.int64(1)
    fingerprint = _mixed(_mixed(fingerprint, settings), words)
    for value in (*tick.gravity, tick.tolerance):
        fingerprint = _mixed_with(fingerprint, np.float64(value).view(np.int64))
    if not body.links:
        return fingerprint, body.pose_fingerprint
    first = HEAD + VELOCITY_ROWS * body.velocities
    return fingerprint, _mixed(np.int64(1), words[first : first + 4 * body.links + 4])


@lean
def _is_loaded(payload: Array) -> bool:
    total = 0.0
    for link in range(len(payload)):
        for i in range(payload.shape[1]):
            total += abs(payload[link, i])
    return total != 0


@kernel
def take_in(pool: Pool, settings: Array, tick: Tick) -> None:
    """Give each body its role for one of the world's substeps. `settings` has the bits of the pool's, as int64."""
    for index in range(len(pool.bodies)):
        body = pool.bodies[index]
        fingerprint, pose = _fingerprints(body, pool, settings[index], tick)
        body.is_edited |= fingerprint != body.fingerprint
        body.is_placed |= pose != body.pose_fingerprint
        body.has_moved = body.is_new = False
        for d in range(3):
            body.swept_box[d], body.swept_box[3 + d] = math.inf, -math.inf
        if not body.is_taken:
            body.role = ABSENT
        elif not pool.settings[index].active:
            body.role, body.has_moved = PRESCRIBED, True
        elif body.role != ASLEEP or body.is_edited:
            body.role, body.still_time = AWAKE, 0.0 if body.is_edited or body.role != AWAKE else body.still_time
        if body.links:
            memory = memory_of(pool.memory, body)
            is_plain = not (memory.head[IS_GRABBED] or memory.head[HAS_TARGET] or _is_loaded(memory.payload))
            body.is_single, body.is_driven = is_plain and body.whitening[0] != 0, memory.head[HAS_TARGET] != 0
            for dof in range(body.dofs):
                drive = memory.drives[:, dof]
                body.is_driven |= drive[TARGETS] != (0.0 if drive[MODES] == VELOCITY_CONTROL else drive[START_TARGETS])


@kernel
def seal(pool: Pool, settings: Array, tick: Tick) -> int:
    """Note how a substep has left the bodies that it took. Gives the most parts in the last tick."""
    parts = 1
    for index in range(len(pool.bodies)):
        body = pool.bodies[index]
        if body.is_taken:
            body.fingerprint, body.pose_fingerprint = _fingerprints(body, pool, settings[index], tick)
            parts = max(parts, body.parts if body.role == AWAKE else 1)
    return parts


@lean_inlined
def _cover(box: Array, lower: Vector, upper: Vector) -> None:
    for d in range(3):
        box[d], box[3 + d] = min(box[d], lower[d]), max(box[3 + d], upper[d])


@lean_inlined
def _time_stillness(body: Record, links: Array, tick: Tick) -> None:
    speed, scale, drift = 0.0, tick.tolerance * math.sqrt(body.size), body.still_drift
    for index in range(body.link, body.link + body.links):
        speed = max(speed, length(vector(links[index].move)) + body.size * length(vector(links[index].turn)))
    speed *= body.parts / tick.dt
    for d in range(3):
        drift[d] = (drift[d] if body.still_time else 0.0) + body.parts * links[body.link].turn[d]
        drift[3 + d] = (drift[3 + d] if body.still_time else 0.0) + body.parts * body.move[d]
    if length(vector(body.impulse)) > 0:
        # The top of a stack trembles with the errors of all the solves below, but gets nowhere.
        most = max(_STILL_DRIFT * scale, _CREEP * body.rest_tolerance * max(body.still_time, SLEEP_TIME))
        is_still = body.size * length(vector(drift)) + length(vector_at(drift, 3)) <= most
        is_still &= speed <= (_STILL_SPEED if body.dofs else _TREMBLING_SPEED) * scale
    elif body.fixed_dofs:
        is_still = speed <= min(_STILL_SPEED * scale, _MOST_GROWTH * body.still_speed + 10 * REST_TOLERANCE * scale)
    else:
        is_still = speed == 0
    if is_still and not body.is_driven:
        body.still_time += tick.dt
    else:
        body.still_time, body.still_speed = 0.0, speed


@allocating
def end_tick(pool: Pool, pairs: Array, tick: Tick) -> tuple[bool, bool]:
    """Choose the islands that fall asleep. Gives whether there is a fault to report, and whether nothing moved."""
    bodies, is_faulty, is_at_rest = pool.bodies, False, True
    is_restless = np.zeros(len(bodies), np.bool_)
    for index in range(len(bodies)):
        body = bodies[index]
        if body.role == AWAKE:
            _time_stillness(body, pool.links, tick)
            is_restless[body.island] |= body.still_time < SLEEP_TIME
        if body.role != ABSENT:
            is_faulty, is_at_rest = (
                is_faulty or body.fault > 0,
                is_at_rest and body.role != AWAKE and not body.is_moving,
            )
            _cover(body.swept_box, vector(body.origin), vector(body.origin))
            body.is_edited = body.is_placed = False
        for shape in range(body.shape, body.shape_end):
            _cover(body.swept_box, vector(pool.shapes[shape].box), vector(pool.shapes[shape].box[3:]))
    for index in range(len(bodies)):
        body = bodies[index]
        body.falls_asleep = body.role == AWAKE and not is_restless[body.island]
    for index in range(len(pairs)):
        is_faulty = is_faulty or pairs[index].fault > 0
    return is_faulty, is_at_rest
