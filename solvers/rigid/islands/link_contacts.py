"""Contacts among rigid things, for bodies that the implicit solver minimises along with soft ones.

They come from the same search as the islands' own, on a copy of the records, and nothing is remembered of them.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.checks import Array
from ...implicit.link_solver import LinkContacts
from .ensemble import offsets
from .layout import Layout
from .records import ABSENT, AWAKE, PRESCRIBED, SHORTEST_FLIGHT, SLOP, Pairs, Pool, Tick
from .saving import contact_rows

if TYPE_CHECKING:
    from ..multibody import Multibody

_RECOVERY_SPEED = 0.2  # sizes/s; here a body keeps the speed that it is eased out at
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("kd,kd->k", a, b)


class LinkPaths:
    """Some bodies of a layout, in one substep. `search` finds the pairs and contacts of a pool's paths."""

    def __init__(
        self, layout: Layout, bodies: Sequence["Multibody"], tick: Tick, search: Callable[[Pool], Pairs]
    ) -> None:
        self._bodies, self._tick, self._search = bodies, tick, search
        pool, rows = layout.pool, np.array([layout.indices[body] for body in bodies], np.int64)
        self._pool = pool._replace(bodies=pool.bodies.copy(), links=pool.links.copy(), shapes=pool.shapes.copy())
        records, counts = self._pool.bodies, pool.bodies["links"][rows]
        self._links = np.repeat(records["link"][rows] - offsets(counts)[:-1], counts) + np.arange(counts.sum())
        self._places = np.zeros(len(pool.links), np.int64)
        self._places[self._links] = np.arange(len(self._links))
        self._owners = np.repeat(rows, counts)
        self._poses = np.concatenate([body.link_poses() for body in bodies])

        records["role"] = np.where(records["links"] > 0, ABSENT, PRESCRIBED)
        records["role"][rows], records["largest_turn"], records["is_placed"] = AWAKE, np.inf, True
        records["parts"] = records["least_parts"] = 1
        for name in ("part", "task", "origin", "move", "carried"):
            records[name] = 0
        self._pool.links["is_held"][self._links] |= pool.settings["active"][self._owners] == 0

    def contacts(self, moves: Array) -> tuple[LinkContacts, Array]:
        """Along (c, 3) moves of the control points; and the pairs that were found."""
        moves, sizes = moves.reshape(-1, 4, 3), self._pool.bodies["size"][self._owners]
        axes = self._poses[:, :3, :3] + (moves[:, 1:] - moves[:, :1]).transpose(0, 2, 1) / sizes[:, None, None]
        left, _, right = np.linalg.svd(axes)
        left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
        turns = Rotation.from_matrix(left @ right @ self._poses[:, :3, :3].transpose(0, 2, 1)).as_rotvec()
        found = self._along(moves[:, 0], turns)
        parts = [self._constraints(found, moves, None)]
        if self._pool.settings["restitution"][self._pool.bodies["role"] != ABSENT].any():
            parts.append(self._bounces())
        joined = LinkContacts(*map(np.concatenate, zip(*parts, strict=True)))
        distinct = np.sort(np.unique(joined.keys, return_index=True)[1])
        return LinkContacts(*(column[distinct] for column in joined)), found.pairs

    def _bounces(self) -> LinkContacts:
        """They are found along the bodies' free flight, so that they stay once the solve has turned the bodies away."""
        dt, settings = self._tick.dt, self._pool.settings[self._owners]
        twists = np.concatenate([body.link_twists() for body in self._bodies])
        flies = np.concatenate([[not body.contact_force.any()] * len(body.links) for body in self._bodies])
        falls = np.zeros((len(self._pool.links), 3))
        falls[self._links] = np.outer(flies * settings["active"] * settings["gravity_factor"], self._tick.gravity)
        moves, turns = dt * twists[:, 3:] + dt * dt / 2 * falls[self._links], dt * twists[:, :3]
        found = self._along(moves, turns)
        arms = self._pool.links["end_rotation"][self._links].reshape(-1, 3, 3) - self._poses[:, :3, :3]
        arms = self._pool.bodies["size"][self._owners, None, None] * arms.transpose(0, 2, 1)
        return self._constraints(found, moves[:, None] + np.concatenate([0 * arms[:, :1], arms], axis=1), falls)

    def _along(self, moves: Array, turns: Array) -> Pairs:
        """Every body's root stands at the world's origin, so that arms are places."""
        links, rows, dt = self._pool.links, self._links, self._tick.dt
        rotations, positions = self._poses[:, :3, :3], self._poses[:, :3, 3]
        links["rotation"][rows], links["position"][rows] = rotations.reshape(-1, 9), positions
        links["end_rotation"][rows] = (Rotation.from_rotvec(turns).as_matrix() @ rotations).reshape(-1, 9)
        links["move"][rows], links["turn"][rows] = moves, turns
        links["twist"][rows] = np.hstack([turns, moves - np.cross(turns, positions + moves)]) / dt
        self._pool.bodies["is_new"][self._owners] = True
        return self._search(self._pool)

    def _side(self, links: Array, points: Array, at_end: Array, moves: Array) -> tuple[Array, Array, Array, Array]:
        """For points on links: their weights, their velocities, their chords, and their moves along tangents."""
        records, is_collider = self._pool.links[links], self._pool.bodies["links"][self._pool.links["body"][links]] == 0
        rotations = np.where(at_end[:, None], records["end_rotation"], records["rotation"]).reshape(-1, 3, 3)
        arms = points - records["position"] - at_end[:, None] * records["move"]
        sizes = np.where(is_collider, 1.0, self._pool.bodies["size"][records["body"]])
        local = np.einsum("kij,ki->kj", rotations, arms) / sizes[:, None]
        weights = np.column_stack([1 - local.sum(axis=1), local]) * ~is_collider[:, None]
        velocities = records["twist"][:, 3:] + np.cross(records["twist"][:, :3], points)
        chords = np.einsum("kc,kcd->kd", weights, moves[self._places[links]])
        return weights, velocities, chords, records["move"] + np.cross(records["turn"], arms)

    def _constraints(self, found: Pairs, moves: Array, falls: Array | None) -> LinkContacts:
        """With each link's acceleration in `falls`, only those that bounce."""
        dt, settings = self._tick.dt, self._pool.settings
        pairs, contacts = np.repeat(found.pairs, found.pairs["count"]), found.contacts[contact_rows(found.pairs)]
        first, second = self._pool.shapes[pairs["first"]], self._pool.shapes[pairs["second"]]
        normals, sizes, at_end = contacts["normal"], np.minimum(first["size"], second["size"]), ~pairs["is_provisional"]
        weights_a, velocities_a, chords_a, travel_a = self._side(first["link"], contacts["first_arm"], at_end, moves)
        weights_b, velocities_b, chords_b, travel_b = self._side(second["link"], contacts["second_arm"], at_end, moves)
        least, surface = _dots(contacts["target"], normals), contacts["surface_speed"]
        sticking = contacts["target"] + (surface - least)[:, None] * normals
        slip = travel_a - travel_b - dt * sticking
        biases, opening = slip - (chords_a - chords_b), _dots(slip, normals)
        clearances = dt * (_dots(velocities_a - velocities_b, normals) - least) - opening
        keys = (pairs["first"].astype(np.uint64) * _MIXER + pairs["second"].astype(np.uint64)) * _MIXER
        keys = (keys + contacts["key"].astype(np.uint64)) * _MIXER
        if falls is None:
            kept = np.ones(len(keys), bool)
            clearances -= np.clip(contacts["allowance"] - SLOP / 2 * sizes, 0, _RECOVERY_SPEED * sizes * dt)
        else:
            restitution = np.maximum(*(settings["restitution"][side["body"]] for side in (first, second)))
            pull, gaps = _dots(falls[second["link"]] - falls[first["link"]], normals), np.maximum(clearances, 0)
            closing = -opening / dt - pull * dt / 2
            # It turns back short of the surface, at the speed that it would have there on its way out.
            leaving = np.sqrt(np.maximum(restitution**2 * (closing**2 + 2 * pull * gaps) - 2 * pull * gaps, 0))
            slowest = SHORTEST_FLIGHT / 2 * dt * np.abs(normals @ self._tick.gravity) + SLOP / 10 * sizes / dt
            kept, keys = (-opening > gaps) & (closing > 0) & (leaving > slowest), ~keys
            clearances = -dt * (leaving - pull * dt / 2)
        friction = settings["friction"][second["body"]]
        friction = np.where(np.isinf(second["size"]), friction, np.sqrt(friction * settings["friction"][first["body"]]))
        places = self._places[
            np.column_stack([first["link"], np.where(weights_b.any(axis=1), second["link"], first["link"])])
        ]
        control_points, weights = (
            (4 * places[:, :, None] + np.arange(4)).reshape(-1, 8),
            np.hstack([weights_a, -weights_b]),
        )
        columns = (
            (keys >> np.uint64(2)).astype(np.int64),
            control_points,
            weights,
            biases,
            normals,
            clearances,
            friction,
            sizes,
        )
        return LinkContacts(*(column[kept] for column in columns))
