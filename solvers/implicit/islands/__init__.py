"""Islands: groups of bodies that can touch within a step. Each is minimised by itself, in its own substeps."""
