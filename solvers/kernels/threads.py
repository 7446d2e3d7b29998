"""The one way to thread a loop. Its chunks depend on the work alone, so results do not depend on the threads."""

from collections.abc import Callable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from ..core.checks import Array
from .fixed_types import FixedTypes
from .jit import kernel, lean_inlined, lean_kernel, parallel_kernel

ChunkKernel = Callable[..., float]
"""`function(first, last, *arguments)` works on the items from `first` up to `last`, and gives a number."""

_chunk_kernel: Any = None


class Threaded:
    """A compiled `ChunkKernel`. A call takes the (chunks + 1,) int64 edges of the chunks, and gives their numbers.

    Fewer than `least_chunks` run as one, on the calling thread, and give one number. The parallel loop is compiled
    only once a scene is large enough to need it. An array that the kernel writes is passed only once.
    """

    def __init__(self, function: ChunkKernel, *, least_chunks: int, allocates: bool, fixed_types: bool) -> None:
        self.serial = (kernel if allocates else lean_kernel)(function)
        self._least_chunks = least_chunks
        # Each kernel gets a copy of the loop that names it as a global, since only such a call can be cached.
        names = globals() | {"__name__": function.__module__, "_chunk_kernel": self.serial}
        loop = FunctionType(_each_chunk.__code__, names)
        loop.__name__ = loop.__qualname__ = f"{function.__name__}_in_threads"
        self._parallel = parallel_kernel(loop)
        self._fixed = FixedTypes(self._parallel) if fixed_types else None
        self._fixed_serial = FixedTypes(self.serial) if fixed_types else None

    def __call__(self, edges: Array, *arguments: Any) -> list[float]:
        if len(edges) <= self._least_chunks:
            return [(self._fixed_serial.call if self._fixed_serial else self.serial)(edges[0], edges[-1], *arguments)]
        results = np.empty(len(edges) - 1)
        (self._fixed.call if self._fixed else self._parallel)(edges, results, arguments)
        return results.tolist()


def threaded(
    *, least_chunks: int = 4, allocates: bool = False, fixed_types: bool = False
) -> Callable[[ChunkKernel], Threaded]:
    """Makes a function `Threaded`. Its arguments may be named tuples; with `allocates` it may make arrays.

    `fixed_types` makes each call cheaper, on the terms of `FixedTypes`.
    """
    return partial(Threaded, least_chunks=least_chunks, allocates=allocates, fixed_types=fixed_types)


def even_edges(count: int, size: int) -> Array:
    """The edges of chunks of `size` items."""
    return np.append(np.arange(0, max(count, 1), size, dtype=np.int64), count)


def _each_chunk(edges: Array, results: Array, arguments: Any) -> None:
    # Numba hands a parallel loop flat tuples only. It then also tells LLVM that their arrays do not overlap.
    nesting, leaves = _nesting_of(arguments), _flatten(arguments)
    for chunk in numba.prange(len(results)):  # type: ignore[attr-defined]
        results[chunk] = _chunk_kernel(edges[chunk], edges[chunk + 1], *_unflatten(nesting, leaves))


class _Nesting(types.Opaque):
    """Carries the type of a nested tuple, and no value."""

    def __init__(self, nested: Any) -> None:
        self.nested = nested
        super().__init__(name=f"{__name__}.Nesting({nested})")

    @property
    def key(self) -> Any:
        return self.nested


register_model(_Nesting)(models.OpaqueModel)


@intrinsic
def _nesting_of(_: Any, nested: Any) -> Any:
    return _Nesting(nested)(nested), lambda context, *_: context.get_dummy_value()


def _leaf_types(kind: Any) -> list[Any]:
    return [leaf for item in kind for leaf in _leaf_types(item)] if isinstance(kind, types.BaseTuple) else [kind]


@intrinsic
def _flatten(_: Any, nested: Any) -> Any:
    """Its arrays are borrowed from the caller, so no thread waits on a lock to count references to them."""
    flat = types.BaseTuple.from_types(_leaf_types(nested))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def leaves(kind: Any, value: Any) -> Iterator[Any]:
            if isinstance(kind, types.BaseTuple):
                for item in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
                    yield from leaves(*item)
            elif isinstance(kind, types.Array):
                view = context.make_array(kind)(context, builder, value)
                view.meminfo = view.meminfo.type(None)
                yield view._getvalue()
            else:
                yield value

        return context.make_tuple(builder, flat, list(leaves(nested, arguments[0])))

    return flat(nested), generate


@intrinsic
def _unflatten(_: Any, nesting: Any, flat: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        leaves = iter(cgutils.unpack_tuple(builder, arguments[1]))

        def build(kind: Any) -> Any:
            is_tuple = isinstance(kind, types.BaseTuple)
            return context.make_tuple(builder, kind, [build(item) for item in kind]) if is_tuple else next(leaves)

        return build(nesting.nested)

    return nesting.nested(nesting, flat), generate


@lean_inlined
def borrowed(nested: Any) -> Any:
    """The same tuples, with arrays whose references cost nothing to count. They must not outlive the kernel."""
    return _unflatten(_nesting_of(nested), _flatten(nested))


class ThreadedByAddress:
    """A compiled `ChunkKernel`, called as a `Threaded` is, on the terms of `FixedTypes`.

    `threaded` copies its kernel into the parallel loop, which compiles it a second time. This one calls a
    large kernel through its address, so it is compiled once and gives the same bits however many chunks there are.
    """

    def __init__(self, compiled: Any) -> None:
        self.serial, self._fixed = compiled, FixedTypes(compiled)
        self.address = 0
        """For `call_at`, from the first call on."""

    def __call__(self, edges: Array, *arguments: Any) -> list[float]:
        if not self.address and not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            self._fixed.call(0, 0, *arguments)
            (result,) = self.serial.overloads.values()
            self.address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        if len(edges) == 2 or numba.config.NUMBA_NUM_THREADS == 1 or not self.address:  # type: ignore[attr-defined]
            return [self._fixed.call(edges.item(0), edges.item(-1), *arguments)]
        return _relay(edges, self.address, arguments)


@intrinsic
def call_at(_: Any, address: Any, first: Any, last: Any, arguments: Any) -> Any:
    """Run a `ThreadedByAddress` on this thread. Nothing checks that the `arguments` have the types that it takes."""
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
    return call_at(address, first, last, arguments)
