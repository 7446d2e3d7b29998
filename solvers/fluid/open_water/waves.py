"""The undisturbed sea: a level, a current, and waves after Airy and Stokes. It imports no Numba.

The formulas are those of Dean and Dalrymple, Water Wave Mechanics for Engineers and Scientists, chapters 3, 4 and 11.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...core.checks import Array

_SIDE_WAVES = 24
COMPONENTS = 1 + _SIDE_WAVES
"""The main wave, and those that make a sea irregular."""
_MICHE = 0.142  # The steepness at which a wave breaks in deep water.
_SPREAD = math.radians(35)  # Either way.
_MOST_HARMONIC = 0.25  # Of the first. Past it the series has a false crest in the trough.
_HIGHEST_PROFILE = 0.5  # k·z. A short wave on a long one's crest would otherwise grow without bound.


def angular_frequency(number: Array | float, depth: float, gravity: float) -> Array:
    """The dispersion relation, in rad/s, for wavenumbers in 1/m."""
    return np.sqrt(gravity * number * np.tanh(number * depth))


def period(length: float, depth: float, gravity: float, height: float = 0.0) -> float:
    """In s, of a wave of this `length` and `height` in still water of this `depth`, all in m."""
    number = math.tau / length
    return math.tau / float(angular_frequency(number, depth, gravity)) / _quickening(number, height / 2, depth)


def _quickening(number: float, amplitude: float, depth: float) -> float:
    """The factor on a steep wave's frequency, by Stokes's third order. In shallow water, a solitary wave's caps it."""
    if not amplitude:
        return 1.0
    square = math.tanh(number * depth) ** 2
    return 1 + min((number * amplitude) ** 2 * (9 - 10 * square + 9 * square**2) / (16 * square**2), amplitude / depth)


def breaking_height(length: float, depth: float) -> float:
    """The greatest height of a wave, in m (Miche 1944)."""
    return _MICHE * length * math.tanh(math.tau * depth / length)


def steady_height(length: float, depth: float) -> float:
    """The greatest, in m, that Stokes's second order holds. In shallow water its Ursell number is 26."""
    number = math.tau / length
    tanh = math.tanh(number * depth)
    return 8 * _MOST_HARMONIC * tanh**3 / (number * (3 - tanh**2))


def _side_waves() -> tuple[Array, Array, Array, Array]:
    """Their wavenumbers over the main one's, turns from its direction, shares of the energy, and first phases.

    The energy follows the JONSWAP spectrum (Hasselmann et al. 1973). Turns and phases are low-discrepancy sequences.
    """
    index = np.arange(_SIDE_WAVES, dtype=np.int64)
    frequencies = 0.75 * 2 ** ((index + 0.5) / _SIDE_WAVES)
    peak = 3.3 ** np.exp(-(((frequencies - 1) / 0.08) ** 2) / 2)
    energies = frequencies**-4 * np.exp(-1.25 * frequencies**-4) * peak
    turns = _SPREAD * (2 * (index * (math.sqrt(5) - 1) / 2 % 1) - 1)
    return frequencies**2, turns, energies / energies.sum(), math.tau * (index**2 * math.sqrt(2) % 1)


_RATIOS, _TURNS, _SHARES, _PHASES = (
    np.append(main, others) for main, others in zip((1.0, 0.0, 0.0, 0.0), _side_waves(), strict=True)
)


@dataclass(frozen=True)
class Sea:
    """A sum of c plane waves over a flat bed. Places are (n, 2) and heights (m,), in m from the middle of the bed.

    With θ = wavevector · place − phase, each adds amplitude · cos θ to the surface, and to the velocity's potential
    potential · sin θ times its profile over the depth.
    """

    depth: float
    gravity: float
    current: Array  # (2,) m/s
    wavevectors: Array  # (c, 2) 1/m
    amplitudes: Array  # (c,) m
    potentials: Array  # (c,) m²/s
    frequencies: Array  # (c,) rad/s, as seen from the current
    phases: Array  # (c,)
    bernoulli: float  # m²/s²: the constant that keeps the mean level at `depth`
    fade: Callable[[Array], Array] | None = None  # the share of the waves that is left at each place

    @property
    def crest(self) -> float:
        """A height that the surface never passes."""
        return self.depth + float(self.amplitudes.sum())

    @property
    def speed(self) -> float:
        """About the greatest, in m/s."""
        orbits = self.potentials * self._numbers
        return float(np.linalg.norm(self.current) + min(orbits.sum(), 2 * np.linalg.norm(orbits)))

    @property
    def _numbers(self) -> Array:
        return np.hypot(*self.wavevectors.T)

    def later(self, seconds: float) -> "Sea":
        return replace(self, phases=self.phases + seconds * (self.frequencies + self.wavevectors @ self.current))

    def surface(self, places: Array) -> Array:
        """(n,), its height."""
        return self.depth + np.einsum("c,cn->n", self.amplitudes, self._waves(np.cos, places))

    def velocity(self, axis: int, places: Array, heights: Array) -> Array:
        """(m, n) float32 in m/s: one component at each height over each place."""
        profile, wave = self._factors(axis, places, heights)
        waves = np.einsum("cm,cn->mn", profile.astype(np.float32), wave.astype(np.float32))
        return waves + np.float32(self.current[axis]) if axis < 2 else waves

    def velocities_at(self, points: Array) -> Array:
        """(n, 3) in m/s, at (n, 3) points."""
        parts = [np.einsum("cn,cn->n", *self._factors(axis, points[:, :2], points[:, 2])) for axis in range(3)]
        return np.column_stack(parts) + np.append(self.current, 0)

    def pressure(self, places: Array, heights: Array) -> Array:
        """(m, n) over the density, in m²/s². It goes on falling, below zero, over the surface."""
        shares = self.fade(places) if self.fade else np.ones(len(places))
        pressure: Array = self.gravity * (self.depth - heights)[:, None] + self.bernoulli * shares**2
        if len(self.amplitudes):
            profile = (self.potentials * self.frequencies)[:, None] * self._profiles(heights)[0]
            pressure += np.einsum("cm,cn->mn", profile, self._waves(np.cos, places))
            for axis, drift in enumerate((*self.current, 0)):
                pressure -= (self.velocity(axis, places, heights) - drift) ** 2 / 2
        return pressure

    def displacements(self, places: Array, heights: Array) -> Array:
        """(m, n, 3) in m: how far the waves have carried the water that would rest at each height over each place.

        The orbits give a crest its sharpness, so a bound harmonic adds only what they lack of it.
        """
        numbers, (level, rise) = self._numbers, self._profiles(heights)
        radii = self.potentials * numbers / np.maximum(self.frequencies, 1e-30)
        sines, sway = self._waves(np.sin, places), -(radii / numbers)[:, None] * self.wavevectors
        moves = [np.einsum("cm,cn->mn", sway[:, k, None] * level, sines) for k in range(2)]
        lift = np.einsum("cm,cn->mn", radii[:, None] * rise, self._waves(np.cos, places))
        mean_lift = np.einsum("c,cm->m", radii**2 * numbers / 2, level * rise)  # It keeps the volume.
        return np.stack([*moves, lift + mean_lift[:, None] * (self.fade(places) ** 2 if self.fade else 1)], axis=-1)

    def _waves(self, shape: Callable[[Array], Array], places: Array) -> Array:
        """(c, n): the sine or cosine of θ, faded."""
        values = shape(np.einsum("cd,nd->cn", self.wavevectors, places) - self.phases[:, None])
        return values * self.fade(places) if self.fade else values

    def _profiles(self, heights: Array) -> tuple[Array, Array]:
        """(c, m): cosh kz / cosh kh, and sinh kz / cosh kh."""
        numbers = self._numbers[:, None]
        up, down = np.minimum(numbers * (heights - self.depth), _HIGHEST_PROFILE), -numbers * (heights + self.depth)
        scale = 1 + np.exp(-2 * numbers * self.depth)
        return (np.exp(up) + np.exp(down)) / scale, (np.exp(up) - np.exp(down)) / scale

    def _factors(self, axis: int, places: Array, heights: Array) -> tuple[Array, Array]:
        """(c, m) and (c, n), whose products are the waves' velocities."""
        level, rise = self._profiles(heights)
        if axis == 2:
            return (self.potentials * self._numbers)[:, None] * rise, self._waves(np.sin, places)
        return (self.potentials * self.wavevectors[:, axis])[:, None] * level, self._waves(np.cos, places)


@dataclass(frozen=True)
class SeaState:
    """The settings of a sea, in m, rad and m/s."""

    depth: float
    height: float
    length: float
    direction: float
    irregularity: float
    current: Array

    def along(self, rotation: Array) -> "SeaState":
        """This one, whose axes are the world's, along the columns of an upright (3, 3) `rotation`."""
        turn = math.atan2(rotation[1, 0], rotation[0, 0])
        return replace(self, direction=self.direction - turn, current=self.current @ rotation[:2, :2])

    def phase_rates(self, gravity: float) -> Array:
        """(COMPONENTS,) in rad/s. Phases are summed over time, so that animated settings do not make waves race."""
        return self._frequencies(gravity) + self._vectors() @ self.current

    def _frequencies(self, gravity: float) -> Array:
        frequencies = angular_frequency(_RATIOS * math.tau / self.length, self.depth, gravity)
        frequencies[0] *= _quickening(math.tau / self.length, self._amplitudes()[0], self.depth)
        return frequencies

    def _amplitudes(self) -> Array:
        shares = np.append(1 - self.irregularity, self.irregularity * _SHARES[1:])
        return min(self.height, breaking_height(self.length, self.depth)) / 2 * np.sqrt(shares)

    def _vectors(self) -> Array:
        turns = self.direction + _TURNS
        return (_RATIOS * math.tau / self.length)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])

    def sea(self, phases: Array, gravity: float) -> Sea:
        """At these (COMPONENTS,) `phases`. The main wave has Stokes's second harmonic, and none is past breaking."""
        amplitudes = self._amplitudes() * (gravity > 0)
        used = np.flatnonzero(amplitudes)
        vectors, amplitudes, phases = self._vectors()[used], amplitudes[used], (phases + _PHASES)[used]
        numbers = np.hypot(*vectors.T)
        frequencies, tanh = self._frequencies(gravity)[used], np.tanh(numbers * self.depth)
        potentials = amplitudes * frequencies / (numbers * tanh)
        bernoulli = float((gravity * numbers * amplitudes**2 * (1 - tanh**2) / (4 * tanh)).sum())
        if len(used) and used[0] == 0:
            a, t = amplitudes[0], tanh[0]
            harmonic = numbers[0] * a**2 * (3 - t**2) / (4 * t**3)
            kept = min(1, _MOST_HARMONIC * a / harmonic)
            vectors, amplitudes = np.vstack([vectors, 2 * vectors[0]]), np.append(amplitudes, kept * harmonic)
            potentials = np.append(potentials, kept * 3 / 8 * a**2 * frequencies[0] * (1 - t**4) / t**4)
            frequencies, phases = np.append(frequencies, 2 * frequencies[0]), np.append(phases, 2 * phases[0])
        return Sea(self.depth, gravity, self.current, vectors, amplitudes, potentials, frequencies, phases, bernoulli)
