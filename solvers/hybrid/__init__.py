"""Hybrid robots: rigid links inside MPM flesh."""
