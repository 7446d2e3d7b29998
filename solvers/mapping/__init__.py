"""Mappings carry positions from a mechanical model to a surface, and forces back."""
