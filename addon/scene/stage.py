"""Reads the scene at any frame, in SI units and world space, without Pliant's own results in it.

An evaluated object includes our output, and a hidden one stops animating. So the stage evaluates stage copies: stripped
duplicates in a scene of their own, which also leaves the playhead alone. Blender's own physics and drivers that read
the scene only run in the real one; a scene that has those is stepped in place. An object that nothing moves or
reshapes needs no copy, and is read as it is.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import ID, ArmatureModifier, Depsgraph, Mesh, Object, Scene, SubsurfModifier

from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..core import modifier_stack, registry, settings, units
from ..core.references import Ref
from ..core.rna import ObjectProps, dynamic, mesh_data, present, props
from . import meshes, still

STAGE_COPY = "stand-in"
_FINE_FACES = 10_000
_SIMULATED_MODIFIERS = {"CLOTH", "SOFT_BODY"}


class Move(NamedTuple):
    """Points that the coming step takes from one (n, 3) pose to another, in m. See `subframes.py`."""

    name: str  # Of the object.
    start: Array
    end: Array
    read: Callable[[], Array | None]  # The pose that the stage shows.
    take_via: Callable[..., None]  # Called with `via`, the poses on the way, if any are needed.
    parts: Callable[[], Array] | None = None  # The (n,) numbers of the parts that may turn separately.


class Stage:
    """`scale` is metres per Blender unit. Use it in a `with` block, or `close` it.

    With `live`, transforms and settings that the user edits during the run are seen at the next frame. Whatever
    hands the engine a new pose appends it to `moves`, to have its way between the frames checked.
    """

    def __init__(self, scene: Scene, *, live: bool = False) -> None:
        self.scale = units.metres_per_unit(scene)
        self.frame: int = scene.frame_start
        self.moves: list[Move] = []
        self._subframe = 0.0
        self._source = Ref(scene)
        self._playhead = scene.frame_current
        self.is_live = live
        self._stage_scene: Ref[Scene] | None = None
        self._copies: dict[int, tuple[Ref[Object], Ref[Object]]] = {}
        self._plain: dict[int, bool] = {}
        self._needs_update = True
        self._moved_playhead = False

    @cached_property
    def in_place(self) -> bool:
        """Whether the real scene is stepped."""
        return _needs_the_real_scene(self._source.get())

    def never_moves(self, obj: Object) -> bool:
        """Whether the object's transform and settings are the same at every frame, so that one reading will do."""
        return not self.is_live and not self.in_place and still.is_still(obj)

    def never_changes(self, obj: Object) -> bool:
        """Whether it `never_moves`, and neither does its mesh."""
        return self.never_moves(obj) and still.is_plain(obj)

    def set_frame(self, frame: int) -> None:
        """Set the frame. It is evaluated when something is first read."""
        self.frame, self._needs_update, self.moves = frame, True, []
        if self.is_live:
            self._copy_user_edits()

    @contextmanager
    def between_frames(self, time: float) -> Iterator[None]:
        """Read at a time in frames that need not be whole, and then go back."""
        frame = self.frame
        self.frame, self._subframe, self._needs_update = int(time // 1), time % 1, True
        try:
            yield
        finally:
            self.frame, self._subframe, self._needs_update = frame, 0.0, True

    @property
    def depsgraph(self) -> Depsgraph:
        scene = self._scene()
        if self._needs_update or scene.frame_current != self.frame:
            scene.frame_set(self.frame, subframe=self._subframe)
            self._needs_update, self._moved_playhead = False, self.in_place
        return present(scene.view_layers[0].depsgraph)

    @property
    def scene(self) -> Scene:
        """The scene's own settings at this frame: gravity, and `pliant`."""
        return present(self.depsgraph.scene_eval)

    def add_objects(self, objects: Iterable[Object]) -> None:
        """Make the stage copies of many objects, so that they cost one depsgraph update and not one each."""
        for obj in objects:
            self._copy_of(obj)

    def evaluated(self, obj: Object) -> Object:
        """Any object at this frame, with the modifiers before Pliant's. Valid until the next call to the stage."""
        return self._copy_of(obj).evaluated_get(self.depsgraph)

    def settings(self, obj: Object) -> ObjectProps:
        """`obj.pliant` at this frame."""
        return props(obj if self._is_read_as_it_is(obj) else self.evaluated(obj))

    def matrix(self, obj: Object) -> Array:
        """(4, 4), from the object's own coordinates to metres in the world."""
        if self._is_read_as_it_is(obj):
            matrix = still.world_matrix(obj)
        else:
            matrix = np.array(self.evaluated(obj).matrix_world, np.float64)
        matrix[:3] *= self.scale
        return matrix

    def vertices(self, obj: Object) -> Array:
        """(n, 3), in metres."""
        with self._mesh(obj) as mesh:
            local = meshes.positions(mesh)
        vertices = meshes.transformed(local, self.matrix(obj))
        if not np.isfinite(vertices).all():
            stray = np.flatnonzero(~np.isfinite(vertices).all(axis=1))[0]
            raise PliantError(f'Vertex {stray} of "{obj.name}" is NaN or infinite at frame {self.frame}. Mend it.')
        return vertices

    def surface(self, obj: Object) -> tuple[Array, Array]:
        """`vertices`, and (t, 3) triangles that keep their facing under a negative scale."""
        with self._mesh(obj) as mesh:
            triangles = meshes.triangles(mesh)
        mirrored = np.linalg.det(self.matrix(obj)) < 0
        return self.vertices(obj), triangles[:, ::-1].copy() if mirrored else triangles

    def rounded_surface(self, obj: Object) -> tuple[Array, Array]:
        """`surface` as it is seen: rounded by a Subdivision that stays after the simulation, if that would show."""
        trailing = [
            each
            for each in obj.modifiers[modifier_stack.boundary(obj) :]
            if isinstance(each, SubsurfModifier) and each.show_render
        ]
        if not trailing or len(mesh_data(self.evaluated(obj)).polygons) > _FINE_FACES:
            return self.surface(obj)
        rounding = self._copy_of(obj).modifiers.new("Rounding", "SUBSURF")
        assert isinstance(rounding, SubsurfModifier)
        settings.copy(trailing[0], rounding)
        rounding.show_viewport, rounding.levels = True, min(trailing[0].render_levels, 2)
        self._needs_update = True
        try:
            return self.surface(obj)
        finally:
            self._copy_of(obj).modifiers.remove(rounding)
            self._needs_update = True

    def weights(self, obj: Object, group: str) -> Array:
        """(n,), a vertex group's weight on each of `vertices`."""
        if group not in obj.vertex_groups:
            raise PliantError(f'"{obj.name}" has no vertex group "{group}". Choose another, or clear the field.')
        with self._mesh(obj) as mesh:
            return meshes.group_weights(mesh, obj.vertex_groups[group].index)

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the stage copies and their scene, and put the playhead back."""
        made = [copy.find() for _, copy in self._copies.values()] + [self._stage_scene and self._stage_scene.find()]
        if any(made):
            bpy.data.batch_remove([block for block in made if block is not None])
        self._copies, self._stage_scene = {}, None
        if self._moved_playhead and (source := self._source.find()):
            source.frame_set(self._playhead)

    def _is_read_as_it_is(self, obj: Object) -> bool:
        uid = obj.session_uid
        if uid not in self._plain:
            self._plain[uid] = still.is_plain(obj)
        return self._plain[uid] and uid not in self._copies

    @contextmanager
    def _mesh(self, obj: Object) -> Iterator[Mesh]:
        if self._is_read_as_it_is(obj):
            yield mesh_data(obj)
        else:
            with meshes.mesh_of(self.evaluated(obj)) as mesh:
                yield mesh

    def _scene(self) -> Scene:
        if self.in_place:
            return self._source.get()
        scene = self._stage_scene.find() if self._stage_scene else None
        if scene is None:
            scene = _bare_copy(self._source.get())
            self._stage_scene, self._needs_update = Ref(scene), True
        return scene

    def _copy_of(self, obj: Object) -> Object:
        if self.in_place and _needs_no_copy(obj, self._source.get()):
            return obj
        known = self._copies.get(obj.session_uid)
        copy = known[1].find() if known else None
        if copy is None:
            scene = self._scene()
            copy = _stripped_copy(obj)
            present(scene.collection).objects.link(copy)
            if self.in_place:
                for layer in scene.view_layers:
                    copy.hide_set(True, view_layer=layer)
            self._copies[obj.session_uid], self._needs_update = (Ref(obj), Ref(copy)), True
            self._rebind_to_copies(copy)
        return copy

    def _rebind_to_copies(self, copy: Object) -> None:
        """Point a copy's parent and Armature modifiers at the stage copies of simulated armatures.

        A robot's parts would otherwise follow its earlier bake, and a resumed run would not be built bit for bit.
        """
        role = registry.role_of(copy)
        if (role and not role.is_rigged) or props(copy).frozen:
            return
        for modifier in copy.modifiers:
            if isinstance(modifier, ArmatureModifier) and modifier.object and _is_simulated_armature(modifier.object):
                modifier.object = self._copy_of(modifier.object)
        top = copy.parent
        while top is not None and not props(top).role:
            top = top.parent
        if copy.parent and top and _is_simulated_armature(top):
            inverse = copy.matrix_parent_inverse.copy()
            copy.parent = self._copy_of(copy.parent)
            copy.matrix_parent_inverse = inverse

    def _copy_user_edits(self) -> None:
        if not self.in_place:
            source, scene = self._source.get(), self._scene()
            scene.gravity, scene.use_gravity = source.gravity, source.use_gravity
            settings.copy(props(source), props(scene))
        for original, stage_copy in self._copies.values():
            obj, copy = original.find(), stage_copy.find()
            if obj is not None and copy is not None:
                if copy.matrix_basis != obj.matrix_basis:
                    copy.matrix_basis = obj.matrix_basis
                for key in _keys_in_use(obj):
                    if props(obj).is_property_set(key, ghost=False) or props(copy).is_property_set(key, ghost=False):
                        settings.copy(getattr(props(obj), key), getattr(props(copy), key))
                if role := registry.role_of(obj):
                    role.copy_inputs(obj, copy)
                if obj.field and copy.field:
                    settings.copy(obj.field, copy.field)


def sweep() -> None:
    """Remove all stage copies, so that none is saved or comes back with an undo. A running stage makes new ones."""
    blocks = [block for block in (*bpy.data.objects, *bpy.data.scenes) if is_stage_copy(block)]
    if blocks:
        bpy.data.batch_remove(blocks)


def is_stage_copy(block: ID) -> bool:
    return block.get(modifier_stack.MARK) == STAGE_COPY


def _is_simulated_armature(obj: Object) -> bool:
    role = registry.effective_role(obj)
    return obj.type == "ARMATURE" and role is not None and role.is_articulated


def _keys_in_use(obj: Object) -> list[str]:
    """An object has the settings of every role, and comparing them all at each frame would slow live play."""
    keys = [feature.key for feature in registry.features() if feature.ObjectSettings]
    return [*keys, props(obj).role] if registry.role_of(obj) else keys


def _bare_copy(source: Scene) -> Scene:
    """A scene with the settings and the animation of `source`, and no objects."""
    scene = present(source.copy())
    scene.name, scene[modifier_stack.MARK] = ".Pliant stage", STAGE_COPY
    scene.use_fake_user = False
    scene.camera = scene.background_set = None
    scene.render.frame_map_old = scene.render.frame_map_new  # Time Stretching acts on playback, so not here as well.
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
    for modifier in copy.modifiers[still.input_modifier_count(obj) :]:
        copy.modifiers.remove(modifier)
    if copy.animation_data is not None:
        copy.driver_remove("hide_viewport")
        dynamic(copy).driver_add("hide_viewport").driver.expression = "0"  # Outranks keyframes that would hide it.
    if role := registry.effective_role(obj):
        role.strip(copy)
    return copy


def _needs_no_copy(obj: Object, scene: Scene) -> bool:
    role = registry.effective_role(obj)
    shown = not obj.hide_viewport and obj.name in scene.view_layers[0].objects
    return shown and not (role and role.takes_results)


def _needs_the_real_scene(scene: Scene) -> bool:
    if scene.rigidbody_world is not None:
        return True
    if any(
        modifier.type in _SIMULATED_MODIFIERS for obj, _ in registry.participants(scene) for modifier in obj.modifiers
    ):
        return True
    blocks = (*scene.objects, *bpy.data.shape_keys, *bpy.data.armatures, *bpy.data.node_groups)
    drivers = [curve.driver for block in blocks if block.animation_data for curve in block.animation_data.drivers]
    targets = [target for driver in drivers for variable in driver.variables for target in variable.targets]
    return any(target.id == scene for target in targets) or any("bpy." in driver.expression for driver in drivers)
