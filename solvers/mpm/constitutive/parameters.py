"""A material as the numbers that the stress kernels read. This imports no Numba."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...scene.materials import Elastic, Goo, Plastic, Sand, Snow
from ...scene.rubber.law import MAX_TERMS
from ...scene.rubber.materials import Rubber, rubber_of

# The constitutive models. OFFSETS is no material: it makes the transfer sum the particles' offsets from each node.
STABLE_NEOHOOKEAN, NEOHOOKEAN, COROTATED, SNOW, HENCKY_PLASTIC, OFFSETS, RUBBER = range(7)
MAX_HARDENING = 2.3  # As an exponent: packed snow is at most 10 times stiffer, and takes 3.2 times the substeps.
ELASTIC_STRETCHES = (0.05, 5.0)  # Past these a solid gives way, which bounds the substeps at a tear.
_MOST_RUBBER_STRETCH = 10.0  # The softest silicones break there.
GOO_TENSION_LIMIT = 0.1
_LOOSEST_POWDER = 0.45  # The logarithm of the most volume that stirring fluffs it up to. It loses half its cohesion.
LOOSE_VOLUME = 0.2  # Sand and goo have lost their cohesion once they have gained this much volume.
_MODELS = {"stable_neohookean": STABLE_NEOHOOKEAN, "neohookean": NEOHOOKEAN, "corotated": COROTATED}


class Parameters(NamedTuple):
    """Moduli are per unit density, in m²/s², and strains are Hencky's."""

    model: float
    mu: float = 0.0
    lam: float = 0.0
    young: float = 0.0
    stiffness_damping: float = 0.0  # s
    least_stretch: float = ELASTIC_STRETCHES[0]
    most_stretch: float = ELASTIC_STRETCHES[1]
    hardening: float = 0.0
    yield_strain: float = 0.0  # the norm of the deviatoric strain at which it flows, under no pressure
    cone_slope: float = 0.0  # Drucker and Prager's: how fast that grows with compression
    tension_limit: float = 0.0  # the volumetric strain past which it gains volume
    cohesion_loss: float = 0.0  # the share of both that is lost for each unit of volume gained
    relaxation_time: float = 0.0  # s; viscosity over the shear modulus
    packing_strain: float = 0.0  # the volumetric strain past which fresh powder packs, or 0 for none
    dilatancy: float = 0.0  # the volume that fresh powder gains for each unit of shear
    loosest: float = 0.0  # the volume gain up to which powder bears weight
    # Those of a `RubberLaw`:
    c10: float = 0.0
    c20: float = 0.0
    c30: float = 0.0
    c01: float = 0.0
    most_excess: float = 0.0
    terms: float = 0.0
    ogden_mu: tuple[float, ...] = (0.0,) * MAX_TERMS
    ogden_alpha: tuple[float, ...] = (0.0,) * MAX_TERMS
    least_ogden_stretch: float = 0.0
    most_ogden_stretch: float = 0.0
    curvature_below: float = 0.0
    curvature_above: float = 0.0

    def packed(self) -> Array:
        """A (1,) array whose float32 record has these fields, for kernels."""
        return np.array([tuple(self)], _RECORD)


_RECORD = np.dtype([(name, np.float32, np.shape(value)) for name, value in Parameters(0)._asdict().items()])


@lru_cache(maxsize=256)
def parameters_of(material: Elastic) -> Array:
    mu, lam, density = material.shear_modulus, material.lame_lambda, material.density
    elastic = Parameters(
        _MODELS[material.model], mu / density, lam / density, material.young / density, material.stiffness_damping
    )
    return elastic._replace(**(_rubber(own) if (own := rubber_of(material)) else _plasticity(material))).packed()


def _rubber(material: Rubber) -> dict[str, Any]:
    law, moduli = material.law, ("c10", "c20", "c30", "c01", "curvature_below", "curvature_above")
    return {name: getattr(law, name) / material.density for name in moduli} | {
        "model": RUBBER,
        "most_stretch": _MOST_RUBBER_STRETCH,
        "most_excess": law.most_excess,
        "terms": law.terms,
        "ogden_mu": tuple(mu / material.density for mu in law.mu),
        "ogden_alpha": law.alpha,
        "least_ogden_stretch": law.least_stretch,
        "most_ogden_stretch": law.most_stretch,
    }


def _plasticity(material: Elastic) -> dict[str, float]:
    mu = material.shear_modulus
    bulk = material.lame_lambda + 2 * mu / 3
    if isinstance(material, Snow):
        least, most = 1 - material.critical_compression, 1 + material.critical_stretch
        return {"model": SNOW, "hardening": material.hardening, "least_stretch": least, "most_stretch": most}
    if isinstance(material, Sand):
        # Flow keeps volume, so in plane strain the middle stress is the mean, and √J₂ = p sin φ + c cos φ.
        angle = math.radians(material.friction_angle)
        strength, slope = material.cohesion * math.cos(angle), bulk * math.sin(angle)
        grains = {
            "model": HENCKY_PLASTIC,
            "yield_strain": strength / (math.sqrt(2) * mu),
            "cone_slope": slope / (math.sqrt(2) * mu),
            "tension_limit": min(strength / max(slope, 1e-30), GOO_TENSION_LIMIT),
            "cohesion_loss": 1 / LOOSE_VOLUME,
        }
        powder = {
            "packing_strain": min(material.packing_pressure / bulk, 10.0),
            "dilatancy": math.sqrt(2) * math.sin(angle),  # Flow is normal to the cone.
            "loosest": _LOOSEST_POWDER,
            "cohesion_loss": 0.5 / _LOOSEST_POWDER,
        }
        return grains | powder if material.packing_pressure else grains
    if isinstance(material, Goo):
        time = min(material.viscosity / mu, 1e30)
        limit = min(material.tearing_stress / (3 * bulk) or math.inf, GOO_TENSION_LIMIT)
        fluid = {"tension_limit": limit, "cohesion_loss": 1 / LOOSE_VOLUME, "relaxation_time": time}
        return _von_mises(material) | fluid
    return _von_mises(material) if isinstance(material, Plastic) else {}


def _von_mises(material: Goo | Plastic) -> dict[str, float]:
    strain = min(math.sqrt(2 / 3) * material.yield_stress / (2 * material.shear_modulus), 10.0)
    return {"model": HENCKY_PLASTIC, "yield_strain": strain, "tension_limit": 1.0}
