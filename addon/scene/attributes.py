"""The attributes of a mesh or a point cloud, of any type and domain, as arrays."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from bpy.types import Mesh, PointCloud

from ...solvers.core.checks import Array
from ..core.rna import dynamic

# For each data type: the property of an element, and the shape and type of its value.
_LAYOUTS: dict[str, tuple[str, tuple[int, ...], type]] = {
    "BOOLEAN": ("value", (), np.bool_),
    "BYTE_COLOR": ("color", (4,), np.float32),
    "FLOAT": ("value", (), np.float32),
    "FLOAT2": ("vector", (2,), np.float32),
    "FLOAT4X4": ("value", (16,), np.float32),
    "FLOAT_COLOR": ("color", (4,), np.float32),
    "FLOAT_VECTOR": ("vector", (3,), np.float32),
    "INT": ("value", (), np.int32),
    "INT8": ("value", (), np.int32),
    "INT16_2D": ("value", (2,), np.int32),
    "INT32_2D": ("value", (2,), np.int32),
    "QUATERNION": ("value", (4,), np.float32),
}
TOPOLOGY = {".edge_verts": "POINT", ".corner_vert": "POINT", ".corner_edge": "EDGE"}  # And what each one indexes.


class Attribute(NamedTuple):
    domain: str
    data_type: str
    values: Array


def read_attributes(data: Mesh | PointCloud, *, without: Collection[str] = ()) -> dict[str, Attribute]:
    """All but those that Blender hides, such as the selection."""
    found = {}
    for each in map(dynamic, data.attributes):
        is_wanted = each.name in TOPOLOGY or not (each.name.startswith(".") or each.name in without)
        if is_wanted and each.data_type in _LAYOUTS:
            field, shape, kind = _LAYOUTS[each.data_type]
            values: Array = np.empty((len(each.data), *shape), kind)
            each.data.foreach_get(field, values.ravel())
            found[each.name] = Attribute(each.domain, each.data_type, values)
    return found


def write_attributes(mesh: Mesh, attributes: Mapping[str, Attribute]) -> None:
    for name, (domain, data_type, values) in attributes.items():
        layer = dynamic(mesh.attributes.get(name) or dynamic(mesh.attributes).new(name, data_type, domain))
        field, _, kind = _LAYOUTS[data_type]
        if len(values):
            layer.data.foreach_set(field, np.ascontiguousarray(values, kind).ravel())


def joined_attributes(
    tables: Sequence[Mapping[str, Attribute]], sizes: Sequence[Mapping[str, int]]
) -> dict[str, Attribute]:
    """End to end. `sizes` has each table's length in each domain: it is zeros where it has no such attribute."""
    kinds = {name: each for table in reversed(tables) for name, each in table.items()}
    joined = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        domain, data_type, first = kinds[name]
        runs = [
            table[name].values
            if name in table and table[name][:2] == (domain, data_type)
            else np.zeros((size[domain], *first.shape[1:]), first.dtype)
            for table, size in zip(tables, sizes, strict=True)
        ]
        joined[name] = Attribute(domain, data_type, np.concatenate(runs))
    return joined
