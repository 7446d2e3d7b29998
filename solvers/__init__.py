"""The engine. It needs no Blender, and loads each solver on first use so that importing it costs nothing."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Attachment": "attachment",
    "BarycentricMapping": "mapping.barycentric",
    "Collider": "collider",
    "Elastic": "materials",
    "FemBody": "fem.body",
    "ForceField": "fields",
    "IdentityMapping": "mapping.identity",
    "Goo": "materials",
    "MpmBody": "mpm.body",
    "Joint": "rigid.description",
    "Link": "rigid.description",
    "Liquid": "fluid.liquid",
    "Muscle": "materials",
    "ParticleMapping": "mapping.particles",
    "Plastic": "materials",
    "PliantError": "errors",
    "Sand": "materials",
    "Shape": "rigid.description",
    "Snow": "materials",
    "RigidBody": "rigid.body",
    "Robot": "rigid.robot",
    "Skin": "hybrid.skin",
    "SmoothMapping": "mapping.smooth",
    "SurfaceMapping": "mapping.extraction",
    "Smoke": "fluid.smoke",
    "TetMesh": "geometry.tetmesh",
    "World": "world",
    "read_tets": "formats.read_tets",
    "sample_volume": "geometry.sampling",
    "surface_particles": "geometry.surfacing",
    "tetrahedralize": "geometry.tetrahedralize",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
