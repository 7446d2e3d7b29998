"""An organ slumps over a rod, shown as its own tets through the identity mapping."""

import bpy

from .. import organ
from ..studio import Studio

KERNELS = ("soft_body",)


def build(studio: Studio) -> None:
    fine, _ = organ.build_set(studio)
    bpy.data.batch_remove([fine, fine.data])
