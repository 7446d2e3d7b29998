"""Threads a large kernel without compiling it again.

`threaded` copies its kernel into the parallel loop. That takes three times as long as compiling the kernel, and the
copy may round differently. Here the loop calls the one compiled kernel through its address, so a result has the same
bits however many chunks there are.
"""

from functools import cached_property
from typing import Any

import numba
from numba.core import types
from numba.extending import intrinsic

from ..core.checks import Array
from .fixed_types import FixedTypes
from .threads import threaded


class ThreadedByAddress:
    """A compiled `ChunkKernel`, called as a `Threaded` is, on the terms of `FixedTypes`."""

    def __init__(self, compiled: Any) -> None:
        self.serial, self._fixed = compiled, FixedTypes(compiled)

    @cached_property
    def _address(self) -> int:
        (result,) = self.serial.overloads.values()
        return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)

    def __call__(self, edges: Array, *arguments: Any) -> list[float]:
        if len(edges) == 2 or numba.config.NUMBA_NUM_THREADS == 1 or numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return [self._fixed.call(edges.item(0), edges.item(-1), *arguments)]
        if not self.serial.overloads:
            self._fixed.call(0, 0, *arguments)
        return _relay(edges, self._address, arguments)


@intrinsic
def _call_at(_: Any, address: Any, first: Any, last: Any, arguments: Any) -> Any:
    kinds = (types.int64, types.int64, *arguments)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(types.float64, kinds).as_pointer())
        given = [values[1], values[2], *(builder.extract_value(values[3], k) for k in range(len(arguments)))]
        status, result = convention.call_function(builder, function, types.float64, kinds, given)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    return types.float64(types.int64, types.int64, types.int64, arguments), generate


@threaded(least_chunks=2)
def _relay(first: int, last: int, address: int, arguments: Any) -> float:
    return _call_at(address, first, last, arguments)
