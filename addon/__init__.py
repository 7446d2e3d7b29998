"""Blender without the interface. This file imports nothing, so that `warm` can load where there is no Blender."""

# Modules of `roles`, each with a ROLE, in the order of the sidebar's buttons.
ROLES = [
    "soft_body",
    "collider",
    "skin",
    "mpm_body",
    "mpm_emitter",
    "mpm_sink",
]

# Modules of this package, each with a FEATURE, in the order that they act.
FEATURES = [
    "accuracy",
]

# Modules of this package that have CLASSES, HANDLERS, or `register` and `unregister`.
MODULES = [
    "properties",
    "handlers",
    "outputs.fallback",
    "overlay",
    "cli",
]
