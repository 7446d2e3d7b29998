"""Runs in the windowed Blender: installs the zip, then plays `scenario(user)`, a generator that a timer advances."""

import json
import runpy
import shutil
import time
import traceback
from importlib import import_module
from pathlib import Path

import bpy

WORK = Path(__file__).parent
PACKAGE = "bl_ext.user_default.pliant"


class User:
    """Methods that take time are generators: call them with `yield from`. `notes` is what the test gets back."""

    def __init__(self):
        self.notes = {}

    @property
    def window(self):
        return bpy.context.window_manager.windows[0]

    @property
    def area(self):
        return next(area for area in self.window.screen.areas if area.type == "VIEW_3D")

    def region(self, kind="WINDOW"):
        return next(region for region in self.area.regions if region.type == kind)

    def module(self, name=""):
        """The installed add-on, or a module of it."""
        return import_module(f"{PACKAGE}.{name}".rstrip("."))

    def in_viewport(self, kind="WINDOW"):
        return bpy.context.temp_override(window=self.window, area=self.area, region=self.region(kind))

    def wait(self, ticks=2):
        for _ in range(ticks):
            yield

    def until(self, condition, seconds=400):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited too long"
            yield

    def move(self, x, y):
        self.window.event_simulate("MOUSEMOVE", "NOTHING", x=int(x), y=int(y))
        yield

    def press(self, key, at=None, **modifiers):
        """A key or a mouse button, over the middle of the viewport unless `at` says otherwise."""
        view = self.region()
        x, y = at or (view.x + view.width // 3, view.y + view.height // 2)
        yield from self.move(x, y)
        for value in ("PRESS", "RELEASE"):
            self.window.event_simulate(key, value, x=int(x), y=int(y), **modifiers)
            yield
        yield

    def click(self, operator):
        """Hover down the sidebar until the pointer is on that operator's button, and click it."""
        sidebar = self.region("UI")
        for y in range(sidebar.y + sidebar.height - 45, sidebar.y, -17):
            for share in (0.25, 0.7):
                at = sidebar.x + share * sidebar.width, y
                yield from self.move(*at)
                yield from self.move(at[0] + 1, y)  # The first move only leaves the button before.
                if self._hovered().startswith(f"bpy.ops.{operator}("):
                    yield from self.press("LEFTMOUSE", at)
                    return
        raise AssertionError(f"the sidebar has no button for {operator}")

    def _hovered(self):
        with self.in_viewport("UI"):
            if not bpy.ops.ui.copy_python_command_button.poll():
                return ""
            bpy.ops.ui.copy_python_command_button()
        return bpy.context.window_manager.clipboard

    def select(self, obj):
        self.module("addon.roles.common.objects").select_only(obj)
        self.area.tag_redraw()
        yield from self.wait()

    def render(self):
        """Start a small render as F12 does, and wait for its end."""
        scene, done = bpy.context.scene, []
        scene.render.engine, scene.render.resolution_percentage = "CYCLES", 5
        scene.cycles.samples, scene.cycles.use_denoising = 4, False
        bpy.context.preferences.view.render_display_type = "NONE"
        bpy.app.handlers.render_complete.append(lambda *_: done.append(True))
        with self.in_viewport():
            bpy.ops.render.render("INVOKE_DEFAULT")
        yield from self.until(lambda: done and not bpy.app.is_job_running("RENDER"), seconds=60)

    def screenshot(self, name, area=None):
        (area or self.area).tag_redraw()
        yield from self.wait(3)
        shutil.copy(WORK / "Xvfb_screen0", WORK / f"{name}.xwd")

    def install(self):
        yield from self.wait()
        with self.in_viewport():
            bpy.ops.extensions.package_install_files(
                filepath=str(next(WORK.glob("pliant-*.zip"))), repo="user_default", enable_on_install=True
            )
        self.area.spaces.active.show_region_ui = True
        yield from self.wait(3)
        self.region("UI").active_panel_category = "Pliant"
        self.area.tag_redraw()
        yield from self.wait()


def play():
    user = User()
    yield from user.install()
    yield from runpy.run_path(str(WORK / "scenario.py"))["scenario"](user)
    (WORK / "result.json").write_text(json.dumps(user.notes))


def tick(steps):
    try:
        next(steps)
        return 0.02
    except StopIteration:
        pass
    except Exception:
        traceback.print_exc()
        shutil.copy(WORK / "Xvfb_screen0", WORK / "failure.xwd")
    bpy.ops.wm.quit_blender()
    return None


preferences = bpy.context.preferences
preferences.view.show_splash = preferences.view.use_save_prompt = preferences.view.show_tooltips = False
preferences.view.smooth_view = 0
preferences.system.viewport_aa, preferences.system.use_region_overlap = "FXAA", False
script = play()
bpy.app.timers.register(lambda: tick(script), persistent=True)
