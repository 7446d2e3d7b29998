"""What an animator controls: moving colliders, pins and goals, ties, force fields, and the timing of a shot."""
