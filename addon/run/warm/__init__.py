"""Tiny runs that compile what a role needs. Each module has `warm()`, and none imports bpy."""

# Modules that share many kernels. One process runs them in this order, so that no kernel is compiled twice.
# A module that is not listed is a group of its own. Groups compile side by side.
GROUPS = [
    ("soft_body", "targets", "soft_robots", "rubber"),
    ("rigid", "rigid_among_soft"),
    ("mpm", "hybrid"),
    (
        "liquid",
        "liquid.separation",
        "liquid.thick",
        "liquid.quadratic",
        "liquid.attributes",
        "liquid.mixture",
        "liquid.whitewater",
        "liquid.open_water",
        "smoke",
    ),
]
