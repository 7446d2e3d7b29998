"""Sixteen float32 lanes, read either as one value of 16 particles or as the four *quads* of 4 grid nodes in a row."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..core.lane_counts import TILE
from .jit import inlined
from .simd import clamp, constant, floor, lane, load, maximum, pair_permutation, permutation, select, store
from .simd_type import INDEX, Vector

_INTS = ir.VectorType(INDEX, TILE)
_FLOATS = Vector(types.float32, TILE)


def per_node(*values: float) -> Any:
    return constant(value for value in values for _ in range(4))


lane_numbers = constant(range(TILE))
zeros = constant([0] * TILE)
_zip_low = pair_permutation(k // 2 + TILE * (k % 2) for k in range(TILE))
_zip_high = pair_permutation(8 + k // 2 + TILE * (k % 2) for k in range(TILE))
_evens, _odds = pair_permutation(range(0, 32, 2)), pair_permutation(range(1, 32, 2))
_quad_0, _quad_1, _quad_2 = (pair_permutation(range(4 * k, 4 * k + 4)) for k in range(3))
repeat_quad = permutation(lambda _: (k % 4 for k in range(TILE)))
broadcast_w = permutation(lambda lanes: (k | 3 for k in range(lanes)))
"""Each quad filled with its last value."""


@intrinsic
def flagged_nodes(_: Any, word: Any) -> Any:
    """The mask of the first three nodes of a row, from the lowest three bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = ir.Constant(_INTS, None)
        first = builder.insert_element(blank, arguments[0], INDEX(0))
        tests = ir.Constant(_INTS, [(1 << k // 4) & 7 for k in range(TILE)])
        return builder.icmp_unsigned("!=", builder.and_(builder.shuffle_vector(first, blank, blank), tests), blank)

    return Vector(types.boolean, TILE)(types.int32), generate


@intrinsic
def _split_float(_: Any, vector: Any) -> Any:
    """The binary exponent of positive numbers, and what is left of them, from √½ to √2."""
    pair = types.UniTuple(_FLOATS, 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, shift = arguments[0].type, ir.Constant(_INTS, [23] * TILE)
        word = builder.bitcast(arguments[0], _INTS)
        exponent = builder.ashr(builder.sub(word, ir.Constant(_INTS, [0x3F3504F3] * TILE)), shift)
        rest = builder.bitcast(builder.sub(word, builder.shl(exponent, shift)), kind)
        return context.make_tuple(builder, pair, [builder.sitofp(exponent, kind), rest])

    return pair(vector), generate


@intrinsic
def _power_of_two(_: Any, whole: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], _INTS), ir.Constant(_INTS, [127] * TILE))
        return builder.bitcast(builder.shl(biased, ir.Constant(_INTS, [23] * TILE)), arguments[0].type)

    return _FLOATS(whole), generate


@inlined
def log(value: Any) -> Any:
    exponent, rest = _split_float(value)
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    return exponent * 0.6931471805599453 + ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@inlined
def exp(value: Any) -> Any:
    value = clamp(value, -60.0, 60.0)
    whole = floor(value * 1.4426950408889634 + 0.5)
    x = value - whole * 0.6931471805599453
    series = 1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    return series * _power_of_two(whole)


@inlined
def lane_max(vector: Any) -> Any:
    for _ in range(4):
        vector = maximum(_evens(vector, vector), _odds(vector, vector))
    return lane(vector, 0)


@inlined
def first_lanes(count: int) -> Any:
    return lane_numbers() < count


@inlined
def zero_tail(count: int, vector: Any) -> Any:
    """Zero past the first `count` lanes."""
    return select(first_lanes(count), vector, 0.0)


@inlined
def load_triple(array: Any, start: int) -> Any:
    return load(array, start, 16), load(array, start + 16, 16), load(array, start + 32, 16)


@inlined
def store_triple(array: Any, start: int, triple: Any) -> None:
    store(array, start, triple[0])
    store(array, start + 16, triple[1])
    store(array, start + 32, triple[2])


@inlined
def store_quads(array: Any, start: int, x: Any, y: Any, z: Any, w: Any) -> None:
    """Write (x, y, z, w) of each lane in turn."""
    low_xz, low_yw, high_xz, high_yw = _zip_low(x, z), _zip_low(y, w), _zip_high(x, z), _zip_high(y, w)
    store(array, start, _zip_low(low_xz, low_yw))
    store(array, start + 16, _zip_high(low_xz, low_yw))
    store(array, start + 32, _zip_low(high_xz, high_yw))
    store(array, start + 48, _zip_high(high_xz, high_yw))


@inlined
def load_quads(array: Any, start: int) -> Any:
    """The x, y and z of 16 quads."""
    a, b, c = load_triple(array, start)
    d = load(array, start + 48, 16)
    low_xz, high_xz = _evens(a, b), _evens(c, d)
    return _evens(low_xz, high_xz), _evens(_odds(a, b), _odds(c, d)), _odds(low_xz, high_xz)


@inlined
def three_quads(row: Any) -> Any:
    return _quad_0(row, row), _quad_1(row, row), _quad_2(row, row)
