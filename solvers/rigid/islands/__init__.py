"""The solver for rigid links among themselves and against colliders. docs/rigid-method.md describes it."""
