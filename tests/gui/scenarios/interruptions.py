"""What users do in the middle of a bake, and every panel drawn open."""

from pathlib import Path

import bpy


def scenario(user):
    jobs = user.module("addon.run.jobs")
    with user.in_viewport():
        bpy.ops.pliant.add_soft_body()
    bpy.data.objects["Cube"].pliant.soft_body.target_tets = 40
    bpy.context.scene.frame_end = 100_000
    bpy.context.scene.use_gravity = False
    yield from _open_every_panel(user)

    def baking():
        with user.in_viewport():
            bpy.ops.ed.undo_push(message="Before")
            bpy.ops.pliant.bake("INVOKE_DEFAULT")
        yield from user.until(lambda: jobs.current().frame > 2)

    def note(what):
        yield from user.wait(3)
        left = [block.name for block in (*bpy.data.objects, *bpy.data.scenes) if block.name.startswith(".Pliant sta")]
        user.notes[what] = "goes on" if jobs.current() else f"left {left}" if left else "stops"

    yield from baking()
    yield from user.press("TAB")
    yield from note("Edit Mode")
    yield from user.press("TAB")
    with user.in_viewport():
        bpy.ops.wm.save_as_mainfile(filepath=str(Path(__file__).with_name("shot.blend")))
    yield from note("the first save")

    yield from baking()
    with user.in_viewport():
        bpy.ops.wm.save_mainfile()
    yield from note("a later save")
    yield from user.render()
    reached = jobs.current().frame
    yield from user.until(lambda: jobs.current().frame > reached)
    yield from note("a render")
    yield from user.press("Z", ctrl=True)
    yield from note("undo")

    with user.in_viewport():
        bpy.ops.pliant.bake("INVOKE_DEFAULT")
    yield from user.until(lambda: jobs.current().frame > 2)
    yield from user.press("Z", ctrl=True, shift=True)
    yield from note("redo")

    yield from baking()
    with user.in_viewport():
        bpy.ops.wm.revert_mainfile()
    yield from note("loading a file")

    yield from baking()
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    yield from note("deleting the object")
    yield from user.press("ESC")

    with user.in_viewport():
        bpy.ops.pliant.add_example("INVOKE_DEFAULT", name="jelly_cube")
    yield from user.until(lambda: jobs.current() is None)
    user.notes["example"] = sorted(obj.pliant.role for obj in user.window.scene.objects if obj.pliant.role)
    yield from baking()
    with user.in_viewport():
        bpy.ops.preferences.addon_disable(module=user.module().__name__)
    yield from note("disabling")
    with user.in_viewport():
        bpy.ops.preferences.addon_enable(module=user.module().__name__)
    yield from baking()  # Blender quits with this one running.


def _open_every_panel(user):
    """An error in drawing prints a traceback, which fails the test."""
    bpy.context.preferences.view.ui_scale = 0.6
    cube = bpy.data.objects["Cube"]
    with user.opened():
        for key, role in user.module("addon.core.registry").roles().items():
            if cube.type in role.object_types:
                cube.pliant.role = key
                yield from user.screenshot(f"panels_{key}")
    cube.pliant.role = "soft_body"
    bpy.context.preferences.view.ui_scale = 1
