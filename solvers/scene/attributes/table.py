"""The attributes of one body's particles."""

import json

import numpy as np

from ...core import memory
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.protocol import State
from .values import BODY_S_OWN, COLOR, PHYSICAL, Newborn, row_shape

_END, _SOURCE, _BIRTH = range(3)


class AttributeTable:
    """`columns` are (n,) or (n, k) float32, in the order in which the body stores its particles.

    Particles that were added together are a batch, and stay together in order of birth. So their sources and ages take
    no memory and no time for each particle. `clock` is the time that the body has been solved for, in s.
    """

    def __init__(self) -> None:
        self.columns: dict[str, Array] = {}
        self.clock, self.default_color = 0.0, np.ones(3)
        self._batches = np.zeros((0, 3))
        self._last_source = 0

    def __len__(self) -> int:
        return int(self._batches[-1, _END]) if len(self._batches) else 0

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def _default(self, name: str, shape: tuple[int, ...]) -> Array | float:
        """What a particle has if its source gave it none."""
        if name == COLOR:
            return np.append(self.default_color, 1)[: shape[0]]
        return BODY_S_OWN if name in PHYSICAL else 0.0

    def next_source(self) -> int:
        """A number that no source has yet, from 1."""
        self._last_source = max(self._last_source, int(self._batches[:, _SOURCE].max(initial=0))) + 1
        return self._last_source

    def check(self, values: dict[str, Array], owner: str) -> None:
        """Raise if these checked values do not fit the columns that there are."""
        for name, shape in zip(values, map(row_shape, values.values()), strict=True):
            if name in self.columns and (known := self.columns[name].shape[1:]) != shape:
                raise PliantError(
                    f"{owner}'s attribute {name!r} has values of shape {shape}, but earlier ones have {known}. "
                    "Give them all alike."
                )

    def declare(self, values: dict[str, Array], owner: str) -> None:
        """Make the columns that these checked values need."""
        self.check(values, owner)
        for name, shape in zip(values, map(row_shape, values.values()), strict=True):
            if name not in self.columns:
                memory.require(8 * len(self) * max(shape, default=1), owner, "Give it fewer attributes.")
                self.columns[name] = np.full((len(self), *shape), self._default(name, shape), np.float32)

    def append(self, count: int, newborn: Newborn | None, owner: str) -> None:
        source, values = newborn or (0, {})
        self.declare(values, owner)
        if count:
            for name, column in self.columns.items():
                rows = np.broadcast_to(
                    values.get(name, self._default(name, column.shape[1:])), (count, *column.shape[1:])
                )
                self.columns[name] = np.concatenate([column, rows], dtype=np.float32)
            self._batches = np.vstack([self._batches, (len(self) + count, source, self.clock)])

    def take(self, rows: Array) -> None:
        """Store these rows, in this order. If some are left out, call `renumber` too."""
        for name, column in self.columns.items():
            self.columns[name] = column.take(rows, axis=0)

    def renumber(self, survivors: Array) -> None:
        """`survivors` counts, for each particle in order of birth, those that are kept up to and including it."""
        ends = self._batches[:, _END] = survivors[self._batches[:, _END].astype(np.int64) - 1]
        self._batches = self._batches[np.diff(ends, prepend=0) > 0]

    def sources(self) -> Array:
        """(n,) int32, in order of birth."""
        return self._for_each(self._batches[:, _SOURCE].astype(np.int32))

    def ages(self) -> Array:
        """(n,) float32 in s, in order of birth."""
        return self._for_each(np.maximum(self.clock - self._batches[:, _BIRTH], 0).astype(np.float32))

    def _for_each(self, values: Array) -> Array:
        return np.repeat(values, np.diff(self._batches[:, _END], prepend=0).astype(np.int64))

    def state(self) -> State:
        """Names are values and not keys, so that they may be any text."""
        state = {f"column {k}": column.copy() for k, column in enumerate(self.columns.values())}
        if self.columns:
            state["names"] = np.frombuffer(json.dumps(list(self.columns)).encode(), np.uint8).copy()
        return state | {"batches": self._batches.copy(), "clock": np.array(self.clock)}

    def restore(self, state: State, count: int) -> None:
        """Attributes that the state lacks keep their names, since sources still give them, and get their defaults."""
        batches = state.get("batches", np.zeros((0, 3)))
        if batches.shape[1:] != (3,) or (np.diff(batches[:, _END], prepend=0) < 1).any():
            raise ValueError("The attributes' batches are out of order.")
        self._batches, self.clock = batches.astype(np.float64), float(state.get("clock", 0))
        if len(self) != count:  # As in a state of format 1.
            self._batches = np.array([(count, 0, self.clock)], np.float64)[:count]
        names = json.loads(state["names"].tobytes()) if "names" in state else []
        saved = {name: state[f"column {k}"].astype(np.float32) for k, name in enumerate(names)}
        if any(len(column) != count or column.ndim > 2 for column in saved.values()):
            raise ValueError("The attributes do not fit the particles.")
        for name in (name for name in self.columns if name not in saved):
            shape = self.columns[name].shape[1:]
            saved[name] = np.full((count, *shape), self._default(name, shape), np.float32)
        self.columns = saved
