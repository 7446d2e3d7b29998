"""An attachment as rows of bilateral constraints, which the augmented Lagrangian enforces along with contacts."""

import numpy as np

from ...core.checks import Array
from ...scene.attachment import Attachment
from .rows import Rows

_BAUMGARTE_FACTOR = 0.5  # how much of the gap a substep closes


def attachment_rows(
    attachment: Attachment, number: int, offsets: tuple[int, int], control_points: Array, size: float
) -> Rows:
    """For the world's attachment `number`, whose two bodies start at `offsets` among all (c, 3) `control_points`.

    `size` is the smaller body's, in m.
    """
    (own, own_weights), (other, other_weights) = attachment.bindings
    indices, weights = np.hstack([own + offsets[0], other + offsets[1]]), np.hstack([own_weights, -other_weights])
    keys = (number << 32) + np.arange(len(own), dtype=np.int64)
    rows = Rows.of_tets(keys, indices, weights, np.full(len(own), size, np.float64))
    rows.biases[:] = _BAUMGARTE_FACTOR * np.einsum("pk,pkd->pd", weights, control_points[indices])
    rows.friction[:] = np.inf
    return rows
