"""A mesh that removes the particles that reach it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Object, Scene

from ....solvers.core.protocol import State
from ...core import hiding, units
from ...core.rna import Settings, props
from ...core.role import Diagnostic, Role
from ...scene import geometry, instancing
from .. import moving_parts
from ..common import assignment, solids
from ..common.capabilities import ParticleBased
from ..common.collision_groups import CollisionGroups

if TYPE_CHECKING:
    from ....solvers.mpm.flow.sink import Sink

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
        self._parts: list[geometry.Instance] = []
        self._sink: Sink | None = None

    def state(self) -> State:
        return {} if self._has_had_faces else {"faceless": np.array(True)}

    def restore(self, state: State) -> None:
        self._has_had_faces = "faceless" not in state

    def update(self) -> None:
        before, self._parts = self._parts, self._parts_with_faces()
        self._has_had_faces = self._has_had_faces or bool(self._parts)
        if not self._has_had_faces and self.stage.frame == units.last_frame(self.run.scene):
            self.run.world.notices.append(f'The sink "{self.ref.name}" has no faces on any frame. Give it some.')
        is_enabled, takes_outside = (self.switch(self.settings, name) for name in ("enabled", "outside"))
        roles, groups = self.run.parts_of(ParticleBased), CollisionGroups(self.run.scene)
        for role in roles:
            role.body.exchange.sinks = [each for each in role.body.exchange.sinks if each is not self._sink]
        if is_enabled and self._parts:
            sink = self._moved_from(before)
            sink.takes_outside = takes_outside
            for role in roles:
                if groups.collide(self.obj, role.obj):
                    role.body.exchange.sinks.append(sink)

    def _parts_with_faces(self) -> list[geometry.Instance]:
        return [part for part in self.stage.parts(self.obj) if len(part.shape.triangles)]

    def _moved_from(self, before: list[geometry.Instance]) -> "Sink":
        """The engine's sink, set to go from where the parts were to where they are. It keeps no other history."""
        from ....solvers.mpm.flow.sink import Sink

        name, parts = self.ref.name, self._parts
        end, triangles = geometry.joined_vertices(parts, name), geometry.joined_triangles(parts)
        if not np.isfinite(end).all():
            self.stage.vertices(self.obj)  # It names the vertex.
        start = moving_parts.starting_vertices(parts, before, name)
        if self.changed("triangles", triangles) or self._sink is None or len(start) != len(self._sink.mesh.vertices):
            self._sink = Sink(start, triangles)
        mesh = self._sink.mesh
        if mesh.moving or not np.array_equal(start, mesh.vertices):
            mesh.replace(start, triangles)
        mesh.move_to(end)
        if mesh.moving:
            moving_parts.follow_turns(self.stage, name, mesh, parts, self._parts_with_faces)
        return self._sink


ROLE = MpmSink


def add_mpm_sink(obj: Object, **settings: object) -> Settings:
    """Make an object remove the particles that reach it, and return its settings. It is drawn as wire.

    Keywords set them: with `outside`, it removes the particles that leave it instead.
    """
    return assignment.assign(obj, MpmSink, **settings)
