"""Typical small-strain values of real materials. Samples vary by a factor of two or more, and tissues by ten.

Gels, rubbers and tissues have a Poisson's ratio near 0.5. They get a little less, where linear tets do not yet lock.
"""

from typing import NamedTuple


class Preset(NamedTuple):
    description: str
    young: float  # Pa
    poisson: float
    density: float  # kg/m³
    stiffness_damping: float  # s


# Files store a preset by its place here, so add new ones at the end.
PRESETS = {
    "JELLY": Preset("Dessert gelatin. It holds its shape up to about 20 cm", 1e4, 0.45, 1050, 0.001),
    "SILICONE": Preset("Soft casting silicone, as in props and soft robots", 1e5, 0.45, 1070, 0.002),
    "RUBBER": Preset("Natural rubber, as in a bouncing ball", 1.5e6, 0.47, 1100, 0.0005),
    "FOAM": Preset("Flexible polyurethane, as in a cushion", 3e4, 0.25, 30, 0.005),
    "MARSHMALLOW": Preset("Aerated sugar and gelatin", 3e4, 0.3, 350, 0.02),
    "FAT": Preset("Fatty tissue", 3e3, 0.45, 920, 0.01),
    "LIVER": Preset("Healthy liver", 6e3, 0.45, 1060, 0.01),
    "MUSCLE": Preset("Relaxed skeletal muscle", 2.5e4, 0.45, 1060, 0.005),
    "CARTILAGE": Preset("The cartilage of an ear or a nose", 1.5e6, 0.4, 1100, 0.003),
    "CORK": Preset("Light and firm, and hardly bulges when squeezed", 2e7, 0.05, 160, 0.001),
}
