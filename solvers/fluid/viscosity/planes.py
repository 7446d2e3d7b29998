"""The planes of the one field that the viscosity solve works in. Those that come in threes are by axis.

Plane e of a shear quantity belongs to the edges along axis e, at the cells' lower corners. A viscosity is given as a
number, ν·dt / cell², and a mass as a share of a full cell's.
"""

MASS, WALL_DRAG, INVERSE_DIAGONAL, RESIDUAL, DIRECTION, PRODUCT, SHEAR_WEIGHT, NORMAL_STRESS, SHEAR_STRESS, GUESS = (
    range(0, 30, 3)
)
CELL_WEIGHT, BULK_STRESS = 30, 31
PLANES = 32

# Until the matrix is assembled, some of them hold what it is made from.
WETNESS, FLUIDITY, CELL_MASS = range(NORMAL_STRESS, NORMAL_STRESS + 3)
"""The share of a cell's open space that is fluid; that over its viscosity; and that times its density."""
MESH_DRAG, MESH_VELOCITY = PRODUCT, SHEAR_STRESS
"""How hard the nearest mesh drags a face, and toward what velocity."""
WALL_PULL = RESIDUAL
"""The sum of each wall's drag on a face times its velocity."""
IS_SAMPLED = MASS
"""1 on the faces that particles gave a velocity, and else 0."""
WALL_RATE = INVERSE_DIAGONAL
"""The guess's rate of shear between a cell and a collider that is near it."""
