"""Collects the nodes and cells that a parser finds, and makes tets of them."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from ..core.checks import Array
from ..core.errors import PliantError
from ..core.limits import MAX_TETS, refuse_past
from ..geometry.tetmesh import TetMesh
from .cell_topology import TET, CellTopology, split_into_tets
from .scanner import COARSER, damaged

CellTypes = Mapping[int, tuple[CellTopology | None, int | None]]
"""A format's type codes, each with its topology (None below 3D) and its node count (None for any)."""


class FormatNotice(UserWarning):
    """The warning that a file was read, but something in it was changed or left out.

    `read_tets` issues one for each kind of change. Catch or silence it with Python's `warnings` module.
    """


def no_volume_cells() -> PliantError:
    return PliantError(
        "It has no volume cells. Mesh it in 3D and export the volume too, "
        "or import its surface as an ordinary mesh and make that a soft body."
    )


def cell_type(types: CellTypes, code: int) -> tuple[CellTopology | None, int | None]:
    if code not in types:
        raise PliantError(f"It has cells of type {code}, which Pliant does not read. Export first-order tets.")
    return types[code]


class Cells:
    """Cells name their nodes by tag. Tags are whole numbers in any order, with any gaps."""

    def __init__(self) -> None:
        self.notices: list[str] = []
        self._tags: list[Array] = []
        self._points: list[Array] = []
        self._blocks: dict[CellTopology, list[Array]] = {}
        self._higher_order = 0
        self._tet_count = 0

    def add_nodes(self, tags: Array, points: Array) -> None:
        self._tags.append(tags.astype(np.int64))
        self._points.append(points)

    def expect(self, topology: CellTopology | None, count: int) -> None:
        """Refuse `count` more cells if they would be too many, before they are read."""
        refuse_past(MAX_TETS, self._tet_count + (topology.tets * count if topology else 0), "tets", COARSER)

    def add(self, topology: CellTopology | None, nodes: Array) -> None:
        """(m, k) tags, corners first."""
        self.expect(topology, len(nodes))
        if topology and len(nodes):
            self._tet_count += topology.tets * len(nodes)
            self._higher_order += len(nodes) * (nodes.shape[1] > topology.corners)
            self._blocks.setdefault(topology, []).append(nodes[:, : topology.corners].astype(np.int64))

    def add_mixed(self, types: CellTypes, codes: Array, starts: Array, sizes: Array, nodes: Array) -> None:
        """Cell i is of type `codes[i]`, and has `sizes[i]` tags from `nodes[starts[i]]` on."""
        for code in np.unique(codes).tolist():
            topology, size = cell_type(types, code)
            rows = np.flatnonzero(codes == code)
            self.expect(topology, len(rows))
            corners = topology.corners if topology else 0
            if (sizes[rows] < corners).any() or (size is not None and (sizes[rows] != size).any()):
                raise damaged(f"A cell of type {code} has the wrong number of nodes")
            if topology:
                self._higher_order += int((sizes[rows] > corners).sum())
                self.add(topology, nodes[starts[rows, None] + np.arange(corners, dtype=np.int64)])

    def note_possible_truncation(self, sign: str) -> None:
        """For formats in which a truncated file can look like a whole one."""
        self.notices.append(f"{sign}, so it may be truncated. Check that the mesh is whole.")

    def tet_mesh(self) -> TetMesh:
        """With the nodes in the order that they came in. What had to be changed goes into `notices`."""
        if not self._blocks:
            raise no_volume_cells()
        if not any(map(len, self._tags)):
            raise damaged("It has cells but no nodes")
        tags, points = np.concatenate(self._tags), np.concatenate(self._points)
        usable = (np.abs(points) < 1e30).all(axis=1)
        if not usable.all():
            raise PliantError(f"Node {tags[~usable][0]} has a NaN or infinite coordinate. Mend it and export again.")

        blocks = {topology: np.concatenate(parts) for topology, parts in self._blocks.items()}
        tets = np.concatenate([split_into_tets(topology, _rows_of(cells, tags)) for topology, cells in blocks.items()])
        # Gmsh 2 writes a cell once for each physical group that it is in, which would multiply its mass.
        distinct = _without_repeats(tets)
        mesh = TetMesh(points, distinct)

        counts: Counter[str] = Counter()
        for topology, cells in blocks.items():
            counts[topology.plural] += len(cells) * (topology is not TET)
        changes = [(count, f"{plural} were split into tets.") for plural, count in counts.items()] + [
            (self._higher_order, "cells of second or higher order were reduced to their corners."),
            (len(tets) - len(distinct), "repeated tets were left out."),
            (len(distinct) - len(mesh.tets), "flat tets were left out."),
        ]
        self.notices += [f"{count:,} {change}" for count, change in changes if count]
        return mesh


def _rows_of(cells: Array, tags: Array) -> Array:
    order = np.argsort(tags, kind="stable")
    rising = tags[order]
    if (twice := rising[1:][rising[1:] == rising[:-1]]).size:
        raise damaged(f"It defines node {twice[0]} twice")
    gapless = int(rising[-1]) - int(rising[0]) == len(rising) - 1
    places = (cells - rising[0] if gapless else np.searchsorted(rising, cells)).clip(0, len(rising) - 1)
    if (unknown := cells[rising[places] != cells]).size:
        raise damaged(f"A cell uses node {unknown[0]}, which is not defined")
    return order[places]


def _without_repeats(tets: Array) -> Array:
    corners = np.sort(tets, axis=1)
    keys = corners[:, 0::2] << 32 | corners[:, 1::2]
    order = np.lexsort(keys.T)
    return np.delete(tets, order[1:][~np.diff(keys[order], axis=0).any(axis=1)], axis=0)
