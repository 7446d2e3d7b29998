"""What a body remembers of how still each of its blocks has been. `mpm.sleep` acts on it."""

import numpy as np

from ...core.checks import Array
from ...core.protocol import State
from ...geometry.block_table import number_blocks

# Columns of `RestRecord.contacts`: a place in the arena, a normal, a force in N/kg, and a collider's index.
PLACE, NORMAL, FORCE, COLLIDER, CONTACT = 0, 3, 6, 9, 10
_NEIGHBOURS = np.indices((3, 3, 3), np.int32).reshape(3, 27).T - np.int32(1)
_SAVED = ("keys", "quiet", "travel", "is_asleep", "contacts", "contact_blocks", "conditions")


class RestRecord:
    """For the B blocks at `keys`, which it outlives: it is carried over to the next layout by them.

    A block's `travel` is how many cells it has moved since it was last *stirred*, and `quiet` how many seconds ago that
    was. `contacts` are those that the sleeping blocks had as they fell asleep, and `conditions` are checksums of all
    else that they lay under.
    """

    def __init__(self, keys: Array) -> None:
        self.keys = keys
        self.quiet, self.travel, self.is_asleep = np.zeros(len(keys)), np.zeros(len(keys)), np.zeros(len(keys), bool)
        self.contacts, self.contact_blocks = np.zeros((0, CONTACT), np.float32), np.zeros(0, np.int64)
        self.conditions = np.zeros(0, np.int64)

    def places_in(self, keys: Array) -> Array:
        """(B,), where each of its blocks is among these distinct (k, 3) `keys`, or -1."""
        numbers = number_blocks(np.concatenate([keys, self.keys]), 0)[0][len(keys) :]
        return np.where(numbers < len(keys), numbers, -1).astype(np.int64)

    def stir_round(self, keys: Array) -> None:
        """Stir the blocks at and next to these (k, 3) keys."""
        near = number_blocks(keys.astype(np.int32), 0)[1][:, None] + _NEIGHBOURS
        self.quiet[self.places_in(number_blocks(np.ascontiguousarray(near.reshape(-1, 3)), 0)[1]) >= 0] = 0

    def carry_over(self, keys: Array, places: Array) -> None:
        """To new blocks, given `places_in` them. Those that are gone must be awake."""
        for name in ("quiet", "travel", "is_asleep"):
            old = getattr(self, name)
            setattr(self, name, new := np.zeros(len(keys), old.dtype))
            new[places[places >= 0]] = old[places >= 0]
        self.keys, self.contact_blocks = keys, places[self.contact_blocks]

    def state(self) -> State:
        return {name: getattr(self, name).copy() for name in _SAVED}

    @classmethod
    def restored(cls, state: State) -> "RestRecord":
        record = cls(state["keys"].astype(np.int32).reshape(-1, 3))
        for name in state.keys() & _SAVED[1:]:  # A settled state leaves out what is empty.
            setattr(record, name, np.array(state[name], getattr(record, name).dtype, order="C"))
        count, blocks = len(record.keys), record.contact_blocks
        fits = record.quiet.shape == record.travel.shape == record.is_asleep.shape == (count,)
        if not (fits and record.contacts.shape == (len(blocks), CONTACT) and ((blocks >= 0) & (blocks < count)).all()):
            raise ValueError("The record of rest does not fit its blocks.")
        return record
