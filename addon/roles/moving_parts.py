"""Has a mesh of the engine follow an object whose parts may come and go, as sources and sinks do."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ...solvers.core.checks import Array
from ..scene import geometry
from ..scene.geometry import Instance
from ..scene.stage import Move, Stage

if TYPE_CHECKING:
    from ...solvers.fluid.boundaries.sources import Source
    from ...solvers.scene.collider import Collider


def starting_vertices(parts: list[Instance], before: list[Instance], name: str) -> Array:
    """(v, 3) in m, where the `parts` were a frame ago. A new part starts where it is."""
    earlier = geometry.earlier_parts(parts, before)
    return geometry.joined_vertices([old or part for part, old in zip(parts, earlier, strict=True)], name)


def follow_turns(
    stage: Stage, name: str, mesh: "Source | Collider", parts: list[Instance], read: Callable[[], list[Instance]]
) -> None:
    """Have the mesh's move to `parts` looked at between the frames. `read` gives the parts as the stage shows them."""

    def pose() -> Array | None:
        shown = read()
        return geometry.joined_vertices(shown, name) if geometry.same_topology(shown, parts) else None

    end = geometry.joined_vertices(parts, name)
    stage.moves.append(Move(name, mesh.vertices, end, pose, partial(mesh.move_to, end), mesh.loose_parts))
