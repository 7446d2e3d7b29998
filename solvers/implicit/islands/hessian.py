"""An island's own Hessian, contacts and all, as a preconditioner. With it, L-BFGS starts as Newton's method."""

from collections.abc import Callable, Generator

import numpy as np

from ...contact.response.hessian_blocks import BlockJacobian, add_hessian
from ...core.checks import Array
from ...linalg.block_cholesky import BlockCholesky
from ..problem import BlockSystem, Member
from .objective import Objective

_MOST_BYTES = 1.5e9


def _jacobian_rows(member: Member, system: BlockSystem) -> tuple[Array, Array, Array]:
    """For each entry, its control point, its block and its matrix."""
    if system.jacobian is None:
        points = blocks = np.flatnonzero(member.problem.free())
        matrices = np.tile(np.eye(3).ravel(), (len(points), 1))
    else:
        points, blocks = np.nonzero(system.jacobian.any(axis=(2, 3)))
        matrices = system.jacobian[points, blocks].reshape(-1, 9)
    return member.points.start + points.astype(np.int64), member.blocks.start + blocks.astype(np.int64), matrices


def factor_hessian(
    objective: Objective, unknowns: Array, control_points: Array
) -> Generator[None, None, Callable[[Array, Array], None] | None]:
    """The inverse of the Hessian at the unknowns that were evaluated last. None if it would take too much memory."""
    members = [member for member in objective.members if member.problem.block_count]
    systems = [member.problem.block_system(unknowns[member.unknowns]) for member in members]
    both = list(zip(members, systems, strict=True))
    points = np.concatenate(
        [each.points + (0 if each.jacobian is None else control_points[member.points.start]) for member, each in both]
    )
    diagonal = np.concatenate([system.diagonal for system in systems])
    pairs, blocks = [member.blocks.start + system.pairs for member, system in both], [each.blocks for each in systems]
    if constraints := objective.constraints:
        rows, columns, matrices = map(np.concatenate, zip(*(_jacobian_rows(*each) for each in both), strict=True))
        starts = np.searchsorted(rows, np.arange(len(control_points) + 1, dtype=np.int64)).astype(np.int64)
        coupled = add_hessian(constraints.rows, constraints.duals, BlockJacobian(starts, columns, matrices), diagonal)
        pairs.append(coupled[0])
        blocks.append(coupled[1])
    yield
    cholesky = BlockCholesky(points, np.concatenate(pairs))
    if cholesky.bytes > _MOST_BYTES:
        return None
    yield from cholesky.factor(diagonal, np.concatenate(blocks))
    for batch in objective.batches:
        batch.fix_block_maps(unknowns)
    right = np.empty(points.shape)
    flat = right.reshape(-1)

    def solve(gradient: Array, out: Array) -> None:
        flat.fill(0)
        for batch in objective.batches:
            batch.to_blocks(gradient, flat)
        cholesky.solve(right, right)
        for batch in objective.batches:
            batch.from_blocks(flat, out)

    return solve
