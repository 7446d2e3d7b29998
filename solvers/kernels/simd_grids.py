"""SIMD for dense grids: runs of cells along x, trilinear sampling, and 3-vectors held in four lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..core.checks import Array
from ..core.lane_counts import LANES
from .jit import inlined
from .simd import floor, lane, permutation
from .simd_type import INDEX, Vector, address_of, shuffled

doubled = permutation(lambda lanes: (k // 2 for k in range(2 * lanes)))
_yzx = permutation(lambda _: (1, 2, 0, 3))


@intrinsic
def flat_indices(_: Any, rows: Any, columns: Any, width: Any) -> Any:
    """rows · width + columns as whole numbers, which pass what a float32 can hold."""
    result = Vector(types.int32, rows.lanes)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = context.get_value_type(result)
        single = builder.insert_element(ir.Constant(kind, ir.Undefined), builder.trunc(arguments[2], INDEX), INDEX(0))
        starts = builder.mul(builder.fptosi(arguments[0], kind), shuffled(builder, single, single, [0] * rows.lanes))
        return builder.add(starts, builder.fptosi(arguments[1], kind))

    return result(rows, columns, types.int64), generate


@intrinsic
def gather_pairs(_: Any, array: Any, indices: Any, offset: Any) -> Any:
    """The values at flat `indices` + `offset`, and the values after them. A pair costs one load."""
    result = types.UniTuple(Vector(array.dtype, indices.lanes), 2)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        scalar, word = context.get_value_type(array.dtype), ir.IntType(2 * array.dtype.bitwidth)
        words = ir.Constant(ir.VectorType(word, indices.lanes), ir.Undefined)
        shifted = builder.gep(source.data, [arguments[2]])
        for k in range(indices.lanes):
            index = builder.zext(builder.extract_element(arguments[1], INDEX(k)), arguments[2].type)
            if context.enable_boundscheck:
                last = builder.add(builder.add(index, arguments[2]), index.type(1))
                cgutils.do_boundscheck(context, builder, last, source.nitems)
            address = builder.bitcast(builder.gep(shifted, [index]), word.as_pointer())
            words = builder.insert_element(words, builder.load(address, align=4), INDEX(k))
        mixed = builder.bitcast(words, ir.VectorType(scalar, 2 * indices.lanes))
        halves = [shuffled(builder, mixed, mixed, range(k, 2 * indices.lanes, 2)) for k in (0, 1)]
        return context.make_tuple(builder, result, halves)

    return result(array, indices, types.int64), generate


@intrinsic
def run_at(_: Any, array: Any, start: Any) -> Any:
    """The run of cells from flat index `start`."""
    result = Vector(array.dtype, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = address_of(context, builder, signature, arguments, result)
        return builder.load(address, align=array.dtype.bitwidth // 8)

    return result(array, types.int64), generate


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A run of zeros in the precision of `array`."""
    result = Vector(array.dtype, LANES)
    return result(array), lambda context, *_: ir.Constant(context.get_value_type(result), None)


@inlined
def strides(field: Array) -> tuple[int, int, int, int]:
    """The flat steps of a field along x, y and z, and from plane to plane."""
    row = field.shape[3]
    return row // row, row, row * field.shape[2], row * field.shape[2] * field.shape[1]


@inlined
def corners(field: Array, planes: Any, x: Any, y: Any, z: Any) -> Any:
    """For each lane, the eight values of its plane around a position in nodes (x fastest), and the place among them."""
    i, j, k = floor(x), floor(y), floor(z)
    _, row, slab, _ = strides(field)
    first = flat_indices((planes * float(field.shape[1]) + k) * float(field.shape[2]) + j, i, row)
    a, b = gather_pairs(field, first, 0)
    c, d = gather_pairs(field, first, row)
    e, f = gather_pairs(field, first, slab)
    g, h = gather_pairs(field, first, slab + row)
    return (a, b, c, d, e, f, g, h), (x - i, y - j, z - k)


@inlined
def trilinear(values: Any, place: Any) -> Any:
    """The interpolant, and its derivatives by x, y, z, xy, xz, yz and xyz. What goes unused is compiled away."""
    a, b, c, d, e, f, g, h = values
    x, y, z = place
    ab, cd, ef, gh = b - a, d - c, f - e, h - g
    a, c, e, g = a + x * ab, c + x * cd, e + x * ef, g + x * gh
    low_y, high_y, low_xy, high_xy = c - a, g - e, cd - ab, gh - ef
    low, high, low_x, high_x = a + y * low_y, e + y * high_y, ab + y * low_xy, ef + y * high_xy
    by_z, by_xz, by_yz, by_xyz = high - low, high_x - low_x, high_y - low_y, high_xy - low_xy
    return low + z * by_z, low_x + z * by_xz, low_y + z * by_yz, by_z, low_xy + z * by_xyz, by_xz, by_yz, by_xyz


@inlined
def quad_dot(a: Any, b: Any) -> Any:
    """Of four-lane vectors, over x, y and z."""
    product = a * b
    return lane(product, 0) + lane(product, 1) + lane(product, 2)


@inlined
def quad_cross(a: Any, b: Any) -> Any:
    return _yzx(a * _yzx(b) - _yzx(a) * b)
