"""The SIMD vector as a Numba type, its operators, and what intrinsics on it are written with.

A vector takes + - * / and comparisons with its like or with a scalar; comparisons give masks, which take `&` and `|`.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .jit import FAST_MATH, Helper

_FLAGS = tuple(sorted(FAST_MATH))
_INLINED = {"forceinline": True, "pipeline_class": Helper}
INDEX = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, scalar: Any, lanes: int) -> None:
        self.scalar, self.lanes = scalar, lanes
        # Numba interns types by class and name; the module tells two installed copies apart.
        super().__init__(name=f"{__name__}.{scalar}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        scalar = manager.lookup(vector.scalar).get_value_type()
        super().__init__(manager, vector, ir.VectorType(scalar, vector.lanes))


def broadcast(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, source, vector.scalar), INDEX(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INDEX, vector.lanes), None))


def common_type(*operands: Any) -> Vector | None:
    vectors = {kind for kind in operands if isinstance(kind, Vector)}
    fitting = all(isinstance(kind, Vector | types.Number) for kind in operands)
    return vectors.pop() if fitting and len(vectors) == 1 else None


def shuffled(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    """Picks lanes from two vectors laid end to end."""
    picks = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(picks)), picks))


def address_of(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), context.get_value_type(vector).as_pointer())


def binary_intrinsic(emit: Callable[[Any, Any, Any], Any], *, gives_mask: bool = False) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = common_type(left, right)
        if vector is None:
            return None

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = [broadcast(context, builder, arguments[k], signature.args[k], vector) for k in (0, 1)]
            return emit(builder, *operands)

        return (Vector(types.boolean, vector.lanes) if gives_mask else vector)(left, right), generate

    return apply


def _define(operators: tuple[Any, ...], apply: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if common_type(left, right) else None

    for symbol in operators:
        overload(symbol, jit_options=_INLINED, strict=False)(choose)


def _arithmetic(instruction: str) -> Any:
    return binary_intrinsic(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))


def _comparison(symbol: str) -> Any:
    return binary_intrinsic(lambda builder, a, b: builder.fcmp_ordered(symbol, a, b), gives_mask=True)


_define((operator.add, operator.iadd), _arithmetic("fadd"))
_define((operator.sub, operator.isub), _arithmetic("fsub"))
_define((operator.mul, operator.imul), _arithmetic("fmul"))
_define((operator.truediv, operator.itruediv), _arithmetic("fdiv"))
_define((operator.and_,), binary_intrinsic(lambda builder, a, b: builder.and_(a, b)))
_define((operator.or_,), binary_intrinsic(lambda builder, a, b: builder.or_(a, b)))
for _symbol, _operator in {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}.items():
    _define((_operator,), _comparison(_symbol))


@overload(operator.neg, jit_options=_INLINED, strict=False)
def _negate(vector: Any) -> Any:
    return (lambda vector: 0.0 - vector) if isinstance(vector, Vector) else None
