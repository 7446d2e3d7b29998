"""Reorders and searches liquid particles, which are the (planes, capacity, 4) array that `transfers` describes."""

from ...core.checks import Array
from ...kernels.jit import lean_kernel
from ...kernels.simd import absolute, any_lane, convert, lane, load, maximum, pack, peek, poke, store
from ...kernels.threads import threaded


@threaded()
def gather_rows(first: int, last: int, plane: Array, order: Array, result: Array) -> float:
    """result[i] = plane[order[i]], for rows of four."""
    for index in range(first, last):
        store(result, 4 * index, load(plane, 4 * peek(order, index), 4))
    return 0.0


@threaded()
def copy_rows(first: int, last: int, source: Array, result: Array) -> float:
    for index in range(first, last):
        store(result, 4 * index, load(source, 4 * index, 4))
    return 0.0


@lean_kernel
def find_within(particles: Array, box: Array, found: Array) -> int:
    """List in `found`, which has a slot for each particle, those inside the (2, 4) box. Returns how many."""
    least, most = load(box, 0, 4), load(box, 4, 4)
    count = 0
    for index in range(len(found)):
        position = load(particles, 4 * index, 4)
        if not any_lane((position < least) | (position >= most)):
            found[count] = index
            count += 1
    return count


@threaded()
def max_speed(first: int, last: int, particles: Array, min_fraction: float) -> float:
    """The greatest speed along any axis, among the particles in a fluid fraction of at least `min_fraction`."""
    peak = convert(pack((0.0, 0.0, 0.0, 0.0)), particles)
    for index in range(first, last):
        velocity = load(particles, 4 * (particles.shape[1] + index), 4)
        if lane(velocity, 3) >= min_fraction:
            peak = maximum(absolute(velocity), peak)
    return max(lane(peak, 0), lane(peak, 1), lane(peak, 2))


@threaded()
def export_plane(
    first: int, last: int, particles: Array, plane: int, birth_order: Array, matrix: Array, result: Array
) -> float:
    """Row birth_order[i] of the (n, 3) result is particle i's (x, y, z, 1) times the 4 x 4 `matrix`."""
    x, y, z, origin = load(matrix, 0, 4), load(matrix, 4, 4), load(matrix, 8, 4), load(matrix, 12, 4)
    for index in range(first, last):
        at = 4 * (plane * particles.shape[1] + index)
        row = origin + x * peek(particles, at) + y * peek(particles, at + 1) + z * peek(particles, at + 2)
        for axis in range(3):
            poke(result, 3 * birth_order[index] + axis, lane(row, axis))
    return 0.0
