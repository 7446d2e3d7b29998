import gc
import weakref
from typing import NamedTuple

import numba
import numpy as np
import pytest
from pliant.solvers.kernels.jit import kernel
from pliant.solvers.kernels.records import RecordType, blank, holds, lower_bound


class Inner(NamedTuple):
    flag: bool
    indices: np.ndarray


class Record(NamedTuple):
    scale: float
    inner: Inner
    values: np.ndarray


EXAMPLE = Record(0.0, Inner(False, blank(1, np.uint32)), blank(2))


def records():
    return [Record(2.0 + k, Inner(k != 1, np.array([k, 3], np.uint32)), np.ones((4 + k, 1 + k))) for k in range(3)]


def test_a_kernel_writes_through_the_table_into_each_record_s_own_arrays():
    kind, given = RecordType(EXAMPLE), records()
    load, held = kind.load, kind.table(given)

    @numba.njit(_nrt=False)
    def scale_rows(table):
        for row in range(len(table)):
            record = load(table, row)
            for index in record.inner.indices:
                for column in range(record.values.shape[1] if record.inner.flag else 0):
                    record.values[index, column] *= record.scale

    scale_rows(held.table)
    assert [each.values[:, -1].tolist() for each in given] == [[2, 1, 1, 2], [1] * 5, [1, 1, 4, 4, 1, 1]]
    assert held.each.tolist() == [0, 1, 2, 3] and held.whole.tolist() == [0, 3]


def test_the_arrays_live_as_long_as_the_table_and_no_longer():
    given = records()
    held, array = RecordType(EXAMPLE).table(given), weakref.ref(given[0].values)
    given.clear()
    gc.collect()
    assert array() is not None
    del held
    gc.collect()
    assert array() is None


@pytest.mark.parametrize("earlier", [0, 3])
@pytest.mark.parametrize(
    "change",
    [
        {"values": blank(2, np.float32)},
        {"values": blank(1)},
        {"values": np.ones((3, 4)).T},
        {"values": np.ones((3, 4))[:, ::2]},
        {"scale": 1},
        {"inner": Inner(False, blank(1, np.int32))},
    ],
)
def test_a_record_of_other_types_is_refused_whatever_came_before(earlier, change):
    kind = RecordType(EXAMPLE)
    kind.table(records()[:earlier])
    with pytest.raises(TypeError, match="is not one of"):
        kind.table([*records()[:earlier], EXAMPLE._replace(**change)])


@kernel
def _search(keys, triples, key, low):
    return lower_bound(keys, key, low), lower_bound(triples, (key // 16, key // 4 % 4, key % 4), low), holds(keys, key)


@pytest.mark.parametrize("count", [0, 1, 40])
def test_sorted_keys_and_triples_are_searched_as_numpy_does(count):
    keys = np.sort(np.random.default_rng(count).integers(0, 64, count, np.int64))
    triples = np.column_stack([keys // 16, keys // 4 % 4, keys % 4]).astype(np.int32)
    for key in range(65):
        for low in (0, count // 2):
            place = max(np.searchsorted(keys, key), low)
            assert _search(keys, triples, key, low) == (place, place, key in keys)
