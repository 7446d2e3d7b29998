"""Live play: a run that answers the mouse and the sliders, and can be kept as a bake."""
