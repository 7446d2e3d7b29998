"""A hundred soft sweets, all instances of one Geometry Nodes object, rain into a bowl."""

import math

import bpy
import numpy as np
from bpy.types import Collection, NodeTree

from ...addon.core import modifier_stack
from ...addon.core.rna import dynamic
from ...addon.outputs.graph import Graph
from ...addon.roles.collider.collider import add_collider
from ...addon.roles.soft.soft_body import add_soft_body
from ...solvers.core.checks import Array
from ...solvers.geometry import primitives
from ..studio import Studio

COUNT, A_FRAME = 100, 1.5
BOWL_RADIUS, BOWL_WALL = 0.8, 0.035
HEIGHT, RING_RADIUS, SPEED = 1.5, 0.34, 1.5
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # Each sweet starts clear of the few before it.


def build(studio: Studio) -> None:
    studio.frames(110)
    studio.camera((0, -2.45, 2.1), (0, 0, 0.42))
    studio.box("Table", (100, 100, 0.1), location=(0, 0, -0.05))
    angles = np.linspace(0, 0.46 * np.pi, 13)
    radii = np.repeat([BOWL_RADIUS + BOWL_WALL, BOWL_RADIUS], len(angles))
    angles = np.r_[angles, angles[::-1]]
    shell = primitives.revolve(radii * np.sin(angles), -radii * np.cos(angles), 48, (0, 0, radii[0]))
    add_collider(studio.mesh("Bowl", *shell, colour=(0.6, 0.58, 0.54), roughness=0.3, smooth=True), friction=0.3)
    rain = studio.link("Rain", bpy.data.meshes.new("Rain"))
    rain.location = 0, 0, HEIGHT
    dynamic(rain.modifiers.new("Rain", "NODES")).node_group = _emitter(_sweets(studio))
    add_soft_body(rain, bodies="INSTANCES", velocity=(0, 0, -SPEED), friction=0.3, self_collision=False)


def _sweets(studio: Studio) -> Collection:
    """Five shapes, in a collection that only the nodes use."""
    ball, faces = primitives.sphere(1, segments=20)
    shapes: dict[str, tuple[Array, Array, tuple[float, float, float]]] = {
        "Ball": (0.1 * ball, faces, (0.85, 0.04, 0.06)),
        "Bean": (ball * (0.14, 0.08, 0.08), faces, (0.95, 0.35, 0.02)),
        "Cube": (0.085 * ball / np.linalg.norm(ball, 4, axis=1, keepdims=True), faces, (0.12, 0.6, 0.08)),
        "Lentil": (ball * (0.125, 0.125, 0.065), faces, (0.45, 0.08, 0.65)),
        "Ring": (*primitives.torus(0.085, 0.05, segments=20), (0.95, 0.75, 0.04)),
    }
    sweets = bpy.data.collections.new("Sweets")
    for name, (vertices, triangles, colour) in shapes.items():
        sweet = studio.mesh(name, vertices, triangles, colour=colour, roughness=0.25, smooth=True)
        studio.collection.objects.unlink(sweet)
        sweets.objects.link(sweet)
    return sweets


def _emitter(sweets: Collection) -> NodeTree:
    """Points on a ring, more at each frame. Each shows one of the sweets, turned at random."""
    nodes = Graph("")
    nodes.group.name = "Rain"
    del nodes.group[modifier_stack.MARK]
    frame = nodes.node("GeometryNodeInputSceneTime").outputs["Frame"]
    so_far = nodes.add("ShaderNodeMath", frame, A_FRAME, operation="MULTIPLY")
    count = nodes.add("ShaderNodeMath", so_far, COUNT, operation="MINIMUM")
    angle = nodes.add("ShaderNodeMath", nodes.add("GeometryNodeInputIndex"), GOLDEN_ANGLE, operation="MULTIPLY")
    place = nodes.add("ShaderNodeVectorRotate", (RING_RADIUS, 0, 0), named={"Angle": angle}, rotation_type="Z_AXIS")
    turn = nodes.add("FunctionNodeRandomValue", (0, 0, 0), (math.tau,) * 3, data_type="FLOAT_VECTOR")
    shapes = nodes.add("GeometryNodeCollectionInfo", sweets, True, True)
    picking = {"Instance": shapes, "Pick Instance": True, "Rotation": turn}
    points = nodes.add("GeometryNodePoints", count, place)
    return nodes.close(nodes.add("GeometryNodeInstanceOnPoints", points, named=picking))
