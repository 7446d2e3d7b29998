"""Keeps the volume that flowing particles believe they have equal to the room that they really take."""
