"""Whether a whole scene is within the limit on bodies and fits in memory, judged from its settings alone."""

import sys
from collections.abc import Iterator
from operator import itemgetter

from bpy.types import Object, Scene

from ...solvers.core import memory, system_memory
from ...solvers.core.errors import PliantError
from ...solvers.core.limits import refuse_too_many_bodies
from ..core.role import Diagnostic, Role

_NAMED = 3
_ENGINE_BYTES = 1.7e8  # Numba, SciPy and the kernels, which the first run loads.


def problems(scene: Scene, members: list[tuple[Object, type[Role]]]) -> Iterator[Diagnostic]:
    """What is sure not to fit stops a bake. What may not, or only once other programs make way, is a warning."""
    if not members:
        return
    bodies = sum(role.body_count(obj) for obj, role in members)
    needs = [(obj.name, role.memory(obj, scene)) for obj, role in members]
    sure = [(name, need.sure) for name, need in needs]
    total = engine_bytes() + memory.for_pairs(bodies) + sum(size for _, size in sure)
    try:
        refuse_too_many_bodies(bodies, f'"{scene.name}"')
        words = memory.shortage(total)
    except PliantError as error:
        yield Diagnostic(str(error))
        return
    if words:
        who, way_out = _largest(sure, members)
        yield Diagnostic(f"{who} would need {words}. {way_out}")
    elif words := memory.shortage(total + sum(need.growth for _, need in needs)):
        who, way_out = _largest([(name, need.sure + need.growth) for name, need in needs], members)
        yield Diagnostic(f"{who} may come to need {words}. The bake might stop. {way_out}", blocking=False)
    elif total > memory.TRIFLING and total > system_memory.free():
        message = f'"{scene.name}" needs about {memory.amount(total)} of memory, which is more than is free.'
        yield Diagnostic(f"{message} Close other programs, or the bake will crawl.", blocking=False)


def engine_bytes() -> float:
    """What a run will take for the engine itself."""
    return 0.0 if "numba" in sys.modules else _ENGINE_BYTES


def _largest(sizes: list[tuple[str, float]], members: list[tuple[Object, type[Role]]]) -> tuple[str, str]:
    """The names of the few objects that take the most, and what to do about them."""
    ranked = sorted(sizes, key=itemgetter(1), reverse=True)
    if ranked[0][1] >= 0.9 * sum(size for _, size in ranked):
        largest = ranked[0][0]
        return f'"{largest}"', next(role.to_save_memory for obj, role in members if obj.name == largest)
    named = [f'"{name}" ({memory.amount(size)})' for name, size in ranked[:_NAMED] if size >= ranked[0][1] / 20]
    if len(named) < len(ranked):
        named.append(f"{len(ranked) - len(named):,} more")
    return f"Together, {', '.join(named[:-1])} and {named[-1]}", "Make them coarser, or bake fewer at once."
