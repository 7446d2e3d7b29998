"""A mesh that removes the particles that reach it."""

from collections.abc import Iterator

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Object, Scene

from ....solvers.core.protocol import State
from ...core import hiding, units
from ...core.rna import Settings, props
from ...core.role import Diagnostic, Role
from ...scene import instancing
from ..common import assignment, solids
from ..common.capabilities import ParticleBased
from ..common.collision_groups import CollisionGroups

_DISPLAY_BEFORE = "look_before"


class MpmSinkSettings(bpy.types.PropertyGroup):
    enabled: BoolProperty(name="Enabled", description="Whether it removes particles at this frame", default=True)
    outside: BoolProperty(name="Outside", description="Remove what is outside the mesh, and keep what is inside")


class MpmSink(Role):
    key = "mpm_sink"
    label = "Particle Sink"
    description = "Remove the particles that enter the selected objects. A plane removes those that cross it"
    icon = "TRASH"
    Settings = MpmSinkSettings
    takes_results = False

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        if solids.is_plainly_faceless(obj):
            yield Diagnostic(f'The sink "{obj.name}" has no faces. Give it some, or remove its role.')

    @classmethod
    def on_add(cls, obj: Object) -> None:
        if _DISPLAY_BEFORE not in props(obj).mpm_sink:
            props(obj).mpm_sink[_DISPLAY_BEFORE] = {"display_type": obj.display_type, "hide_render": obj.hide_render}
            obj.display_type, obj.hide_render = "WIRE", True
        hiding.hide_kin(obj, instancing.family(obj)[1:], in_viewports=False)

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        if _DISPLAY_BEFORE in props(obj).mpm_sink:
            before = props(obj).mpm_sink[_DISPLAY_BEFORE]
            obj.display_type, obj.hide_render = before["display_type"], bool(before["hide_render"])
            del props(obj).mpm_sink[_DISPLAY_BEFORE]
            hiding.show_kin(obj, in_viewports=False)

    def build(self) -> None:
        self._has_had_faces = False

    def state(self) -> State:
        return {} if self._has_had_faces else {"faceless": np.array(True)}

    def restore(self, state: State) -> None:
        self._has_had_faces = "faceless" not in state

    def update(self) -> None:
        self._has_had_faces = self._has_had_faces or any(
            len(part.shape.triangles) for part in self.stage.parts(self.obj)
        )
        if not self._has_had_faces and self.stage.frame == units.last_frame(self.run.scene):
            self.run.world.notices.append(f'The sink "{self.ref.name}" has no faces on any frame. Give it some.')
        self._enabled, self._outside = (self.switch(self.settings, name) for name in ("enabled", "outside"))

    def stepped(self) -> None:
        from ....solvers.geometry.queries.interior import Interior
        from ....solvers.geometry.sampling.nozzle import crossing

        roles = self.run.parts_of(ParticleBased)
        groups = CollisionGroups(self.run.scene)
        bodies = [role.body for role in roles if groups.collide(self.obj, role.obj)]
        bodies = [body for body in bodies if body.active and body.particle_count]
        if not bodies or not self._enabled:
            return
        vertices, triangles = self.stage.surface(self.obj)
        if not len(triangles):
            return
        if self.changed("vertices", vertices) | self.changed("triangles", triangles):
            self._interior = Interior(vertices, triangles)
        world = self.run.world
        for body in bodies:
            ends = body.positions
            removed = self._interior.contains(ends)
            if self._outside:
                removed = ~removed
            else:
                # Going back by the present velocity overshoots a fall, so the paths of successive frames leave no gap.
                starts = ends - 1.1 * world.dt * body.velocities
                low, high = np.minimum(starts, ends), np.maximum(starts, ends)
                near = ((high >= vertices.min(axis=0)) & (low <= vertices.max(axis=0))).all(axis=1) & ~removed
                removed[near] = crossing(vertices, triangles, starts[near], ends[near])
            body.remove_particles(removed)


ROLE = MpmSink


def add_mpm_sink(obj: Object, **settings: object) -> Settings:
    """Make an object remove the particles that reach it, and return its settings. It is drawn as wire.

    Keywords set them: with `outside`, it removes the particles that leave it instead.
    """
    return assignment.assign(obj, MpmSink, **settings)
