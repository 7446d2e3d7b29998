"""The Pliant tab of the 3D viewport's sidebar. Panels only draw."""

# Modules of this package that have CLASSES. A parent comes before its subpanels, and the order here is theirs.
MODULES = [
    "preferences",
    "sidebar",
    "live",
    "roles.soft_body",
    "roles.collider",
    "roles.skin",
    "roles.cable",
    "roles.mpm",
    "roles.rigid",
    "roles.robot_skin",
    "roles.fluids",
    "roles.attributes",
    "features.pins",
    "roles.inflate",
    "roles.air",
    "features.muscles",
    "roles.painted_material",
    "features.materials",
    "features.attachments",
    "features.shot",
    "features.analysis",
    "features.collision_filter",
]
