"""Stage copies: duplicates of objects without Pliant's results, and a scene of their own to evaluate them in."""

from collections.abc import Iterable

import bpy
from bpy.types import ID, ArmatureModifier, NodesModifier, Object, Scene, bpy_struct

from ...core import compat, modifier_stack, registry, settings
from ...core.references import Ref
from ...core.rna import dynamic, present, props
from .. import geometry, instancing, still

STAGE_COPY = "stand-in"
REALIZE = "Pliant Realize"


class Copies:
    """Those of one stage. `in_place`, they join the real scene, hidden, and an object that can do without has none."""

    def __init__(self, source: Scene, *, in_place: bool) -> None:
        self._source, self._in_place = Ref(source), in_place
        self._own_scene: Ref[Scene] | None = None
        self._pairs: dict[int, tuple[Ref[Object], Ref[Object]]] = {}
        self._as_they_are: dict[int, bool] = {}
        self.has_changed = True
        """Set when there is something new to evaluate."""

    def __contains__(self, obj: Object) -> bool:
        return obj.session_uid in self._pairs

    def scene(self) -> Scene:
        if self._in_place:
            return self._source.get()
        scene = self._own_scene.find() if self._own_scene else None
        if scene is None:
            scene = _bare_copy(self._source.get())
            self._own_scene, self.has_changed = Ref(scene), True
        return scene

    def of(self, obj: Object) -> Object:
        """What to evaluate for an object: its copy, which is made if need be, or itself."""
        uid = obj.session_uid
        if self._in_place and uid not in self._as_they_are:
            self._as_they_are[uid] = _needs_no_copy(obj, self._source.get())
        return obj if self._in_place and self._as_they_are[uid] and obj not in self else self.forced(obj)

    def forced(self, obj: Object) -> Object:
        """The object's copy, even if it could do without."""
        known = self._pairs.get(obj.session_uid)
        copy = known[1].find() if known else None
        if copy is None:
            scene, copy = self.scene(), _stripped_copy(obj)
            present(scene.collection).objects.link(copy)
            for layer in scene.view_layers if self._in_place else ():
                copy.hide_set(True, view_layer=layer)
            self._pairs[obj.session_uid], self.has_changed = (Ref(obj), Ref(copy)), True
            self._rebind_to_copies(copy)
            self._bring_along(obj, copy)
        return copy

    def copy_edits(self, *, everything: bool) -> None:
        """Bring the transforms and settings that have been edited. A handler may have changed `everything`."""
        if not self._in_place:
            source, scene = self._source.get(), self.scene()
            scene.gravity, scene.use_gravity = source.gravity, source.use_gravity
            settings.copy(props(source), props(scene))
        for original, stage_copy in self._pairs.values():
            obj, copy = original.find(), stage_copy.find()
            if obj is not None and copy is not None:
                _copy_settings(obj, copy)
                if everything:
                    _copy_the_rest(obj, copy)

    def remove(self) -> None:
        made: list[ID | None] = [copy.find() for _, copy in self._pairs.values()]
        made += [self._own_scene.find()] if self._own_scene else []
        _remove([block for block in made if block is not None])
        self._pairs, self._own_scene = {}, None

    def _bring_along(self, obj: Object, copy: Object) -> None:
        """Blender finds what a mesh repeats by parent, and a metaball's family by name, among the scene's objects."""
        for child in instancing.instanced_children(obj):
            _set_parent(self.forced(child), self.forced(present(child.parent)))
        if family := instancing.family(obj):
            copy.name = f".Pliant ball {family[0].session_uid}.{family.index(obj):03d}"
            for ball in family:
                self.forced(ball)

    def _rebind_to_copies(self, copy: Object) -> None:
        """Point a copy's parent and Armature modifiers at the stage copies of simulated armatures.

        A robot's parts would otherwise follow its earlier bake, and a resumed run would not be built bit for bit.
        """
        role = registry.role_of(copy)
        if (role and not role.is_rigged) or props(copy).frozen:
            return
        for modifier in copy.modifiers:
            if isinstance(modifier, ArmatureModifier) and modifier.object and _is_simulated_armature(modifier.object):
                modifier.object = self.of(modifier.object)
        top = copy.parent
        while top is not None and not props(top).role:
            top = top.parent
        if copy.parent and top and _is_simulated_armature(top):
            _set_parent(copy, self.of(copy.parent))


def sweep() -> None:
    """Remove all stage copies, so that none is saved or comes back with an undo. A running stage makes new ones."""
    _remove([block for block in (*bpy.data.objects, *bpy.data.scenes) if block.get(modifier_stack.MARK) == STAGE_COPY])


def realizes(obj: Object) -> bool:
    """Whether its node instances are made real, on the stage and in playback, so that each can be reshaped."""
    role = registry.effective_role(obj)
    wanted = role is not None and role.takes_results and role.realizes_instances
    return wanted and instancing.has_nodes(obj) and not instancing.needs_double(obj)


def _remove(blocks: list[ID]) -> None:
    added = (block.modifiers.get(REALIZE) for block in blocks if isinstance(block, Object))
    if blocks:
        bpy.data.batch_remove([*blocks, *(dynamic(each).node_group for each in added if each is not None)])


def _set_parent(copy: Object, parent: Object) -> None:
    if copy.parent != parent:
        inverse, kind = copy.matrix_parent_inverse.copy(), copy.parent_type
        copy.parent = parent
        copy.parent_type, copy.matrix_parent_inverse = kind, inverse


def _is_simulated_armature(obj: Object) -> bool:
    role = registry.effective_role(obj)
    return obj.type == "ARMATURE" and role is not None and role.is_articulated


def _bare_copy(source: Scene) -> Scene:
    """A scene with the settings and the animation of `source`, and no objects."""
    scene = present(source.copy())
    scene.name, scene[modifier_stack.MARK] = ".Pliant stage", STAGE_COPY
    scene.use_fake_user = False
    scene.camera = scene.background_set = None
    scene.render.frame_map_old = scene.render.frame_map_new  # The stage counts in animation frames.
    scene.timeline_markers.clear()
    scene.sequence_editor_clear()
    root = present(scene.collection)
    for child in list(root.children):
        root.children.unlink(child)
    for obj in list(root.objects):
        root.objects.unlink(obj)
    for layer in scene.view_layers[1:]:
        scene.view_layers.remove(layer)
    return scene


def _stripped_copy(obj: Object) -> Object:
    copy = present(obj.copy())
    copy.name, copy[modifier_stack.MARK] = ".Pliant stand-in", STAGE_COPY
    copy.hide_viewport, copy.hide_render, copy.use_fake_user = False, True, False
    modifier_stack.forget_double(copy)
    kept = {modifier.name for modifier in still.input_modifiers(obj)}
    for modifier in [modifier for modifier in copy.modifiers if modifier.name not in kept]:
        copy.modifiers.remove(modifier)
    if realizes(obj):
        realize = dynamic(copy.modifiers.new(REALIZE, "NODES"))
        realize.node_group = geometry.realizing_nodes(STAGE_COPY, mesh_only=False)
        copy.modifiers.move(copy.modifiers.find(REALIZE), len(copy.modifiers) - 1)
    if copy.animation_data is not None:
        copy.driver_remove("hide_viewport")
        dynamic(copy).driver_add("hide_viewport").driver.expression = "0"  # Outranks keyframes that would hide it.
    if role := registry.effective_role(obj):
        role.strip(copy)
    return copy


def _needs_no_copy(obj: Object, scene: Scene) -> bool:
    role, layer = registry.effective_role(obj), scene.view_layers[0]
    if (role and role.takes_results) or len(still.input_modifiers(obj)) < len(obj.modifiers):
        return False
    if _is_under_a_robot(obj) or any(curve.data_path == "hide_viewport" for curve in compat.fcurves(obj)):
        return False
    if instancing.may_instance(obj):  # Blender lists the instances only of what is on screen.
        return obj.visible_get(view_layer=layer)
    return not obj.hide_viewport and obj.name in layer.objects and not all(map(_is_disabled, obj.users_collection))


def _is_under_a_robot(obj: Object) -> bool:
    role = registry.role_of(obj.parent)
    return role.is_articulated if role else obj.parent is not None and _is_under_a_robot(obj.parent)


def _is_disabled(collection: bpy.types.Collection) -> bool:
    return bool(collection.hide_viewport)


def _copy_settings(obj: Object, copy: Object) -> None:
    if copy.matrix_basis != obj.matrix_basis:
        copy.matrix_basis = obj.matrix_basis
    # An object has the settings of every role, and comparing them all at each frame would slow live play.
    keys = [feature.key for feature in registry.features() if feature.ObjectSettings]
    role = registry.role_of(obj)
    for key in [*keys, props(obj).role] if role else keys:
        if props(obj).is_property_set(key, ghost=False) or props(copy).is_property_set(key, ghost=False):
            settings.copy(getattr(props(obj), key), getattr(props(copy), key))
    if role:
        role.copy_inputs(obj, copy)
    if obj.field and copy.field:
        settings.copy(obj.field, copy.field)


def _copy_the_rest(obj: Object, copy: Object) -> None:
    """Its data, and the values of its modifiers, constraints, bones and custom properties."""
    if copy.data != obj.data:
        copy.data = obj.data
    owners = [(obj, copy), *(_by_name(obj.pose.bones, copy.pose.bones) if obj.pose and copy.pose else ())]
    for owner, twin in owners:
        if twin.matrix_basis != owner.matrix_basis:
            twin.matrix_basis = owner.matrix_basis
        for name, value in owner.items():
            if isinstance(value, float | int) and twin.get(name) != value:
                twin[name] = value
                copy.update_tag()
        for pair in _by_name(owner.constraints, twin.constraints):
            _copy_values(*pair)
    for modifier, twin in _by_name(obj.modifiers, copy.modifiers):
        _copy_values(modifier, twin)
        if isinstance(modifier, NodesModifier) and modifier.node_group:
            compat.copy_node_inputs(modifier, twin)


def _by_name(items: Iterable[bpy_struct], twins: bpy.types.bpy_prop_collection) -> list[tuple]:
    return [(item, twins[name]) for item in items if (name := dynamic(item).name) in twins]


def _copy_values(source: bpy_struct, target: bpy_struct) -> None:
    for field in settings.fields(source):
        name = field.identifier
        is_value = field.type in ("FLOAT", "INT", "BOOLEAN", "ENUM") and not field.is_readonly and "active" not in name
        if is_value and settings.plain(value := getattr(source, name)) != settings.plain(getattr(target, name)):
            setattr(target, name, value)
