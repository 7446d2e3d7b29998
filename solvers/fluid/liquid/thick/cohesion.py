"""Keeps a thick liquid whole: where it is thinner than a cell, its particles close the gaps between them."""

import numpy as np

from ....core.checks import Array
from ....geometry.triangles import lengths
from ...boundaries.collision_kernels import find_blocked
from ...boundaries.walls import Walls
from ..particles import POSITION, VELOCITY, LiquidParticles
from .links import REACH, SPARSE, find_links

_GAP, _REST = 0.7, 0.55  # In cells: a wider gap than the first closes toward the second. Particles are seeded at 0.5.
_PULL = 0.4  # The share of the way that a particle goes in a pass.
_WEAKENING = 2.0  # The pull is strongest at 2.2 cells. A chain of longer links is unstable.
_TAUT, _MOST_PASSES = 1.1, 6  # While a link is longer, another pass draws more particles into its thread.


def close_gaps(particles: LiquidParticles, walls: Walls) -> None:
    """Draw sparse particles along their links. As with the density's correction, their velocities do not change."""
    for _ in range(_MOST_PASSES):
        if _pull_links(particles, walls) < _TAUT:
            break


def _pull_links(particles: LiquidParticles, walls: Walls) -> float:
    """Returns the length that the longest had."""
    links = find_links(particles, _GAP)
    if not len(links):
        return 0.0
    ends = np.ascontiguousarray(particles.data[POSITION, links], np.float64)
    is_clear = _is_clear(walls, ends)
    links, spans = links[is_clear], ends[is_clear, 1] - ends[is_clear, 0]
    sizes = np.maximum(lengths(spans), _REST)
    # The pull weakens toward the reach, so a thread parts at one place and its two ends draw back.
    pulls = spans * (_PULL * np.minimum(sizes - _REST, (REACH - sizes) * _WEAKENING) / sizes)[:, None]
    moved, rows = np.unique(links.T.ravel(), return_inverse=True)
    moves = np.zeros((len(moved), 4))
    np.add.at(moves, rows, np.vstack([pulls, -pulls]))
    moves /= np.maximum(np.bincount(rows) / 2, 1)[:, None]
    moves[particles.data[VELOCITY, moved, 3] >= SPARSE] = 0
    paths = particles.data[POSITION, moved, None].astype(np.float64) + moves[:, None] * np.array([[0.0], [1.0]])
    is_clear = _is_clear(walls, paths)
    particles.data[POSITION, moved[is_clear]] = paths[is_clear, 1]
    return float(sizes.max(initial=0))


def _is_clear(walls: Walls, segments: Array) -> Array:
    """Which of the (n, 2, 4) segments cross no mesh."""
    blocked = np.zeros(len(segments), bool)
    if len(walls.band):
        find_blocked(walls.bins, segments, blocked)
    return ~blocked
