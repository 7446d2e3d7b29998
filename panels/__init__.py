"""The Pliant tab of the 3D viewport's sidebar. Panels only draw."""

# Modules of this package that have CLASSES. A parent comes before its subpanels, and the order here is theirs.
MODULES = [
    "preferences",
    "sidebar",
    "live",
    "soft_body",
    "collider",
    "skin",
    "mpm",
    "rigid",
    "soft_robots",
    "fluids",
    "directing",
    "touching",
]
