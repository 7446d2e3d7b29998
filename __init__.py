"""Pliant: soft bodies, particles, fluids and robots for Blender.

Every name loads on first use, so `pliant.solvers` needs no Blender and enabling the add-on imports no Numba.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "PliantError": "solvers.errors",
    "add_collider": "addon.roles.collider",
    "add_example": "addon.examples",
    "add_liquid": "addon.roles.liquid",
    "add_liquid_domain": "addon.roles.liquid_domain",
    "add_mpm_body": "addon.roles.mpm_body",
    "add_mpm_emitter": "addon.roles.mpm_emitter",
    "add_mpm_sink": "addon.roles.mpm_sink",
    "add_muscle": "addon.muscles.groups",
    "add_rigid_body": "addon.roles.rigid_body",
    "add_robot": "addon.roles.robot",
    "add_robot_skin": "addon.roles.robot_skin",
    "add_skin": "addon.roles.skin",
    "add_smoke": "addon.roles.smoke",
    "add_smoke_domain": "addon.roles.smoke_domain",
    "add_soft_body": "addon.roles.soft_body",
    "attach": "addon.directing.attachments",
    "bake": "addon.scripting",
    "bake_to_keyframes": "addon.shape_keys",
    "clear_settled_state": "addon.directing.settling",
    "colour_by": "addon.analysis.colour_view",
    "export_csv": "addon.analysis.export",
    "export_vtu": "addon.analysis.export",
    "extract_surface": "addon.roles.skin",
    "free_bake": "addon.scripting",
    "freeze": "addon.freezing",
    "grow_skin": "addon.hybrid",
    "import_tets": "addon.tet_objects",
    "import_urdf": "addon.rigs.urdf_import",
    "make_tets": "addon.tet_objects",
    "relink_cache": "addon.relinking",
    "remove": "addon.casting",
    "remove_muscle": "addon.muscles.groups",
    "set_joint": "addon.rigs.joint_settings",
    "set_touching": "addon.touching",
    "simulate": "addon.scripting",
    "skeletonize": "addon.hybrid",
    "switch_solver": "addon.switching",
    "use_settled_state": "addon.directing.settling",
}
__all__ = ["register", "unregister", *sorted(_HOMES)]


def register() -> None:
    """Add Pliant to Blender. Enabling the extension does this; call it yourself only if Pliant came from pip."""
    import_module(".addon.registration", __name__).register(_layers())


def unregister() -> None:
    import_module(".addon.registration", __name__).unregister()


def _layers() -> list[Any]:
    packages = [import_module(f".{name}", __name__) for name in ("addon", "operators", "panels")]
    return [import_module(f".{name}", package.__name__) for package in packages for name in package.MODULES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
