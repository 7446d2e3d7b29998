"""Implicit viscosity, for liquid and smoke."""
