"""One run of a scene: its world, stepped a frame at a time. Bakes, scripts and live play all drive this."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from bpy.types import Object, Scene

from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ...solvers.core.protocol import Body, State, nest, unnest
from ...solvers.core.world import World
from ...solvers.scene.materials import Elastic
from ..core import modifier_stack, preferences, registry, units
from ..core.references import Ref
from ..core.rna import props
from ..core.role import Part, Role
from ..outputs.base import Output
from ..scene import inspection
from ..scene.stage import Stage
from ..scene.subframes import Subframes
from . import compiling

Kind = TypeVar("Kind", bound=Part)


class Run:
    """Drive `starting` to its end, then `stepping` for each frame, and `close` it whatever happens.

    It neither writes a cache (`Recording` does) nor stops at the scene's last frame. With `live`, the user's edits are
    seen as it goes. Making one checks the scene, and changes nothing.
    """

    def __init__(self, scene: Scene, *, live: bool = False) -> None:
        problems = inspection.problems(scene)
        for problem in problems:
            if problem.blocking:
                raise PliantError(problem.message)
        members = registry.participants(scene)
        if not any(role.takes_results for _, role in members):
            if any(props(obj).frozen for obj, _ in members):
                raise PliantError(f'Every body of "{scene.name}" is frozen. Unfreeze one, or add another.')
            raise PliantError(f'"{scene.name}" has nothing to simulate. Select a mesh and make it a Soft Body.')
        self._scene = Ref(scene)
        self.first_frame: int = scene.frame_start
        self.frame = self.first_frame
        self.frame_seconds = units.frame_seconds(scene)
        self.status = "Starting"
        self.stage = Stage(scene, live=live)
        self.world = World(dt=self.frame_seconds)
        self.world.notices += [problem.message for problem in problems]
        self.roles = [role(self, obj) for obj, role in members]
        self.features = [feature(self) for feature in registry.features()]
        self.parts: list[Part] = [*self.roles, *self.features]
        self._subframes = Subframes(self.stage, self.world, scene)
        self._gravity_unit = 1.0
        self._gravity: Array | None = None

    @property
    def scene(self) -> Scene:
        return self._scene.get()

    @property
    def outputs(self) -> list[Output]:
        return [output for part in self.parts for output in part.outputs]

    def parts_of(self, kind: type[Kind]) -> list[Kind]:
        return [part for part in self.parts if isinstance(part, kind)]

    def role_for(self, obj: Object | str) -> Role:
        """The object's role in this run. Raises PliantError if it has none."""
        for role in self.roles:
            if role.ref.find() == obj:
                return role
        raise PliantError(f'"{getattr(obj, "name", obj)}" is not in this run. Give it a role, then start again.')

    def material(self, role: Role, material: Elastic) -> Elastic:
        """`material`, as every feature has amended it for the role."""
        for feature in self.features:
            material = feature.amend_material(role, material)
        return material

    def starting(self, state: Mapping[str, Array] | None = None) -> Iterator[None]:
        """Build the world at the first frame, or as it was when `state` was taken."""
        self.status = compiling.STATUS
        yield from compiling.waiting(compiling.needs(self.scene))
        preferences.limit_threads()
        self.status = "Building"
        yield
        self.stage.add_objects(role.obj for role in self.roles)
        for kind, objects in registry.objects_by_role(self.scene).items():
            yield from kind.suit_together(self.stage, objects) or ()
        self._gravity_unit = units.gravity_unit(self.stage.scene)
        yield from self._call_hook("build")
        yield from self._call_hook("link")
        self._read_inputs(self.first_frame)
        if state is None:
            self.status = "Settling"
            yield from self._call_hook("settle")
        else:
            self.restore(state)
        self.status = "Simulating"

    def stepping(self, *, frames: int = 1) -> Iterator[None]:
        """One step, yielding between substeps and solver iterations. With `frames` 0 the animation stands still."""
        self._read_inputs(self.frame + frames)
        yield from self._subframes.refining(self.frame)
        yield from self.world.stepping()
        self.frame += frames
        for part in self.parts:
            with _named_errors(part):
                part.stepped()

    def show(self) -> None:
        """Put the present frame in the viewport, with no cache, until `close`."""
        for output in self.outputs:
            output.preview(self.stage.scale)

    def state(self) -> State:
        """A checkpoint of the world and of every role and feature. Between frames only."""
        state = {"frame": np.array(self.frame)} | nest("world", self.world.state())
        for index, part in enumerate(self.parts):
            state |= nest(f"part{index}", part.state())
        return state

    def restore(self, state: Mapping[str, Array]) -> None:
        """Go on from a checkpoint that `state` gave, in a run of the same scene."""
        arrays = dict(state)
        self.frame = int(arrays["frame"])
        self._read_inputs(self.frame)
        try:
            self.world.restore(unnest("world", arrays))
        except PliantError as error:
            raise PliantError(
                f'"{self.scene.name}" cannot resume, as happens when a script had added to the bake. Bake it afresh. '
                f"({error})"
            ) from error
        for index, part in enumerate(self.parts):
            part.restore(unnest(f"part{index}", arrays))

    def close(self) -> None:
        for part in self.parts:
            part.close()
        for output in self.outputs:
            if (obj := output.target.find()) is not None:
                modifier_stack.remove(obj, modifier_stack.PREVIEW)
        self.stage.close()

    def _call_hook(self, hook: str) -> Iterator[None]:
        for part in self.parts:
            with _named_errors(part):
                yield from getattr(part, hook)() or ()
            yield

    def _read_inputs(self, frame: int) -> None:
        """Hand the engine the gravity and the animated inputs of a frame."""
        self.stage.set_frame(frame)
        gravity = units.gravity(self.stage.scene, self._gravity_unit)
        if self._gravity is None or (gravity != self._gravity).any():
            self.world.gravity = self._gravity = gravity
        for part in self.parts:
            with _named_errors(part):
                part.update()


def bodies_of(role: Role) -> list[Body]:
    """A role's own body, and those that come with it, such as a robot's skin."""
    things = [role.body, *role.body.companions()] if role.is_simulated() and role.body is not None else []
    return [thing for thing in things if isinstance(thing, Body)]


@contextmanager
def _named_errors(part: Part) -> Iterator[None]:
    """Put the object's name before the engine's errors, since the engine knows no objects."""
    try:
        yield
    except PliantError as error:
        if not isinstance(part, Role) or f'"{part.ref.name}"' in str(error):
            raise
        raise PliantError(f'"{part.ref.name}": {error}') from error
