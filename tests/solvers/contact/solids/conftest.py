"""Calls the narrow phase from Python."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from pliant.solvers.contact.solids import arrays
from pliant.solvers.contact.solids.narrow_phase import collide_solids, collide_with_collider, solid_bounds
from pliant.solvers.kernels.jit import lean_kernel


class Found(NamedTuple):
    on_a: np.ndarray
    on_b: np.ndarray
    normals: np.ndarray
    gaps: np.ndarray
    moves: np.ndarray
    end_gaps: np.ndarray
    keys: np.ndarray


@lean_kernel
def _collide(solids, a, b, colliders, span, margin, all_scratch):
    scratch = arrays.scratch_of(all_scratch, 0)
    if b.solid < 0:
        count = collide_with_collider(solids, a, colliders, -1 - b.solid, span, margin, scratch)
    else:
        count = collide_solids(solids, a, b, margin, scratch)
    return count, solid_bounds(solids, a)


def _floats(values):
    return tuple(np.ravel(values).astype(float).tolist())


def _place(solid, position=(0, 0, 0), rotation=None, move=(0, 0, 0), turn=(0, 0, 0)):
    rotation = np.eye(3) if rotation is None else rotation
    return arrays.Placement(solid, _floats(rotation), _floats(position), _floats(move), _floats(turn))


_scratch = arrays.new_scratch(1)


def _found(count):
    rows = _scratch.contacts[0, :count].copy()
    keys = _scratch.keys[0, :count].copy()
    on_a, on_b, normals, moves = (
        rows[:, start : start + 3] for start in (arrays.POINT_A, arrays.POINT_B, arrays.NORMAL, arrays.MOVE)
    )
    assert count <= arrays.MOST_CONTACTS and np.isfinite(rows).all() and len(set(keys.tolist())) == count
    return Found(on_a, on_b, normals, rows[:, arrays.GAP], moves, rows[:, arrays.END_GAP], keys)


def _pair(solids, a, b, margin):
    return _found(_collide(solids, a, b, solids.meshes, (0.0, 1.0), float(margin), _scratch)[0])


def _against(solids, a, colliders, margin, index=0, span=(0.0, 1.0)):
    return _found(_collide(solids, a, _place(-1 - index), colliders.packed, span, float(margin), _scratch)[0])


def _bounds(solids, a):
    return np.array(_collide(solids, a, a, solids.meshes, (0.0, 1.0), 0.0, _scratch)[1])


@pytest.fixture
def narrow():
    return SimpleNamespace(place=_place, pair=_pair, against=_against, bounds=_bounds)
