"""The volume that the cells along an open-water side gather.

The side cuts their weights off in a step, so each particle that crossed it would make their volume jump, and shake the
surface. Here the weights fall to zero at the side instead. A lattice then gives the same sum wherever it has come to.
"""

from ...core.checks import Array
from ...kernels.jit import inlined, lean_kernel
from ..grid.layout import PAD

_RESCALE = 7 / 6  # To the capacity of a cell beside a wall, from the integral of the tapered weight.
_PARTICLE = 1 / 8  # Of a cell.


@inlined
def _is_edge(cell: int, count: int, lower: bool, upper: bool) -> bool:
    return (lower and cell == 0) or (upper and cell == count - 1)


@inlined
def _weight(position: float, cell: int, count: int, lower: bool, upper: bool) -> float:
    """`lower` and `upper` tell which sides across this axis are open water."""
    weight = 1 - abs(position - cell - 0.5)
    if lower and cell == 0:
        return (weight - max(0.5 - position, 0.0)) * _RESCALE
    if upper and cell == count - 1:
        return (weight - max(position - count + 0.5, 0.0)) * _RESCALE
    return weight


@lean_kernel
def gather_at_edges(positions: Array, counts: Array, is_water: Array, gathered: Array) -> None:
    """Add the (n, 4) particles to the edge cells of the (z, y, x) plane. `is_water` is (4,), by side.

    The edges run on a cell past the other sides, since a closed one mirrors what lies there.
    """
    left, right, front, back = is_water[0], is_water[1], is_water[2], is_water[3]
    width, breadth = counts[0], counts[1]
    for index in range(len(positions)):
        x, y = positions[index, 0] - PAD, positions[index, 1] - PAD
        if not (
            (left and x < 1.5) or (right and x > width - 1.5) or (front and y < 1.5) or (back and y > breadth - 1.5)
        ):
            continue
        z = positions[index, 2] - PAD
        for j in range(max(int(y + 0.5) - 1, int(front) - 1), min(int(y + 0.5) + 1, breadth + 1 - int(back))):
            for i in range(max(int(x + 0.5) - 1, int(left) - 1), min(int(x + 0.5) + 1, width + 1 - int(right))):
                if _is_edge(i, width, left, right) or _is_edge(j, breadth, front, back):
                    share = _PARTICLE * _weight(x, i, width, left, right) * _weight(y, j, breadth, front, back)
                    for k in range(int(z + 0.5) - 1, int(z + 0.5) + 1):
                        gathered[PAD + k, PAD + j, PAD + i] += share * (1 - abs(z - k - 0.5))
