"""Import Tetrahedra's dialog; then the body is held to its animation, and its Amount is typed after the bake."""

from pathlib import Path

import bpy
import numpy as np

_POST = """MeshVersionFormatted 1
Dimension 3
Vertices
4
0 0 0 0
1000 0 0 0
0 2000 0 0
0 0 1000 0
Tetrahedra
1
1 2 3 4 0
End
"""


def scenario(user):
    bpy.data.batch_remove(list(bpy.data.objects))
    yield from user.wait(30)  # A panel that is still sliding when the dialog covers it would stay half way.
    body = yield from _import(user)
    user.notes["size"] = [round(length, 3) for length in np.ptp(user.shown(body, 1), axis=0)]
    yield from user.screenshot("imported")

    bpy.context.scene.frame_end = 8
    with user.opened("Jiggle"):
        yield from user.type("pliant.soft_body.max_distance", 0.1)
        yield from user.bake()
        rest = user.shown(body, 1)
        user.notes["sag at 1"] = float(np.mean(rest - user.shown(body, 8), axis=0)[2])
        for amount in (0, 2):
            yield from user.type('["pliant_amount"]', amount)
            evaluated = body.evaluated_get(bpy.context.evaluated_depsgraph_get())  # With no change of frame.
            heights = [(evaluated.matrix_world @ vertex.co).z for vertex in evaluated.data.vertices]
            user.notes[f"sag at {amount}"] = float(np.mean(rest[:, 2] - heights))
        user.notes["out of date"] = user.module("addon.bake.summary").of_scene(bpy.context.scene).out_of_date
        yield from user.screenshot("jiggle")


def _import(user):
    """A file in millimetres, with Y up."""
    file = Path(__file__).with_name("post.mesh")
    file.write_text(_POST)
    bpy.context.preferences.view.filebrowser_display_type = "SCREEN"
    with user.in_viewport():
        bpy.ops.pliant.import_tets("INVOKE_DEFAULT", filepath=str(file))
    yield from user.wait(5)
    browser = next(area for area in user.window.screen.areas if area.type == "FILE_BROWSER")
    options = browser.spaces.active.active_operator
    options.global_scale, options.forward_axis, options.up_axis = 0.001, "NEGATIVE_Z", "Y"
    yield from user.screenshot("import_dialog", browser)
    yield from user.press("RET", (browser.x + browser.width // 2, browser.y + browser.height // 3))
    yield from user.until(lambda: bpy.data.objects, seconds=60)
    yield from user.wait(3)
    return bpy.context.scene.objects[0]
