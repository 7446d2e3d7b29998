"""Converts a scene's units to SI, and its timeline to the frames of its animation."""

import numpy as np
from bpy.types import Scene

from ...solvers.core.checks import Array

_FACTORY_GRAVITY = (0.0, 0.0, -9.81)


def metres_per_unit(scene: Scene) -> float:
    return 1.0 if scene.unit_settings.system == "NONE" else scene.unit_settings.scale_length


def frame_seconds(scene: Scene) -> float:
    """The length of a frame, in s."""
    return scene.render.fps_base / scene.render.fps


def gravity_unit(scene: Scene) -> float:
    """What turns `scene.gravity` into m/s².

    That is the unit scale, as in Blender's own display of it. But Blender leaves the factory value alone when the unit
    scale changes, and nobody means it as anything but the Earth's.
    """
    return 1.0 if np.allclose(np.array(scene.gravity), _FACTORY_GRAVITY) else metres_per_unit(scene)


def gravity(scene: Scene, unit: float) -> Array:
    """(3,), in m/s². `unit` is from `gravity_unit`."""
    return np.array(scene.gravity) * unit * scene.use_gravity


def stretch(scene: Scene) -> float:
    """Animation frames in each frame of the timeline, by Time Stretching.

    Keys, modifiers and nodes all count in animation frames, and so do runs and their bakes.
    """
    return scene.render.frame_map_old / scene.render.frame_map_new


def first_frame(scene: Scene) -> int:
    """The animation frame that a run starts at. Slow motion does not take a shot that starts at 1 back to 0."""
    start, render = scene.frame_start, scene.render
    return max(start * render.frame_map_old // render.frame_map_new, min(start, 1))


def last_frame(scene: Scene) -> int:
    """The animation frame that a bake must reach."""
    return -(-scene.frame_end * scene.render.frame_map_old // scene.render.frame_map_new)


def frame_shown(scene: Scene) -> float:
    """The animation frame at the playhead."""
    return (scene.frame_current + scene.frame_subframe) * stretch(scene)


def timeline_frame(scene: Scene, frame: float) -> tuple[int, float]:
    """The frame and subframe of the timeline that show an animation frame."""
    factor = np.float32(stretch(scene))
    time = np.float32(frame / stretch(scene))
    while time * factor < np.float32(frame):  # Blender multiplies in single precision, and would miss a key there.
        time = np.nextafter(time, np.float32(np.inf))
    return int(time // 1), float(time % 1)


def show_frame(scene: Scene, frame: float) -> None:
    """`frame_set` for an animation frame."""
    whole, subframe = timeline_frame(scene, frame)
    scene.frame_set(whole, subframe=subframe)
