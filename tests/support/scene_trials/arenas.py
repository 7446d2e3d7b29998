"""The colliders of a random scene: a room with a lid, which nothing can leave, and what stands or moves in it.

No collider closes on a body. A tray moves the whole room. A paddle reaches through the floor and the wall of a round
room, so it keeps its angle to both. A piston rises from the floor toward a lid that is far above any pile.
"""

import math
from dataclasses import dataclass, replace
from random import Random

import numpy as np
from scipy.spatial.transform import Rotation

from . import shapes

ROOMS = ("floor and walls", "slab and walls", "open bin", "solid bin", "bowl")
OBSTACLES = {"funnel": 1.9, "shelf": 1.3, "pegs": 1.2, "paddle": 0.6, "piston": 0.3}
"""The height that each takes up at the start, in scales."""
TRAYS = ("turning tray", "tilting tray")


@dataclass(frozen=True)
class Part:
    """One collider. Over the scene's motion it turns by `turn`, a rotation vector, and rises by `rise` m."""

    name: str
    mesh: shapes.Mesh
    solid: bool
    turn: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rise: float = 0.0

    @property
    def moves(self) -> bool:
        return any(self.turn) or self.rise != 0

    def vertices_at(self, progress: float) -> np.ndarray:
        """It starts and stops smoothly as `progress` goes from 0 to 1, and is still outside that range."""
        share = (1 - math.cos(math.pi * min(max(progress, 0), 1))) / 2
        turned = self.mesh[0] @ Rotation.from_rotvec(share * np.array(self.turn)).as_matrix().T
        return turned + np.array([0, 0, share * self.rise])


@dataclass(frozen=True)
class Arena:
    """The room's floor is at z = 0, and its walls are at least `radius` m from the z axis."""

    room: str
    feature: str | None
    scale: float
    radius: float

    @classmethod
    def draw(cls, random: Random, scale: float, body_count: int) -> "Arena":
        feature = random.choice([None, None, None, *OBSTACLES, *TRAYS])
        room = random.choice(ROOMS[2:] if feature == "paddle" else ROOMS)
        radius = 0.9 + 0.22 * math.sqrt(body_count)
        # A body must fit beside whatever stands in the room.
        return cls(room, feature, scale, scale * max(radius, 1.9 if feature in OBSTACLES else 0))

    @property
    def clear_height(self) -> float:
        """In m. Above it there are only the walls and the lid."""
        return max(OBSTACLES.get(self.feature, 0) * self.scale, self._bowl_depth if self.room == "bowl" else 0)

    @property
    def _bowl_depth(self) -> float:
        return 0.4 * self.radius

    def parts(self, random: Random, height: float) -> list[Part]:
        """With the lid at `height` m."""
        parts = [*self._room(height), Part("lid", shapes.sheet(3 * self.radius, height), False)]
        if self.feature == "turning tray":
            turn = (0.0, 0.0, random.uniform(0.8, 2.0))
        elif self.feature == "tilting tray":
            turn = (random.uniform(0.1, 0.3), 0.0, 0.0)
        else:
            return parts + self._obstacles(random)
        return [replace(part, turn=turn) for part in parts]

    def _room(self, height: float) -> list[Part]:
        thickness, top = 0.2 * self.scale, height + 0.1 * self.scale
        if self.room == "floor and walls":
            corner = self.radius * math.sqrt(2)
            walls = shapes.revolved([(corner, top), (corner, -thickness)], 4)
            return [Part("floor", shapes.sheet(6 * self.radius), False), Part("walls", walls, False)]
        if self.room == "slab and walls":
            side, parts = 2 * (self.radius + 2 * thickness), []
            for number, (axis, sign) in enumerate([(0, 1), (1, 1), (0, -1), (1, -1)], 1):
                sides, centre = [side, side, top + thickness / 2], [0, 0, top / 2 - thickness / 4]
                sides[axis], centre[axis] = thickness, sign * (self.radius + thickness / 2)
                parts.append(Part(f"wall {number}", shapes.box(sides, centre), True))
            return [Part("slab", shapes.box((side, side, thickness), (0, 0, -thickness / 2)), True), *parts]
        segments = 20
        inner = self.radius / math.cos(math.pi / segments)
        profile = [(inner, top), (inner, 0), (0, 0)]
        if self.room == "bowl":
            profile[1:] = [(inner * share, self._bowl_depth * share**2) for share in np.linspace(1, 0, 6)]
        elif self.room == "solid bin":
            profile[:0] = [(0, -thickness), (inner + thickness, -thickness), (inner + thickness, top)]
        return [Part(self.room, shapes.revolved(profile, segments), self.room == "solid bin")]

    def _obstacles(self, random: Random) -> list[Part]:
        scale, radius = self.scale, self.radius
        top = OBSTACLES.get(self.feature, 0) * scale
        if self.feature == "funnel":
            profile = [(1.5 * radius, top), (random.uniform(0.5, 0.9) * scale, 1.0 * scale)]
            return [Part("funnel", shapes.revolved(profile, 16), False)]
        if self.feature == "shelf":
            ends = [(-1.2 * radius, top), (0.0, random.uniform(0.4, 1.0) * scale)]
            vertices = np.array([[x, y, z] for x, z in ends for y in (-1.2 * radius, 1.2 * radius)])
            return [Part("shelf", (vertices, shapes.sheet(1)[1]), False)]
        if self.feature == "pegs":
            vertices, triangles = shapes.cylinder(0.1 * scale, -1.2 * radius, 1.2 * radius, 8)
            places = [(side * random.uniform(0.3, 0.5) * radius, 0, top - 0.1 * scale) for side in (-1, 1)]
            lying = vertices[:, [1, 2, 0]]
            return [Part(f"peg {k}", (lying + place, triangles), True) for k, place in enumerate(places, 1)]
        if self.feature == "paddle":
            blade = shapes.box((2.4 * radius, 0.08 * scale, top + 0.1 * scale), (0, 0, (top - 0.1 * scale) / 2))
            return [Part("paddle", blade, True, turn=(0.0, 0.0, random.uniform(0.8, 2.0)))]
        if self.feature == "piston":
            rise = random.uniform(0.4, 1.0) * scale
            return [Part("piston", shapes.cylinder(0.45 * radius, -top - rise, top, 12), True, rise=rise)]
        return []
