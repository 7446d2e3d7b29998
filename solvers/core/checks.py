"""Turns what users pass into clean numbers and arrays, or says what is wrong with it."""

import difflib
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import PliantError
from .limits import MAX_TRIANGLES, refuse_past

Array = NDArray[Any]
Value = TypeVar("Value")


def number(value: Any, what: str, *, least: float = -math.inf, most: float = math.inf) -> float:
    """A finite float within the closed range."""
    try:
        result = float(value)
    except (TypeError, ValueError):
        raise PliantError(f"{what} is {value!r}, which is not a number. Give a number.") from None
    if not math.isfinite(result):
        raise PliantError(f"{what} is {result}. Give a finite number.")
    if not least <= result <= most:
        allowed = f"of {least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise PliantError(f"{what} is {result:g}, which is out of range. Give a value {allowed}.")
    return result


def positive(value: Any, what: str) -> float:
    result = number(value, what)
    if result <= 0:
        raise PliantError(f"{what} is {result:g}. Give a value above zero.")
    return result


def non_negative(value: Any, what: str) -> float:
    return number(value, what, least=0)


def fraction(value: Any, what: str) -> float:
    return number(value, what, least=0, most=1)


def count(value: Any, what: str, *, least: int = 1) -> int:
    result = number(value, what, least=least)
    if result != int(result):
        raise PliantError(f"{what} is {result:g}. Give a whole number.")
    return int(result)


def choice(value: Any, what: str, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise PliantError(f"{what} is {value!r}, which is unknown. Choose from {', '.join(map(repr, options))}.")
    return value


def floats(value: ArrayLike, what: str) -> Array:
    """A finite, C-ordered float64 copy."""
    try:
        if value is None:  # NumPy would read it as NaN.
            raise TypeError
        result = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise PliantError(f"{what} cannot be read as numbers. Give a rectangular array of numbers.") from None
    if np.count_nonzero(np.isfinite(result)) < result.size:  # For a few numbers it is thrice as quick as `all`.
        row = np.argwhere(~np.isfinite(np.atleast_1d(result)))[0, 0]
        raise PliantError(f"{what}: row {row} is NaN or infinite. Mend or delete it.")
    return result


def shaped(value: ArrayLike, what: str, shape: tuple[int, ...]) -> Array:
    """Floats of exactly `shape`; a single row (or, for a flat shape, a single number) is repeated."""
    result = floats(value, what)
    if result.shape not in (shape, shape[1:]):
        raise PliantError(f"{what} has shape {result.shape}. Give an array of shape {shape}.")
    return result if result.shape == shape else np.broadcast_to(result, shape).copy()


def vector(value: ArrayLike, what: str) -> Array:
    result = floats(value, what)
    if result.shape != (3,):
        raise PliantError(f"{what} has shape {result.shape}. Give three numbers: x, y and z.")
    return result


def points(value: ArrayLike, what: str) -> Array:
    """(n, 3) float64 with at least one row."""
    result = floats(value, what)
    if result.size == 0:
        raise PliantError(f"{what}: the mesh is empty and encloses no volume. Give it some geometry.")
    if result.ndim != 2 or result.shape[1] != 3:
        raise PliantError(f"{what} has shape {result.shape}. Give an array of shape (n, 3).")
    return result


def indices(value: ArrayLike, what: str, size: int, *, width: int | None = None) -> Array:
    """int32 indices below `size`: flat, or with `width` columns."""
    try:
        result = np.asarray(value)
    except ValueError:
        raise PliantError(f"{what} has rows of different lengths. Give a rectangular array.") from None
    if result.size == 0:
        return np.zeros((0,) if width is None else (0, width), np.int32)
    if result.dtype.kind not in "iu":
        raise PliantError(f"{what} holds {result.dtype} values. Give whole numbers.")
    if width is not None and (result.ndim != 2 or result.shape[1] != width):
        raise PliantError(f"{what} has shape {result.shape}. Give an array of shape (n, {width}).")
    if result.min() < 0 or result.max() >= size:
        stray = result.min() if result.min() < 0 else result.max()
        raise PliantError(f"{what} holds {stray}, which is out of range. Use indices from 0 to {size - 1}.")
    return np.array(result.ravel() if width is None else result, dtype=np.int32, order="C")


def triangle_mesh(vertices: ArrayLike, triangles: ArrayLike, what: str) -> tuple[Array, Array]:
    """(n, 3) float64 vertices and (m, 3) int32 triangles, m > 0."""
    clean = points(vertices, f"{what}'s vertices")
    faces = indices(triangles, f"{what}'s triangles", len(clean), width=3)
    refuse_past(MAX_TRIANGLES, len(faces), f"triangles in {what}", "Decimate the mesh.")
    if len(faces) == 0:
        raise PliantError(f"{what} has no faces and encloses no volume. Give it some faces.")
    return clean, faces


class Checked(Generic[Value]):
    """An attribute that passes every assignment through a check, such as `friction = Checked(non_negative)`."""

    def __init__(self, check: Callable[[Any, str], Value]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    if TYPE_CHECKING:  # With no `__get__`, Python reads the instance's own dictionary, which is quicker.

        def __get__(self, instance: Any, owner: type | None = None) -> Value: ...

    def __set__(self, instance: Any, value: Any) -> None:
        label = getattr(instance, "name", type(instance).__name__)
        instance.__dict__[self._name] = self._check(value, f"{label}'s {self._name}")


class UnknownAttribute(PliantError, AttributeError):
    """A misspelt attribute was assigned."""


class Strict:
    """Refuses to assign a public attribute that the class does not define or annotate, so typos do not pass."""

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)
        known = name[0] == "_" or name in self.__dict__ or hasattr(kind, name)
        if not known and not any(name in getattr(base, "__annotations__", ()) for base in kind.__mro__):
            near = difflib.get_close_matches(name, [each for each in dir(self) if each[0] != "_"], n=1)
            advice = f". Did you mean {near[0]!r}?" if near else "; a subclass annotates its own."
            raise UnknownAttribute(f"{kind.__name__} has no attribute {name!r}. Check the spelling{advice}")
        object.__setattr__(self, name, value)
