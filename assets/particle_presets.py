"""Materials for particle bodies.

Those in `REAL` are the same at every size; docs/grains.md has their sources. The rest are chosen by eye for Blender's
2 m cube. For another size, stresses scale with length and times with its square root. That keeps the look of the
motion, and the share of the substeps that damping costs.
"""

SIZE_POWERS = {"young": 1.0, "yield_stress": 1.0, "cohesion": 1.0, "viscosity": 1.5, "stiffness_damping": 0.5}

_COMMON: dict[str, object] = {"poisson": 0.3, "density": 1000, "damping": 0, "stiffness_damping": 0}
_COMMON |= {"packing_pressure": 0, "tearing_stress": 0}

# Each is a description and settings. Files store a preset by its place here, so add new ones at the end.
PRESETS: dict[str, tuple[str, dict[str, object]]] = {
    "SNOW": (
        "Packs when pressed, and breaks into clumps and powder",
        _COMMON
        | {"behaviour": "SNOW", "young": 4e5, "poisson": 0.2, "density": 400}
        | {"critical_compression": 0.025, "critical_stretch": 0.0075, "hardening": 10},
    ),
    "JELLY": (
        "Wobbles and springs back, and can be cut",
        _COMMON | {"behaviour": "ELASTIC", "young": 2.4e5, "poisson": 0.4, "damping": 0.5, "stiffness_damping": 0.004},
    ),
    "SAND": (
        "Dry grains that pour and pile up",
        _COMMON | {"behaviour": "SAND", "young": 2e6, "density": 1600, "friction_angle": 35, "cohesion": 0},
    ),
    "GOO": (
        "Thick and sticky. It slumps and spreads slowly",
        _COMMON | {"behaviour": "GOO", "young": 3e5, "poisson": 0.4, "viscosity": 800, "yield_stress": 0},
    ),
    "PLASTIC": (
        "Like modelling clay, it keeps its dents",
        _COMMON | {"behaviour": "PLASTIC", "young": 1.5e6, "poisson": 0.35, "yield_stress": 3e4},
    ),
    "MUD": (
        "Real mud, which keeps ruts a few centimetres deep and splatters. Give colliders an Adhesion for it to cling",
        _COMMON
        | {"behaviour": "GOO", "young": 1e5, "poisson": 0.4, "density": 1700}
        | {"viscosity": 5, "yield_stress": 1200, "tearing_stress": 1000},
    ),
    "WET_SAND": (
        "Real damp sand, which stands in walls as high as a bucket",
        _COMMON | {"behaviour": "SAND", "young": 1e6, "density": 1800, "friction_angle": 35, "cohesion": 1000},
    ),
    "POWDER_SNOW": (
        "Real fresh snow, which is light, crumbles, packs underfoot and keeps a print",
        _COMMON
        | {"behaviour": "SAND", "young": 6e4, "poisson": 0, "density": 100}
        | {"friction_angle": 60, "cohesion": 35, "packing_pressure": 150},
    ),
}

REAL = {"MUD": 1, "WET_SAND": 100, "POWDER_SNOW": 120}
"""The presets of real materials, and how many finer grains each shows for a particle."""
