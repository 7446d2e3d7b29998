"""Frictional contact between surfaces."""
