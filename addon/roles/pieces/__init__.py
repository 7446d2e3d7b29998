"""Many bodies from one object: its instances or its loose parts, for the soft and the rigid role."""
