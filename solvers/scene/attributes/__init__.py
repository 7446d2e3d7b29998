"""Values that particles carry from their sources: colours, UVs, age and any of the user's."""
