"""Joins the thousands of small arrays in a checkpoint of many bodies, since an archive pays for each member."""

import json
import math

import numpy as np

from ...solvers.core.protocol import State

INDEX, DATA = "packed/index", "packed/data"
_MANY = 1000
_SMALL_BYTES = 16_384


def packed(state: State) -> State:
    """`state`, with its small arrays as the bytes `DATA`, and their names, types and shapes as the JSON `INDEX`."""
    if len(state) <= _MANY:
        return state
    arrays = {name: np.asarray(value) for name, value in state.items()}
    small = {
        name: array
        for name, array in arrays.items()
        if array.nbytes <= _SMALL_BYTES and array.dtype.kind in "biuf" and name.count("/") > 1
    }
    index = json.dumps([(name, array.dtype.str, array.shape) for name, array in small.items()]).encode()
    data = b"".join(array.tobytes() for array in small.values())
    rest = {name: array for name, array in arrays.items() if name not in small}
    return rest | {INDEX: np.frombuffer(index, np.uint8), DATA: np.frombuffer(data, np.uint8)}


def unpacked(arrays: State) -> State:
    """The state that `packed` was given."""
    state, offset = {name: array for name, array in arrays.items() if name not in (INDEX, DATA)}, 0
    for name, kind, shape in json.loads(arrays[INDEX].tobytes()) if INDEX in arrays else ():
        state[name] = np.frombuffer(arrays[DATA].data, kind, math.prod(shape), offset).reshape(shape).copy()
        offset += state[name].nbytes
    return state
