"""The six sides of a domain's box: the faces that they close, and the velocities beyond them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import lean, lean_kernel
from ...kernels.simd import peek, poke, store
from ...kernels.simd_grids import run_at, strides
from ..grid.layout import PAD, WALL_VELOCITY
from ..grid.mac_grid import MacGrid
from ..grid.runs import Runs

_WRITTEN, _SURROUNDED = 1, 2


@dataclass(frozen=True)
class Side:
    """One side of the box. `velocity` is along the box's own axes, in m/s."""

    kind: str = "closed"
    velocity: tuple[float, ...] = (0.0, 0.0, 0.0)


class _Profiles(NamedTuple):
    """What the sides make of each coordinate along each axis. A face's opening is a product of three of these."""

    open_faces: Array  # (3 axes of faces, 3, n) float32
    sliding: Array  # the same: the velocity of the side that a cell lies against, in m/s, to be summed
    is_inside: Array  # (3, n) bool
    any_slides: bool


class Sides:
    """Writes the walls' `faces` and `solid_samples` as they are with no mesh, in those runs that fluid comes near."""

    def __init__(self, grid: MacGrid, sides: tuple[Side, ...]) -> None:
        self._grid, self._sides = grid, sides
        self.faces, self.solid_samples = grid.field(6), grid.field(1, np.uint8).ravel()
        self.any_slides = any(any(side.velocity) for side in sides)
        self._progress = np.zeros(len(self.solid_samples) // LANES, np.uint8)
        places, ends = np.arange(max(grid.shape), dtype=np.int64), PAD + np.array(grid.counts, np.int64)[:, None]
        is_open = np.array([side.kind == "open" for side in sides]).reshape(3, 2)
        is_free = ((places >= PAD) | is_open[:, :1]) & ((places < ends) | is_open[:, 1:])
        open_faces = np.stack([is_free] * 3).astype(np.float32)
        sliding = np.zeros_like(open_faces)
        for axis in range(3):
            open_faces[axis, axis, 1:] *= is_free[axis, :-1]
        for index, side in enumerate(sides):
            sliding[:, index // 2, grid.layer_coordinate(index, 0)] = side.velocity
        self._profiles = _Profiles(open_faces, sliding, (places >= PAD) & (places < ends), self.any_slides)

    def cover(self, cells: Array) -> None:
        """Write the runs of these flat indices, and those round them, unless that is done."""
        _cover(cells, self._progress, self._profiles, self.faces, self.solid_samples)

    def rewrite(self, runs: Array) -> None:
        """Undo all that meshes have done to these runs."""
        _rewrite(runs, self._profiles, self.faces, self.solid_samples)

    def mirror_velocity(self, runs: Runs, flow: Array, no_slip: float) -> None:
        """Within `runs`, give the faces beyond the closed sides the ghost velocities that interpolation needs."""
        closed = [(index, side) for index, side in enumerate(self._sides) if side.kind != "open"]
        for index, side in closed:
            gain = 2.0 * no_slip * (side.kind == "closed")
            for axis in {0, 1, 2} - {index // 2}:
                self.copy_layer(runs, flow[axis], index, (0, 1), 1 - gain, gain * side.velocity[axis])
        for index, _ in closed:
            across, wall = flow[index // 2], index % 2
            self.copy_layer(runs, across, index, (wall, wall), 0.0)
            self.copy_layer(runs, across, index, (wall - 1, wall + 1), -1.0)

    def copy_layer(
        self, runs: Runs, plane: Array, side: int, depths: tuple[int, int], scale: float = 1.0, shift: float = 0.0
    ) -> None:
        """From the first of two `depths` beyond a side to the second, as far as that is in `runs`."""
        source, target = (self._grid.layer_coordinate(side, depth) for depth in depths)
        if len(cells := runs.layer(side // 2, target)):
            _copy_cells(cells, plane, (source - target) * int(self._grid.strides[side // 2]), scale, float(shift))


@lean
def _write_run(run: int, profiles: _Profiles, faces: Array, solid_samples: Array) -> None:
    open_faces, sliding, is_inside, any_slides = profiles
    (_, row, slab, size), at, length = strides(faces), LANES * run, is_inside.shape[1]
    x, y, z = at % row, at % slab // row, at // slab
    for axis in range(3):
        opening = run_at(open_faces, 3 * axis * length + x) * (open_faces[axis, 1, y] * open_faces[axis, 2, z])
        store(faces, axis * size + at, opening)
        if any_slides:
            velocity = run_at(sliding, 3 * axis * length + x) + (sliding[axis, 1, y] + sliding[axis, 2, z])
            store(faces, (WALL_VELOCITY + axis) * size + at, opening * velocity)
    for lane in range(LANES):
        solid_samples[at + lane] = 0 if is_inside[0, x + lane] & is_inside[1, y] & is_inside[2, z] else 255


@lean_kernel
def _cover(cells: Array, progress: Array, profiles: _Profiles, faces: Array, solid_samples: Array) -> None:
    _, row, slab, _ = strides(faces)
    for cell in cells:
        if progress[cell // LANES] != _SURROUNDED:
            for place in range(27):
                run = (cell + (place // 3 % 3 - 1) * row + (place // 9 - 1) * slab) // LANES + place % 3 - 1
                if 0 <= run < len(progress) and not progress[run]:
                    _write_run(run, profiles, faces, solid_samples)
                    progress[run] = _WRITTEN
            progress[cell // LANES] = _SURROUNDED


@lean_kernel
def _rewrite(runs: Array, profiles: _Profiles, faces: Array, solid_samples: Array) -> None:
    for at in runs:
        _write_run(at // LANES, profiles, faces, solid_samples)


@lean_kernel
def _copy_cells(cells: Array, plane: Array, offset: int, scale: float, shift: float) -> None:
    for cell in cells:
        poke(plane, cell, peek(plane, cell + offset) * scale + shift)
