"""Rigid bodies, and trees of them in reduced coordinates."""
