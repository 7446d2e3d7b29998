"""Colours, UVs and other attributes, from the sources of liquid and particles to their points and surfaces."""
