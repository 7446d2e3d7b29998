"""Scenes of every kind, from small to heavy, for `start_up.py`.

Each is a generator that builds its objects, and yields the key of a role whenever the selection is to be given one.
"""

from collections.abc import Callable, Iterator
from functools import partial

import bpy
import numpy as np
import pliant
from _scenes import empty_file
from pliant.addon.core import registry
from pliant.addon.roles.common.assignment import assigning_by_click
from pliant.addon.scene import meshes

Clicks = Iterator[str]


def floor(cuts=0):
    bpy.ops.mesh.primitive_grid_add(size=60, x_subdivisions=cuts + 1, y_subdivisions=cuts + 1)
    pliant.add_collider(bpy.context.object)


def monkey(levels):
    """Suzanne, about to land, with 984 triangles times 4 to the power of `levels`."""
    bpy.ops.mesh.primitive_monkey_add(location=(0, 0, 0.99))
    if levels:
        bpy.context.object.modifiers.new("Fine", "SUBSURF").levels = levels
        bpy.ops.object.modifier_apply(modifier="Fine")
    return bpy.context.object


def box(size, height):
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, height), scale=size)
    return bpy.context.object


def head(role, levels=2, cuts=0, **settings) -> Clicks:
    floor(cuts)
    obj = monkey(levels)
    yield role
    for name, value in settings.items():
        setattr(getattr(obj.pliant, role), name, value)


def jiggling(levels) -> Clicks:
    """A head that hops, pinned at its crown and following its animation elsewhere."""
    obj = monkey(levels)
    yield "soft_body"
    heights = meshes.positions(obj.data)[:, 2]
    obj.vertex_groups.new(name="Pin").add(np.flatnonzero(heights > 0.6).tolist(), 1, "REPLACE")
    obj.vertex_groups.new(name="Goal").add(np.flatnonzero(heights > 0).tolist(), 0.5, "REPLACE")
    obj.pliant.soft_body.pin_group, obj.pliant.soft_body.goal_group = "Pin", "Goal"
    for frame, obj.location.z in ((1, 1), (10, 1.3)):
        obj.keyframe_insert("location", frame=frame)


def crowd(role, count) -> Clicks:
    floor()
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.2, location=(0, 0, 0.21))
    first, side = bpy.context.object, int(np.ceil(count**0.5))
    for place in np.indices((side, side)).reshape(2, -1).T[1:count]:
        bpy.context.collection.objects.link(copy := first.copy())
        copy.data, copy.location.xy = first.data.copy(), 0.5 * place
        copy.select_set(True)
    bpy.context.view_layer.update()
    yield role


def fluid(kind, resolution) -> Clicks:
    monkey(2).scale = (0.3,) * 3
    yield "collider"
    box((0.8, 2, 1.2) if kind == "liquid" else (0.3,) * 3, 0.6).location.x = -0.6
    yield kind
    domain = box((2, 2, 2), 1)
    yield f"{kind}_domain"
    getattr(domain.pliant, f"{kind}_domain").resolution = resolution


SCENES: dict[str, Callable[[], Clicks]] = {
    "Soft body at its defaults": partial(head, "soft_body"),
    "Soft body of 100,000 tets": partial(head, "soft_body", target_tets=100_000),
    "Soft body of 250,000 triangles": partial(head, "soft_body", 4),
    "Soft body on 250,000 triangles": partial(head, "soft_body", cuts=353),
    "Pinned soft body of 250,000 triangles": partial(jiggling, 4),
    "100 soft bodies": partial(crowd, "soft_body", 100),
    "Rigid body of 250,000 triangles": partial(head, "rigid_body", 4),
    "Rigid body on 250,000 triangles": partial(head, "rigid_body", cuts=353),
    "1,000 rigid bodies": partial(crowd, "rigid_body", 1000),
    "Particle jelly of 250,000 triangles": partial(head, "mpm_body", 4, preset="JELLY"),
    "Goo on 250,000 triangles": partial(head, "mpm_body", cuts=353, preset="GOO"),
    "Sand of a million particles": partial(head, "mpm_body", preset="SAND", target_particles=1_000_000),
    "Liquid at 64": partial(fluid, "liquid", 64),
    "Liquid at 128": partial(fluid, "liquid", 128),
    "Smoke at 128": partial(fluid, "smoke", 128),
}


def clicking(name: str) -> Iterator[Iterator[None]]:
    """Builds a scene of two frames in a new file, and yields the steps of each click, which the caller drives."""
    empty_file(2)
    for key in SCENES[name]():
        yield assigning_by_click(bpy.context.selected_objects, registry.roles()[key], bpy.context.scene)
