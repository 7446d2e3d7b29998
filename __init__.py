"""Pliant: soft bodies, particles, fluids and robots for Blender."""
