"""Loads, shuffles and scatters vectors of `QUADS` quads."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...core.checks import Array
from ..jit import inlined
from ..simd import constant, lane, load, maximum, pack, permutation
from ..simd_type import INDEX, Vector, address_of, shuffled

QUADS = 4
WIDTH = 4 * QUADS


def _spreading(own: int) -> Any:
    return permutation(lambda lanes: (k - k % 4 + own for k in range(lanes)))


quad_x, quad_y, quad_z, quad_w = map(_spreading, range(4))
"""Each fills every quad with one of its own lanes."""
quad_numbers = constant(i // 4 for i in range(WIDTH))


@intrinsic
def in_each_quad(_: Any, quad: Any, like: Any) -> Any:
    """A four-lane vector, repeated to the width of `like`."""
    picks = [k % 4 for k in range(like.lanes)]
    return like(quad, like), lambda _, builder, __, given: shuffled(builder, given[0], given[0], picks)


@intrinsic
def gather_quads(_: Any, array: Any, offset: Any, rows: Any, first: Any, last: Any) -> Any:
    """The rows of four that rows[first:] name, counted from flat index `offset`. None past rows[last] is read."""
    result, quad = Vector(array.dtype, WIDTH), Vector(array.dtype, 4)
    row_signature, quad_signature = types.void(rows, types.int64), types.void(array, types.int64)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source, start, indices, place, end = arguments
        parts = []
        for k in range(QUADS):
            slot = builder.add(place, place.type(k))
            slot = builder.select(builder.icmp_signed("<", slot, end), slot, end)
            address = address_of(context, builder, row_signature, (indices, slot), Vector(rows.dtype, 1))
            row = builder.sext(builder.extract_element(builder.load(address, align=4), INDEX(0)), start.type)
            at = builder.add(start, builder.mul(row, row.type(4)))
            parts.append(builder.load(address_of(context, builder, quad_signature, (source, at), quad), align=4))
        while len(parts) > 1:
            picks = range(2 * parts[0].type.count)
            parts = [shuffled(builder, *pair, picks) for pair in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return result(array, types.int64, rows, types.int64, types.int64), generate


@intrinsic
def add_to_rows(_: Any, array: Any, indices: Any, offset: Any, columns: Any) -> Any:
    """For each lane i, add that lane of the four `columns` to a row of the (n, 4, 4) `array`.

    The row is [indices[i] + offset, i % 4].
    """
    quad, signature = Vector(array.dtype, 4), types.void(array, types.int64)
    lanes = indices.lanes

    def zipped(builder: Any, first: Any, second: Any, pattern: tuple[int, ...]) -> Any:
        picks = (start + pick % 4 + lanes * (pick // 4) for start in range(0, lanes, 4) for pick in pattern)
        return shuffled(builder, first, second, picks)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        a, b, c, d = cgutils.unpack_tuple(builder, arguments[3])
        word = ir.IntType(64)
        for half, pattern in enumerate(((0, 4, 1, 5), (2, 6, 3, 7))):
            pairs = zipped(builder, a, b, pattern), zipped(builder, c, d, pattern)
            for row, picks in enumerate(((0, 1, 4, 5), (2, 3, 6, 7)), 2 * half):
                rows = zipped(builder, *pairs, picks)
                for start in range(0, lanes, 4):
                    index = builder.zext(builder.extract_element(arguments[1], INDEX(start + row)), word)
                    at = builder.add(builder.mul(builder.add(index, arguments[2]), word(16)), word(4 * row))
                    address = address_of(context, builder, signature, (arguments[0], at), quad)
                    part = shuffled(builder, rows, rows, range(start, start + 4))
                    builder.store(builder.fadd(builder.load(address, align=4), part), address, align=4)
        return context.get_dummy_value()

    return types.void(array, indices, types.int64, columns), generate


@inlined
def load_quads(array: Array, start: int) -> Any:
    return load(array, start, WIDTH)


@inlined
def quad_at(vector: Any, number: int) -> Any:
    at = 4 * number
    return pack((lane(vector, at), lane(vector, at + 1), lane(vector, at + 2), lane(vector, at + 3)))


@inlined
def largest_of_three(vector: Any) -> Any:
    """Fills each quad with the largest of its x, y and z."""
    return maximum(maximum(quad_x(vector), quad_y(vector)), quad_z(vector))
