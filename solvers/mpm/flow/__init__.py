"""Particles that come and go within a step: the streams of emitters, and sinks."""
