"""How whitewater lies in memory. It imports no Numba.

Points are (3, capacity, 4) float32. As for the liquid's particles, plane 0 is the position in cells and plane 1 the
velocity in m/s along the box's axes. The lanes of plane 2 are named below.
"""

POSITION, VELOCITY, TRAITS = range(3)

AGE, LIFE, SIZE, KIND = range(4)
"""Seconds since its birth; the mean lifetimes that it has left; its radius over the mean; and its kind."""

FOAM, SPRAY, BUBBLE = range(3)
GONE = -1

DEFAULT_CAP = 1_000_000
BYTES_PER_POINT = 160  # With room to grow, a frame on its way to a file, and a checkpoint.
