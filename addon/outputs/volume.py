"""Smoke or a liquid's colour as a Volume object: one VDB file a frame. Smoke's preview needs only nodes."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import ClassVar, NamedTuple

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ... import solvers
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..cache import cache_folder as files
from ..cache import paths
from ..cache import vdb as vdb_files
from ..core import modifier_stack
from ..core.rna import has_custom, mesh_data, present
from ..scene import fluid_box, meshes
from . import clock as clocks
from . import columns, graph
from .base import Output, Slot

NO_OPENVDB = (
    "This Blender has no openvdb module, so smoke can be played live but not baked. Use a Blender from blender.org."
)
_VOLUME, _DOMAIN, _PURPOSE = "pliant_volume", "pliant_domain", "volume"
_OWN_VELOCITY_SCALE = "pliant_velocity_scale"
_PROBE_BYTES = 2**16
_DENSITY_CUTOFF = 1e-3  # Of the greatest density. Fainter cells are left out of the files.


@cache
def openvdb() -> ModuleType | None:
    """Blender's OpenVDB module, or None if this build has none."""
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    for name in ("openvdb", "pyopenvdb"):
        try:
            return import_module(name)
        except ImportError:
            continue
    return None


def volume_of(domain: Object) -> Object | None:
    """The Volume object that plays a domain's bake, or None."""
    if (
        not has_custom(domain, _VOLUME) and domain.override_library
    ):  # An override saves no custom properties of its own.
        return next((obj for obj in bpy.data.objects if obj.get(_DOMAIN) == domain), None)
    return domain.get(_VOLUME)


def volume_data(volume: Object) -> bpy.types.Volume:
    assert isinstance(volume.data, bpy.types.Volume)
    return volume.data


def hold_last_frame(domain: Object, frames: int) -> None:
    if (volume := volume_of(domain)) is not None and volume_data(volume).frame_duration != frames:
        data = volume_data(volume)
        clock = clocks.followed_by(data, "frame_offset")
        follow(data, None)
        data.frame_duration = frames
        follow(data, clock)


def follow(data: bpy.types.Volume, clock: Object | None) -> None:
    """Have a volume show the file nearest to a clock's frame, or with None that of the scene's frame."""
    if clock is not None and clocks.followed_by(data, "frame_offset") == clock:
        return
    if clocks.release(data, "frame_offset") | clocks.release(data, "velocity_scale"):
        data.frame_offset, data.velocity_scale = -1, data.pop(_OWN_VELOCITY_SCALE, 1.0)
    if clock is not None:
        first, last = data.frame_start, data.frame_start + data.frame_duration - 1
        offset = f"floor(clamp(bake_frame, {first}, {last}) + 0.5) - clamp(trunc(frame), {first}, {last}) - 1"
        clocks.drive(data, "frame_offset", clock, offset)
        data[_OWN_VELOCITY_SCALE] = scale = data.velocity_scale  # Blender takes none below 0.
        clocks.drive(data, "velocity_scale", clock, f"{scale} * abs(bake_speed) * ({first} <= bake_frame <= {last})")


def remove_volume(domain: Object) -> None:
    """Unlink a domain from its Volume object, and delete that unless a duplicate of the domain still names it."""
    volume = volume_of(domain)
    domain.pop(_VOLUME, None)
    if volume is not None and volume.get(_DOMAIN) == domain:
        del volume[_DOMAIN]
    users = (obj for obj in bpy.data.objects if volume_of(obj) == volume and not modifier_stack.is_internal(obj))
    if volume is not None and not any(users):
        bpy.data.batch_remove([volume, volume_data(volume)] if volume_data(volume).users == 1 else [volume])


def set_material(domain: Object, material: Material | None) -> None:
    if (shown := volume_of(domain)) is not None and not modifier_stack.is_internal(domain):
        volume_data(shown).materials.clear()
        volume_data(shown).materials.append(material)


def why_unreadable(what: str) -> Iterator[str]:
    """A warning, if this program could not play a volume from where the bakes go."""
    if not vdb_files.blender_can_read(paths.bakes_folder()):
        yield (
            f'{what} is baked, but this program cannot show it from "{paths.bakes_folder()}". Open the file in '
            "Blender itself, on Windows 10 1903 or later, or save it under a path of only English letters."
        )


class Grids(NamedTuple):
    fields: dict[str, Array]  # (x, y, z) or (x, y, z, 3)
    first: Sequence[int]  # the cell that they start at
    matrix: Array  # (4, 4), from a cell's indices to its centre in m
    backgrounds: Mapping[str, tuple[float, ...]]  # a vector's value all round, where that is not zero


class VolumeSequence(Output):
    """`material` is called when needed."""

    label: ClassVar[str]
    """The Volume object is named after its domain and this."""
    display_density: ClassVar[float]

    def __init__(self, obj: Object, material: Callable[[], Material]) -> None:
        super().__init__(obj)
        self._material, self._hidden = material, False

    @abstractmethod
    def grids(self, scale: float) -> Grids:
        """Those of the present frame, with values in Blender units of `scale` m."""

    def write(self, slot: Slot, index: int) -> None:
        vdb = openvdb()
        if vdb is None:
            raise PliantError(NO_OPENVDB)
        fields, first, matrix, backgrounds = self.grids(slot.scale)
        matrix = matrix / np.array([[slot.scale]] * 3 + [[1.0]])
        grids = []
        for name, values in fields.items():
            is_vector = values.ndim == 4
            grid = vdb.Vec3SGrid(backgrounds.get(name, (0.0, 0.0, 0.0))) if is_vector else vdb.FloatGrid()
            grid.copyFromArray(np.ascontiguousarray(values, np.float32), ijk=tuple(map(int, first)))
            grid.name, grid.transform = name, vdb.createLinearTransform(matrix.T.tolist())
            grid.gridClass = vdb.GridClass.UNKNOWN if is_vector else vdb.GridClass.FOG_VOLUME
            grids.append(grid)
        with files.replacing(slot.frame_path(index, ".vdb")) as file:
            with vdb_files.openable(Path(file.name)) as name:
                vdb.write(name, grids=grids)
            size = file.seek(0, os.SEEK_END)  # OpenVDB says nothing of a full disk, so see if there is still room.
            file.write(bytes(_PROBE_BYTES))
            file.truncate(size)

    def attach(self, slot: Slot) -> None:
        domain = self.target.get()
        name = f"{domain.name} {self.label}"
        data = bpy.data.volumes.new(name)
        data.filepath = paths.blender_path(slot.frame_path(0, ".vdb"))
        data.is_sequence, data.sequence_mode = True, "EXTEND"
        data.frame_start, data.frame_duration, data.frame_offset = slot.first_frame, slot.frames, -1
        data.velocity_unit = "SECOND"
        present(data.display).density = self.display_density
        data.materials.append(self._material())
        volume = bpy.data.objects.new(name, data)
        volume[modifier_stack.MARK] = _PURPOSE
        local = (each for each in domain.users_collection if not (each.library or each.override_library))
        next(local, domain.users_scene[0].collection).objects.link(volume)
        domain[_VOLUME] = volume
        if domain.override_library:
            volume[_DOMAIN] = domain

    def finish(self, slot: Slot) -> None:
        hold_last_frame(self.target.get(), slot.frames)

    def preview(self, scale: float) -> None:
        """Hide the bake."""
        if not self._hidden and (volume := volume_of(self.target.get())) is not None and not volume.hide_viewport:
            volume.hide_viewport = self._hidden = True

    def end_preview(self) -> None:
        domain = self.target.find()
        if self._hidden and domain is not None and (volume := volume_of(domain)) is not None:
            volume.hide_viewport = self._hidden = False


class Volume(VolumeSequence):
    """Smoke. `matrix` is (4, 4), from the domain object's own coordinates to metres."""

    label = "Smoke"
    display_density = 5.0

    def __init__(self, obj: Object, smoke: "solvers.Smoke", matrix: Array, material: Callable[[], Material]) -> None:
        super().__init__(obj, material)
        self._smoke = smoke
        self._cells_to_object = np.linalg.inv(matrix) @ smoke.cell_transform
        # Nodes cannot mirror a volume, so the preview's cells are listed the object's way round.
        self._along_x = 1 if self._cells_to_object[0, 0] > 0 else -1
        if self._along_x < 0:
            self._cells_to_object[:, 3] += (smoke.shape[0] - 1) * self._cells_to_object[:, 0]
            self._cells_to_object[:, 0] *= -1

    def grids(self, scale: float) -> Grids:
        density = self._smoke.density
        seen = density > _DENSITY_CUTOFF * density.max()
        spans = [np.flatnonzero(seen.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        crop = tuple(slice(span[0], span[-1] + 1) if len(span) else slice(0, 1) for span in spans)
        seen = seen[crop]
        fields = {
            "density": density[crop] * seen,
            "temperature": self._smoke.temperature[crop] * seen,
            "velocity": self._smoke.velocities[crop] * seen[..., None] / np.float32(scale),
        }
        return Grids(fields, [part.start for part in crop], self._smoke.cell_transform, {})

    def preview(self, scale: float) -> None:
        domain, density = self.target.get(), self._smoke.density[:: self._along_x].ravel(order="F")
        proxy = graph.preview_proxy(domain)
        if proxy is None:
            proxy = columns.new_proxy()
            mesh_data(proxy).vertices.add(len(density))
            modifier_stack.add_nodes(domain, self._preview_nodes(proxy))
            fluid_box.show_fluid(domain, True)
            super().preview(scale)
        meshes.set_attribute(mesh_data(proxy), "density", density)
        mesh_data(proxy).update_tag()

    def _preview_nodes(self, proxy: Object) -> NodeTree:
        nodes, counts = graph.Graph(modifier_stack.PREVIEW), np.array(self._smoke.shape, np.int64)
        last, strides = np.maximum(counts - 1, 1).tolist(), (1, counts[0], counts[0] * counts[1])
        cell = nodes.add("ShaderNodeVectorMath", nodes.add("GeometryNodeInputPosition"), (0.5,) * 3, operation="ADD")
        cell = nodes.add("ShaderNodeVectorMath", cell, operation="FLOOR")
        index = nodes.add("ShaderNodeVectorMath", cell, strides, operation="DOT_PRODUCT")
        named = {"Value": nodes.attribute("density"), "Index": index}
        density = nodes.add("GeometryNodeSampleIndex", nodes.proxy(proxy), named=named, data_type="FLOAT")
        sizes = {f"Resolution {axis}": count + 1 for axis, count in zip("XYZ", last, strict=True)}
        cube = nodes.add("GeometryNodeVolumeCube", named={"Density": density, "Min": (0, 0, 0), "Max": last} | sizes)
        placing = {"Translation": self._cells_to_object[:3, 3], "Scale": self._cells_to_object.diagonal()[:3]}
        placed = nodes.add("GeometryNodeTransform", cube, named=placing)
        return nodes.close(nodes.add("GeometryNodeSetMaterial", placed, None, self._material()))
