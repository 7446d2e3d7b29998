"""Says what is on screen and yet not in the bake as it is seen: geometry that is left out, and motion that is."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from bpy.types import Object, ParticleSystemModifier, Scene

from ..core import compat, hiding, hierarchy, modifier_stack, registry, units
from ..core.references import Ref
from ..core.rna import present
from ..core.role import Diagnostic, Feature, Role
from ..outputs import doubles
from ..outputs.deformation import Deformation
from ..scene import instancing, still
from ..scene.stage import Stage
from ..scene.staging import copies, stepping

_FACELESS = {"CURVE": "curves", "CURVES": "curves", "POINTCLOUD": "points", "VOLUME": "volumes"}
_NEVER_RENDERED = ("EMPTY", "ARMATURE", "LATTICE", "META")  # An instanced metaball has a message of its own.
_SLIGHT = 1e-3  # Of a shape's size.


class Unseen(Feature):
    key = "unseen"

    @classmethod
    def check(cls, scene: Scene) -> Iterator[Diagnostic]:
        members = dict(registry.participants(scene))
        for obj, role in members.items():
            if (family := instancing.family(obj)) and family[0] != obj:
                yield Diagnostic(instancing.not_the_first_ball(obj))
            elif family and role.takes_results and (others := stepping.instancers_of_family(obj, scene)):
                message = f'The instances of the metaball "{obj.name}" on "{others[0].name}" cannot be simulated.'
                yield Diagnostic(f"{message} Convert it to a mesh.")
            elif (
                obj.hide_render
                and not role.takes_results
                and (kin := [each for each in family if not each.hide_render])
            ):
                message = (
                    f'"{kin[0].name}" would be rendered without "{obj.name}", which it melts into. Hide it in renders.'
                )
                yield Diagnostic(message, blocking=False, fix=partial(hiding.hide_kin, obj, kin, in_viewports=False))
            messages = [*_geometry_left_out(obj), *_motion_left_out(obj, role)]
            yield from (Diagnostic(message, blocking=False) for message in messages)
        for obj in scene.objects:
            if instancing.may_instance(obj) and obj not in members and not modifier_stack.is_internal(obj):
                yield from _instances_without_a_role(obj)

    def build(self) -> None:
        notices = self.run.world.notices
        for role in self.run.roles:
            if role.outputs and copies.realizes(role.obj):
                kinds = {_FACELESS.get(shown.type) for shown in self.stage.instanced_objects(role.obj)}
                if names := " and ".join(sorted(filter(None, kinds))):
                    notices.append(
                        f'The {names} that the nodes of "{role.ref.name}" make have no faces, and are left out of its '
                        "bake. Make them a mesh, or pin their modifier to last."
                    )
                is_bent = any(isinstance(output, Deformation) for output in role.outputs)
                if is_bent and (count := self.stage.realized_count(role.obj)) > 1:
                    notices.append(
                        f'The {count:,} instances of "{role.ref.name}" bend as one mesh, so a shader no longer tells '
                        "them apart by Object Info. If that is fine, end its nodes with Realize Instances."
                    )
            is_joined = (role.outputs and copies.realizes(role.obj)) or any(map(doubles.plays_on_double, role.outputs))
            if is_joined and (lost := _faceless_members(self.stage, role.obj)):
                others = f" and {len(lost) - 1} more" * (len(lost) > 1)
                notices.append(
                    f'The result of "{role.ref.name}" leaves out what has no faces: "{lost[0]}"{others}. Give each a '
                    "place in the scene itself, where a vertex of the result can be its parent."
                )
        if restless := self.stage.moved_by_counting([role.obj for role in self.run.roles]):
            notices.append(
                f'A frame handler moves "{restless[0].name}" each time that it runs, so its place in the bake may not '
                "be the one on screen. Have the handler work that out from the frame."
            )
        with hierarchy.unchanging():
            kept = [(obj, role) for role in self.run.roles if role.keeps_shape for obj in _may_deform(role)]
        self._shapes = [(Ref(obj), role, self.stage.local_vertices(obj)) for obj, role in kept]

    def update(self) -> None:
        # Reading every shape at every frame would slow a crowd of rigid bodies, so the looks get ever rarer.
        since_first = self.stage.frame - self.run.first_frame
        if since_first.bit_count() != 1 and self.stage.frame != units.last_frame(self.run.scene):
            return
        unchanged = []
        for ref, role, first in self._shapes:
            if role.follows_shape():
                continue
            shape = self.stage.local_vertices(ref.get())
            if shape.shape == first.shape and np.allclose(
                shape, first, 0, _SLIGHT * np.ptp(first if len(first) else 0)
            ):
                unchanged.append((ref, role, first))
            else:
                self.run.world.notices.append(
                    f'"{ref.name}" changes shape by frame {self.stage.frame}, but a {role.label} keeps the shape of '
                    "its first frame. Animate the object, and not its points or instances."
                )
        self._shapes = unchanged


def _faceless_members(stage: Stage, obj: Object) -> list[str]:
    """The names of the lights, cameras, hair, volumes and such that it instances, and that a mesh cannot stand for."""
    if not instancing.may_instance(obj):
        return []
    has_faces = {each.name: False for each in instancing.sources(obj) if each.type in ("LIGHT", "CAMERA", "VOLUME")}
    with stage.unrealized(obj):
        for shown in stage.instanced_objects(obj):
            source = present(shown.original)
            if not (modifier_stack.is_internal(source) or source.type in _NEVER_RENDERED):
                # A mesh with no faces only carries instances. A text is listed twice, once as its mesh.
                has_faces[source.name] = has_faces.get(source.name) or "MESH" in (source.type, shown.type)
    return sorted(name for name, found in has_faces.items() if not found)


def _may_deform(role: Role) -> Iterator[Object]:
    """Of a role's objects, those whose shape is not plainly constant. A robot's own armature is meant to bend them."""
    for obj in (role.obj, *role.members(role.obj)):
        is_animated = compat.animation_data(obj.data) or getattr(obj.data, "shape_keys", None)
        has_inputs = still.input_modifiers(obj) or obj.instance_type != "NONE" or obj.type == "META"
        if (is_animated or has_inputs) and not any(map(registry.role_of, hierarchy.deforming_armatures(obj))):
            yield obj


def _geometry_left_out(obj: Object) -> Iterator[str]:
    if ball := next((each for each in instancing.sources(obj) if each.type == "META"), None):
        yield (
            f'The instances of the metaball "{ball.name}" are no part of "{obj.name}", since Blender melts them into '
            "the metaball itself. Instance a mesh."
        )
    for modifier in obj.modifiers:
        if isinstance(modifier, ParticleSystemModifier) and modifier.show_render and not modifier.use_pin_to_last:
            options = modifier.particle_system.settings
            in_full = (
                modifier.show_viewport and options.display_method == "RENDER" and options.display_percentage == 100
            )
            if instancing.particle_sources(modifier) and not in_full:
                yield (
                    f'Only those particles of "{modifier.name}" that the viewport draws as objects are part of '
                    f'"{obj.name}". Display them all as Rendered, or pin the modifier to last to leave them out.'
                )


def _motion_left_out(obj: Object, role: type[Role]) -> Iterator[str]:
    rigid = obj.rigid_body
    if rigid and rigid.type == "ACTIVE" and not rigid.kinematic and (role.takes_results or obj.hide_viewport):
        way_out = "Bake that to keyframes, or remove it" if role.takes_results else "Enable it in viewports"
        yield f'"{obj.name}" is one of Blender\'s rigid bodies too, and the bake leaves that motion out. {way_out}.'
    if role.follows_animation(obj) and (leader := _simulated_leader(obj)):
        yield (
            f'"{obj.name}" follows "{leader.name}", which is simulated, so the bake has it where the last bake left '
            f'it. Bake and freeze "{leader.name}" first.'
        )


def _simulated_leader(obj: Object) -> Object | None:
    """A body that is not frozen, and whose result moves the object through parents, constraints or modifiers."""
    found = [obj]
    for each in found:
        targets = [getattr(item, "target", None) for item in each.constraints if item.enabled]
        leaders = [(each.parent, each.parent_type.startswith("VERTEX")), *((target, False) for target in targets)]
        for modifier in still.input_modifiers(each) if each == obj else ():
            leaders += [(getattr(modifier, name, None), modifier.type != "HOOK") for name in ("object", "target")]
        for leader, reads_points in leaders:
            if leader is not None and leader not in found:
                role = registry.effective_role(leader)
                if role and role.is_simulated() and (reads_points or not role.realizes_instances):
                    return leader
                found.append(leader)
    return None


def _instances_without_a_role(obj: Object) -> Iterator[Diagnostic]:
    """Only a collider in a collection acts wherever it is instanced. A simulated body's instances show its bake."""
    in_collection = instancing.collection_members(obj)
    for source in instancing.sources(obj):
        role = registry.role_of(source)
        if role and not ((role.is_collider and source in in_collection) or (role.takes_results and source.users_scene)):
            message = f'The instances of "{source.name}" on "{obj.name}" do not act as a {role.label}.'
            yield Diagnostic(f'{message} Give "{obj.name}" that role.', blocking=False)
            return


FEATURE = Unseen
