"""What lies inside a body, by winding number."""

import numpy as np

from ...core.checks import Array
from . import contours, ways_out
from .contours import Pair
from .rows import Region


def inside_other(sides: Pair, side: int, vertices: Array) -> Array:
    """Whether each of one side's vertices is in the other side, or in another part of itself, or turned inside out."""
    own, other = sides[side], sides[1 - side]
    if own is other:
        return own.winding_numbers(own.sheet.vertices[vertices]) != 0
    return other.winding_numbers(own.points[vertices]) > 0


def inner_faces(sides: Pair, side: int, crossing: Array) -> tuple[Array, Array]:
    """One side's triangles that are `crossing` or have a corner inside the other side, and which corners (f, 3) are."""
    own = sides[side]
    near, inner = own.faces_in(sides[1 - side].tree.boxes[0]), np.zeros(len(own.points), bool)
    corners = own.triangles[near]
    inner[corners] = True
    vertices = np.flatnonzero(inner)
    inner[vertices] = inside_other(sides, side, vertices)
    faces = np.union1d(near[inner[corners].any(axis=1)], crossing)
    return faces, inner[own.triangles[faces]]


def engulfed_regions(sides: Pair, crossed: tuple[Array, Array]) -> list[Region]:
    """One for the shells of each side that are wholly inside a body, and have none of the `crossed` vertices."""
    regions, nothing = [], np.empty(0, np.int64)
    is_self = sides[0] is sides[1]
    for side in range(1 if is_self else 2):
        sheet = sides[side].sheet
        if not sides[1 - side].sheet.is_body or (is_self and len(sheet.shell_vertices) == 1):
            continue
        seeds = sheet.shell_vertices[inside_other(sides, side, sheet.shell_vertices)]
        if len(seeds):
            seeds = seeds[~np.isin(sheet.shells[seeds], sheet.shells[crossed[side]])]
        if not len(seeds):
            continue
        vertices = np.flatnonzero(contours.flooded(sheet.shells, seeds))
        shells = sheet.shells[vertices]
        vertices = vertices[~np.isin(shells, shells[~inside_other(sides, side, vertices)])]
        if len(vertices):
            direction, _ = ways_out.out_of_host(sides, 1 - side, sides[side].points[vertices])
            host = np.flatnonzero(~np.isin(sheet.triangles[:, 0], vertices)) if is_self else nothing
            size = float(np.linalg.norm(np.ptp(sides[1 - side].tree.boxes[0].reshape(2, 3), axis=0)))
            sunk, faces = ((nothing, vertices), (host, nothing)) if side else ((vertices, nothing), (nothing, host))
            regions.append(Region(sunk, faces, None, direction, size))
    return regions
