"""Blender without the interface. This file imports nothing, so that `warm` can load where there is no Blender."""

# Modules of `roles`, each with a ROLE, in the order of the sidebar's buttons.
ROLES = [
    "soft_body",
    "collider",
    "skin",
    "mpm_body",
    "mpm_emitter",
    "mpm_sink",
    "rigid_body",
    "robot",
    "robot_skin",
    "liquid",
    "liquid_domain",
    "smoke",
    "smoke_domain",
]

# Modules of this package, each with a FEATURE, in the order that they act.
FEATURES = [
    "accuracy",
    "topology",
    "rigs.joint_settings",
    "directing.shot",
    "directing.instances",
    "directing.force_fields",
    "directing.soft_direction",
    "directing.attachments",
    "muscles.feature",
    "touching",
    "overlaps",
    "analysis.measures",
]

# Modules of this package that have CLASSES, HANDLERS, or `register` and `unregister`.
MODULES = [
    "properties",
    "handlers",
    "fingerprint",
    "rigs.joint_settings",
    "outputs.fallback",
    "outputs.poses",
    "outputs.sequence",
    "overlay",
    "muscles.fibre_overlay",
    "analysis.legend",
    "cli",
]
