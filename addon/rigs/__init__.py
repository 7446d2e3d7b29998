"""Armatures and chains of objects as robots: their settings, reading them, building them from URDF, and keying them."""
