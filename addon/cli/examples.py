"""Builds the example scenes of `assets`."""

from importlib import import_module
from types import ModuleType

import bpy
from bpy.types import Collection

from ...assets import EXAMPLES
from ...solvers.core import checks
from ..core.rna import present, scene_or_active

_LABELS = {"organ_skin": "Organ Mapped"}


def module(name: str) -> ModuleType:
    return import_module(f"...assets.examples.{checks.choice(name, 'The example', tuple(EXAMPLES))}", __package__)


def label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").title()


def description(name: str) -> str:
    return (module(name).__doc__ or "").strip().splitlines()[0].rstrip(".")


def add_example(name: str) -> Collection:
    """Build an example in the current scene, ready to bake, and return its collection.

    It sets the scene's camera. An unknown `name` raises a PliantError that lists the examples.
    """
    from ...assets.studio import Studio

    scene, build = scene_or_active(), module(name).build
    studio = Studio(scene, label(name))
    build(studio)
    present(bpy.context.view_layer).update()
    return studio.collection
