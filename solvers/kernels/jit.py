"""The decorators that compile kernels."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite.binding import Linkage, parse_assembly
from numba.core import compiler

from .disk_cache import DiskCache

# All of fastmath but the promise of no NaN or infinity, so that a blow-up can still be detected.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_SHARED = (Linkage.linkonce_odr, Linkage.weak_odr)
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Numba makes so many objects that looking for garbage at Python's usual pace takes a tenth of its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], _OBJECTS_BETWEEN_COLLECTIONS))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _link_only(library: Any) -> Any:
    """Leaves a library's functions to become machine code as part of the kernels that call them.

    Numba optimises and assembles each function together with all that it calls, so calls that nest n deep would compile
    their innermost code n times.
    """
    finalize = library._finalize_final_module

    def finalize_without_code() -> None:
        library._finalized = True
        linked = library._get_module_for_linking()
        # Numba writes the address of each function's environment into a global, so those must still exist.
        names = [each.name for each in linked.global_variables if each.name.startswith("_ZN08NumbaEnv")]
        stub = parse_assembly("\n".join(f'@"{name}" = common global ptr null' for name in names))
        stub.triple, stub.data_layout = linked.triple, linked.data_layout
        library._final_module = stub
        finalize()

    library._optimize_final_module = lambda: None
    library._finalize_final_module = finalize_without_code
    return library


class Helper(compiler.Compiler):
    """Compiles a function that only kernels call."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _link_only(self.state.targetctx.codegen().create_library(function.__qualname__))
        return super().compile_extra(function)


class _SelfContained(compiler.Compiler):
    """Gives a kernel private copies of the functions that it calls.

    Each copy is optimised in its own way, and so rounds in its own way. Numba lets the first one loaded serve all
    callers, which would make results depend on what the process had compiled or run before.
    """

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def optimise_privately() -> None:
            for linked in library._final_module.functions:
                if linked.linkage in _SHARED and not linked.name.startswith(("NRT_", "nrt_")):
                    # An internal copy would keep its name, with another calling convention.
                    linked.linkage = Linkage.private
            optimise()

        library._optimize_final_module = optimise_privately
        with _seldom_collecting():
            return super().compile_extra(function)


def _compiler(*, cached: bool, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    options["pipeline_class"] = _SelfContained if cached else Helper

    def decorate(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        if cached and not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            compiled._cache = DiskCache(compiled)
        return compiled

    return decorate


kernel = _compiler(cached=True, fastmath=FAST_MATH)
"""A function that Python or other kernels call."""

exact_kernel = _compiler(cached=True)
"""A kernel whose arithmetic is not reordered, for geometric predicates."""

parallel_kernel = _compiler(cached=True, fastmath=FAST_MATH, parallel=True)
"""The loop of `threads.threaded`, which is how everything else uses threads."""

inlined = _compiler(cached=False, fastmath=FAST_MATH, forceinline=True, no_cpython_wrapper=True)
"""A small helper that only kernels call. LLVM inlines it, which compiles far faster than Numba's own inlining."""

lean_kernel = _compiler(cached=True, fastmath=FAST_MATH, _nrt=False)
"""A kernel that makes no arrays. It counts no references, so it may hand many arrays to `lean` helpers for free."""

lean = _compiler(cached=False, fastmath=FAST_MATH, no_cpython_wrapper=True, _nrt=False)
"""A helper of a `lean_kernel`."""

lean_inlined = _compiler(cached=False, fastmath=FAST_MATH, forceinline=True, no_cpython_wrapper=True, _nrt=False)
"""An `inlined` helper that branches while it holds arrays. Counting their references would cost a lock each call."""

allocating = _compiler(cached=False, fastmath=FAST_MATH, no_cpython_wrapper=True, _nrt=True)
"""A helper that makes arrays, or that takes or gives views which it must count references to."""
