"""Decorators for the helpers of a large `lean_kernel`, which become machine code only as part of it.

Numba optimises and assembles each helper together with all that it calls. Calls that nest n deep so compile their
innermost code n times. These helpers skip both steps, and the kernel takes them once.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite import binding
from numba.core import compiler

from .jit import FAST_MATH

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


class _LinkOnly(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        library = self.state.library = self.state.targetctx.codegen().create_library(function.__qualname__)
        finalize = library._finalize_final_module

        def finalize_without_code() -> None:
            library._finalized = True
            linked = library._get_module_for_linking()
            # Numba writes the address of each function's environment into a global, so those must still exist.
            names = [each.name for each in linked.global_variables if each.name.startswith("_ZN08NumbaEnv")]
            stub = binding.parse_assembly("\n".join(f'@"{name}" = common global ptr null' for name in names))
            stub.triple, stub.data_layout = linked.triple, linked.data_layout
            library._final_module = stub
            finalize()

        library._optimize_final_module = lambda: None
        library._finalize_final_module = finalize_without_code
        with _seldom_collecting():
            return super().compile_extra(function)


def _helper(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options = {
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": True,
        "_nrt": False,
        "pipeline_class": _LinkOnly,
    } | options
    return numba.njit(error_model="numpy", fastmath=FAST_MATH, **options)


linked = _helper()
"""As `lean`. Only kernels may call it."""

linked_inlined = _helper(forceinline=True)
"""As `lean_inlined`. Only kernels may call it."""

linked_allocating = _helper(_nrt=True)
"""A `linked` helper that makes arrays, or that takes or gives views which it must count references to."""
