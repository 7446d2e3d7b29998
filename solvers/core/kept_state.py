"""A state that is kept for long and seldom read, such as a thing's start. A large one waits on disk."""

import tempfile
import weakref
from contextlib import suppress

import numpy as np

from .protocol import State

_MOST_BYTES_IN_MEMORY = 64e6


class KeptState:
    def __init__(self, state: State) -> None:
        self._names = list(state)
        self._state: State | None = state
        if sum(np.asarray(array).nbytes for array in state.values()) > _MOST_BYTES_IN_MEMORY:
            with suppress(OSError):  # With no room on the disk, it stays in memory.
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                try:
                    for array in state.values():
                        np.lib.format.write_array(self._file, np.asarray(array), allow_pickle=False)
                    self._file.flush()
                except OSError:
                    self._file.close()
                    raise
                self._state = None

    def read(self) -> State:
        if self._state is not None:
            return self._state
        self._file.seek(0)
        return {name: np.lib.format.read_array(self._file, allow_pickle=False) for name in self._names}
