"""A motor boat crosses open water, and leaves a foaming wake."""

import math

import numpy as np
from bpy.types import Material, Object

from ...addon.core import compat
from ...addon.roles.collider.collider import add_collider
from ...addon.roles.common.shading import find_node, set_inputs
from ...addon.roles.fluid.liquid_domain import add_liquid_domain
from ...solvers.core.checks import Array
from ..studio import Studio

KERNELS = ("liquid", "liquid.whitewater", "liquid.open_water")
FRAMES = 96
SEA, DEPTH = (22, 14, 3.1), 1.55  # In m.
LENGTH, BEAM, DRAUGHT, FREEBOARD = 4.4, 1.7, 0.38, 0.5
SPEED, START = 5.5, -12  # In m/s, and in m along x.
TRIM = math.radians(3.5)


def build(studio: Studio) -> None:
    studio.frames(FRAMES)
    studio.camera((17, -10.5, 9.5), (2.2, 0.6, -0.1), lens=50)
    water = _deep_water(studio)
    _add_far_sea(studio, water)
    add_liquid_domain(
        studio.box("Sea", SEA, location=(0, 0, SEA[2] / 2 - DEPTH)),
        resolution=128,
        material=water,
        open_water=True,
        wave_height=0.2,
        wave_length=4,
        wave_direction=math.radians(140),
        wave_irregularity=0.8,
        whitewater=True,
    )
    boat = _boat(studio)
    add_collider(boat)
    for frame in range(FRAMES, 0, -1):
        time = (frame - 1) / 24
        boat.location = START + SPEED * time, 0, 0.025 * math.sin(5.2 * time)
        boat.rotation_euler = 0.025 * math.sin(3.1 * time), -TRIM + 0.015 * math.cos(5.2 * time), 0
        for path in ("location", "rotation_euler"):
            boat.keyframe_insert(path, frame=frame)


def _deep_water(studio: Studio) -> Material:
    """No bed shows through it. Ripples that are finer than the cells are a bump."""
    material = studio.material("Deep Water", (0.004, 0.045, 0.075), roughness=0.1)
    tree, shader = compat.shader_nodes(material), find_node(material)
    place, ripples, bump = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("NewGeometry", "TexNoise", "Bump"))
    set_inputs(shader, {"IOR": 1.333})
    set_inputs(ripples, {"Scale": 2.2, "Detail": 3})
    set_inputs(bump, {"Distance": 0.1})
    tree.links.new(place.outputs["Position"], ripples.inputs["Vector"])
    tree.links.new(ripples.outputs[0], bump.inputs["Height"])
    tree.links.new(bump.outputs[0], shader.inputs["Normal"])
    for node, x in ((place, -700), (ripples, -500), (bump, -300)):
        node.location = x, 0
    return material


def _add_far_sea(studio: Studio, water: Material) -> None:
    """A flat frame round the domain, whose inner edge slopes under the water to hide the gaps beside troughs."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], float)
    rings = [(300 * corners, 0), (corners * SEA[:2] / 2, 0), (corners * np.subtract(SEA[:2], 5) / 2, -0.45)]
    vertices = np.vstack([np.column_stack([ring, np.full(4, height)]) for ring, height in rings])
    faces = np.array([np.add((k, (k + 1) % 4, (k + 1) % 4 + 4, k + 4), ring) for ring in (0, 4) for k in range(4)])
    studio.mesh("Far Sea", vertices, faces).data.materials[0] = water


def _boat(studio: Studio) -> Object:
    """Only the hull touches the water."""
    hull = studio.mesh("Boat", *_hull(), colour=(0.55, 0.04, 0.025), roughness=0.25, smooth=True)
    hull.data.set_sharp_from_angle(angle=0.45)
    hull.data.materials.append(studio.material("Deck", (0.5, 0.27, 0.11)))
    for face in hull.data.polygons:
        face.material_index = int(face.normal.z > 0.8)
    white, dark = {"colour": (0.8, 0.8, 0.77), "roughness": 0.3}, {"colour": (0.01, 0.015, 0.02), "roughness": 0.15}
    for part in (
        studio.box("Cabin", (1.2, 1.1, 0.4), location=(0.1, 0, FREEBOARD + 0.2), **white),
        studio.box("Windows", (1.12, 1.04, 0.32), location=(0.08, 0, FREEBOARD + 0.56), **dark),
        studio.box("Roof", (1.45, 1.2, 0.06), location=(0, 0, FREEBOARD + 0.75), **white),
        studio.box("Bench", (0.4, 1.2, 0.2), location=(-1.55, 0, FREEBOARD + 0.1), **white),
        studio.box("Engine", (0.45, 0.32, 0.42), location=(-LENGTH / 2 - 0.1, 0, FREEBOARD + 0.1), **dark),
    ):
        part.parent = hull
        part.modifiers.new("Bevel", "BEVEL").width = 0.04
    return hull


def _hull() -> tuple[Array, Array]:
    """A closed V with a hard chine, its bow toward +x and its waterline at z = 0. Its faces are outward quads."""
    along = np.sin(np.linspace(0, math.pi / 2, 18))[:, None]
    fore = np.clip((along - 0.35) / 0.65, 0, 1)
    half = BEAM / 2 * (0.92 + 0.08 * np.minimum(along / 0.35, 1)) * (1.01 - fore**2.4)
    keel, sheer = -DRAUGHT + (DRAUGHT + 0.05) * fore**5, FREEBOARD + 0.2 * fore**2
    chine = -0.14 + 0.4 * fore**2
    # Round a section: the keel, a chine, a gunwale, the middle of the deck, and back down the other side.
    y = half * np.array([0, 0.85, 1, 0, -1, -0.85])
    z = np.hstack([keel, chine, sheer, sheer + 0.04 * half, sheer, chine])
    x = LENGTH * (along - 0.5) + 0.6 * fore**3 * (z - sheer)
    rings = np.arange(x.size, dtype=np.int64).reshape(x.shape)
    beside = np.roll(rings, -1, axis=1)
    skin = np.stack([rings[:-1], beside[:-1], beside[1:], rings[1:]], axis=-1).reshape(-1, 4)
    halves = np.array([[0, 1, 2, 3], [3, 4, 5, 0]], np.int64)
    return np.stack([x, y, z], axis=-1).reshape(-1, 3), np.vstack([skin, rings[0][halves[:, ::-1]], rings[-1][halves]])
