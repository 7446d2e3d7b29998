"""Reads the scene at any frame, in SI units and world space, without Pliant's own results in it.

An evaluated object includes our output, and a hidden one stops animating. So the stage evaluates stage copies: stripped
duplicates in a scene of their own, which also leaves the playhead alone. Frame handlers, Blender's own physics and
drivers that read the scene only run in the real one; a scene that has those is stepped in place. An object that nothing
moves or reshapes needs no copy, and is read as it is. An object's geometry is its own mesh, and then its instances.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, Mesh, Object, Scene, SubsurfModifier, bpy_struct

from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..core import compat, hierarchy, modifier_stack, registry, settings, units
from ..core.references import Ref
from ..core.rna import ObjectProps, mesh_data, present, props
from ..core.role import SURFACE_TYPES
from . import geometry, instancing, meshes, still
from .geometry import Instance, Shape
from .staging import copies, handlers, stepping

_FINE_FACES = 10_000
sweep = copies.sweep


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
        self.frame = units.first_frame(scene)
        self.moves: list[Move] = []
        self.is_live = live
        self._subframe = 0.0
        self._source = Ref(scene)
        self._playhead = stepping.Playhead(scene)
        self._plain: dict[int, bool] = {}
        self._needs_update = True
        self._instancers: dict[int, Ref[Object]] = {}
        self._instances: dict[int, list[Instance]] = {}
        self._shapes: dict[bytes, Shape] = {}
        self._own_shapes: dict[int, Shape] = {}

    @cached_property
    def in_place(self) -> bool:
        """Whether the real scene is stepped."""
        return stepping.needs_the_real_scene(self._source.get())

    def never_moves(self, obj: Object) -> bool:
        """Whether the object's transform and settings are the same at every frame, so that one reading will do."""
        return not self.is_live and not self.in_place and still.is_still(obj)

    def never_changes(self, obj: Object) -> bool:
        """Whether it `never_moves`, and neither does its mesh."""
        return self.never_moves(obj) and still.is_plain(obj)

    def may_be_keyed(self, group: bpy_struct, name: str) -> bool:
        """Whether a change of this setting would be its animation's, and not an edit during a live run."""
        animation = compat.animation_data(group.id_data and group.id_data.original)
        curves = [*compat.fcurves(animation.id_data), *animation.drivers] if animation and self.is_live else []
        return not self.is_live or any(curve.data_path == group.path_from_id(name) for curve in curves)

    def set_frame(self, frame: int) -> None:
        """Set the animation frame, which under Time Stretching is not the timeline's. Reading evaluates it."""
        self.frame, self._needs_update, self.moves = frame, True, []
        if self.is_live:
            self._copies.copy_edits(everything=False)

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
        scene, time = self._copies.scene(), self.frame + self._subframe
        has_moved = not self._playhead.is_at(time) if self.in_place else scene.frame_current != self.frame
        if has_moved or self._needs_update or self._copies.has_changed:
            self._needs_update, self._copies.has_changed, self._instances = False, False, {}
            if not self.in_place:
                scene.frame_set(self.frame, subframe=self._subframe)
            elif has_moved or not handlers.frame_handlers():
                self._playhead.go_to(time)
            if self.in_place and handlers.frame_handlers():
                self._copies.copy_edits(everything=True)
                scene.view_layers[0].update()
        return present(scene.view_layers[0].depsgraph)

    @property
    def scene(self) -> Scene:
        """The scene's own settings at this frame: gravity, and `pliant`."""
        return present(self.depsgraph.scene_eval)

    def add_objects(self, objects: Iterable[Object]) -> None:
        """Make the stage copies of many objects, so that they cost one depsgraph update and not one each."""
        with hierarchy.unchanging():
            for obj in objects:
                shown = self._copies.of(obj)
                if instancing.may_instance(shown) and not copies.realizes(obj):
                    self._instancers[shown.session_uid] = Ref(shown)

    def evaluated(self, obj: Object) -> Object:
        """Any object at this frame, with the modifiers before Pliant's. Valid until the next call to the stage."""
        return self._copies.of(obj).evaluated_get(self.depsgraph)

    def settings(self, obj: Object) -> ObjectProps:
        """`obj.pliant` at this frame."""
        if self._is_read_as_it_is(obj):
            return props(obj)
        evaluated = self.evaluated(obj)
        # In the real scene Blender writes animated values back, while a script's own never reach the evaluated object.
        return props(obj if evaluated.original == obj else evaluated)

    def matrix(self, obj: Object) -> Array:
        """(4, 4), from the object's own coordinates to metres in the world."""
        if self._is_read_as_it_is(obj):
            matrix = still.world_matrix(obj)
        else:
            matrix = np.array(self.evaluated(obj).matrix_world, np.float64)
        matrix[:3] *= self.scale
        return matrix

    def instances(self, obj: Object) -> list[Instance]:
        """The meshes that it instances, by nodes, particles, vertices, faces or a collection, at any depth.

        Those of nodes are part of its own mesh instead, if its role `realizes_instances`.
        """
        if self._is_read_as_it_is(obj) or not instancing.may_instance(shown := self._copies.of(obj)):
            return []
        uid, _ = shown.session_uid, self.depsgraph
        if uid not in self._instances:
            if copies.realizes(obj) or not self._may_have_instances(obj):
                return []
            self._instancers[uid] = Ref(shown)
            unread = self._instancers.keys() - self._instances.keys()
            with self._on_screen(unread) as depsgraph:
                self._instances |= geometry.instances(depsgraph, unread, self.scale, self._shapes)
            self._shapes = {each.shape.key: each.shape for found in self._instances.values() for each in found}
        return self._instances[uid]

    def parts(self, obj: Object) -> list[Instance]:
        """All its geometry: its own mesh, if it shows one, and then its `instances`."""
        instances, uid = self.instances(obj), obj.session_uid
        with self._mesh(obj) as mesh:
            if mesh is None:
                return list(instances)
            known = self._own_shapes.get(uid)
            shape = self._own_shapes[uid] = geometry.shape_of(mesh, {known.key: known} if known else {})
        # Vertices that only carry instances are no part of a surface.
        is_bare = bool(instances) and not len(shape.triangles)
        return list(instances) if is_bare else [Instance((), self.matrix(obj), shape, uid), *instances]

    def mesh_copies(self, obj: Object) -> dict[bytes, Mesh]:
        """New data-blocks, for the caller to remove, of the shapes of `parts` by key, with their UVs and materials."""
        found: dict[bytes, Mesh] = {}
        parts = self.parts(obj)
        for shown, mesh in self.part_meshes(obj) if parts else ():
            if (key := geometry.shape_of(mesh, self._shapes).key) not in found:
                found[key] = geometry.mesh_copy(shown, mesh)
        return found

    def part_meshes(self, obj: Object) -> Iterator[tuple[Object, Mesh]]:
        """For each of `parts`, the evaluated object that has its materials, and its mesh. Valid until the next."""
        parts = self.parts(obj)
        if parts and not parts[0].id:
            with meshes.mesh_of(evaluated := self.evaluated(obj)) as mesh:
                yield evaluated, mesh
        if parts and parts[-1].id:
            for shown in self.instanced_objects(obj):
                if shown.type == "MESH" and mesh_data(shown).polygons:
                    yield shown, mesh_data(shown)

    def instanced_objects(self, obj: Object) -> Iterator[Object]:
        """All that Blender lists as its instances, of whatever type. Each is valid until the next."""
        instancers = {self._copies.of(obj).session_uid: Ref(self._copies.of(obj))}
        self._instancers |= instancers
        with self._on_screen(instancers) as depsgraph:
            for _, instance in geometry.shown_by(depsgraph, instancers):
                yield present(instance.object)

    def realized_count(self, obj: Object) -> int:
        """How many instances of meshes its nodes make, that are part of its own mesh on the stage."""
        if copies.REALIZE not in self._copies.of(obj).modifiers:
            return 0
        with self.unrealized(obj):
            return sum(shown.type == "MESH" for shown in self.instanced_objects(obj))

    @contextmanager
    def unrealized(self, obj: Object) -> Iterator[None]:
        """Within it, `instanced_objects` has the instances of its nodes even if its role `realizes_instances`."""
        if realize := self._copies.of(obj).modifiers.get(copies.REALIZE):
            realize.show_viewport, self._needs_update = False, True
        try:
            yield
        finally:
            if realize:
                realize.show_viewport = self._needs_update = True

    def local_vertices(self, obj: Object) -> Array:
        """`vertices` in the object's own space and units. Those of its own mesh are exact."""
        if self.instances(obj):
            matrix = np.vstack([self.matrix(obj)[:3], (0, 0, 0, 1)])
            return meshes.transformed(self.vertices(obj), np.linalg.pinv(matrix))
        with self._mesh(obj) as mesh:
            return np.zeros((0, 3), np.float32) if mesh is None else meshes.positions(mesh)

    def vertices(self, obj: Object) -> Array:
        """(n, 3), in metres, of all its `parts`."""
        if self.instances(obj):
            vertices = geometry.joined_vertices(self.parts(obj), obj.name)
        else:
            vertices = meshes.transformed(self.local_vertices(obj), self.matrix(obj))
        if not np.isfinite(vertices).all():
            stray = np.flatnonzero(~np.isfinite(vertices).all(axis=1))[0]
            raise PliantError(f'Vertex {stray} of "{obj.name}" is NaN or infinite at frame {self.frame}. Mend it.')
        return vertices

    def surface(self, obj: Object) -> tuple[Array, Array]:
        """`vertices`, and (t, 3) triangles that keep their facing under a negative scale."""
        if self.instances(obj):
            return self.vertices(obj), geometry.joined_triangles(self.parts(obj))
        with self._mesh(obj) as mesh:
            triangles = np.zeros((0, 3), np.int32) if mesh is None else meshes.triangles(mesh)
        mirrored = np.linalg.det(self.matrix(obj)) < 0
        return self.vertices(obj), triangles[:, ::-1].copy() if mirrored else triangles

    def rounded_surface(self, obj: Object) -> tuple[Array, Array]:
        """`surface` as it is seen: rounded by a Subdivision that stays after the simulation, if that would show."""
        trailing = [
            each
            for each in obj.modifiers[modifier_stack.boundary(obj) :]
            if isinstance(each, SubsurfModifier) and each.show_render
        ]
        if not trailing or instancing.needs_double(obj):
            return self.surface(obj)
        with self._mesh(obj) as mesh:
            is_fine = mesh is None or len(mesh.polygons) > _FINE_FACES
        if is_fine:
            return self.surface(obj)
        rounding = self._copies.of(obj).modifiers.new("Rounding", "SUBSURF")
        assert isinstance(rounding, SubsurfModifier)
        settings.copy(trailing[0], rounding)
        rounding.show_viewport, rounding.levels = True, min(trailing[0].render_levels, 2)
        self._needs_update = True
        try:
            return self.surface(obj)
        finally:
            self._copies.of(obj).modifiers.remove(rounding)
            self._needs_update = True

    def weights(self, obj: Object, group: str) -> Array:
        """(n,), a vertex group's weight on each of `vertices`. Instances that are not realised have none."""
        if group not in obj.vertex_groups:
            raise PliantError(f'"{obj.name}" has no vertex group "{group}". Choose another, or clear the field.')
        with self._mesh(obj) as mesh:
            own = np.zeros(0) if mesh is None else meshes.group_weights(mesh, obj.vertex_groups[group].index)
        if not self.instances(obj):
            return own
        return np.concatenate([np.zeros(len(part.shape.points)) if part.id else own for part in self.parts(obj)])

    def moved_by_counting(self, objects: list[Object]) -> list[Object]:
        """Those that a frame handler moves on from where they are, so that no frame has one place for them."""
        if not (self.in_place and handlers.frame_handlers()):
            return []
        before = [self.matrix(obj) for obj in objects]
        self._playhead.go_to(self.frame)
        self._needs_update = True
        return [obj for obj, was in zip(objects, before, strict=True) if not np.allclose(self.matrix(obj), was)]

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the stage copies and their scene, and put the playhead back."""
        if self._has_copies:
            self._copies.remove()
        self._playhead.go_home()

    @property
    def _has_copies(self) -> bool:
        """Asking `_copies` takes a look at the whole scene, which a script that adds many bodies cannot afford."""
        return "_copies" in vars(self)

    @cached_property
    def _copies(self) -> copies.Copies:
        return copies.Copies(self._source.get(), in_place=self.in_place)

    def _is_read_as_it_is(self, obj: Object) -> bool:
        uid = obj.session_uid
        if uid not in self._plain:
            self._plain[uid] = still.is_plain(obj)
        if not self._plain[uid]:
            return False
        if handlers.frame_handlers() and self.in_place:
            _ = self.depsgraph  # They may move it.
        return not self._has_copies or obj not in self._copies

    def _may_have_instances(self, obj: Object) -> bool:
        """Pliant's own nodes make none."""
        nodes = (each for each in obj.modifiers if each.type == "NODES")
        return bool(instancing.sources(obj)) or not all(map(modifier_stack.purpose, nodes))

    @contextmanager
    def _mesh(self, obj: Object) -> Iterator[Mesh | None]:
        """Its own, if it has one and shows it."""
        if self._is_read_as_it_is(obj):
            yield mesh_data(obj)
        elif obj.type not in SURFACE_TYPES or _hides_own_mesh(obj):
            yield None
        else:
            evaluated = self.evaluated(obj)
            try:
                yield evaluated.to_mesh()
            finally:
                evaluated.to_mesh_clear()

    @contextmanager
    def _on_screen(self, instancers: Iterable[int]) -> Iterator[Depsgraph]:
        """Blender lists no instances of a hidden object, as the copies in the real scene are."""
        depsgraph, layer = self.depsgraph, self._copies.scene().view_layers[0]
        found = (self._instancers[uid].find() for uid in instancers) if self.in_place else ()
        hidden = [obj for obj in found if obj is not None and modifier_stack.is_internal(obj)]
        for obj in hidden:
            obj.hide_set(False, view_layer=layer)
        if hidden:
            layer.update()
        try:
            yield depsgraph
        finally:
            for obj in hidden:
                obj.hide_set(True, view_layer=layer)


def _hides_own_mesh(obj: Object) -> bool:
    """Whether Show Instancer or Show Emitter is off. What only feeds the run need not be rendered to count."""
    if obj.show_instancer_for_render or not instancing.sources(obj):
        return False
    role = registry.effective_role(obj)
    return not obj.show_instancer_for_viewport or role is None or role.takes_results
