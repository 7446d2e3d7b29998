"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite.binding import Linkage
from numba.core import compiler

from .disk_cache import DiskCache

# All of fastmath but the promise of no NaN or infinity, so that a blow-up can still be detected.
FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_SHARED = (Linkage.linkonce_odr, Linkage.weak_odr)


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
        return super().compile_extra(function)


def _compiler(*, cached: bool, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    options["pipeline_class"] = _SelfContained if cached else compiler.Compiler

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
