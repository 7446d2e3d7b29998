"""What the soft and the rigid role share when each piece of their object is a body."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.protocol import Solid, State
from ....solvers.scene.body_group import BodyGroup
from ...core import hierarchy, registry
from ...core.rna import props
from ...core.role import Diagnostic, Role
from ...outputs.deformation import Deformation
from ...scene import inspection, instancing, meshes
from ..common import solids
from ..common.body_settings import start_velocities
from ..common.collision_groups import CollisionGroups
from . import census, numbering
from .instanced import Instanced
from .piece import Piece
from .setting import LOOSE_PARTS

BodyT = TypeVar("BodyT", bound=Solid)
_FEW = 16


class PiecesRole(Role, Generic[BodyT]):
    """A piece is made at the frame where it starts, and is in the world for the steps from there until it is gone.

    Which pieces those are depends on the frame alone, so a resumed run has the same ones in the same order.
    """

    realizes_instances = False
    to_save_memory = "Use fewer or simpler pieces."
    body: BodyGroup
    living: dict[int, BodyT]
    """The bodies that there are now, by the numbers of their `pieces`."""

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from solids.has_faces(obj)
        if cls.settings_of(obj).bodies == LOOSE_PARTS and not instancing.sources(obj):
            yield from inspection.render_topology(obj, scene)
        start, way_out = f'"{obj.name}" is many bodies, so', "Set its Bodies to One, or"
        if props(obj).attachment.to:
            yield Diagnostic(f"{start} it cannot be attached. {way_out} clear its Attach To.")
        for other in hierarchy.remembered(("hangers", scene), lambda: _hangers(scene)).get(obj, []):
            yield Diagnostic(f'{start} "{other.name}" cannot hang on it. {way_out} choose another body for that.')

    def prepare(self) -> Iterator[None]:
        """Make what the pieces share, and add the group and the outputs."""
        raise NotImplementedError

    def make(self, number: int, velocity: Array, spin: Array) -> BodyT:
        """The body of a piece. Its material moves at `velocity` at the origin of the world, and turns at `spin`."""
        raise NotImplementedError

    def direct(self, new: list[int]) -> None:
        """`update` for the bodies that are in the world, of which these have just joined it."""
        raise NotImplementedError

    def build(self) -> Iterator[None]:
        self.census = yield from census.taking(self.stage, self.obj)
        self.pieces, self.living, self._made = list(self.census.pieces), {}, 0
        self._waiting: list[int] = []
        self._joined: list[int] = []
        self._early = self._early_poses()
        self.run.world.notices += self.census.notices
        yield from self.prepare()
        yield from self._making(self.run.first_frame)
        for number in self._waiting:
            self.run.world.add(self.living[number])
        self._joined, self._waiting = self._waiting, []

    def link(self) -> None:
        self._roles = self.run.parts_of(PiecesRole)
        self._leads = self._roles[0] is self
        self._read_filter()

    def new_output(self, positions: Callable[[], Array], *, rigid: bool = False) -> Deformation:
        """If there are no instances, the object's own mesh is moved, and `positions` are those of its vertices."""
        if not self.census.has_instances:
            return Deformation(self.obj, positions)
        return Instanced(self.obj, positions, self.census, lambda: self.run.frame, rigid=rigid)

    def expect(self, frame: int) -> Iterator[None]:
        """A few bodies are left to `update`, which spares evaluating the frame twice."""
        if (crowd := self._made + _FEW) < len(self.pieces) and self.pieces[crowd].start <= frame:
            self.stage.set_frame(frame)
            yield from self._making(frame)

    def update(self) -> None:
        if self._leads:
            arrivals = [(role.pieces[number].start, role, number) for role in self._roles for number in role._arrive()]
            for _, role, number in sorted(arrivals, key=lambda arrival: arrival[0]):
                self.run.world.add(role.living[number])
        joined, self._joined = self._joined, []
        self.direct([number for number in joined if number in self.living])
        if self.stage.is_live:
            self._read_filter()
            self._note_late_instances()

    def _arrive(self) -> list[int]:
        """Make and drop bodies for the stage's frame, and return those that join the world for the step to it."""
        frame, before = self.stage.frame, len(self.living)
        for number in [number for number in self.living if self.pieces[number].gone < frame]:
            if (body := self.living.pop(number)).is_in_a_world:
                self.run.world.remove(body)
        if len(self.living) != before:
            self.body.bodies = list(self.living.values())
        for _ in self._making(frame):
            pass
        waiting = [number for number in self._waiting if number in self.living]
        joining = [number for number in waiting if self.pieces[number].start < frame]
        self._joined, self._waiting = self._joined + joining, waiting[len(joining) :]
        return joining

    def _making(self, frame: int) -> Iterator[None]:
        while self._made < len(self.pieces) and self.pieces[self._made].start <= frame:
            number, self._made = self._made, self._made + 1
            if self.pieces[number].gone >= frame:
                piece = self.pieces[number] = self._as_edited(self.pieces[number])
                body = self.living[number] = self.make(number, *self._start_motion(piece))
                body.name, body.group = f'"{self.ref.name}" (one piece)', self.body
                self.body.bodies.append(body)
                self._waiting.append(number)
                yield

    def _as_edited(self, piece: Piece) -> Piece:
        """In a live run, the user may have moved the object since the census."""
        if not self.stage.is_live or piece.start != self.stage.frame:
            return piece
        now, then = self.stage.matrix(self.obj), self.census.matrices[piece.start]
        if np.array_equal(now, then):
            return piece
        move = meshes.rigid_part(now) @ np.linalg.inv(meshes.rigid_part(then))
        turn = move[:3, :3]
        return replace(piece, matrix=move @ piece.matrix, velocity=turn @ piece.velocity, spin=turn @ piece.spin)

    def _start_motion(self, piece: Piece) -> tuple[Array, Array]:
        """As `make` takes it, without Start Spin. One that waits takes its animation's speed when it is let go."""
        velocity = start_velocities(self.settings_of(self.obj), self.stage.scale)[0]
        if (start := self.start_frame()) is not None and piece.start < start:
            return velocity, np.zeros(3)
        return velocity + piece.velocity - np.cross(piece.spin, piece.matrix[:3, 3]), piece.spin

    def assign_to_all(self, values: Mapping[str, object], new: list[int]) -> None:
        """Set attributes of the `new` bodies, and of the others only on a change, so that a script's changes stay."""
        for name, value in values.items():
            for number in self.living if self.changed(name, value) else new:
                setattr(self.living[number], name, value)

    def in_the_world(self) -> list[int]:
        return [number for number, body in self.living.items() if body.is_in_a_world]

    def present(self) -> list[int]:
        """The bodies that are seen at the run's frame."""
        return [number for number in self.living if self.pieces[number].gone > self.run.frame]

    def _early_poses(self) -> dict[int, list[tuple[int, Array]]]:
        """By frame, the matrices of pieces that grow, and of those that come next, for motion blur to start from."""
        found: dict[int, list[tuple[int, Array]]] = {}
        for number, piece in enumerate(self.pieces):
            before = (piece.growing[0] if piece.growing else piece.matrix).copy()
            if not piece.growing:
                velocity, spin = self._start_motion(piece)
                before[:3, 3] -= self.run.frame_seconds * (velocity + np.cross(spin, before[:3, 3]))
            for frame, matrix in enumerate([before, *piece.growing], piece.shown - 1):
                found.setdefault(frame, []).append((number, matrix))
        return found

    def early_poses(self) -> list[tuple[int, Array]]:
        """The numbers and the matrices, at the run's frame, of pieces that have a place but no body yet."""
        return self._early.get(self.run.frame, [])

    def animated_poses(self, numbers: list[int]) -> Iterator[tuple[int, Array, Array | None]]:
        """For those that the object shows at the stage's time: the number, the matrix, and any deformed vertices.

        The vertices are (v, 3) in the shape's space.
        """
        parts = self.stage.parts(self.obj)
        own, instances = self.census.own_mesh, numbering.keyed(part for part in parts if part.id)
        points = parts[0].shape.points if own and parts and not parts[0].id else np.zeros((0, 3))
        is_deformed = own is not None and not np.array_equal(points, own.positions)
        for number in numbers:
            piece = self.pieces[number]
            if (key := piece.key_at(self.stage.frame)) in instances and piece.gone > self.stage.frame:
                yield number, instances[key].matrix, None
            elif piece.key is None and len(points) == len(piece.shape.source.positions):
                yield number, parts[0].matrix, points[piece.shape.rows].astype(np.float64) if is_deformed else None

    def _read_filter(self) -> None:
        groups = CollisionGroups(self.run.scene)
        own = groups.filter(groups.group(self.obj))
        self.assign_changed(self.body, {"touches_itself": own.allows(own)})

    def _note_late_instances(self) -> None:
        last, world = self.census.last_frame, self.run.world
        if self.stage.frame > last and self.census.has_instances:
            ids = sorted(hash(each.id) for each in self.stage.instances(self.obj))
            if self.changed("instances", ids) and self.stage.frame > last + 1:
                sequel = f": pieces come and go only up to the scene's last frame, {last}. Raise that."
                world.notify(f'The instances of "{self.ref.name}" were not followed', world.time, sequel)

    def totals(self) -> Array:
        """Of all the pieces that are there."""
        rows = self.totals_of_pieces()
        total, masses = rows.sum(axis=0), rows[:, 0, 1]
        total[0, 0] = self.run.world.time
        total[2] = masses @ rows[:, 2] / masses.sum() if len(rows) else np.nan
        return total

    def totals_of_pieces(self) -> Array:
        """(k, 5, 3) for those that are `present`."""
        return np.array([self.totals_of(self.living[number]) for number in self.present()]).reshape(-1, 5, 3)

    def state(self) -> State:
        return {"births": np.array(sorted(piece.shown for piece in self.pieces), np.int64)}

    def check_resume(self, state: State) -> None:
        if not np.array_equal(births := state.get("births", ()), self.state()["births"]):
            raise PliantError(
                f'"{self.ref.name}" has {len(self.pieces):,} pieces in the frame range, and had {len(births):,} when '
                "it was baked, so the bake cannot resume. Bake it afresh."
            )


def _hangers(scene: Scene) -> dict[Object, list[Object]]:
    """By object, those that are attached to it or that are its skins."""
    found: dict[Object, list[Object]] = {}
    for obj, role in registry.participants(scene):
        held = props(obj).attachment.to if role.can_be_attached else role.carrier(obj)
        if held is not None:
            found.setdefault(held, []).append(obj)
    return found
