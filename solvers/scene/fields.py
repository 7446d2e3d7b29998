"""Blender's Force, Wind, Vortex, Turbulence and Drag fields, as they act on one of its particles of 1 kg."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Array, Checked
from ..core.errors import PliantError
from ..core.field import Field, total_acceleration
from ..core.protocol import State

_MODES = 24
_EDDY_WAVENUMBER = 4.4  # With the next, gives the correlation length and the spread of Blender's turbulence.
_EDDY_RMS = 0.175
_GUST_RMS = 0.36  # The spread of Blender's Noise Amount of 1.


def _one_of(*options: str) -> Checked[str]:
    return Checked(partial(checks.choice, options=options))


def _optional(check: Callable[[Any, str], float]) -> Checked[float | None]:
    return Checked(lambda value, what: None if value is None else check(value, what))


def _switch(value: Any, what: str) -> bool:
    if not isinstance(value, bool | int | np.bool_ | np.integer):
        raise PliantError(f"{what} is {value!r}. Give True or False.")
    return bool(value)


def _pose(value: Any, what: str) -> Array:
    pose = checks.floats(value, what)
    if pose.shape != (4, 4):
        raise PliantError(f"{what} has shape {pose.shape}. Give a 4 x 4 matrix.")
    if not pose[:3, 2].any():
        raise PliantError(f"{what} has zero scale along z, so the field has no direction. Give it a scale.")
    return pose


class ForceField(Field):
    """An acceleration about the origin and z axis of `pose`, the same for light and heavy bodies.

    Keywords set the attributes. They are named and act as in Blender's `FieldSettings`, and their lengths are in units
    of `unit_length` metres.
    """

    kind = _one_of("force", "wind", "vortex", "turbulence", "drag")
    """One of "force" (the default), "wind", "vortex", "turbulence" and "drag"."""
    pose = Checked(_pose)
    """(4, 4), where it stands, in m. The default is the identity."""
    unit_length = Checked(checks.positive)
    """The metres in one unit of the other settings. The default is 1."""
    strength = Checked(checks.number)
    """An acceleration, in units/s². The default is 1."""
    flow = Checked(checks.number)
    """How fast bodies take on the velocity of the field, in 1/s. The default is 0."""
    noise = Checked(checks.non_negative)
    """How much the strength varies, as Blender's Noise Amount. The default is 0."""
    seed = Checked(partial(checks.count, least=0))
    """Chooses the noise and the turbulence. The default is 1."""
    size = Checked(checks.non_negative)
    """The size of turbulence's eddies, in units. The default is 1."""
    use_global_coords = Checked(_switch)
    """Whether turbulence stays in world space when the field moves. The default is false."""
    use_gravity_falloff = Checked(_switch)
    """Whether a force also falls off with the square of the distance. The default is false."""
    linear_drag = Checked(checks.number)
    """Drag in proportion to speed, in 1/s; 1 by default. Blender's particles feel the two drags swapped."""
    quadratic_drag = Checked(checks.number)
    """Drag in proportion to the square of the speed, in 1/unit. The default is 1."""
    shape = _one_of("point", "line", "plane")
    """What it acts from: "point" (the default), "line" or "plane"."""
    z_direction = _one_of("both", "positive", "negative")
    """Which side of its xy plane it acts on: "both" (the default), "positive" or "negative"."""
    falloff_type = _one_of("sphere", "tube", "cone")
    """One of "sphere" (the default), "tube" and "cone"."""
    falloff_power = Checked(checks.non_negative)
    """The power of distance by which it fades past `distance_min`. The default is 0."""
    distance_min = Checked(checks.non_negative)
    """The distance within which it has full strength, in units. The default is 0."""
    distance_max = _optional(checks.non_negative)
    """The distance past which it does nothing, in units. The default, None, is no limit."""
    radial_falloff = Checked(checks.non_negative)
    """As `falloff_power`, across a tube or a cone. The default is 0."""
    radial_min = Checked(checks.non_negative)
    """As `distance_min`, in units across a tube and in degrees across a cone. The default is 0."""
    radial_max = _optional(checks.non_negative)
    """As `distance_max`, in units across a tube and in degrees across a cone. The default is None."""

    def __init__(self, kind: str = "force", **settings: Any) -> None:
        super().__init__()
        self.kind, self.pose, self.unit_length = kind, np.eye(4), 1.0
        self.strength, self.flow, self.noise, self.seed, self.size = 1.0, 0.0, 0.0, 1, 1.0
        self.use_global_coords = self.use_gravity_falloff = False
        self.linear_drag = self.quadratic_drag = 1.0
        self.shape, self.z_direction, self.falloff_type = "point", "both", "sphere"
        self.falloff_power, self.distance_min, self.distance_max = 0.0, 0.0, None
        self.radial_falloff, self.radial_min, self.radial_max = 0.0, 0.0, None
        for name, value in settings.items():
            setattr(self, name, value)

    def acceleration(self, points: Array, velocities: Array, time: float, *, dt: float = 0.0) -> Array:
        """(n, 3) in m/s². Given the `dt` over which it is applied, drag and flow never overshoot, however strong."""
        return total_acceleration([self], points, velocities, time, dt=dt)

    def state(self) -> State:
        values = {name: getattr(self, name) for name in _SETTINGS}
        return {name: np.array([] if value is None else value) for name, value in values.items()}

    def restore(self, state: State) -> None:
        for name in _SETTINGS:
            setattr(self, name, state[name].tolist() if state[name].size else None)

    def push_and_rate(self, points: Array, velocities: Array, time: float) -> tuple[Array | float, Array | float]:
        axis = self.pose[:3, 2:3] / _length(self.pose[:3, 2:3])
        offset = (points - self.pose[:3, 3:]) / self.unit_length
        height = (axis * offset).sum(axis=0)
        if self.shape == "point":
            away = offset
        elif self.shape == "line" or self.kind == "vortex":
            away = offset - axis * height
        else:
            away = axis * height
        distance = _length(away)
        weight = self._weight(distance, height, offset)
        if self.kind == "drag":
            return 0.0, weight * (self.linear_drag + self.quadratic_drag / self.unit_length * _length(velocities))

        strength, rate = self.strength * weight, self.flow * weight
        if self.noise:
            gusts = _eddies(offset / 4 - time * axis, self.seed + 1)[0]
            strength = strength + self.noise * _GUST_RMS * weight * gusts
        if self.kind == "wind":
            direction = axis
        elif self.kind == "force":
            direction = away * _reciprocal(distance) ** (3 if self.use_gravity_falloff else 1)
        elif self.kind == "turbulence":
            place = points / self.unit_length if self.use_global_coords else offset
            direction = _EDDY_RMS * _eddies(place / (self.size or 1.0), self.seed)
        else:
            swirl = _cross(axis, offset)
            if self.shape == "point":
                direction = swirl * (distance * _reciprocal(_length(swirl)))
            else:
                # Drags points toward a rigid spin of `strength` rad/s, with the pull that keeps them on their circles.
                direction, rate = swirl + strength * _cross(axis, swirl), rate + (weight > 0)
        return direction * (strength * self.unit_length), rate

    def _weight(self, distance: Array, height: Array, offset: Array) -> Array | float:
        reach = distance if self.falloff_type == "sphere" else np.abs(height)
        weight = _falloff(reach, self.distance_min, self.distance_max, self.falloff_power)
        if self.falloff_type != "sphere":
            radius = np.sqrt(np.maximum(_length(offset) ** 2 - height**2, 0))
            aside = radius if self.falloff_type == "tube" else np.degrees(np.arctan2(radius, height))
            weight = weight * _falloff(aside, self.radial_min, self.radial_max, self.radial_falloff)
        if self.z_direction != "both":
            weight = weight * (height >= 0 if self.z_direction == "positive" else height <= 0)
        return weight


_SETTINGS = [name for name, member in vars(ForceField).items() if isinstance(member, Checked)]


def _falloff(distance: Array, least: float, most: float | None, power: float) -> Array | float:
    weight = (1 + np.maximum(distance - least, 0)) ** -power if power else 1.0
    return weight if most is None else weight * (distance <= most)


def _length(vectors: Array) -> Array:
    return np.sqrt(np.einsum("dn,dn->n", vectors, vectors))


def _reciprocal(lengths: Array) -> Array:
    """Zero at a field's very centre, where it has no direction."""
    return (lengths > 1e-7) / np.maximum(lengths, 1e-7)


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _eddies(places: Array, seed: int) -> Array:
    """(3, n): a smooth random field with no divergence, and an RMS of 1 in each component (Kraichnan 1970)."""
    wavevectors, phases, amplitudes = _modes(seed)
    waves = np.einsum("md,dn->mn", wavevectors, places.astype(np.float32))
    waves += phases
    return np.einsum("md,mn->dn", amplitudes, np.sin(waves, out=waves))


@lru_cache(maxsize=64)
def _modes(seed: int) -> tuple[Array, ...]:
    """Three octaves of shear waves, each of half the amplitude of the last."""
    random = np.random.RandomState(seed % 2**32)  # Its stream is the same in every NumPy version.
    octaves = 2.0 ** (np.arange(_MODES, dtype=np.int64)[:, None] % 3)
    headings = random.normal(size=(3, _MODES))
    headings /= _length(headings)
    sideways = _cross(headings, random.normal(size=(3, _MODES)))
    amplitudes = (sideways / _length(sideways)).T / octaves
    amplitudes *= np.sqrt(6 / (amplitudes**2).sum())
    wavevectors = headings.T * octaves * _EDDY_WAVENUMBER * random.uniform(0.7, 1.3, (_MODES, 1))
    phases = random.uniform(0, 2 * np.pi, (_MODES, 1))
    return tuple(array.astype(np.float32) for array in (wavevectors, phases, amplitudes))
