"""A body's settled state, kept on its object in the .blend.

Only the arrays that settling changed are kept, so that later changes to pins, forces and materials still count.
"""

import hashlib
import io
import zipfile

import numpy as np
from bpy.types import Object

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.protocol import Body, State, nest, unnest
from ....solvers.scene.attributes.carrier import AttributeCarrier
from ...core.rna import props
from ...core.role import Role

VERSION = 1
_STORE = "state"


def state_of(role: Role, bodies: list[Body]) -> State:
    state = nest("role", role.state())
    for index, body in enumerate(bodies):
        state |= nest(str(index), body.state())
    return state


def signature(role: Role, bodies: list[Body]) -> Array:
    """Numbers that differ if the object was moved or reshaped, or got another resolution or other attributes."""
    numbers = list(role.stage.matrix(role.obj).ravel())
    for body in bodies:
        points = body.solved_points()
        numbers += [len(points), *(np.r_[points.min(axis=0), points.max(axis=0)] if len(points) else ())]
        if isinstance(body, AttributeCarrier) and len(points):
            for values in map(body.attribute, body.attribute_names):
                numbers += [*np.ravel(values.mean(axis=0)), *np.ravel(values.std(axis=0))]
    return np.array(numbers, np.float64)


def swap_velocities(body: Body, wanted: dict[str, Array] | None = None) -> dict[str, Array]:
    """Give a body these velocities, or stop it. Returns those it had."""
    previous = {name: np.array(getattr(body, name)) for name in body.velocity_attributes}
    for name, value in previous.items():
        fits = wanted is not None and wanted[name].shape == value.shape
        setattr(body, name, wanted[name] if wanted and fits else np.zeros_like(value))
    return previous


def store(obj: Object, before: State, after: State, numbers: Array) -> None:
    changes = {name: value for name, value in after.items() if not np.array_equal(value, before.get(name, ()))}
    changes = {
        name: value for name, value in changes.items() if not name.endswith("attributes/clock")
    }  # Age starts at 0.
    arrays = nest("changes", changes) | {"version": np.array(VERSION, np.int64), "landmarks": numbers}
    file = io.BytesIO()
    np.savez(file, **arrays)
    props(obj).shot[_STORE] = file.getvalue()
    props(obj).shot.settled = hashlib.sha256(file.getvalue()).hexdigest()[:16]


def clear(obj: Object) -> None:
    props(obj).shot.settled = ""
    props(obj).shot.pop(_STORE, None)


def apply(role: Role, bodies: list[Body], numbers: Array) -> None:
    """Put newly built bodies, whose `signature` is `numbers`, in their settled state. If it no longer fits, say so.

    They keep their start velocities.
    """
    fresh = state_of(role, bodies)
    start_velocities = [swap_velocities(body) for body in bodies]
    try:
        with np.load(io.BytesIO(props(role.obj).shot[_STORE]), allow_pickle=False) as file:
            stored = dict(file)
        if stored["version"] != VERSION or not np.allclose(stored["landmarks"], numbers, rtol=1e-6, atol=1e-6):
            raise ValueError("Settled in another place, or by another Pliant")
        _restore(role, bodies, fresh | unnest("changes", stored))
    except (KeyError, TypeError, ValueError, OSError, EOFError, zipfile.BadZipFile, PliantError):
        _restore(role, bodies, fresh)
        role.run.world.notices.append(
            f'"{role.ref.name}" has changed since it was settled, so it starts from its own shape. Settle it again.'
        )
    for body, velocities in zip(bodies, start_velocities, strict=True):
        swap_velocities(body, velocities)


def _restore(role: Role, bodies: list[Body], state: State) -> None:
    for index, body in enumerate(bodies):
        body.restore(unnest(str(index), state))
    role.restore(unnest("role", state))
