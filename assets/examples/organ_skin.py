"""An organ slumps over a rod, shown as a fine mesh that its tets carry barycentrically."""

from ...addon.roles.soft.skin import add_skin
from .. import organ
from ..studio import Studio

KERNELS = ("soft_body",)


def build(studio: Studio) -> None:
    fine, tets = organ.build_set(studio)
    add_skin(fine, tets)
    organ.hide(tets)
