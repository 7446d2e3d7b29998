"""Between recovery and the rest of contact: which features are let through, and the rows that ease them out."""

from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from .arrays import COLLIDER, FIRST_PART, SECOND_PART, SOFT, Contacts
from .proximity.collision_mesh import CollisionMesh
from .proximity.narrow_phase import LEAST_MOBILITY, PART_BITS, tangle_key
from .recovery.tangles import Sheet, Tangle, find_tangle

_TOUCHING = 0.03  # thicknesses; nearer than this, a distance does not tell the sides apart
_SHALLOW = 20.0  # thicknesses
_DEEP_FOLD = 300.0  # thicknesses, or about a tenth of the body's size
_INVERTED_SHARE = 0.1  # of the tets that carry a surface


class Untangling(NamedTuple):
    released: Array  # keys, as `CollisionDetector.released` takes them
    contacts: Contacts
    depth: float  # in thicknesses; zero if pins hold one surface in the other, which is then left there


class Untangler:
    """Works on the mesh's parts, as they lie at the `origins` of their paths."""

    def __init__(self, mesh: CollisionMesh) -> None:
        self._mesh = mesh
        self._sheets: dict[int, Sheet] = {}
        self._at_rest: dict[int, tuple[Array, Array] | None] = {}

    def _sheet(self, part: int, positions: Array) -> Sheet:
        mesh, span = self._mesh, self._mesh.span(part)
        if part not in self._sheets:
            is_body = mesh.parts.kinds[part] != COLLIDER
            made_from = mesh.surfaces.rest if is_body else positions
            self._sheets[part] = Sheet(made_from[span].copy(), mesh.triangles_of(part), is_body=bool(is_body))
        self._sheets[part].place(positions[span].copy())
        return self._sheets[part]

    def excuse_rest_shape(self, part: int) -> None:
        """What passes through its own body at rest, as an eye does its socket, never touches that body."""
        if part not in self._at_rest:
            mesh = self._mesh
            sheet = self._sheet(part, mesh.surfaces.rest)
            tangle = find_tangle(sheet, sheet, _TOUCHING * mesh.parts.thicknesses[part])
            self._at_rest[part] = None if tangle is None else (tangle.sunk[0], tangle.crossing[0])
            if tangle is not None:
                mesh.surfaces.tangled_at_rest[mesh.features_of(part, tangle.sunk[0], tangle.crossing[0])] = True

    def untangle(self, first: int, second: int, control_points: Array) -> Untangling | None:
        """None if two parts are apart. The first is a body's, whose control points are the first of these."""
        if first == second and self._is_inside_out(first, control_points):
            return self._let_through_itself(first)
        mesh, origins = self._mesh, self._mesh.paths.origins
        thickness = float(mesh.parts.thicknesses[[first, second]].min())
        own, other = origins[mesh.span(first)], origins[mesh.span(second)]
        if (own.min(axis=0) > other.max(axis=0) + thickness).any() or (
            other.min(axis=0) > own.max(axis=0) + thickness
        ).any():
            return None
        sheets = self._sheet(first, origins), self._sheet(second, origins)
        tangle = find_tangle(
            *sheets, _TOUCHING * thickness, disregard=self._at_rest[first] if first == second else None
        )
        if tangle is None:
            return None
        if first == second and tangle.depth > _DEEP_FOLD * thickness:
            return self._let_through_itself(first)
        released = [np.array([tangle_key(first, second)], np.int64)]
        for side, (part, through) in enumerate(((first, second), (second, first))):
            features = mesh.features_of(part, tangle.sunk[side], tangle.crossing[side])
            # A face on its way out sweeps over the other's vertices. A rigid one may be huge, and stays solid.
            # So do another body's, once they are nearly out, or its weight would sink them again.
            is_deep = tangle.depth > _SHALLOW * thickness
            if mesh.parts.kinds[part] == SOFT and (is_deep or mesh.parts.kinds[through] == COLLIDER):
                features = np.concatenate([features, mesh.triangles_at(part, features)])
            released.append(features.astype(np.int64) << PART_BITS | through)
        is_rooted = tangle.depth > thickness and any(map(self._is_rooted, (first, second), tangle.sunk))
        contacts = Contacts.empty() if is_rooted else self._contacts(first, second, tangle)
        return Untangling(np.concatenate(released), contacts, 0.0 if is_rooted else tangle.depth / thickness)

    def _let_through_itself(self, part: int) -> Untangling:
        """A body that is inside out, or deep in itself, is righted by its elasticity. Contact would lock it there."""
        everything = np.arange(len(self._mesh.paths.starts[self._mesh.span(part)]), dtype=np.int64)
        features = self._mesh.features_of(part, everything, np.zeros((0, 2), np.int64))
        return Untangling(features.astype(np.int64) << PART_BITS | part, Contacts.empty(), np.inf)

    def _is_inside_out(self, part: int, control_points: Array) -> bool:
        corners = control_points[self._mesh.surfaces.control_points[self._mesh.span(part)]]
        return bool((np.linalg.det(corners[:, 1:] - corners[:, :1]) <= 0).mean() > _INVERTED_SHARE)

    def _is_rooted(self, part: int, sunk: Array) -> bool:
        is_held = self._mesh.paths.mobility[self._mesh.span(part)] < LEAST_MOBILITY
        return bool(is_held[sunk].any() and not is_held.all())

    def _contacts(self, first: int, second: int, tangle: Tangle) -> Contacts:
        starts, coefficients = self._mesh.parts.vertex_starts, tangle.coefficients
        contacts = Contacts.empty(len(coefficients))
        vertices = np.where(coefficients == 0, 0, tangle.vertices) + np.where(
            coefficients < 0, starts[second], starts[first]
        )
        contacts.pairs[:, :4], contacts.pairs[:, FIRST_PART], contacts.pairs[:, SECOND_PART] = vertices, first, second
        contacts.coefficients[:], contacts.normals[:], contacts.sunk[:] = coefficients, tangle.normals, True
        # The key's upper half is the leading vertex, so that the force passes on to the contact that follows.
        leading = np.take_along_axis(vertices, np.abs(coefficients).argmax(axis=1)[:, None], axis=1)[:, 0]
        contacts.keys[:] = leading.astype(np.int64) << 32 | 1 << 31 | vertices.sum(axis=1, dtype=np.int64) % (1 << 31)
        mobility = (np.abs(coefficients) * self._mesh.paths.mobility[vertices]).sum(axis=1)
        return contacts.select(np.flatnonzero(mobility >= LEAST_MOBILITY))
