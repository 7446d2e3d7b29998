"""The widths of SIMD vectors. They do not depend on the CPU, so neither do layouts. This imports no Numba."""

TILE = 16
"""Particles in a tile."""

LANES = 8
"""Cells in a run of a grid, and tets in a batch."""
