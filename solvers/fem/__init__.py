"""Soft bodies on linear tetrahedra."""
