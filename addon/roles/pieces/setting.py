"""The setting that makes many bodies of one object."""

from bpy.props import EnumProperty

ONE, INSTANCES, LOOSE_PARTS = "ONE", "INSTANCES", "LOOSE_PARTS"


def bodies_property() -> object:
    """For the settings of a role that has a `split_role` to have as `bodies`."""
    return EnumProperty(
        name="Bodies",
        description="Whether the object is one body, or many that move separately",
        items=[
            (ONE, "One", "All of its geometry is one body", 0),
            (INSTANCES, "Instances", "Each instance is a body, from when it appears until it vanishes", 1),
            (LOOSE_PARTS, "Loose Parts", "Each loose part is a body, such as a letter, a shard or an Array's copy", 2),
        ],
        options=set(),
    )
