"""Each instance or loose part of an object as a rigid body of its own."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from bpy.types import Object

from .... import solvers
from ....solvers.core.checks import Array
from ....solvers.scene.body_group import BodyGroup
from ...scene import meshes
from ..common.body_settings import start_velocities
from ..pieces.pieces_role import PiecesRole
from .readings import Readings
from .rigid_role import RigidRole, body_values

if TYPE_CHECKING:
    from ....solvers.rigid.body import RigidBody


class RigidPieces(PiecesRole["RigidBody"], RigidRole):
    """Plays the part of a Rigid Body whose Bodies is not One."""

    key = "rigid_body"
    can_be_attached = keeps_shape = False

    @classmethod
    def follows_animation(cls, obj: Object) -> bool:
        return bool(cls.settings_of(obj).animated)

    def prepare(self) -> Iterator[None]:
        self.add(BodyGroup())
        self._at_start = np.array([piece.matrix for piece in self.pieces])
        self._in_links = np.empty_like(self._at_start)
        self._start_poses: dict[int, Array] = {}
        self._readings: tuple[list[int], Readings | None] = [], None
        self._was_animated = False
        if self.census.has_instances:
            self.outputs.append(self.new_output(self._columns, rigid=True))
        else:
            self._owners = np.empty(self.census.own_vertices, np.int64)
            for number, piece in enumerate(self.pieces):
                self._owners[piece.shape.rows] = number
            self.outputs.append(self.new_output(self._vertices))
        yield

    def make(self, number: int, velocity: Array, spin: Array) -> "RigidBody":
        from ....solvers.geometry.triangles import compact

        piece, options = self.pieces[number], self.settings_of(self.obj)
        stretch, pose = piece.placement()
        body = solvers.RigidBody(*compact(*piece.shape.model.stretched(stretch))[:2], density=options.density)
        body.pose = self._start_poses[number] = pose
        body.velocity = velocity + np.cross(spin, body.centre_of_mass)
        body.angular_velocity = spin + start_velocities(options, self.stage.scale)[1]
        self._in_links[number] = np.linalg.solve(body.link_poses()[0], piece.matrix)
        return body

    def direct(self, new: list[int]) -> None:
        settings, start = self.settings, self.start_frame()
        animated = self.switch(settings, "animated")
        is_free = not animated and (start is None or self.stage.frame > start)
        self.assign_to_all(body_values(settings) | {"active": is_free}, new)
        if animated and not self._was_animated and self.stage.frame > self.run.first_frame:
            for number in set(self.in_the_world()).difference(new):
                self.living[number].velocity = self.living[number].angular_velocity = np.zeros(3)
        for number in new if animated else ():  # Letting go gives them their instances' speed.
            body = self.living[number]
            body.velocity, body.angular_velocity = start_velocities(settings, self.stage.scale)
        self._was_animated = animated
        held = [] if is_free else [number for number in self.in_the_world() if not self.living[number].active]
        for number, matrix, deformed in self.animated_poses(held) if held else ():
            piece = self.pieces[number]
            now = meshes.rigid_part(matrix if deformed is None else matrix @ piece.shape.fit(deformed))
            self.living[number].move_to(
                now @ np.linalg.solve(meshes.rigid_part(piece.matrix), self._start_poses[number])
            )

    def _read(self) -> tuple[list[int], Readings | None]:
        """The numbers of the living, and the readings of their bodies if there are any."""
        numbers = list(self.living)
        if numbers != self._readings[0]:
            self._readings = numbers, Readings(self.run.world, list(self.living.values())) if numbers else None
        if (readings := self._readings[1]) is not None:
            readings.forget()
        return self._readings

    def totals_of_pieces(self) -> Array:
        numbers, readings = self._read()
        return np.zeros((0, 5, 3)) if readings is None else readings.totals[np.isin(numbers, self.present())]

    def _matrices(self) -> Array:
        """(n, 4, 4), of every piece."""
        matrices, (numbers, readings) = self._at_start.copy(), self._read()
        for number, matrix in self.early_poses():
            matrices[number] = matrix
        if readings is not None:
            matrices[numbers] = readings.poses[:, 0] @ self._in_links[numbers]
        return matrices

    def _columns(self) -> Array:
        return self._matrices()[:, :3].transpose(0, 2, 1).reshape(-1, 3)

    def _vertices(self) -> Array:
        matrices, local = self._matrices()[self._owners, :3], self.pieces[0].shape.source.positions
        return np.einsum("vij,vj->vi", matrices[:, :, :3], local) + matrices[:, :, 3]
