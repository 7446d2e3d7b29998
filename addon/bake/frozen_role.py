"""The role that a frozen body has in a run: a collider that follows its bake."""

from functools import partial

import numpy as np
from bpy.types import Nodes, Object

from ... import solvers
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..cache import ply
from ..core import modifier_stack, registry
from ..core.rna import Settings, present, props
from ..core.role import SURFACE_TYPES, Role
from ..outputs import columns, deformation, graph
from ..scene.animated_collider import DISTANT_TRIANGLE, AnimatedCollider


class Frozen(Role):
    """Replaces the role of any frozen object. `body` is its collider, if it has one."""

    key = "frozen"
    takes_results = False
    body: "solvers.Collider"
    _obstacle: AnimatedCollider | None = None
    _sample: str | None = None

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        return ("mpm",) if _sequence(obj) is not None else ()

    @property
    def _own_role(self) -> type[Role]:
        return registry.roles()[props(self.obj).role]

    @property
    def settings(self) -> Settings:
        """The settings of its own role, or those of its carrier if it has no body of its own."""
        owner = self.obj if self._own_role.has_own_body else present(self._own_role.carrier(self.obj))
        return getattr(self.stage.settings(owner), props(owner).role)

    def build(self) -> None:
        if _sequence(self.obj) is not None:
            self.add(solvers.Collider(*DISTANT_TRIANGLE))
        elif shapes := self._shapes():
            label = deformation.PIECE if deformation.groups_with_pieces(self.obj) else ""
            self._obstacle = AnimatedCollider(self.stage, self.obj, pieces=shapes, label=label)
            self.add(self._obstacle.collider)

    def update(self) -> None:
        if self.body is None:
            return
        if self._obstacle is not None:
            self._obstacle.follow()
        else:
            self._follow_files()
        friction, restitution = self.settings.friction, getattr(self.settings, "restitution", 0)
        self.assign_changed(self.body, {"friction": friction, "restitution": restitution})

    def _shapes(self) -> list[Object]:
        """The objects that were its collision surface while it was simulated."""
        obj, shown = self.obj, modifier_stack.host(self.obj)
        if not self._own_role.has_own_body:
            return [shown] if _collides_for(obj) else []
        if any(_collides_for(role.obj) == obj for role in self.run.carried_by(obj)):
            return []
        parts = [shown, *self._own_role.members(obj)]
        parts = [part for part in parts if part.type in SURFACE_TYPES or part.instance_type == "COLLECTION"]
        if not parts and not self.run.carried_by(obj):
            self.run.world.notices.append(f'"{obj.name}" is frozen and has no meshes, so nothing touches it.')
        return [part for part in parts if not part.hide_render] or parts

    def _follow_files(self) -> None:
        """Replace the collider by this frame's mesh, which starts a frame back along its velocities."""
        from ...solvers.scene.arc import traced_back
        from ...solvers.scene.trajectory import loose_parts

        file = graph.file_at(present(_sequence(self.obj)), self.stage.frame)
        before, self._sample = self._sample, file.name.rpartition("_")[2]
        if before == self._sample:
            return
        try:
            vertices, triangles, velocities = self._surface(*ply.read(file))
        except (OSError, ValueError, KeyError) as fault:
            raise PliantError(f'Its frozen bake is damaged at "{file}". Unfreeze it, and bake again.') from fault
        seconds = self.run.frame_seconds * props(self.stage.scene).shot.time_scale
        moves = velocities * (0 if before is None else seconds)
        self.body.replace(traced_back(vertices, moves, partial(loose_parts, len(vertices), triangles)), triangles)
        self.body.move_to(vertices)

    def _surface(self, table: dict[str, Array], triangles: Array) -> tuple[Array, Array, Array]:
        if "vx" not in table:  # A frame with no particles.
            return *DISTANT_TRIANGLE, np.zeros((3, 3))
        points, velocities = (
            np.column_stack([table[name] for name in names]).astype(np.float64) * self.stage.scale
            for names in (columns.POSITION, columns.names("velocity"))
        )
        if len(triangles):
            return points, triangles, velocities
        radius = float(table["radius"][0]) * self.stage.scale / self.settings.grain_size
        return solvers.surface_particles(points, np.cbrt(4 / 3 * np.pi) * radius, velocities)


def _collides_for(obj: Object) -> Object | None:
    role = registry.role_of(obj)
    return role.collides_for(obj) if role else None


def _sequence(obj: Object) -> Nodes | None:
    """The nodes that play the object's bake, if that is a PLY sequence."""
    results = modifier_stack.with_purpose(obj, modifier_stack.RESULT)
    group = modifier_stack.node_group(results[0]) if len(results) == 1 else None
    return group.nodes if group else None


def register() -> None:
    registry.set_frozen_role(Frozen)


def unregister() -> None:
    registry.set_frozen_role(None)
