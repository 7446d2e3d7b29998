"""Gives objects their roles, and takes them away."""

from bpy.types import Object, Scene

from ....solvers.core.errors import PliantError
from ....solvers.core.steps import Steps
from ...bake import ownership
from ...core import modifier_stack, registry, settings, units
from ...core.properties import FORMAT_VERSION
from ...core.rna import Settings, props, require_object
from ...core.role import Role
from ...scene import fingerprint, instancing
from ...scene.stage import Stage
from . import solids


def assign(obj: Object, role: type[Role], /, **values: object) -> Settings:
    """Give `obj` a role and return its settings. Keywords set them, in order; None leaves one alone.

    Nothing changes if a value is refused.
    """
    _require_fit(obj, role)
    clean = settings.checked(role.Settings, values, f'"{obj.name}"')
    if role.split_role is None or clean.get("bodies", role.settings_of(obj).bodies) == "ONE":
        role.validate(obj)
    _set_role([obj], role)
    group = getattr(props(obj), role.key)
    for name in sorted(clean, key=lambda name: name != "preset"):  # A preset fills in only what is not given.
        setattr(group, name, clean[name])
    role.on_add(obj)
    return group


def assigning_by_click(objects: list[Object], role: type[Role], scene: Scene) -> Steps[None]:
    """Give some objects of a scene a role, with the defaults of its button. Nothing changes if one is refused.

    The scene must not be edited between its steps.
    """
    emitters = []
    with solids.reading_together(objects, scene) as stage:
        for obj in objects:
            _require_fit(obj, role)
        for obj in objects:
            emitters += [obj] * _validate_unless_emitting(obj, role, stage)
            yield
    _set_role(objects, role)
    for obj in emitters:
        role.settings_of(obj).bodies = "INSTANCES"
    with solids.reading_together(objects, scene) as stage:  # An object's role decides which modifiers are read.
        for obj in objects:
            role.on_add(obj)
            yield
        yield from role.suit_together(stage, registry.objects_by_role(scene).get(role, [])) or ()
        for obj in objects:
            role.set_defaults(obj)
            yield


def _validate_unless_emitting(obj: Object, role: type[Role], stage: Stage) -> bool:
    """Whether the object makes sense only as many bodies: it emits particles, or has instances only later."""
    systems = [each.particle_system.settings for each in instancing.particle_modifiers(obj)]
    if role.split_role and any(each.type == "EMITTER" and each.frame_end > stage.frame for each in systems):
        return True
    try:
        role.validate(obj)
    except PliantError:
        if role.split_role and instancing.may_instance(obj) and _has_instances_later(obj, stage):
            return True
        raise
    return False


def _has_instances_later(obj: Object, stage: Stage) -> bool:
    first, last = stage.frame, units.last_frame(stage.scene)
    try:
        for frame in range(first + 1, last + 1):
            stage.set_frame(frame)
            if stage.instances(obj):
                return True
        return False
    finally:
        stage.set_frame(first)


def switch(obj: Object, role: type[Role]) -> Settings:
    """Change an object's role, keeping the settings that both roles have."""
    before = props(obj).role
    group = assign(obj, role)
    if before in registry.roles():
        settings.copy(getattr(props(obj), before), group)
    return group


def remove(obj: Object) -> None:
    """Take away an object's role, its settings and its share of the bake, leaving it as it was before."""
    require_object(obj)
    remove_all([obj])


def remove_all(objects: list[Object]) -> None:
    """`remove` for many objects."""
    _clear_roles(objects)
    for obj in objects:
        obj.property_unset("pliant")


def _require_fit(obj: Object, role: type[Role]) -> None:
    require_object(obj)
    if obj.library is not None:
        raise PliantError(f'"{obj.name}" is linked from another file. Make a library override of it first.')
    if original := modifier_stack.original_of(obj):
        raise PliantError(f'"{obj.name}" only shows the bake of "{original.name}". Give that the role.')
    if obj.type == "EMPTY" and not (role.is_articulated or instancing.collection_members(obj)):
        raise PliantError(f'"{obj.name}" is an empty with no faces. Use a mesh, or an instance of a collection.')
    if obj.type not in role.object_types:
        raise PliantError(
            f'"{obj.name}" is of type {obj.type.lower()}, so it cannot be a {role.label}. '
            "Use a mesh, text, curve, surface or metaball."
        )
    if obj.type == "META" and instancing.family(obj)[0] != obj:
        raise PliantError(instancing.not_the_first_ball(obj))


def _set_role(objects: list[Object], role: type[Role]) -> None:
    _clear_roles([obj for obj in objects if props(obj).role != role.key])
    for obj in objects:
        if props(obj).role != role.key:
            props(obj)[fingerprint.READS_SHAPES] = True
        props(obj).role, props(obj).version = role.key, FORMAT_VERSION


def _clear_roles(objects: list[Object]) -> None:
    for role, members in registry.grouped_by_role(objects).items():
        modifier_stack.remove_from_all(members, modifier_stack.PREVIEW)
        modifier_stack.remove_from_all(members, modifier_stack.VIEW)
        role.free_all(members)
        for obj in members:
            role.on_remove(obj)
            ownership.forget(obj)
