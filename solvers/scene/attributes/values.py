"""The names of attributes, and the checks on their values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array
from ...core.errors import PliantError

Attributes = Mapping[str, ArrayLike]

COLOR, UV, SOURCE, DENSITY, VISCOSITY = "color", "uv", "source", "density", "viscosity"
AGE, SPEED, VORTICITY = MEASURED = ("age", "speed", "vorticity")
PHYSICAL = (DENSITY, VISCOSITY)
BODY_S_OWN = -1.0
"""Stands for the body's own density or viscosity, which may change."""

_MAX_WIDTH = 16
_MAX_SOURCE = 2**24  # Files hold it as a float32.
_SHAPES: dict[str, tuple[tuple[int, ...], ...]] = {COLOR: ((3,), (4,)), DENSITY: ((),), VISCOSITY: ((),)}


class Newborn(NamedTuple):
    """What n new particles start with. Each of the `values` has one row for all, or n rows."""

    source: int
    values: dict[str, Array]


def checked_name(name: Any, owner: str) -> str:
    if not isinstance(name, str) or not name:
        raise PliantError(f"{owner} has an attribute named {name!r}. Name it with some text.")
    return name


def checked_attributes(attributes: Any, owner: str, count: int, *, triangle_count: int = 0) -> Newborn:
    """Float32 values that have one row, a row for each of `count` places, or three for each triangle.

    Those for triangles are (t, 3, k), even where k is 1. The source's number is 0 if none was given.
    """
    if attributes is not None and not isinstance(attributes, Mapping):
        raise PliantError(f"{owner}'s attributes are not a dictionary. Give them as in {{'color': (1, 0, 0)}}.")
    source, clean = 0, {}
    for name, value in (attributes or {}).items():
        what = f"{owner}'s attribute {checked_name(name, owner)!r}"
        if name in MEASURED:
            raise PliantError(f"{what} is measured, and cannot be given. Choose another name.")
        if name == SOURCE:
            source = checks.count(checks.number(value, what, least=1, most=_MAX_SOURCE), what)
        else:
            clean[name] = _checked_rows(name, checks.floats(value, what), what, count, triangle_count)
    return Newborn(source, clean)


def row_shape(values: Array) -> tuple[int, ...]:
    """That of one particle's value: () or (k,)."""
    return () if values.shape[1:] == (3, 1) else values.shape[1:][-1:]


def _checked_rows(name: str, values: Array, what: str, count: int, triangle_count: int) -> Array:
    is_vector = name == COLOR or (name == UV and values.shape == (2,))
    if not values.ndim or (values.ndim == 1 and (is_vector or len(values) not in (1, count))):
        values = values[None]
    fits = values.shape[:2] == (triangle_count, 3) if values.ndim == 3 else len(values) in (1, count)
    if not fits or values.ndim > 3 or not all(0 < width <= _MAX_WIDTH for width in row_shape(values)):
        way_out = f"Give one value of up to {_MAX_WIDTH} numbers, or {count} such values."
        raise PliantError(f"{what} has shape {values.shape if len(values) != 1 else values.shape[1:]}. {way_out}")
    if name in _SHAPES and row_shape(values) not in _SHAPES[name]:
        way_out = "Give red, green and blue." if name == COLOR else f"Give one number, or {count}."
        raise PliantError(f"{what} has values of shape {row_shape(values)}. {way_out}")
    if values.size and name in PHYSICAL:
        (checks.positive if name == DENSITY else checks.non_negative)(values.min(), what)
    if np.abs(values).max(initial=0) > 1e30:
        raise PliantError(f"{what} is too large for single precision. Keep it under 1e30.")
    return values.astype(np.float32)


def values_on_mesh(given: Newborn, vertices: Array, triangles: Array, points: Array) -> Newborn:
    """For particles at (n, 3) points: what varies over the mesh is taken from the nearest place on it."""
    if not any(map(_varies, given.values.values())):
        return given
    from ...geometry.queries.bvh import TriangleBvh

    nearest, weights, _ = TriangleBvh(vertices, triangles).closest(points.astype(np.float64))
    values = dict(given.values)
    for name, each in given.values.items():
        if _varies(each):
            corners = each[nearest] if each.ndim == 3 else each[triangles[nearest]]
            blended = np.einsum("nk,nk...->n...", weights, corners)
            values[name] = blended.reshape(len(points), *row_shape(each)).astype(np.float32)
    return given._replace(values=values)


def check_fit(given: Newborn, vertices: Array, triangles: Array, owner: str) -> None:
    """Raise if values that vary over a mesh were given for another."""
    for name, each in given.values.items():
        if _varies(each) and len(each) != len(triangles if each.ndim == 3 else vertices):
            raise PliantError(f"{owner}'s attribute {name!r} no longer fits its mesh. Assign its attributes again.")


def _varies(values: Array) -> bool:
    return values.ndim == 3 or len(values) > 1
