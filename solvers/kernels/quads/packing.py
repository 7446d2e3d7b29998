"""A 3 × 3 matrix in a quad of float32 lanes: nine whole numbers of ten bits, and the step that they count.

Each entry is then within a thousandth of the largest. Lane i holds row i, and lane 3 the step. Zeros stay zeros, and
no lane is ever a NaN, but only `unpack_columns` makes sense of the first three.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ...core.checks import Array
from ..jit import inlined
from ..simd import absolute, constant, floor, maximum, select
from .lanes import in_each_quad, largest_of_three, quad_w

_BITS = 10
_MOST = 2 ** (_BITS - 1) - 1
_last_lane = constant((0, 0, 0, 1))


def _words(value: int, like: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), like.lanes), [value] * like.lanes)


@intrinsic
def _join(_: Any, first: Any, second: Any, third: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, columns: Any) -> Any:
        joined = _words(0, first)
        for place, column in enumerate(columns):
            field = builder.and_(builder.fptosi(column, joined.type), _words(2**_BITS - 1, first))
            joined = builder.or_(joined, builder.shl(field, _words(_BITS * place, first)))
        return builder.bitcast(joined, columns[0].type)

    return first(first, second, third), generate


@intrinsic
def _split(_: Any, joined: Any) -> Any:
    result = types.UniTuple(joined, 3)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[0], _words(0, joined).type)
        raised = (builder.shl(words, _words(32 - _BITS * (place + 1), joined)) for place in range(3))
        columns = [builder.sitofp(builder.ashr(each, _words(32 - _BITS, joined)), arguments[0].type) for each in raised]
        return context.make_tuple(builder, result, columns)

    return result(joined), generate


@inlined
def pack_columns(x: Any, y: Any, z: Any) -> Any:
    """From three columns. The last lane of each of their quads is dropped."""
    sizes = maximum(maximum(absolute(x), absolute(y)), absolute(z))
    step = largest_of_three(sizes) * (1 / _MOST)
    per_step = 1.0 / maximum(step, 1e-30)
    joined = _join(floor(x * per_step + 0.5), floor(y * per_step + 0.5), floor(z * per_step + 0.5))
    return select(in_each_quad(_last_lane(), x) > 0.0, step, joined)


@inlined
def unpack_columns(packed: Any) -> Any:
    """The three columns. Their last lanes mean nothing."""
    (x, y, z), step = _split(packed), quad_w(packed)
    return x * step, y * step, z * step


def packed_rows(columns: Array) -> Array:
    """`pack_columns` for NumPy: (n, 4) float32 from (3, n, 3) columns."""
    packed = np.empty((columns.shape[1], 4), np.float32)
    packed[:, 3] = np.abs(columns).max(axis=(0, 2)) / _MOST
    fields = np.rint(columns / np.maximum(packed[:, 3:], 1e-30)).astype(np.int32) & (2**_BITS - 1)
    packed.view(np.int32)[:, :3] = fields[0] | fields[1] << _BITS | fields[2] << 2 * _BITS
    return packed
