"""The ways in which results reach Blender."""
