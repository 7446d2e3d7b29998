"""Draws a scene from a seed, as plain data. `building` makes a world of it.

A scene's scale is the size of its largest body. Its lengths are in scales, and its times in fall times, the time to
drop from the highest start to the floor. So a scene of 1 cm is as lively as one of 10 m.
"""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from scipy.spatial.transform import Rotation

from . import shapes
from .arenas import Arena, Part

GRAVITY = 9.81
BODY_COUNTS = (2, 30)
SIZES = (0.01, 10.0)  # m
YOUNGS = (1e3, 1e9)  # Pa
DENSITIES = (20.0, 8000.0)  # kg/m³, from foam to steel
TETS = (100, 600)
FRAME_RATES = (24, 24, 25, 30, 30, 48, 60, 120)
# The add-on's defaults.
DAMPING = 0.5  # 1/s
STIFFNESS_DAMPING = 0.004  # s
JOINT_DAMPING = 1.0  # 1/s

_REAL_SHARE = 0.15
_MOST_FRAMES = 100  # Frames a second times √m. A large scene at a high rate is the easiest kind, and the longest.
_TET_SECONDS = 1200  # A scene's tets times its fall time in s. Long and crowded scenes get coarser bodies.


@dataclass
class Piece:
    """One body. `mesh` is in its own frame, in m; a robot's is the box that holds it."""

    name: str
    kind: str
    shape: str
    mesh: shapes.Mesh
    size: float
    density: float
    friction: float
    rotation: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    spin: np.ndarray
    young: float = math.inf
    poisson: float = 0.0
    tets: int = 0

    @property
    def volume(self) -> float:
        return abs(shapes.volume(self.mesh))

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.mesh[0], axis=1).max())


@dataclass
class Scene:
    """Times are in s. The colliders move from `motion[0]` to `motion[1]`, which are 0 if none does."""

    seed: int
    frame_rate: int
    arena: Arena
    parts: list[Part]
    pieces: list[Piece]
    friction: float
    restitution: float
    fall_time: float
    motion: tuple[float, float]

    @property
    def longest_duration(self) -> float:
        """By when all must rest: 20 fall times after the colliders stop, and 5 decay times of the slowest wobble."""
        decay_times = [0.0]
        for piece in self.pieces:
            if piece.kind == "soft":
                # About the first bending mode of a clamped bar as slender as the slenderest body, in rad/s.
                frequency = 0.12 * math.sqrt(piece.young / piece.density) / piece.size
                decay_times.append(2 / (DAMPING + STIFFNESS_DAMPING * frequency**2))
        return self.motion[1] + 20 * max(self.fall_time, 2 / self.frame_rate) + 5 * max(decay_times)

    def __str__(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(Counter(p.kind for p in self.pieces).items()))
        words = [kinds, *sorted({piece.shape for piece in self.pieces} & set(shapes.REAL_MESHES))]
        words.append(f"{self.arena.scale:.2g} m, {self.frame_rate} fps")
        if soft := [piece for piece in self.pieces if piece.kind == "soft"]:
            youngs = [piece.young for piece in soft]
            words.append(f"{min(youngs):.0e} to {max(youngs):.0e} Pa, {sum(piece.tets for piece in soft)} tets")
        return ", ".join([*words, *filter(None, (self.arena.room, self.arena.feature))])


def random_scene(seed: int, meshes: Path | None = None) -> Scene:
    """`meshes` is the folder of the real meshes. With None, the scene has primitives only, and depends on no file."""
    random = Random(seed)
    count = int(_log_uniform(random, BODY_COUNTS[0], BODY_COUNTS[1] + 1))
    scale, frame_rate = _with_ends(random, *SIZES), random.choice(FRAME_RATES)
    if frame_rate * math.sqrt(scale) > _MOST_FRAMES:
        frame_rate = 30
    arena = Arena.draw(random, scale, count)
    weights = random.choice([{"soft": 1}, {"rigid": 1}, *3 * [{"soft": 0.5, "rigid": 0.43, "robot": 0.07}]])
    density, vigour = _log_uniform(random, 50, 3000), random.choice([0, 0, 0.5, 0.5, 1, 1, 1, 3])
    pieces: list[Piece] = []
    for number in range(count):
        size = max(scale * _log_uniform(random, 0.35, 1), SIZES[0]) if number else scale
        kind = random.choices(list(weights), list(weights.values()))[0]
        piece = _piece(random, f"{number}", kind, size, density, meshes)
        _place(random, piece, pieces, arena)
        _throw(random, piece, vigour * math.sqrt(4 * GRAVITY * scale))
        pieces.append(piece)

    top = max(piece.position[2] for piece in pieces)
    fall_time = math.sqrt(2 * top / GRAVITY)
    soft = [piece for piece in pieces if piece.kind == "soft"]
    for piece in soft:
        piece.young = min(max(_with_ends(random, *YOUNGS), softest_young(piece, pieces)), YOUNGS[1])
        piece.poisson = random.uniform(0.2, 0.45)
        share = _TET_SECONDS / fall_time / len(soft)
        piece.tets = int(np.clip(min(_log_uniform(random, *TETS), share), *TETS))
    parts = arena.parts(random, top + 4 * scale)
    motion = (0.0, 0.0)
    if any(part.moves for part in parts):
        start = random.uniform(0.5, 1.5) * fall_time
        motion = (start, start + max(random.uniform(1.5, 3) * fall_time, 8 / frame_rate))
    friction, restitution = random.uniform(0.2, 0.8), random.choice([0, 0, 0, random.uniform(0.1, 0.5)])
    return Scene(seed, frame_rate, arena, parts, pieces, friction, restitution, fall_time, motion)


def softest_young(piece: Piece, pieces: list[Piece]) -> float:
    """The least stiffness in Pa at which a body is a solid and not a puddle. A softer draw is raised to it.

    It must stand, at the add-on's 12 ρ g size; take its own landing, at 4 times its energy per volume; and carry the
    heaviest body, at 3 times that weight over its own cross-section. So 1e3 Pa occurs in small, light bodies only.
    """
    standing = 12 * piece.density * GRAVITY * piece.size
    landing = 4 * piece.density * (GRAVITY * piece.position[2] + piece.velocity @ piece.velocity / 2)
    carrying = 3 * GRAVITY * max(other.density * other.volume for other in pieces) / piece.volume ** (2 / 3)
    return max(standing, landing, carrying)


def _piece(random: Random, label: str, kind: str, size: float, density: float, meshes: Path | None) -> Piece:
    shape, real_shape = random.choice(shapes.PRIMITIVES), random.choice(list(shapes.REAL_MESHES))
    is_real, stoutness = random.random() < _REAL_SHARE, random.random()
    if kind == "robot":
        shape, (vertices, triangles) = "chain", shapes.primitive("bar", stoutness, 0)
    elif is_real and meshes is not None:
        shape, (vertices, triangles) = real_shape, shapes.real_mesh(meshes, real_shape)
    else:
        vertices, triangles = shapes.primitive(shape, stoutness, 24 if kind == "rigid" and shape != "torus" else 12)
    return Piece(
        name=f"{kind} {shape} {label}",
        kind=kind,
        shape=shape,
        mesh=(size * vertices, triangles),
        size=size,
        density=float(np.clip(density * _log_uniform(random, 1 / 5, 5), *DENSITIES)),
        friction=random.uniform(0.2, 0.8),
        # A body that lands flat on a face is the commonest case, and the most degenerate.
        rotation=np.eye(3) if random.random() < 0.25 else Rotation.from_quat(_direction(random, 4)).as_matrix(),
        position=np.zeros(3),
        velocity=np.zeros(3),
        spin=np.zeros(3),
    )


def _place(random: Random, piece: Piece, placed: list[Piece], arena: Arena) -> None:
    """At the lowest of a few spots where its bounding sphere is clear of the arena and above those of the others."""
    radius, spots = piece.radius + 0.03 * arena.scale, []
    spheres = [(other.position, radius + other.radius) for other in placed]
    for _ in range(1 + len(placed) // 3):
        place = (arena.radius - radius) * math.sqrt(random.random()) * _direction(random, 2)
        height = arena.clear_height + radius + random.uniform(0, 0.7) * arena.scale
        for centre, reach in spheres:
            if (aside := math.dist(place, centre[:2])) < reach:
                height = max(height, centre[2] + math.sqrt(reach**2 - aside**2))
        spots.append((height, *place))
    piece.position = np.roll(min(spots), -1)


def _throw(random: Random, piece: Piece, top_speed: float) -> None:
    if random.random() < 0.5:
        piece.velocity = random.uniform(0.3, 1) * top_speed * _direction(random, 3)
        piece.velocity[2] = -abs(piece.velocity[2])
    if random.random() < 0.3:
        piece.spin = random.uniform(0.5, 3) * math.sqrt(GRAVITY / piece.size) * _direction(random, 3)


def _direction(random: Random, dimensions: int) -> np.ndarray:
    vector = np.array([random.gauss(0, 1) for _ in range(dimensions)])
    return vector / np.linalg.norm(vector)


def _log_uniform(random: Random, least: float, most: float) -> float:
    return least * (most / least) ** random.random()


def _with_ends(random: Random, least: float, most: float) -> float:
    """Log-uniform, but the ends of the range do occur."""
    return min(max(_log_uniform(random, least / 1.25, most * 1.25), least), most)
