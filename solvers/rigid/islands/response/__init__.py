"""Solves a cluster of bodies with its contacts and joints."""
