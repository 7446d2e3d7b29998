"""Named attributes as the float columns that files and proxies hold."""

import hashlib
import re

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.core.checks import Array
from ..core import modifier_stack
from ..core.rna import mesh_data
from ..scene import meshes
from ..scene.attributes import Attribute, write_attributes

POSITION = ("x", "y", "z")
PROXY = "proxy"
UV_MAP = "UVMap"
COLOR = "Col"
"""What Blender makes of a file's red, green and blue. It is then the active colour, which nodes could not make it."""
_CHANNELS = ("red", "green", "blue")  # In sRGB.
HAS_COLOR = "has_color"
"""Is 1 on geometry that has the attribute `COLOR`. A shader cannot tell one that is missing from black."""
_PLAIN_NAME = re.compile(r"[a-z]{3,16}(_[a-z]{2,16}){0,2}")
_RESERVED = (*_CHANNELS, "alpha", "placeholder")


def stem(attribute: str) -> str:
    """What its columns are named after. A user's name may be any text, which a file's header cannot hold."""
    if _PLAIN_NAME.fullmatch(attribute) and attribute not in _RESERVED:
        return attribute
    hashed = f"a{hashlib.sha256(attribute.encode()).hexdigest()[:12]}"
    return {COLOR: COLOR, UV_MAP: "uv"}.get(attribute, hashed)


def names(attribute: str, width: int = 3) -> tuple[str, ...]:
    """The columns of a vector."""
    return tuple(f"v{axis}" if attribute == "velocity" else f"{attribute}_{axis}" for axis in POSITION[:width])


def split(points: Array, attributes: dict[str, Array]) -> dict[str, Array]:
    """(n, 3) points, and (n,), (n, 2) or (n, 3) attributes, as (n,) columns by name."""
    columns = dict(zip(POSITION, points.T, strict=True))
    for name, values in attributes.items():
        if name == COLOR and values.ndim == 2:
            columns |= dict(zip(_CHANNELS, _to_srgb(values).T, strict=True))
            continue
        columns |= (
            dict(zip(names(name, values.shape[1]), values.T, strict=True)) if values.ndim == 2 else {name: values}
        )
    return columns


def _to_srgb(linear: Array) -> Array:
    linear = linear.astype(np.float32, copy=False)
    curved = np.exp(np.log(np.maximum(linear, 0.0031308)) * (1 / 2.4))  # Only these two have SIMD on every machine.
    return np.minimum(12.92 * linear, 1.055 * curved - 0.055)


def _to_linear(srgb: Array) -> Array:
    return np.where(srgb < 0.04045, srgb / 12.92, ((np.maximum(srgb, 0.04) + 0.055) / 1.055) ** 2.4)


def data_types(attributes: dict[str, Array]) -> dict[str, str]:
    """Blender's attribute data type for each."""
    return {name: _data_type(name, values) for name, values in attributes.items()}


def _data_type(name: str, values: Array) -> str:
    if values.ndim == 1:
        return "INT" if values.dtype.kind in "iu" else "FLOAT"
    return "FLOAT2" if values.shape[1] == 2 else "FLOAT_COLOR" if name == COLOR else "FLOAT_VECTOR"


def names_of_type(attribute: str, data_type: str) -> tuple[str, ...]:
    """The columns of an attribute of any of the `data_types`."""
    return (attribute,) if data_type in ("INT", "FLOAT") else names(attribute, 2 if data_type == "FLOAT2" else 3)


def new_proxy() -> Object:
    """An object in no scene, whose mesh a node group reads in place of a file."""
    proxy = bpy.data.objects.new(".Pliant proxy", bpy.data.meshes.new(".Pliant proxy"))
    proxy[modifier_stack.MARK] = PROXY
    return proxy


def fill_proxy(proxy: Object, columns: dict[str, Array], triangles: Array | None = None) -> None:
    """Make a proxy's mesh what importing these columns would give."""
    mesh = mesh_data(proxy)
    points = np.stack([columns[axis] for axis in POSITION], axis=1)
    loose = (triangles is None or not len(triangles)) and not mesh.polygons
    if loose and len(mesh.vertices) == len(points) > 1:
        meshes.set_positions(mesh, points)
    else:
        meshes.fill(mesh, points, triangles)
    for name, values in columns.items():
        if name not in (*POSITION, *_CHANNELS):
            meshes.set_attribute(mesh, name, values)
    if _CHANNELS[0] in columns:
        colors = np.column_stack([*(_to_linear(columns[name]) for name in _CHANNELS), np.ones(len(points))])
        write_attributes(mesh, {COLOR: Attribute("POINT", "FLOAT_COLOR", colors)})
        mesh.attributes.active_color_name = mesh.attributes.default_color_name = COLOR
