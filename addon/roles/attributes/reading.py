"""The attributes that a source gives to the engine, from its settings and its mesh."""

from collections.abc import Iterator, Sequence

import numpy as np
from bpy.types import Mesh, Object

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.scene.attributes.values import (
    COLOR,
    MEASURED,
    PHYSICAL,
    SOURCE,
    UV,
    checked_attributes,
    values_on_mesh,
)
from ...core import registry
from ...core.rna import Settings, dynamic
from ...core.role import Diagnostic, Role
from ...outputs import columns
from ...scene import attributes, geometry
from ...scene.geometry import Instance
from .settings import GivenSettings

_TAKEN = {COLOR, UV, SOURCE, *MEASURED, *PHYSICAL, columns.COLOR, columns.UV_MAP, columns.HAS_COLOR}
_TAKEN |= {"position", "velocity", "radius", "index", "id", "strain", "material_index", "sharp_face", "sharp_edge"}


def check(obj: Object, settings: Settings) -> Iterator[Diagnostic]:
    if (name := settings.carried_attribute) in _TAKEN:
        yield Diagnostic(f'"{obj.name}" cannot carry "{name}", a name that its bake uses. Rename the attribute.')


def reads_mesh(settings: Settings, *, wants_uv: bool) -> bool:
    return wants_uv or settings.color_from == "MESH" or bool(settings.carried_attribute)


class SourceReader:
    """Reads for one role, whose settings are `GivenSettings`. `wanted` are those of whatever shows its particles."""

    def __init__(self, role: Role, wanted: Sequence[Settings]) -> None:
        self._role, settings = role, role.settings
        self._has_color = settings.color_from != "NONE" and any(each.write_color for each in wanted)
        self._from_mesh = {UV: ""} if any(each.write_uv for each in wanted) else {}
        if self._has_color and settings.color_from == "MESH":
            self._from_mesh[COLOR] = settings.color_attribute
        if name := settings.carried_attribute:
            self._from_mesh[name] = name
        self._number = settings.source_number or (any(each.write_source for each in wanted) and _place(role))
        self._shapes: dict[str, tuple[int, ...]] = {COLOR: (3,), UV: (2,)}
        self._lacks_uv = False

    def on_corners(self, parts: Sequence[Instance]) -> dict[str, Array]:
        """At the stage's frame: one value each, or (t, 3, k) for the `joined_triangles` of these parts."""
        values = {COLOR: np.array(self._role.settings.color)} if self._has_color else {}
        values |= {SOURCE: np.array(self._number)} if self._number else {}
        found = self._read_meshes() if self._from_mesh and parts else {}
        for name in self._from_mesh:
            own = [found.get(part.id, {}).get(name) for part in parts]
            if (first := next((each for each in own if each is not None), None)) is not None:
                shape = self._shapes.setdefault(name, first.shape[2:])
                values[name] = np.concatenate(list(_filled_in(parts, own, shape, values.get(name, np.zeros(1)))))
            else:
                self._report_missing(name, bool(parts))
                values.setdefault(name, np.zeros(1 if self._shapes[name] == (1,) else (1, *self._shapes[name])))
        return values

    def at_points(self, points: Array) -> dict[str, Array]:
        """At the stage's frame, for particles at (n, 3) points in m: one row each or n, and the source's number."""
        role = self._role
        parts = [part for part in role.stage.parts(role.obj) if len(part.shape.triangles)] if self._from_mesh else []
        values = self.on_corners(parts)
        vertices, triangles = geometry.joined_vertices(parts, role.ref.name), geometry.joined_triangles(parts)
        given = checked_attributes(values, f'"{role.ref.name}"', len(vertices), triangle_count=len(triangles))
        number = {SOURCE: values[SOURCE]} if self._number else {}
        return values_on_mesh(given, vertices, triangles, points).values | number

    def _read_meshes(self) -> dict[tuple[int, ...], dict[str, Array]]:
        """By the id of each part."""
        stage, obj = self._role.stage, self._role.obj
        found, known = {}, dict[int, dict[str, Array]]()
        for part, (_, mesh) in zip(stage.parts(obj), stage.part_meshes(obj), strict=False):
            if not part.id or (values := known.get(mesh.as_pointer())) is None:
                values = _corner_values(mesh, self._from_mesh)
                known |= {mesh.as_pointer(): values} if part.id else {}
            found[part.id] = values
        return found

    def _report_missing(self, name: str, has_faces: bool) -> None:
        """An emitter of instances may have nothing to read at some frames."""
        owner, own_name = f'"{self._role.ref.name}"', self._from_mesh[name]
        if name not in self._shapes:
            raise PliantError(f'{owner} has no attribute "{name}" at the first frame. Add it, or clear Also Carry.')
        if name == COLOR and has_faces:
            which = f' "{own_name}"' if own_name else ""
            raise PliantError(f"{owner} has no colour attribute{which}. Paint one, or set Colour From to One Colour.")
        if name == UV and has_faces and not self._lacks_uv:
            self._lacks_uv = True
            self._role.run.world.notices.append(f"{owner} has no UVs, so its particles have (0, 0). Unwrap it.")


def of_rows(values: dict[str, Array], rows: Array) -> dict[str, Array]:
    """What `at_points` gave, for some of those points."""
    return {name: each if name == SOURCE or len(each) == 1 else each[rows] for name, each in values.items()}


def _place(role: Role) -> int:
    """Among the scene's sources in order of name, from 1."""
    everyone = registry.participants(role.run.scene)
    sources = [(obj, kind.settings_of(obj)) for obj, kind in everyone if issubclass(kind.Settings, GivenSettings)]
    return sum(obj.name_full <= role.obj.name_full and each.behaviour != "OUTFLOW" for obj, each in sources)


def _filled_in(
    parts: Sequence[Instance], values: Sequence[Array | None], shape: tuple[int, ...], default: Array
) -> Iterator[Array]:
    for part, own in zip(parts, values, strict=True):
        size = (len(part.shape.triangles), 3, *shape)
        if own is None or own.shape != size:
            yield np.broadcast_to(default, size)
        else:
            yield own[:, :: -1 if np.linalg.det(part.matrix) < 0 else 1]


def _corner_values(mesh: Mesh, names: dict[str, str]) -> dict[str, Array]:
    """(t, 3, k) for those that it has. `names` gives the mesh's own name for each; a blank one is its default."""
    defaults = {
        COLOR: dynamic(mesh.attributes).default_color_name or next(iter(mesh.color_attributes.keys()), ""),
        UV: next((layer.name for layer in (*(x for x in mesh.uv_layers if x.active_render), *mesh.uv_layers)), ""),
    }
    own_names = {name: own or defaults[name] for name, own in names.items()}
    layers = attributes.read_attributes(mesh, without=set(mesh.attributes.keys()) - set(own_names.values()))
    found = {}
    for name, own in own_names.items():
        if own in layers and len(mesh.loop_triangles):
            rows = _corner_rows(mesh, layers[own].domain, layers)
            values = layers[own].values.reshape(len(layers[own].values), -1)[rows, :3].astype(np.float32)
            found[name] = (
                np.broadcast_to(values[..., :1], (*rows.shape, 3)) if name == COLOR and values.shape[2] < 3 else values
            )
    return found


def _corner_rows(mesh: Mesh, domain: str, layers: dict[str, attributes.Attribute]) -> Array:
    """(t, 3): the element of that domain at each corner of each triangle."""
    rows = np.empty((len(mesh.loop_triangles), 1 if domain == "FACE" else 3), np.int32)
    mesh.loop_triangles.foreach_get("polygon_index" if domain == "FACE" else "loops", rows.ravel())
    if domain in ("POINT", "EDGE"):
        return layers[".corner_vert" if domain == "POINT" else ".corner_edge"].values[rows]
    return np.broadcast_to(rows, (len(rows), 3))
