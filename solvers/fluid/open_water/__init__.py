"""A liquid's box as a window on a sea: sides that keep its level, let waves out, and bring its own waves in."""
