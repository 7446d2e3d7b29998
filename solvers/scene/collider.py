"""Kinematic meshes, which push bodies and are not pushed back."""

from numpy.typing import ArrayLike

from ..core import checks
from ..core.checks import Array, Checked
from ..core.errors import PliantError
from ..core.protocol import State, Thing


class Collider(Thing):
    """A triangle mesh that pushes bodies and is not pushed back. It may be open, and touches on both sides.

    `vertices` are (v, 3) in m and `triangles` are (t, 3) indices. It stays where it is until `move_to` is called.
    """

    friction = Checked(checks.non_negative)
    """Coulomb's coefficient of friction for whatever touches it, 0 or more; 0.5 by default."""
    restitution = Checked(checks.fraction)
    """The share of its speed that a rigid body bounces back with, from 0 to 1. The larger of the two is used."""

    def __init__(
        self, vertices: ArrayLike, triangles: ArrayLike, *, friction: float = 0.5, restitution: float = 0.0
    ) -> None:
        super().__init__()
        self.friction, self.restitution = friction, restitution
        self._revision = 0
        self.replace(vertices, triangles)

    @property
    def vertices(self) -> Array:
        """(v, 3) positions in m, as of the end of the last step. Change them with `move_to`."""
        return self._vertices

    @property
    def triangles(self) -> Array:
        """(t, 3) int32 indices into `vertices`."""
        return self._triangles

    @property
    def revision(self) -> int:
        """Rises whenever the mesh is replaced, so that solvers know when what they built from it is stale."""
        return self._revision

    @property
    def moving(self) -> bool:
        """Whether it moves during the next step."""
        return self._target is not self._vertices

    def surface(self) -> tuple[Array, Array]:
        """Its `vertices` in m and its `triangles`."""
        return self._vertices, self._triangles

    def replace(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        """Swap in another mesh at once, with no motion in between."""
        self._vertices, self._triangles = checks.triangle_mesh(vertices, triangles, self.name)
        self._target = self._vertices
        self._revision += 1

    def move_to(self, vertices: ArrayLike) -> None:
        """Has the mesh travel to these (v, 3) `vertices` in m, in straight lines, during the next step."""
        target = checks.points(vertices, f"{self.name}'s vertices")
        if target.shape != self._vertices.shape:
            raise PliantError(
                f"{self.name} has {len(self._vertices)} vertices and was moved to {len(target)}. "
                "Keep its topology, or call replace."
            )
        self._target = self._vertices if (target == self._vertices).all() else target

    def vertices_at(self, fraction: float) -> Array:
        """Where the vertices are, `fraction` of the way through the step."""
        if not self.moving:
            return self._vertices
        return (1 - fraction) * self._vertices + fraction * self._target

    def end_step(self) -> None:
        self._vertices = self._target

    def state(self) -> State:
        """Copies of its mesh and of where it is moving to, as arrays by name."""
        return {"vertices": self._vertices.copy(), "target": self._target.copy(), "triangles": self._triangles.copy()}

    def restore(self, state: State) -> None:
        """Goes back to what `state` gave."""
        self.replace(state["vertices"], state["triangles"])
        self.move_to(state["target"])
