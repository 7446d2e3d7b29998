"""Mean times to assemble, factor and solve a soft cube's Hessian, against SciPy's SuperLU."""

import numpy as np
from harness import figure, mean_seconds, run_and_exit, speedup
from pliant import solvers as ps
from pliant.solvers.fem.tets.elements import NO_BLOCKS, Elements
from pliant.solvers.fem.tets.hessians import TetHessian
from pliant.solvers.fem.tets.models import law_of
from pliant.solvers.geometry.primitives import tet_box
from pliant.solvers.implicit.term import padded
from pliant.solvers.linalg.block_cholesky import BlockCholesky
from pliant.solvers.linalg.point_matrix import SparsityPattern
from scipy import sparse
from scipy.sparse.linalg import splu


def warm_seconds(work, runs=5):
    work()
    return mean_seconds(lambda: work, runs)


def cube(cells):
    mesh = tet_box((0, 0, 0), (1, 1, 1), (cells,) * 3)
    count, law = len(mesh.points), law_of(ps.Elastic(1e6, 0.3, 1000))
    points = mesh.points + np.random.default_rng(0).normal(size=(count, 3)) * 0.03 / cells
    tets = Elements(mesh, SparsityPattern(mesh.tets, count), np.arange(count)).arrays
    hessian, positions = TetHessian(tets.corners), padded(points)
    diagonal, blocks = np.empty((count, 3, 3)), np.empty((len(hessian.pairs), 3, 3))
    seconds = warm_seconds(lambda: hessian.fill(positions, tets, law, NO_BLOCKS, diagonal, blocks))
    figure(f"{count:,} nodes, the Hessian of a tet", 1e9 * seconds / len(mesh.tets), "ns")
    diagonal += 1e3 * np.eye(3)

    def factored():
        cholesky = BlockCholesky(points, hessian.pairs)
        for _ in cholesky.factor(diagonal, blocks):
            pass
        return cholesky

    def superlu():
        return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    row_starts = np.searchsorted(hessian.pairs[:, 0], np.arange(count + 1))
    upper = sparse.bsr_matrix((blocks, hessian.pairs[:, 1], row_starts), shape=(3 * count, 3 * count))
    matrix = (upper + upper.T + sparse.block_diag(diagonal)).tocsc()
    speedup(f"{count:,} nodes, ordering and factoring", warm_seconds(factored), warm_seconds(superlu, 1))
    ours, theirs, out = factored(), superlu(), np.empty_like(points)
    solves = warm_seconds(lambda: ours.solve(points, out)), warm_seconds(lambda: theirs.solve(points.ravel()))
    speedup(f"{count:,} nodes, a solve", *solves)
    assert np.allclose(out.ravel(), theirs.solve(points.ravel()), rtol=1e-3)


def main():
    for cells in (10, 16):
        cube(cells)


if __name__ == "__main__":
    run_and_exit(main)
