"""A file's axes and scale, named as Blender's own importers and exporters name them."""

import numpy as np
from bpy.props import EnumProperty, FloatProperty

from ....solvers.core import checks
from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ...core.rna import Value

_AXES = ("X", "Y", "Z", "NEGATIVE_X", "NEGATIVE_Y", "NEGATIVE_Z")
_LABELS = ("X", "Y", "Z", "-X", "-Y", "-Z")
_ITEMS = [(axis, label, f"The file's {label} axis") for axis, label in zip(_AXES, _LABELS, strict=True)]
_SCALES = {"least": 1e-6, "most": 1e6}


class AxisOptions:
    """A mix-in for an operator that reads or writes a file."""

    global_scale: FloatProperty(
        name="Scale",
        description="Multiplies every length: 0.001 turns millimetres into metres, and 1000 turns them back",
        default=1,
        min=_SCALES["least"],
        max=_SCALES["most"],
        precision=4,
    )
    forward_axis: EnumProperty(
        name="Forward Axis", description="The file's axis that is Blender's Y. OBJ uses -Z", items=_ITEMS, default="Y"
    )
    up_axis: EnumProperty(
        name="Up Axis", description="The file's axis that is Blender's Z. OBJ uses Y", items=_ITEMS, default="Z"
    )

    def axis_options(self) -> dict[str, Value]:
        return {name: getattr(self, name) for name in ("forward_axis", "up_axis", "global_scale")}


def from_file(forward_axis: str, up_axis: str) -> Array:
    """The (3, 3) rotation that takes a file's coordinates to Blender's."""
    forward, up = _direction(forward_axis, "The forward axis"), _direction(up_axis, "The up axis")
    if forward @ up:
        raise PliantError(
            f"The forward axis {forward_axis} and the up axis {up_axis} lie along one line. Choose two different axes."
        )
    return np.array([np.cross(forward, up), forward, up])


def checked_scale(global_scale: float) -> float:
    return checks.number(global_scale, "The scale", least=0.999 * _SCALES["least"], most=_SCALES["most"])


def _direction(axis: str, what: str) -> Array:
    index = _AXES.index(checks.choice(str(axis).upper().replace("-", "NEGATIVE_"), what, _AXES))
    return np.eye(3)[index % 3] * (1 if index < 3 else -1)
