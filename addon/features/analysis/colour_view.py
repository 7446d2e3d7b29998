"""Paints soft bodies by stress, strain or speed, through one last modifier that sets a material."""

import math
from contextlib import suppress

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object, Scene

from ....solvers.core import checks
from ....solvers.core.errors import PliantError
from ...bake import playback
from ...cache import ply
from ...core import compat, modifier_stack, registry
from ...core.rna import dynamic, props, scene_or_active
from ...outputs.base import Slot
from ...outputs.graph import Graph
from ...roles.common.capabilities import ShowsStress
from ...roles.common.elastic import DEFAULT_YOUNG
from ...roles.common.shading import find_node, set_inputs

ITEMS = [
    ("NONE", "Off", "Show the objects' own materials", 0),
    ("STRESS", "Stress", "Colour by von Mises stress", 1),
    ("STRAIN", "Strain", "Colour by how far the material is stretched or squashed", 2),
    ("SPEED", "Speed", "Colour by speed", 3),
]
TITLES = {"STRESS": "Stress (Pa)", "STRAIN": "Strain", "SPEED": "Speed (m/s)"}
# sRGB, evenly spaced. They rise steadily in lightness, so they read in grey and with any colour vision.
COLOURS = np.array([(0.13, 0.1, 0.42), (0.16, 0.4, 0.66), (0.13, 0.66, 0.58), (0.58, 0.82, 0.3), (1.0, 0.92, 0.25)])
_SAMPLED_FRAMES = 24
_SHADOW_FILL = 0.6  # The share of the colour that glows, so that it can be read on the unlit side.


def colour_by(field: str | None, *, top: float | None = None, scene: Scene | None = None) -> None:
    """Show "stress", "strain" or "speed" on the soft bodies, from 0 to `top`, which by default suits the bake.

    `top` is in Pa, as a ratio, or in m/s. None as the field brings their own materials back.
    """
    scene = scene_or_active(scene)
    chosen = checks.choice(str(field).upper(), "The field to colour by", tuple(item[0] for item in ITEMS))
    options = props(scene).analysis
    objects = [obj for obj, role in registry.participants(scene) if issubclass(role, ShowsStress)]
    if chosen != "NONE":
        if not objects or not options.measure:
            raise PliantError(f'"{scene.name}" has nothing to colour. It needs a soft body, and Measure switched on.')
        top = _auto_range(scene, chosen, objects) if top is None else checks.positive(top, "The top of the scale")
    for obj in objects:
        modifier_stack.remove(obj, modifier_stack.VIEW)
    bpy.data.batch_remove([each for each in bpy.data.materials if each.get(modifier_stack.MARK) and not each.users])
    options.show_field = chosen
    if chosen == "NONE":
        return
    group = _group(chosen.lower())
    for obj in objects:
        modifier_stack.add_view(obj, group)
    options.show_range = top


def refresh(scene: Scene) -> None:
    """Pass the top of the scale on to the material."""
    views = (view for obj in scene.objects for view in modifier_stack.node_groups(obj, modifier_stack.VIEW))
    if not modifier_stack.is_internal(scene) and (view := next(views, None)):
        material = dynamic(view.nodes["Paint"].inputs["Material"]).default_value
        material.node_tree.nodes["Scale"].inputs[1].default_value = props(scene).analysis.show_range


def _auto_range(scene: Scene, field: str, objects: list[Object]) -> float:
    """What all but the hottest spots stay under, in all but the most violent frames. With no bake, a guess."""
    peaks = []
    if folder := playback.folder_of(scene):
        frames = folder.manifest.frames
        for stem in folder.manifest.stems:
            slot = Slot(folder.path, stem, folder.manifest.first_frame, frames, 1.0)
            for index in np.unique(np.linspace(0, frames - 1, _SAMPLED_FRAMES).astype(np.int64)):
                with suppress(OSError, ValueError, KeyError, IndexError):
                    values = ply.read(slot.frame_path(index, ".ply"))[0][field.lower()]
                    peaks.append(float(np.percentile(values, 95)))
    peak = max(float(np.percentile(peaks, 75)), max(peaks) / 4) if peaks else 0.0
    if not peak > 1e-6:
        young = min(getattr(getattr(props(obj), props(obj).role), "young", DEFAULT_YOUNG) for obj in objects)
        peak = {"STRESS": 0.2 * young, "STRAIN": 0.2, "SPEED": 4}[field]
    decade = 10 ** math.floor(math.log10(peak))
    return next(step * decade for step in (1, 2, 4, 6, 8, 10) if step * decade >= 0.999 * peak)


def _group(attribute: str) -> NodeTree:
    nodes = Graph(modifier_stack.VIEW)
    measured = nodes.node("GeometryNodeInputNamedAttribute", attribute, data_type="FLOAT").outputs["Exists"]
    return nodes.close(nodes.add("GeometryNodeSetMaterial", nodes.input, measured, _material(attribute), name="Paint"))


def _material(attribute: str) -> Material:
    material = bpy.data.materials.new(".Pliant colours")
    material[modifier_stack.MARK] = modifier_stack.VIEW
    tree = compat.shader_nodes(material)
    shader = find_node(material)
    source, scale, ramp = (dynamic(tree.nodes.new(f"ShaderNode{kind}")) for kind in ("Attribute", "Math", "ValToRGB"))
    source.attribute_name, scale.name, scale.operation = attribute, "Scale", "DIVIDE"
    for column, node in enumerate((ramp, scale, source), 1):
        node.location = -300 * column, 300
    stops = ramp.color_ramp.elements
    for position in np.linspace(0, 1, len(COLOURS))[1:-1]:
        stops.new(position)
    for stop, colour in zip(stops, ((COLOURS + 0.055) / 1.055) ** 2.4, strict=True):
        stop.color = (*colour, 1)
    tree.links.new(source.outputs[2], scale.inputs[0])
    tree.links.new(scale.outputs[0], ramp.inputs[0])
    for socket in ("Base Color", "Emission Color"):
        tree.links.new(ramp.outputs[0], shader.inputs[socket])
    set_inputs(shader, {"Emission Strength": _SHADOW_FILL, "Specular IOR Level": 0})
    return material
