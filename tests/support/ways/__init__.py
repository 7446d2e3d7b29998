"""The ways of supplying geometry in Blender, and the ways of moving it, for the table in `tests/addon/scene`."""
