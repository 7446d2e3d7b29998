"""Takes each body through the stages of a part: its prediction, the path that a solve gives it, and the end."""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import allocating, lean, lean_kernel
from ...kernels.threads import ThreadedByAddress
from ...kernels.vector import length, plus_times, row, times, vector_at
from ..memory import CONTACT_FORCE, HEAD, copy_into
from ..prediction import Forcing
from ..stepper import SAG_PER_SUBSTEP
from .ensemble import Trees, mechanism_of, memory_of
from .records import (
    ABSENT,
    ASLEEP,
    AWAKE,
    BEGIN,
    FINISH,
    NEXT_PART,
    NO_TASK,
    PLACE,
    RESTART,
    Pool,
    Record,
    Tick,
    nine,
    put,
    six,
    vector,
)
from .single_motion import commit_single, place_single, pose_single, predict_single
from .tree_motion import carry_tree, place_tree, predict_tree

MOST_PARTS = 1024


class Drivers(NamedTuple):
    trees: Trees
    fields: Array  # (L, 6) wrenches about the links' centres of mass, or empty
    snapshot: Array  # like the pool's memory; the start of the tick, for bodies past their first part


@lean
def _begin(body: Record, fields: Array, tick: Tick) -> None:
    sag = math.sqrt(length(tick.gravity) / (SAG_PER_SUBSTEP * body.size))
    body.least_parts = body.parts = int(min(max(math.ceil(tick.dt * sag), 1), MOST_PARTS))
    body.part, body.passes, body.falls_asleep = 0, 0, False
    for link in range(body.link, body.link + body.links if len(fields) else 0):
        if length(row(fields, link)) + length(vector_at(fields[link], 3)) > 0 and body.role >= ASLEEP:
            body.role, body.still_time = AWAKE, 0.0


@allocating
def _carry(body: Record, pool: Pool, trees: Trees, tick: Tick, commits: bool) -> None:
    carry_tree(body, pool.links, mechanism_of(trees, body).tree, memory_of(pool.memory, body), tick, commits)


@lean
def _hold(body: Record, pool: Pool, trees: Trees, tick: Tick, commits: bool) -> None:
    """Set the path of a body that is not solved; or else take that path."""
    if body.is_single and body.role == ASLEEP:
        link = pool.links[body.link]
        pose_single(body, link, pool.memory)
        put(link.end_rotation, nine(link.rotation))
        for d in range(3):
            link.move[d] = link.turn[d] = body.move[d] = 0.0
    else:
        _carry(body, pool, trees, tick, commits)
    for index in range(body.link, body.link + body.links):
        put(pool.links[index].twist, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    for d in range(3 if commits else 0):
        pool.memory[body.memory + CONTACT_FORCE + d] = 0.0


@allocating
def _predict_tree(body: Record, pool: Pool, trees: Trees, forcing: Forcing, fields: Array) -> None:
    predict_tree(body, pool, mechanism_of(trees, body), memory_of(pool.memory, body), forcing, fields)


@lean
def _predict(body: Record, settings: Record, pool: Pool, drivers: Drivers, tick: Tick) -> None:
    dt, own = tick.dt / body.parts, pool.memory[body.memory : body.memory_end]
    fields = drivers.fields[body.link : body.link + body.links]
    acceleration = plus_times(times(settings.gravity_factor, tick.gravity), 1 / body.mass, vector(settings.force))
    put(body.carried, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    if body.is_single:
        link, torque, body.joint_rows = pool.links[body.link], (0.0, 0.0, 0.0), 0
        if len(fields):
            torque, acceleration = row(fields, 0), plus_times(acceleration, 1 / body.mass, vector_at(fields[0], 3))
        pose_single(body, link, pool.memory)
        jacobian = pool.jacobians[link.jacobian].matrix
        predict_single(body, link, pool.blocks[body.block], jacobian, own, acceleration, torque, dt)
    else:
        share = (tick.end - tick.start) / body.parts
        start = tick.start + share * body.part
        forcing = Forcing(acceleration, tick.gravity, dt, tick.step, start, start + share)
        _predict_tree(body, pool, drivers.trees, forcing, fields)
    body.is_supported = length(vector_at(own, CONTACT_FORCE)) > 0
    body.is_flying, body.is_new, body.passes = not body.is_supported, True, 0
    for index in range(body.block, body.block + body.blocks):
        block = pool.blocks[index]
        put(block.guess, six(block.start) if body.is_supported else six(block.free))
        put(block.mean, six(block.guess))


@allocating
def _place_tree(body: Record, pool: Pool, trees: Trees, dt: float, commits: bool) -> None:
    place_tree(body, pool, mechanism_of(trees, body), dt, commits)


@lean
def _place(body: Record, pool: Pool, trees: Trees, tick: Tick, commits: bool) -> None:
    dt, own = tick.dt / body.parts, pool.memory[body.memory : body.memory_end]
    if not body.is_single:
        _place_tree(body, pool, trees, dt, commits)
    elif commits:
        commit_single(body, pool.links[body.link], pool.blocks[body.block], own)
    else:
        place_single(body, pool.links[body.link], pool.blocks[body.block], dt)
    if commits:
        put(own[CONTACT_FORCE:], times(1 / dt, vector(body.impulse)))
        for i in range(body.velocities):
            own[HEAD + 3 * body.velocities + i] = 0.0
            if body.falls_asleep:
                own[HEAD + i] = 0.0


@ThreadedByAddress
@lean_kernel
def move_bodies(first: int, last: int, pool: Pool, drivers: Drivers, tick: Tick, common_task: int) -> float:
    """Do the `common_task` to each body, or if there is none, its own."""
    for index in range(first, last):
        body = pool.bodies[index]
        task, body.task = common_task or body.task, NO_TASK
        if task == NO_TASK or body.role == ABSENT:
            continue
        own, saved = pool.memory[body.memory : body.memory_end], drivers.snapshot[body.memory : body.memory_end]
        if task == BEGIN:
            _begin(body, drivers.fields, tick)
        if body.role != AWAKE:
            if task == BEGIN or body.role != ASLEEP:
                _hold(body, pool, drivers.trees, tick, task == FINISH)
            continue
        if task == NEXT_PART and body.part == 0:
            copy_into(saved, own)
        if task == RESTART and body.part > 0:
            copy_into(own, saved)
            body.part = 0
        commits = task >= NEXT_PART
        if commits:
            _place(body, pool, drivers.trees, tick, commits)
            body.part, body.has_moved = body.part + 1, True
        if task == FINISH:
            body.role = ASLEEP if body.falls_asleep else AWAKE
            continue
        if task != PLACE:
            _predict(body, pool.settings[index], pool, drivers, tick)
        _place(body, pool, drivers.trees, tick, np.bool_(False))
    return 0.0
