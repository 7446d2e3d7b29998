"""What the solver remembers from one substep to the next, as plain arrays."""

import numpy as np

from ...core.checks import Array
from ...core.protocol import State
from .broad_phase import with_room
from .ensemble import offsets
from .layout import Layout
from .records import CONTACT, PAIR, Pairs

_OF_BODIES = (
    "role",
    "still_time",
    "still_speed",
    "still_drift",
    "fingerprint",
    "pose_fingerprint",
    "is_edited",
    "is_placed",
)
_OF_PAIRS = (
    "first",
    "second",
    "count",
    "allowance",
    "depth",
    "is_unmeasured",
    "is_ignored",
    "is_reported",
    "is_behind",
)
_OF_CONTACTS = ("key", "normal", "first_arm", "force")


def no_pairs() -> Pairs:
    return Pairs(np.zeros(0, PAIR), np.zeros(0, CONTACT))


def contact_rows(pairs: Array) -> Array:
    """Where the contacts of each pair in turn are."""
    counts = pairs["count"]
    return np.repeat(pairs["start"] - offsets(counts)[:-1], counts) + np.arange(counts.sum(), dtype=np.int64)


def remembered(layout: Layout, found: Pairs) -> State:
    pairs, bodies = found.pairs, layout.pool.bodies
    rows = contact_rows(pairs)
    state = {"shape_counts": bodies["shape_end"] - bodies["shape"]}
    state |= {f"bodies/{name}": bodies[name].copy() for name in _OF_BODIES}
    state |= {f"pairs/{name}": pairs[name].copy() for name in _OF_PAIRS}
    return state | {f"contacts/{name}": found.contacts[name][rows] for name in _OF_CONTACTS}


def recall(layout: Layout, state: State, successors: Array) -> Pairs:
    """Put a state into a layout, in which its body k has the index `successors[k]`, or -1 if it is gone."""
    bodies, stays = layout.pool.bodies, successors >= 0
    for name in _OF_BODIES:
        bodies[name][successors[stays]] = state[f"bodies/{name}"][stays]
    pairs, contacts = np.zeros(len(state["pairs/count"]), PAIR), np.zeros(len(state["contacts/key"]), CONTACT)
    for name in _OF_PAIRS:
        pairs[name] = state.get(f"pairs/{name}", 0)
    for name in _OF_CONTACTS:
        contacts[name] = state[f"contacts/{name}"]
    pairs["start"], pairs["room"] = offsets(pairs["count"])[:-1], pairs["count"]

    counts = state["shape_counts"]
    owners = np.repeat(successors, counts)
    shapes = bodies["shape"][owners] + np.arange(len(owners), dtype=np.int64) - np.repeat(offsets(counts)[:-1], counts)
    sides = np.stack([owners[pairs["first"]], owners[pairs["second"]]])
    pairs["first"], pairs["second"] = shapes[pairs["first"]], shapes[pairs["second"]]
    kept = (sides >= 0).all(axis=0) & (pairs["first"] < pairs["second"])
    bereft = sides[:, ~kept]
    bodies["is_edited"][bereft[bereft >= 0]] = True
    pairs = pairs[kept]
    return with_room(pairs[np.lexsort((pairs["second"], pairs["first"]))], contacts)
