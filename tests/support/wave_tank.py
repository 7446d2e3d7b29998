"""Tanks of open water, and gauges that tell the waves in them. Lengths are in cells, which are 1 m."""

import math
from typing import NamedTuple

import numpy as np
from pliant import solvers as ps
from pliant.solvers.core.field import Field
from pliant.solvers.fluid.open_water import waves
from scipy.optimize import least_squares

G = 9.81
_PADDLE_PLACE, _PADDLE_WIDTH = 9.0, 2.5


def tank(size, depth, *, dt=1 / 4, transfer="apic", **sea):
    """A world, its liquid and that one's open water. A tank that is under four cells wide is a flume, with walls."""
    world = ps.World(dt=dt)
    top = depth + max(3, math.ceil(sea.get("wave_height", 0)) + 2)
    liquid = world.add(ps.Liquid((0, 0, 0), (*size, top), resolution=max(*size, top), transfer=transfer))
    water = liquid.flood(depth, **sea)
    for side in ("-y", "+y") if size[1] < 4 else ():
        liquid.set_side(side, "slip")
    return world, liquid, water


def heights(liquid):
    """(x, y): the water in each column. Linear weights keep the lattice of particles from showing."""
    (width, breadth, _), found = liquid.shape, np.zeros(liquid.shape[:2])
    points = liquid.positions[:, :2] - 0.5
    lower = np.floor(points).astype(np.int64)
    for corner in np.ndindex(2, 2):
        x, y = np.clip(lower + corner, 0, (width - 1, breadth - 1)).T
        weights = (1 - np.abs(points - lower - corner)).prod(axis=1) / 8
        found += np.bincount(x * breadth + y, weights, found.size).reshape(found.shape)
    return found


class Trains(NamedTuple):
    """Two trains of waves along x, as they are at the far side."""

    height: float  # of the one that goes toward +x
    echo: complex  # the other's amplitude over its own
    wavenumber: float  # along x
    fading: float  # the share of its height that it loses in a metre
    angle: float = 0.0  # from x, in rad

    @property
    def reflection(self):
        return abs(self.echo)


def separated(amplitudes, places, guess, side):
    """Fit a train each way to the complex `amplitudes` of many gauges (Mansard and Funke 1980).

    The wavenumber and the fading are fitted too. The reflection is that at x = `side`, which fading does not flatter.
    """

    def fit(number):
        trains = np.exp(1j * complex(*number) * np.outer(places - side, (1, -1)))
        both = np.linalg.lstsq(trains, amplitudes, rcond=None)[0]
        return both, (trains @ both - amplitudes).view(np.float64)

    bounds = (0.6 * guess, -0.1 * guess), (1.5 * guess, 0.1 * guess)
    number = least_squares(lambda number: fit(number)[1], (guess, 1e-3 * guess), bounds=bounds).x
    going, coming = fit(number)[0]
    return Trains(2 * abs(going), coming / going, *number)


def harmonic(world, liquid, period, *, after, periods=2, steps=16, gauge=heights):
    """(x, y) complex amplitudes of the surface at this period, and its mean, once `after` periods have passed."""
    world.dt = period / steps
    for _ in range(round(after * steps)):
        world.step()
    total = mean = 0
    for _ in range(periods * steps):
        world.step()
        surface = gauge(liquid)
        total, mean = total + surface * np.exp(1j * math.tau * world.time / period), mean + surface
    return 2 * total / (periods * steps), mean / (periods * steps)


class _Paddle(Field):
    """Shakes a strip of the water along x."""

    def __init__(self, push, across, period, ramp):
        super().__init__()
        self._push, self._across, self._period, self._ramp = push, across, period, ramp

    def push_and_rate(self, points, velocities, time):
        shape = np.exp(-(((points[0] - _PADDLE_PLACE) / _PADDLE_WIDTH) ** 2)) * np.cos(self._across * points[1])
        now = (
            self._push
            * math.sin(math.tau * time / self._period)
            * math.sin(math.pi / 2 * min(time / (self._ramp * self._period), 1)) ** 2
        )
        return np.outer((now, 0, 0), shape), 0.0


def paddled(length, depth, angle, *, reach, height, far_side="water", steps=16):
    """The `Trains` of waves that meet a still sea's side at an angle, in rad. The tank is `reach` cells long.

    The open water makes none of them, or it would only be tried on their small errors: they come from a field of force.
    Oblique ones are a channel's first mode across, which is two plane waves at that angle either way.
    """
    number, period = math.tau / length, waves.period(length, depth, G)
    breadth = round(length / (2 * math.sin(angle))) if angle else 1
    across = math.pi / breadth if angle else 0.0
    along = math.sqrt(number**2 - across**2)
    world, liquid, _ = tank((reach, breadth), depth)
    for side in ("-y", "+y"):
        liquid.set_side(side, "slip")
    liquid.set_side("+x", far_side)
    ramp = math.ceil(1.5 * (number / along) ** 2)  # In periods. A jerk would set a channel ringing across.
    speed = length / period * along / number * (0.5 + number * depth / math.sinh(2 * number * depth))
    spectrum = math.sqrt(math.pi) * _PADDLE_WIDTH * math.exp(-((along * _PADDLE_WIDTH) ** 2) / 4)
    world.add(_Paddle(height * G * speed * number**2 * period / (math.tau * along * spectrum), across, period, ramp))
    row = depth - 3
    head = 1000 * G * math.cosh(number * (row + 0.5)) / math.cosh(number * depth)
    timing = {"after": math.ceil(2 * reach / speed / period) + ramp, "periods": max(2, 2 * ramp - 4), "steps": steps}
    amplitudes, _ = harmonic(world, liquid, period, gauge=lambda liquid: liquid.pressure[:, :, row] / head, **timing)
    mode = np.cos(across * (np.arange(breadth) + 0.5))
    places = np.arange(reach) + 0.5
    gauges = (places > 17) & (places < reach - 6)
    trains = separated((amplitudes @ mode / (mode @ mode))[gauges], places[gauges], along, reach)
    return trains._replace(angle=math.atan2(across, trains.wavenumber))
