"""Kirchhoff stress and plastic flow for a tile of particles.

Every law is isotropic, so the eigenvectors of F Fᵀ are all that is needed of the singular value decomposition.
"""

from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined
from ...kernels.simd import absolute, any_lane, clamp, load, maximum, minimum, select, sqrt, store
from ...kernels.simd_tiles import exp, load_triple, log, zeros
from ...kernels.tile_matrices import (
    as_rows,
    deformed,
    determinant,
    from_principal,
    load_matrix,
    plus_outer,
    principal,
    store_matrix,
    times_transpose,
)
from ...kernels.vector import dot
from ...scene.muscle import MAX_FIBRE_STRETCH
from . import rubber
from .parameters import COROTATED, HENCKY_PLASTIC, MAX_HARDENING, NEOHOOKEAN, RUBBER, SNOW, Parameters

CRUSHED = 0.6  # The share of its volume below which a solid gets a barrier.
MOST_COMPRESSION = 6.0  # As a volumetric strain.
MAX_VOLUME_GAIN = 2.0  # The logarithm of the most volume that loose material remembers having gained.


@inlined
def _barrier(volume: Any, material: Parameters) -> Any:
    """Laws with no logarithm go soft when crushed, and particles, unlike tets, could then shrink to a point."""
    if not any_lane(volume < CRUSHED):
        return zeros()
    return (material.lam + material.mu) * log(minimum(volume * (1 / CRUSHED), 1.0))


@inlined
def _neohookean_mean(volume: Any, material: Parameters) -> Any:
    """What the two neo-Hookean laws add to μ (F Fᵀ - I) on the diagonal."""
    if material.model == NEOHOOKEAN:
        return material.lam * log(volume)
    return (volume - 1.0) * ((material.lam + material.mu) * volume - material.mu) + _barrier(volume, material)


@inlined
def _clamped_elastic(stretches: Any, volume_gain: Any, material: Parameters) -> Any:
    """Elastic within a range of stretches, and plastic past it, as snow is (Stomakhin et al. 2013).

    Gives the stretches, the principal stresses, the logarithm of the plastic volume ratio, and the relative stiffness.
    """
    least, most, mu = material.least_stretch, material.most_stretch, material.mu
    a, b, c = clamp(stretches[0], least, most), clamp(stretches[1], least, most), clamp(stretches[2], least, most)
    volume = a * b * c
    if material.model < COROTATED:
        mean = _neohookean_mean(volume, material) - mu
        stresses = mu * a * a + mean, mu * b * b + mean, mu * c * c + mean
        return (a, b, c), stresses, volume_gain, maximum(volume * volume, 1.0)
    hardness, barrier = zeros() + 1.0, _barrier(volume, material)
    if material.model == RUBBER:
        (x, y, z), stiffening = rubber.principal_stresses(a, b, c, material)
        return (a, b, c), (x + barrier, y + barrier, z + barrier), volume_gain, stiffening
    if material.model == SNOW:
        volume_gain = clamp(
            volume_gain + log(stretches[0] * stretches[1] * stretches[2] / volume), -2.0, MAX_VOLUME_GAIN
        )
        hardness = exp(minimum(material.hardening * (1.0 - exp(volume_gain)), MAX_HARDENING))
    shear, mean = hardness * (mu + mu), hardness * material.lam * volume * (volume - 1.0) + barrier
    stresses = shear * a * (a - 1.0) + mean, shear * b * (b - 1.0) + mean, shear * c * (c - 1.0) + mean
    return (a, b, c), stresses, volume_gain, hardness * maximum(volume * volume, 1.0)


@inlined
def _powder_volume_strain(trace: Any, shear: Any, volume_gain: Any, intact: Any, material: Parameters) -> Any:
    """The elastic part of it. The cone has a cap, which rises as the powder packs (DiMaggio and Sandler 1971).

    Shear fluffs it up, towards a critical looseness. Without that, the grid would drag down the rim of a print.
    """
    bearing = minimum(volume_gain, material.loosest)
    elastic = minimum(trace + (volume_gain - bearing), intact * material.tension_limit)
    excess = maximum(shear - (intact * material.yield_strain - elastic * material.cone_slope), 0.0)
    dilatancy = minimum(1.0 - bearing / material.loosest, 1.0) * material.dilatancy
    elastic = elastic - excess * dilatancy / (dilatancy * material.cone_slope + 1.0)
    # Kirchhoff's stress goes with the square of the density where Cauchy's goes with the cube.
    return maximum(elastic, maximum(exp(bearing * -2.0) * -material.packing_strain, -MOST_COMPRESSION))


@inlined
def _hencky_return_mapping(stretches: Any, volume_gain: Any, material: Parameters, dt: Any) -> Any:
    """Returns the strain to Drucker-Prager's cone (Klár 2016) or von Mises' cylinder, at once or by viscous flow.

    Volume gained under tension is remembered, and must be lost again before pressure returns (Tampubolon 2017).
    """
    a, b, c = log(stretches[0]), log(stretches[1]), log(stretches[2])
    trace = a + b + c
    a, b, c = a - trace * (1 / 3), b - trace * (1 / 3), c - trace * (1 / 3)
    intact = maximum(1.0 - volume_gain * material.cohesion_loss, 0.0)
    size = sqrt(a * a + b * b + c * c + 1e-30)
    if material.packing_strain > 0:
        elastic = _powder_volume_strain(trace, size, volume_gain, intact, material)
        volume_gain = clamp(trace + volume_gain - elastic, -MOST_COMPRESSION, MAX_VOLUME_GAIN)
    else:
        elastic = clamp(trace + volume_gain, -MOST_COMPRESSION, intact * material.tension_limit)
        volume_gain = clamp(trace + volume_gain - elastic, 0.0, MAX_VOLUME_GAIN)
    strength = maximum(intact * material.yield_strain - elastic * material.cone_slope, 0.0)
    unrelaxed = material.relaxation_time / (material.relaxation_time + dt)
    kept = minimum(select(size > strength, strength + (size - strength) * unrelaxed, size), 2.0) / size
    a, b, c = a * kept + elastic * (1 / 3), b * kept + elastic * (1 / 3), c * kept + elastic * (1 / 3)
    shear, mean = material.mu + material.mu, elastic * material.lam
    return (exp(a), exp(b), exp(c)), (shear * a + mean, shear * b + mean, shear * c + mean), volume_gain, zeros() + 1.0


@inlined
def kirchhoff_stress(deformation: Array, volume_gain: Array, tile: int, material: Parameters, dt: Any) -> Any:
    """The stress per unit density, and a bound on the square of the fastest wave's speed. Flow is written back."""
    rows = load_matrix(deformation, tile)
    b = times_transpose(rows)
    volume, mu, model = absolute(determinant(rows)), material.mu, material.model
    extreme = (b[0] + b[1] + b[2] > material.most_stretch * material.most_stretch) | (volume < material.least_stretch)
    if model < COROTATED and not any_lane(extreme):
        mean = _neohookean_mean(volume, material)
        diagonal = mu * (b[0] - 1.0) + mean, mu * (b[1] - 1.0) + mean, mu * (b[2] - 1.0) + mean
        stress = diagonal[0], diagonal[1], diagonal[2], mu * b[3], mu * b[4], mu * b[5]
        stiffening = maximum(volume * volume, 1.0)
    else:
        squares, axes = principal(b)
        old = sqrt(maximum(squares[0], 1e-8)), sqrt(maximum(squares[1], 1e-8)), sqrt(maximum(squares[2], 1e-8))
        gained = load(volume_gain, tile * 16, 16)
        if model == HENCKY_PLASTIC:
            new, diagonal, gained, stiffening = _hencky_return_mapping(old, gained, material, dt)
        else:
            new, diagonal, gained, stiffening = _clamped_elastic(old, gained, material)
        change = (new[0] - old[0]) / old[0], (new[1] - old[1]) / old[1], (new[2] - old[2]) / old[2]
        if any_lane(dot(change, change) > 0.0):
            store_matrix(deformation, tile, deformed(as_rows(from_principal(change, axes)), rows))
            store(volume_gain, tile * 16, gained)
        stress = from_principal(diagonal, axes)
    peak = maximum(absolute(diagonal[0]), maximum(absolute(diagonal[1]), absolute(diagonal[2])))
    return stress, stiffening * (3 * material.lam + 2 * mu) + 3.0 * peak


@inlined
def with_muscle(stress: Any, stiffness: Any, rows: Any, fibres: Array, tile: int, tension: Any) -> Any:
    """Adds the active stress of `muscle.Fibres`; `tension` is Young's modulus times the actuation."""
    rest = load_triple(fibres, tile * 64)
    fibre = dot(rows[0], rest), dot(rows[1], rest), dot(rows[2], rest)
    square = dot(fibre, fibre) + 1e-30
    tension = tension * minimum(MAX_FIBRE_STRETCH**2 / square, 1.0)
    return plus_outer(stress, fibre, tension), stiffness + 2.0 * absolute(tension) * square


@inlined
def with_viscosity(s: Any, gradient: Any, material: Parameters) -> Any:
    """Adds Rayleigh's stiffness damping: the linear stress of the strain rate, for `stiffness_damping` seconds."""
    x, y, z = gradient
    shear = material.stiffness_damping * material.mu
    mean = (x[0] + y[1] + z[2]) * (material.stiffness_damping * material.lam)
    return (
        s[0] + mean + shear * (x[0] + x[0]),
        s[1] + mean + shear * (y[1] + y[1]),
        s[2] + mean + shear * (z[2] + z[2]),
        s[3] + shear * (x[1] + y[0]),
        s[4] + shear * (y[2] + z[1]),
        s[5] + shear * (z[0] + x[2]),
    )
