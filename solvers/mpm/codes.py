"""The numbers that Python and the kernels agree on."""

# A block is 4³ cells. Its arena is the 8³ nodes that its particles can reach, which are 2³ node blocks.
# Particles are stored in cells from the arena's first node: from HOME to HOME + 4 when sorted, and a cell further
# either way before they must be sorted again.
HOME = 1.5
NEAREST, FARTHEST = 0.5, 6.499
NODE_BLOCK = 4 * 4**3
ARENA = 4 * 8**3 + 16  # Rows are written four nodes at a time, so the last one runs over.
CHUNKS = 48

# A law's entries, and its kinds. OFFSETS is no material: it sums the particles' offsets from each node.
LAW_SIZE = 13
KIND, MU, LAMBDA, YOUNG, STIFFNESS_DAMPING, SHORTEST, LONGEST, HARDENING = range(8)
STRENGTH, SLOPE, TENSION_LIMIT, FADING, RELAXATION_TIME = range(8, LAW_SIZE)
STABLE_NEOHOOKEAN, NEOHOOKEAN, COROTATED, SNOW, FLOWING, OFFSETS = range(6)
MAX_HARDENING = 2.3  # As an exponent: packed snow is at most 10 times stiffer, and takes 3.2 times the substeps.

# A row constrains one particle's velocity, relative to a BLEND of four surface vertices, its ANCHORS.
# With FRICTION below zero it holds the particle to its GOAL; otherwise it is a contact, which only pushes.
ROW = 16
NORMAL, GOAL, BLEND, FRICTION, COMPLIANCE, LIMIT, MOBILITY = 0, 4, 8, 12, 13, 14, 15
LINK = 5
SLOT, ANCHORS = 0, 1
