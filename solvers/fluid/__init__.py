"""Incompressible liquid and smoke on a staggered grid."""
