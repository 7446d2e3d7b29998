"""All that changes in a multibody, as views of one flat array, so that a thousand bodies are gathered at once."""

from typing import NamedTuple

from ..core.checks import Array
from ..kernels.jit import allocating, lean
from .drives import DRIVE_ROWS

CONTACT_FORCE = 0
"""(3,) in N, in the last substep."""
KINEMATIC_VELOCITY = 3
"""(6,), of a root that is moved while not active; it is kept when the body is let go."""
HAS_TARGET, TARGET = 9, 10
"""Whether a prescribed root travels in the next step, and the 4 x 4 pose that it reaches."""
IS_GRABBED, GRIP = 26, 27
"""Whether the mouse holds it; the link, the (3,) anchor in its frame, and the (3,) place that it is dragged to."""
PAYLOAD_GRAVITY = 34
IS_PUSHED = 35
"""Whether another solver has given it an impulse since its last substep."""
HEAD = 36
"""The length of the head, whose entries are named above."""
VELOCITY_ROWS = 4
"""The arrays of n entries that lie between the head and the positions."""


class Memory(NamedTuple):
    """Of a tree of L links with n velocities and D degrees of freedom in its joints."""

    head: Array  # (HEAD,)
    velocities: Array  # (n,), as in `kinematics`
    added_inertia: Array  # (n,), by damping and drives in the last substep
    deferred_impulses: Array  # (n,), which the joints have yet to feel
    contact_forces: Array  # (n,), generalised, that soft bodies and terms last held it with
    positions: Array  # (L + 1, 4)
    limit_slack: Array  # (L, 3)
    payload: Array  # (L, 13) inertials
    inertials: Array  # (L, 13), the links' with their payload
    drives: Array  # (DRIVE_ROWS, D)


def memory_length(links: int, velocities: int, dofs: int) -> int:
    return HEAD + VELOCITY_ROWS * velocities + 4 + 33 * links + DRIVE_ROWS * dofs


def memory_views(flat: Array, links: int, n: int, dofs: int) -> Memory:
    positions = HEAD + VELOCITY_ROWS * n
    slack = positions + 4 * links + 4
    payload = slack + 3 * links
    drives = payload + 26 * links
    return Memory(
        flat[:HEAD],
        flat[HEAD : HEAD + n],
        flat[HEAD + n : HEAD + 2 * n],
        flat[HEAD + 2 * n : HEAD + 3 * n],
        flat[HEAD + 3 * n : positions],
        flat[positions:slack].reshape((links + 1, 4)),
        flat[slack:payload].reshape((links, 3)),
        flat[payload : payload + 13 * links].reshape((links, 13)),
        flat[payload + 13 * links : drives].reshape((links, 13)),
        flat[drives : drives + DRIVE_ROWS * dofs].reshape((DRIVE_ROWS, dofs)),
    )


compiled_memory_views = allocating(memory_views)


@lean
def copy_into(out: Array, source: Array) -> None:
    """Both are flat."""
    for i in range(len(source)):
        out[i] = source[i]
