"""A hash of what a bake depends on, to tell when it is out of date. It is the same at every frame."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator

import bpy
import numpy as np
from bpy.types import (
    ID,
    Collection,
    Curve,
    Depsgraph,
    FCurve,
    GeometryNodeGroup,
    Material,
    Mesh,
    Modifier,
    NlaStrip,
    NodesModifier,
    NodeTree,
    Object,
    Scene,
    bpy_prop_collection,
)

from ...solvers.core.checks import Array
from ..core import compat, hiding, hierarchy, modifier_stack, registry, settings, units
from ..core.rna import Value, dynamic, has_custom, mesh_data, present, props
from ..core.settings import Leaf
from . import attributes, instances, instancing, meshes
from .later_settings import LATER_DEFAULTS
from .staging import handlers

READS_SHAPES = "reads_shapes"
"""A key that `obj.pliant` gains with a role. The first release's files lack it, and so keep the hash that they had."""
_TRANSFORM = ("location", "rotation_euler", "rotation_quaternion", "scale")
_DELTAS = ("delta_location", "delta_rotation_euler", "delta_rotation_quaternion", "delta_scale")
_CONSTANTS = ("boolean", "integer", "rotation_euler", "string", "vector")
_HELD = ("material", "object", "collection")
_REPEATING = ("instance_type", "use_instance_vertices_rotation", "use_instance_faces_scale", "instance_faces_scale")
_NOT_SHAPE = ("select", "texspace", "use_auto_texspace", "render_resolution", *bpy.types.ID.bl_rna.properties.keys())
_NOT_SHAPE += ("trail_count",)  # Opening a file raises it from 0 to 1.
# Prefixes of the properties that affect only the interface, or that record the bake itself.
_COSMETIC = (
    "active",
    "cache_",
    "execution_time",
    "fine_grains",
    "frozen",
    "is_",
    "jiggle_amount",
    "open_bake",
    "persistent_uid",
    "ready_shading",
    "show_",
    "version",
    "viewport_grains",
)
# Data paths whose keyframes and drivers only choose how a finished bake plays.
_PLAYBACK_PATHS = ("pliant.playback.", 'modifiers["Pliant Cache', '["pliant_amount"]')
_PLAYBACK_TRACK = "Pliant Retime"
_STRIP = ("frame_start", "frame_end", "action_frame_start", "scale", "repeat", "blend_type", "extrapolation", "mute")
_READ_ALL_GROUPS = ("ARMATURE", "NODES")
_QUICK_VERTICES = 20_000

_weight_hashes: dict[int, tuple[list[int], int]] = {}
"""By the object's session_uid: some vertex groups, and the hash that they had when it was last edited."""
_attribute_hashes: dict[int, list[tuple[str, int]]] = {}
"""By the mesh's session_uid, for Edit Mode, where attributes cannot be read."""


def of_scene(scene: Scene, *, quick: bool = False, unfrozen_in: str = "") -> str:
    """Hash the settings, meshes, weights, transforms, modifiers and keyframes that a bake of the scene reads.

    That covers the objects with a role, force fields, and whatever those refer to. Weights are slow to read, so with
    `quick` a large mesh's are read again only once Blender has reported an edit. Bodies that were frozen in the bake
    named `unfrozen_in` count as not frozen.
    """
    text = ", ".join(filter(None, handlers.as_at_first(scene, _texts(scene, quick, unfrozen_in)).values()))
    return hashlib.sha256(f"[{text}]".encode()).hexdigest()[:16]


def watch(scene: Scene, *, is_new: bool) -> handlers.Watch:
    """Keeps the hash of a bake that starts now from changing with what frame handlers do during it."""
    return handlers.Watch(scene, lambda each: _texts(each, True, ""), is_new=is_new)


def _texts(scene: Scene, quick: bool, unfrozen_in: str) -> list[str]:
    with hierarchy.unchanging():
        return [*_scene_texts(scene), *_object_texts(scene, quick, unfrozen_in)]


def _scene_texts(scene: Scene) -> list[str]:
    fields = [field for field in settings.fields(props(scene)) if field.identifier != "playback"]
    values: list[Leaf] = [(scene, "gravity"), (scene, "use_gravity")]
    values += [leaf for field in fields for leaf in settings.leaves_of_field(props(scene), field)]
    terms = [
        scene.frame_start,
        units.frame_seconds(scene),
        units.metres_per_unit(scene),
        *_property_terms(scene, values, []),
    ]
    return list(map(repr, terms))


def _object_texts(scene: Scene, quick: bool, unfrozen_in: str) -> Iterator[str]:
    """The `repr` of each term of each object."""
    untouched: dict[str, list[str]] = {}
    queue = [
        member
        for obj, _ in registry.participants(scene)
        for member in (obj, *present(registry.role_of(obj)).members(obj))
    ]
    queue += [
        obj for obj in scene.objects if obj.field and obj.field.type != "NONE" and not modifier_stack.is_internal(obj)
    ]
    queue += [empty for empty, _ in instances.instanced_colliders(scene)]
    seen, reads_shapes = set(), any(has_custom(props(obj), READS_SHAPES) for obj in queue)
    copies = {obj: _copied_for(obj) for obj in queue}
    copied = {source for sources in copies.values() for source in sources}
    readers = [obj for obj in queue if (role := registry.role_of(obj)) and role.reads_attributes(obj)]
    painted = {source for obj in readers for source in _shown_by(obj)}
    for obj in queue:
        if obj not in seen:
            seen.add(obj)
            queue += [*instancing.sources(obj), *instancing.family(obj), *copies.get(obj, ())]
            values, animated = _properties(obj), animated_paths(obj)
            yield repr("" if props(obj).frozen == unfrozen_in else props(obj).frozen)
            yield from map(repr, _value_terms([(obj, "parent")], animated, queue))
            texts, own_values = _settings_texts(obj, animated, queue, untouched)
            yield from texts
            terms = [
                *_value_terms(values, animated, queue),
                *_animation_terms(obj),
                *_node_terms(obj, queue, reads_shapes),
            ]
            if isinstance(obj.data, Mesh):
                masks = obj.data.shape_keys.key_blocks if reads_shapes and obj.data.shape_keys else ()
                own_values += [(key, "vertex_group") for key in masks]
                weights = _weights_hash(obj, [*own_values, *values], quick, every=obj in copied)
                terms += [*_mesh_terms(obj.data), weights]
            elif obj.type in ("CURVE", "SURFACE") and isinstance(obj.data, Curve):
                terms += _curve_terms(obj.data)
            terms += _instancer_terms(obj, animated)
            terms += _shape_terms(obj, animated, queue) if reads_shapes else ()
            terms += _shape_key_terms(obj) if reads_shapes else ()
            terms += _look_terms(obj) if obj in copied else ()
            if obj in painted and isinstance(obj.data, Mesh):
                terms += [*_attribute_terms(obj.data), obj.data.attributes.default_color_name]
            yield from map(repr, terms)


def _copied_for(obj: Object) -> list[Object]:
    """The objects whose meshes a bake may keep copies of, to show in this one's place: as pieces, or as its double."""
    role = registry.role_of(obj)
    if role is None or not role.takes_results:
        return []
    if role.played_as(obj) is role:
        is_copied = instancing.needs_double(obj) and (role.realizes_instances or not instancing.moves_as_one(obj))
        is_copied = is_copied and has_custom(props(obj), READS_SHAPES)
    else:
        is_copied = instancing.needs_double(obj) or instancing.has_nodes(obj)
    return _shown_by(obj) if is_copied else []


def _shown_by(obj: Object) -> list[Object]:
    """Itself, and the objects that it instances or that its nodes read, at any depth."""
    found = dict.fromkeys(queue := [obj])
    for each in queue:
        read = [value for value in _node_values(each) if isinstance(value, Object | Collection)]
        shown = [member for value in read for member in getattr(value, "all_objects", [value])]
        shown = [member for member in shown if not modifier_stack.is_internal(member)]
        new = [other for other in (*instancing.sources(each), *shown) if other not in found]
        found |= dict.fromkeys(new)
        queue += new
    return list(found)


def _look_terms(obj: Object) -> Iterator[object]:
    """Its materials, UVs and other attributes, which only matter where they are copied."""
    yield [slot.material and slot.material.name for slot in obj.material_slots]
    yield [value.name for value in _node_values(obj) if isinstance(value, Material)]
    if isinstance(obj.data, Mesh):
        yield from _attribute_terms(obj.data)


def _attribute_terms(mesh: Mesh) -> Iterator[object]:
    if not mesh.is_editmode:
        # Blender drops some attributes that are all zeros, and so those count as absent.
        layers = [(name, each.values) for name, each in attributes.read_attributes(mesh).items()]
        hashes = [(name, zlib.crc32(values.tobytes())) for name, values in layers if values.any()]
        _attribute_hashes[mesh.session_uid] = sorted(hashes)
    yield _attribute_hashes.get(mesh.session_uid)
    yield [layer.name for layer in mesh.uv_layers if layer.active_render]


def _settings_texts(
    obj: Object, animated: set[str], referred: list[Object], untouched: dict[str, list[str]]
) -> tuple[list[str], list[Leaf]]:
    """The terms of each field of `obj.pliant`, and the properties that were read for them.

    Most fields are the groups of other roles, which read the same on every object. `untouched` keeps their terms.
    """
    own, texts, read = props(obj), [], []
    for field in settings.fields(own):
        name = field.identifier
        is_untouched = not animated and not own.is_property_set(name, ghost=False)
        if is_untouched and name in untouched:
            texts += untouched[name]
            continue
        leaves = list(settings.leaves_of_field(own, field))
        texts += (found := list(map(repr, _value_terms(leaves, animated, referred))))
        read += leaves
        if is_untouched:
            untouched[name] = found
    return texts, read


def _properties(obj: Object) -> list[Leaf]:
    """Those beyond its parent and `obj.pliant`."""
    role = registry.role_of(obj)
    values: list[Leaf] = [(obj, name) for name in _TRANSFORM]
    values += role.inputs(obj) if role else []
    values += [(bone, name) for bone in (obj.pose.bones if obj.pose else ()) for name in _TRANSFORM]
    owners = [
        *obj.modifiers[: modifier_stack.boundary(obj)],
        *(c for c in obj.constraints if not c.name.startswith("Pliant ")),
    ]
    owners += [obj.field] if obj.field and obj.field.type != "NONE" else []
    return values + [(owner, field.identifier) for owner in owners for field in settings.fields(owner)]


def _is_participant(obj: Object) -> bool:
    return bool(props(obj).role or (obj.field and obj.field.type != "NONE"))


def _input_modifiers(obj: Object) -> list[Modifier]:
    """The user's own modifiers before the simulation."""
    return [
        modifier for modifier in obj.modifiers[: modifier_stack.boundary(obj)] if not modifier_stack.purpose(modifier)
    ]


def _hash(items: bpy_prop_collection, name: str, width: int, kind: type = np.float32) -> int:
    values: Array = np.empty(width * len(items), kind)
    items.foreach_get(name, values)
    return zlib.crc32(values.data)


def _mesh_terms(mesh: Mesh) -> Iterator[object]:
    yield zlib.crc32(meshes.positions(mesh).tobytes()), len(mesh.polygons)
    keys = mesh.shape_keys.key_blocks if mesh.shape_keys else ()
    yield from (_hash(key.points, "co", 3) for key in keys)
    yield from _property_terms(mesh.shape_keys, [(key, name) for key in keys for name in ("value", "mute")], [])


def _shape_key_terms(obj: Object) -> Iterator[object]:
    """How its shape keys mix, beyond their values."""
    keys = obj.data.shape_keys if isinstance(obj.data, Mesh) else None
    for key in keys.key_blocks if keys else ():
        group = obj.vertex_groups.find(key.vertex_group)
        yield key.slider_min, key.slider_max, group, present(keys).key_blocks.find(key.relative_key.name)


def _curve_terms(curve: Curve) -> Iterator[object]:
    yield from _property_terms(curve, [(curve, name) for name in ("bevel_depth", "extrude", "resolution_u")], [])
    if curve.animation_data is None:  # Keyed points change with the frame.
        yield [(_hash(spline.points, "co", 4), _hash(spline.bezier_points, "co", 3)) for spline in curve.splines]


def _instancer_terms(obj: Object, animated: set[str]) -> Iterator[object]:
    """How it repeats other objects on its mesh. Nothing, if it does not."""
    modifiers, role = instancing.particle_modifiers(obj), registry.role_of(obj)
    if role and not (role.takes_results or role.is_collider) and has_custom(props(obj), READS_SHAPES):
        modifiers += instancing.point_modifiers(obj)  # A source of fluid acts with those too.
    if modifiers or instancing.instanced_children(obj):
        yield obj.show_instancer_for_render, obj.show_instancer_for_viewport
        yield from _value_terms([(obj, name) for name in _REPEATING], animated, [])
    for system in (modifier.particle_system for modifier in modifiers):
        yield system.seed
        yield from _property_terms(system.settings, _shape_leaves(system.settings), [])


def _shape_terms(obj: Object, animated: set[str], referred: list[Object]) -> Iterator[object]:
    """Delta transforms that are in use, and all that shapes a text, a curve, a metaball or a lattice."""
    for name in _DELTAS:
        is_used = getattr(obj, name)[:] != _default(obj, name)
        yield from (
            _value_terms([(obj, name)], animated, []) if is_used else [handlers.Unsaid(name)] * (name not in animated)
        )
    if obj.type not in ("FONT", "CURVE", "SURFACE", "META", "LATTICE"):
        return
    data = dynamic(obj.data)
    splines = getattr(data, "splines", ()) if obj.type != "FONT" else ()
    owners = [data, *getattr(data, "elements", ()), *splines]
    yield from _property_terms(data, [leaf for owner in owners for leaf in _shape_leaves(owner)], referred)
    yield obj.type == "FONT" and data.font and data.font.name
    if data.animation_data is None:  # Keyed points change with the frame.
        yield obj.type == "LATTICE" and _hash(data.points, "co_deform", 3)
        for spline in splines:
            yield [
                _hash(each, name, 1) for each in (spline.points, spline.bezier_points) for name in ("radius", "tilt")
            ]
            yield [_hash(spline.bezier_points, name, 3) for name in ("handle_left", "handle_right")]


def _default(obj: Object, name: str) -> tuple[float, ...]:
    return tuple(dynamic(obj.bl_rna.properties[name]).default_array)


def _shape_leaves(owner: bpy.types.bpy_struct) -> list[Leaf]:
    names = (field.identifier for field in settings.fields(owner))
    return [(owner, name) for name in names if not name.startswith(_NOT_SHAPE)]


def _weights_hash(obj: Object, values: list[Leaf], quick: bool, *, every: bool) -> int:
    """A hash of the vertex groups that a setting or a modifier uses, or of `every` one."""
    if not obj.vertex_groups:
        return 0
    named = {
        getattr(owner, name) for owner, name in values if "group" in name and isinstance(getattr(owner, name), str)
    }
    every = every or any(modifier.type in _READ_ALL_GROUPS for modifier in _input_modifiers(obj))
    used = [group.index for group in obj.vertex_groups if every or group.name in named]
    known = _weight_hashes.get(obj.session_uid)
    if not (quick and len(mesh_data(obj).vertices) > _QUICK_VERTICES and known and known[0] == used):
        wanted = set(used)
        vertices = mesh_data(obj).vertices if used else ()
        rows = [(v.index, each.group, each.weight) for v in vertices for each in v.groups if each.group in wanted]
        known = _weight_hashes[obj.session_uid] = used, zlib.crc32(np.array(rows, np.float32).tobytes())
    return known[1]


def _node_modifiers(obj: Object) -> list[NodesModifier]:
    return [each for each in _input_modifiers(obj) if isinstance(each, NodesModifier) and each.node_group]


def _trees(modifiers: list[NodesModifier]) -> list[NodeTree]:
    """Their node groups, and those inside."""
    trees = [present(modifier.node_group) for modifier in modifiers]
    for tree in trees:
        inner = [node.node_tree for node in tree.nodes if isinstance(node, GeometryNodeGroup)]
        trees += [group for group in inner if group is not None and group not in trees]
    return trees


def _node_values(obj: Object) -> Iterator[Value]:
    """What its geometry nodes are given: by their modifiers, in sockets, and in nodes that hold a data-block."""
    modifiers = _node_modifiers(obj)
    yield from (value for modifier in modifiers for _, value in compat.node_inputs(modifier))
    for node in (node for tree in _trees(modifiers) for node in tree.nodes):
        yield from (getattr(socket, "default_value", None) for socket in node.inputs)
        yield from (getattr(node, name, None) for name in _HELD)


def _node_terms(obj: Object, referred: list[Object], reads_shapes: bool) -> Iterator[object]:
    """The geometry nodes before the simulation: which nodes there are, their links, and the values typed in.

    If it `reads_shapes`, the objects of collections count too, and the values of constant nodes.
    """
    modifiers = _node_modifiers(obj)
    animated = animated_paths(obj) if modifiers else set()
    for path, value in (each for modifier in modifiers for each in compat.node_inputs(modifier)):
        if isinstance(value, bpy.types.Object):
            referred.append(value)
        elif isinstance(value, bpy.types.Collection) and reads_shapes:
            yield _refer_to(value, referred)
        elif path not in animated and not isinstance(value, bpy.types.ID):
            yield settings.plain(value)
    for tree in _trees(modifiers):
        nodes = [node for node in tree.nodes if node.type != "FRAME"]
        yield [(node.bl_idname, node.mute, getattr(node, "operation", None)) for node in nodes]
        links = map(dynamic, tree.links)
        yield sorted((link.from_node.name, link.to_node.name, link.to_socket.identifier) for link in links)
        sockets = [socket for node in nodes for socket in (node.outputs if node.type == "VALUE" else node.inputs)]
        typed: list[Leaf] = [(socket, "default_value") for socket in sockets if hasattr(socket, "default_value")]
        if reads_shapes:
            held = (getattr(*leaf) for leaf in typed)
            yield from (_refer_to(each, referred) for each in held if isinstance(each, bpy.types.Collection))
            constants = [node for node in nodes if node.bl_idname.startswith("FunctionNodeInput")]
            typed += [(node, name) for node in constants for name in _CONSTANTS if hasattr(node, name)]
        yield from _property_terms(tree, typed, referred)


def _refer_to(collection: bpy.types.Collection, referred: list[Object]) -> int:
    """Add its objects, and return how many they are."""
    members = [obj for obj in collection.all_objects if not modifier_stack.is_internal(obj)]
    referred += members
    return len(members)


def _strips(block: ID | None) -> list[NlaStrip]:
    tracks = animation.nla_tracks if (animation := compat.animation_data(block)) else ()
    played = [track for track in tracks if not track.mute and track.name != _PLAYBACK_TRACK]
    return [strip for track in played for strip in track.strips if strip.action]


def _curves(block: ID | None) -> list[FCurve]:
    in_strips = (curve for strip in _strips(block) for curve in compat.action_fcurves(strip))
    return _without_playback([*compat.fcurves(block), *in_strips])


def _drivers(block: ID | None) -> Iterable[FCurve]:
    found = animation.drivers if (animation := compat.animation_data(block)) else ()
    return _without_playback(curve for curve in found if not hiding.is_own_driver(curve))


def _without_playback(curves: Iterable[FCurve]) -> list[FCurve]:
    return [curve for curve in curves if not curve.data_path.startswith(_PLAYBACK_PATHS)]


def animated_paths(block: ID | None) -> set[str]:
    """The data paths that have keyframes, in an action or an NLA strip, or drivers."""
    return {curve.data_path for curve in (*_curves(block), *_drivers(block))}


def _property_terms(block: ID | None, values: list[Leaf], referred: list[Object]) -> Iterator[object]:
    """The values that are not animated, and the keyframes of those that are. Objects go into `referred`."""
    yield from _value_terms(values, animated_paths(block), referred)
    yield from _animation_terms(block)


def _value_terms(values: list[Leaf], animated: set[str], referred: list[Object]) -> Iterator[object]:
    for owner, name in values:
        field, value = owner.bl_rna.properties[name], getattr(owner, name)
        if isinstance(value, bpy.types.Object):
            referred.append(value)
        if name.startswith(_COSMETIC) or field.is_readonly or (animated and owner.path_from_id(name) in animated):
            continue
        setting = name.removeprefix("pliant_")  # As a bone's are named.
        is_setting = setting != name or isinstance(owner, bpy.types.PropertyGroup)
        if (qualified := f"{type(owner).__name__}.{name}") in LATER_DEFAULTS:
            setting = qualified
        if is_setting and setting in LATER_DEFAULTS and settings.plain(value) == LATER_DEFAULTS[setting]:
            yield handlers.Unsaid(name)
        elif isinstance(value, bpy.types.Collection):
            members = value.all_objects
            yield name, sorted(props(obj).cache_name or obj.name_full for obj in members if _is_participant(obj))
        elif value is not None and field.type == "POINTER":
            yield name
        elif field.type != "POINTER":
            yield name, settings.plain(value)


def _animation_terms(block: ID | None) -> Iterator[object]:
    for curve in _curves(block):
        keys = curve.keyframe_points
        yield curve.data_path, curve.array_index, curve.mute, _hash(keys, "interpolation", 1, np.int32)
        yield [_hash(keys, name, 2) for name in ("co", "handle_left", "handle_right")]
    yield from (present(curve.driver).expression for curve in _drivers(block))
    yield from (getattr(strip, name) for strip in _strips(block) for name in _STRIP)


def _on_depsgraph_update(_: object, depsgraph: Depsgraph) -> None:
    """Drop the weight hashes of edited meshes, except in Weight Paint, where reading them would make the brush lag."""
    for update in depsgraph.updates if _weight_hashes else ():
        block = present(present(update.id).original)
        if update.is_updated_geometry and getattr(block, "mode", None) != "WEIGHT_PAINT":
            _weight_hashes.pop(block.session_uid, None)


def _clear_weights(*_: object) -> None:
    _weight_hashes.clear()


HANDLERS = {
    "depsgraph_update_post": _on_depsgraph_update,
    "undo_post": _clear_weights,
    "redo_post": _clear_weights,
    "load_pre": _clear_weights,
}
