"""References to objects and scenes that are safe to keep."""

from typing import Generic, TypeVar

import bpy
from bpy.types import ID, Scene

from ...solvers.core.errors import PliantError

Block = TypeVar("Block", bound=ID)

_epoch = 0
"""Counts the undo steps and file loads, across which no Python reference to a data-block may be used."""


class Ref(Generic[Block]):
    """Finds its data-block again by `session_uid` after an undo or a file load. Looking one up scans the file."""

    def __init__(self, block: Block) -> None:
        self.name: str = block.name
        self._uid = block.session_uid
        self._collection = "scenes" if isinstance(block, Scene) else "objects"
        self._block: Block | None = block.original  # type: ignore[assignment]
        self._epoch = _epoch

    def find(self) -> Block | None:
        """The data-block, or None if it is gone."""
        if self._block is not None and self._epoch == _epoch:
            try:
                self.name = self._block.name
                return self._block
            except ReferenceError:  # Blender invalidates the Python object of a data-block that it frees.
                pass
        blocks = getattr(bpy.data, self._collection)
        block = blocks.get(self.name)
        if block is None or block.session_uid != self._uid:
            block = next((block for block in blocks if block.session_uid == self._uid), None)
        if block is not None:
            self.name = block.name
        self._block, self._epoch = block, _epoch
        return block

    def get(self) -> Block:
        """The data-block. Raises PliantError if it is gone."""
        block = self.find()
        if block is None:
            raise PliantError(f'"{self.name}" was deleted while it was being simulated. Bake again.')
        return block


def _next_epoch(*_: object) -> None:
    global _epoch
    _epoch += 1


HANDLERS = dict.fromkeys(("load_post", "undo_post", "redo_post"), _next_epoch)
