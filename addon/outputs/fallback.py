"""Plays PLY sequences before Blender 4.5, which has the Import PLY node: a handler loads each group's proxy."""

import math

import bpy
import numpy as np
from bpy.types import Nodes, Scene

from ..cache import ply
from ..core import modifier_stack, units
from . import clock, columns, graph, rewiring


def prepare(scene: Scene) -> None:
    scene.render.use_lock_interface = True  # Otherwise a handler that writes meshes crashes renders.
    load(scene)


def load(scene: Scene, *_: object) -> None:
    if modifier_stack.is_internal(scene):
        return
    for group in bpy.data.node_groups:
        if group.get(modifier_stack.MARK) == modifier_stack.RESULT and graph.PROXY_NODE in group.nodes:
            _load(group.nodes, math.floor(clock.bake_frame(rewiring.clock_of(group), units.frame_shown(scene)) + 0.5))


def _load(nodes: Nodes, frame: int) -> None:
    proxy = graph.input_of(nodes, graph.PROXY_NODE, "Object").default_value
    path = graph.file_at(nodes, frame)
    if proxy is None or proxy.get("file") == str(path):
        return
    try:
        columns.fill_proxy(proxy, *ply.read(path))
        proxy["file"] = str(path)
    except (OSError, ValueError):
        columns.fill_proxy(proxy, columns.split(np.empty((0, 3)), {}))
        proxy["file"] = ""


HANDLERS = {"frame_change_pre": load}
