"""Where the stage evaluates: copies of objects, and the real scene when nothing else will do."""
