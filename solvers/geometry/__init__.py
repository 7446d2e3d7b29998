"""Meshes and the queries on them."""
