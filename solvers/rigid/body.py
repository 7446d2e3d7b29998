"""Free rigid bodies."""

import math
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..core import checks
from ..core.checks import Array
from ..core.errors import PliantError
from ..core.steps import Steps, finished
from ..scene.robot_description import Link, Shape, rigid_pose
from .inertia import MassProperties, solid_properties, unpack_inertials, weighing
from .model import MultibodyModel
from .multibody import Multibody

_MOST_SHARED_TRIANGLES = 100_000
_PRECISION = 2.0**-36  # of a mesh's extent


def _from_first_vertex(vertices: Array) -> Array:
    """Rounded, so that copies of a mesh in different places have the same bits, and can share work."""
    offsets = vertices - vertices[0]
    spacing = math.ldexp(_PRECISION, math.frexp(0.77 * np.abs(offsets).max())[1])  # Round sizes stay clear of a step.
    return np.rint(offsets / spacing) * spacing + 0.0


@lru_cache(maxsize=32)
def _shared_properties(vertices: bytes, triangles: bytes) -> MassProperties | None:
    return solid_properties(
        *(
            np.frombuffer(data, kind).reshape(-1, 3).copy()
            for data, kind in ((vertices, np.float64), (triangles, np.int32))
        )
    )


class RigidBody(Multibody):
    """A free solid that fills a mesh of (v, 3) `vertices` in m and (t, 3) `triangles`.

    Its `density` is uniform, in kg/m³, `friction` is Coulomb's coefficient, and `restitution` is the share of its speed
    that it bounces back with. It collides with that mesh, concave or not. A mesh of a sphere, a capsule or a cylinder
    collides as the round thing.
    """

    velocity_attributes = ("velocity", "angular_velocity")

    def __init__(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        density: float = 1000.0,
        friction: float = 0.5,
        restitution: float = 0.0,
    ) -> None:
        finished(self._building(vertices, triangles, density, friction=friction, restitution=restitution))

    @classmethod
    def building(cls, vertices: Array, triangles: Array, *, density: float) -> Steps[Self]:
        """The constructor, in steps."""
        body = cls.__new__(cls)
        yield from body._building(vertices, triangles, density)
        return body

    def _building(
        self, vertices: ArrayLike, triangles: ArrayLike, density: float, friction: float = 0.5, restitution: float = 0.0
    ) -> Steps[None]:
        vertices, triangles = checks.triangle_mesh(vertices, triangles, "RigidBody")
        density = checks.positive(density, "RigidBody's density")
        anchor, vertices = vertices[0], _from_first_vertex(vertices)
        if len(triangles) <= _MOST_SHARED_TRIANGLES:
            filled = _shared_properties(vertices.tobytes(), triangles.tobytes())
        else:
            filled = yield from weighing(vertices, triangles)
        if filled is None:
            raise PliantError("RigidBody's mesh encloses no volume. Give it thickness, or make it a collider.")
        link = Link(
            "body",
            shapes=[Shape(vertices - filled.centre, triangles)],
            mass=density * filled.mass,
            centre=np.zeros(3),
            inertia=density * filled.inertia,
        )
        self._centring = np.eye(4)
        self._centring[:3, 3] = anchor + filled.centre
        inertials = np.concatenate([[link.mass, 0, 0, 0], density * filled.inertia.ravel()])[None]
        model = MultibodyModel.of_one_link(link, inertials)
        super().__init__(model, self._centring, friction=friction, restitution=restitution)

    @property
    def pose(self) -> Array:
        """4 x 4, in m: takes the vertices that it was made from to where they are now. At first it is the identity.

        Assigning it moves the body at once, and leaves its velocity alone.
        """
        pose = self._configuration.poses[0].copy()
        pose[:3, 3] -= pose[:3, :3] @ self._centring[:3, 3]
        return pose

    @pose.setter
    def pose(self, pose: ArrayLike) -> None:
        self._stepper.set_positions(self._model.positions(rigid_pose(pose, f"{self.name}'s pose") @ self._centring))

    def move_to(self, pose: ArrayLike) -> None:
        """Have a body that is not `active` travel to a 4 x 4 `pose` in the next step, pushing what is in its way."""
        if self.active:
            raise PliantError(f"{self.name} moves by itself. Set active to False first, or assign its pose.")
        self._stepper.set_root_target(rigid_pose(pose, f"{self.name}'s pose") @ self._centring)

    @property
    def velocity(self) -> Array:
        """(3,) of the centre of mass, in m/s."""
        return self._stepper.memory.velocities[:3].copy()

    @velocity.setter
    def velocity(self, velocity: ArrayLike) -> None:
        self._stepper.memory.velocities[:3] = checks.vector(velocity, f"{self.name}'s velocity")

    @property
    def angular_velocity(self) -> Array:
        """(3,) in world axes, in rad/s."""
        return self._stepper.memory.velocities[3:].copy()

    @angular_velocity.setter
    def angular_velocity(self, velocity: ArrayLike) -> None:
        self._stepper.memory.velocities[3:] = checks.vector(velocity, f"{self.name}'s angular_velocity")

    @property
    def inertia(self) -> Array:
        """(3, 3) about the centre of mass, in world axes as it is turned now, in kg·m²."""
        rotation = self._configuration.poses[0, :3, :3]
        _, _, inertias = unpack_inertials(self._model.inertials)
        return rotation @ inertias[0] @ rotation.T
