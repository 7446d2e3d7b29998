"""Foam, spray and bubbles: points that a liquid makes and carries, and does not feel (Ihmsen et al. 2012)."""
