"""Fits a new domain round some objects, and tells whether its cells resolve the sources."""
