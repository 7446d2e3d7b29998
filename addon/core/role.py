"""What a run is made of: a `Role` for each simulated object, and scene-wide `Feature`s."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

import numpy as np
from bpy.types import Object, PropertyGroup, Scene, bpy_struct

from ...solvers.core.checks import Array
from ...solvers.core.protocol import Solid, State, Thing
from . import modifier_stack, rna
from .references import Ref
from .rna import props

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

    from ...solvers.scene.materials import Elastic
    from ..outputs.base import Output, Slot
    from ..run.run import Run
    from ..scene.stage import Stage

ThingT = TypeVar("ThingT", bound=Thing)
Work = Iterator[None] | None
"""A hook that takes long is a generator, and yields to keep the window alive."""
SURFACE_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META"})
_SCALARS = (float, int, str)


class Phase(Enum):
    """A state of matter. GRANULAR is particles that flow: snow, sand and goo."""

    SOLID = auto()
    GRANULAR = auto()
    LIQUID = auto()
    GAS = auto()


@dataclass(frozen=True)
class Diagnostic:
    """Something to tell the user before a bake. `fix`, if there is one, gets a button."""

    message: str
    blocking: bool = True
    fix: Callable[[], object] | None = None


class MemoryNeed(NamedTuple):
    """In bytes: what a bake is `sure` to take at its peak, and the most `growth` that may come on top."""

    sure: float
    growth: float = 0.0


class Reading(NamedTuple):
    """A column of the CSV export, in the rows of a soft body, a rigid body or a robot. A vector takes three."""

    body: Thing
    quantity: str  # such as "pressure"
    value: float | Array  # in SI units; a number or (3,)
    of: str = ""  # the user's name for what is measured, such as a cavity's; the heading is then "pressure:Chamber"


class Part:
    """A run calls, on all roles and then on all features: build, link, update and settle once; then for each frame
    expect, update, the world's step, and stepped; and at last close.
    """

    key: ClassVar[str]
    """Names its settings. It is saved in .blend files, so it never changes."""

    def __init__(self, run: "Run") -> None:
        self.run = run
        self.outputs: list[Output] = []
        self._seen: dict[str, rna.Value] = {}
        self._on_at_first: dict[str, rna.Value] = {}

    @property
    def stage(self) -> "Stage":
        return self.run.stage

    def build(self) -> Work:
        """Add things to `run.world` and append to `outputs`. The stage is at the first frame. Change no user data."""
        return None

    def link(self) -> Work:
        """Like `build`, for what needs other parts to have been built."""
        return None

    def expect(self, frame: int) -> Work:
        """Do slow work, such as building new bodies, ahead of the `update` for that frame."""
        return None

    def update(self) -> None:
        """Hand animated inputs to the engine. The stage is at the frame that the coming step arrives at."""

    def settle(self) -> Work:
        """Step the world before the first frame is taken. A resumed run skips this."""
        return None

    def stepped(self) -> None:
        """The world has arrived at `run.frame`."""

    def readings(self) -> Iterable[Reading]:
        """What it adds to the CSV export at the present frame. It changes nothing."""
        return ()

    def state(self) -> State:
        """What a resumed run needs beyond the world's own state."""
        return {}

    def check_resume(self, state: State) -> None:
        """Raise PliantError if it cannot go on from what `state` gave. It comes before anything is restored."""

    def restore(self, state: State) -> None:
        """Take back what `state` gave."""

    def close(self) -> None:
        """The run is over, perhaps before this part was built."""

    def changed(self, name: str, value: rna.Value) -> bool:
        """Whether `value` differs from the last call's. Assign only then, so that changes made by a script stay."""
        if name in self._seen:
            before = self._seen[name]
            if isinstance(value, _SCALARS) and isinstance(before, _SCALARS):
                is_same = before == value
            else:
                is_same = before is value or np.array_equal(before, value)
            if is_same:
                return False
        self._seen[name] = value
        return True

    def switch(self, settings: bpy_struct, name: str, *, owner: str = "") -> rna.Value:
        """A setting that turns something on, for the coming step. Ask at every `update`.

        A step takes the values of the frame that it arrives at, and none arrives at the first. So what is keyed on
        there stays on for the first step. `owner` tells apart the settings of several objects.
        """
        value, since_first = getattr(settings, name), self.stage.frame - self.run.first_frame
        if since_first == 0:
            self._on_at_first[owner + name] = value if value and self.stage.may_be_keyed(settings, name) else None
        return (since_first == 1 and not value and self._on_at_first.get(owner + name)) or value

    def assign_changed(self, target: object, values: Mapping[str, object]) -> None:
        """Set those attributes of `target` whose values have `changed`."""
        for name, value in values.items():
            if self.changed(name, value):
                setattr(target, name, value)


class Role(Part):
    """The class describes a role; an instance plays it for one object in one run.

    Other code never asks which role an object has, only what the role can do. A role declares that with the flags and
    hooks here, and with the mix-ins of `roles.common.capabilities`.
    """

    label: ClassVar[str]
    description: ClassVar[str]
    icon: ClassVar["IconItems"]
    Settings: ClassVar[type[PropertyGroup]]
    """A PropertyGroup, found at `obj.pliant.<key>`."""
    object_types: ClassVar[frozenset[str]] = SURFACE_TYPES | {"EMPTY"}
    takes_results: ClassVar[bool] = True
    """False for what only feeds the run, such as a collider. The stage reads that with all its modifiers."""
    has_own_body: ClassVar[bool] = True
    """False for one whose results are another object's motion, such as a mapped mesh."""
    collides: ClassVar[bool] = True
    """Whether it has a collision filter. False for one that only follows or feeds another object."""
    can_be_attached: ClassVar[bool] = False
    """Whether `solvers.Attachment` takes its body, or its body has `attach`."""
    can_be_frozen: ClassVar[bool] = True
    """Whether its results, if it takes any, can act as a collider. A fluid's cannot."""
    is_collider: ClassVar[bool] = False
    """Its body is a `solvers.Collider`, and its settings have `friction`. Its instances collide too."""
    is_articulated: ClassVar[bool] = False
    """Its body is a `solvers.Robot`, whose bake moves the object's bones or children."""
    is_rigged: ClassVar[bool] = False
    """Its mesh may follow a simulated armature, so the stage reads it with that armature's bake left out."""
    is_evaluated: ClassVar[bool] = True
    """False if it never asks for `stage.evaluated`, so that a plain, still object needs no copy on the stage."""
    realizes_instances: ClassVar[bool] = True
    """False if its results move the object as a whole, so that the instances of its nodes stay instances."""
    keeps_shape: ClassVar[bool] = False
    """Whether it, and each of its `members`, acts with the shape of the first frame. A run says so if that changes."""
    has_tets: ClassVar[bool] = False
    """Its body is a `solvers.FemBody`, which can carry mapped meshes."""
    carrier_setting: ClassVar[str] = ""
    """The setting that points at the object whose body carries this one. The two are frozen together."""
    split_role: ClassVar["type[Role] | None"] = None
    """Plays its part in a run, with the same key, when its `bodies` setting makes many bodies of the object."""
    bytes_per_triangle: ClassVar[int] = 600
    """The memory that each triangle of its mesh costs in a bake."""
    to_save_memory: ClassVar[str] = "Simplify its mesh."
    """What a user is told if the object does not fit."""
    body: Thing | None = None
    """The engine's thing, which `sim[obj]` gives. A subclass annotates it with its own type."""

    def __init__(self, run: "Run", obj: Object) -> None:
        super().__init__(run)
        self.ref = Ref(obj)

    @property
    def obj(self) -> Object:
        return self.ref.get()

    @property
    def settings(self) -> rna.Settings:
        """With keyframes and drivers evaluated at the stage's frame. Read them afresh; never keep them."""
        return getattr(self.stage.settings(self.obj), self.key)

    def add(self, thing: ThingT) -> ThingT:
        """Put a thing in the world under the object's name. The first one is `body`."""
        thing.name = f'"{self.ref.name}"'
        if self.body is None:
            self.body = thing
        return self.run.world.add(thing)

    def start_frame(self) -> int | None:
        """The frame that the body waits for; None unless it starts late."""
        frame = props(self.obj).shot.start_frame
        return frame if frame > self.run.first_frame else None

    def totals(self) -> Array:
        """(5, 3) for a body that is a `Solid`, in SI units and in the order of `measures.TOTAL_NAMES`."""
        assert isinstance(self.body, Solid)
        return self.totals_of(self.body)

    def totals_of(self, body: Solid) -> Array:
        world = self.run.world
        centre, mass, own = body.centre_of_mass, body.mass, body.totals()
        energies = own.kinetic_energy, own.elastic_energy, -body.gravity_scale * mass * (world.gravity @ centre)
        return np.array([(world.time, mass, own.volume), energies, centre, body.momentum, own.contact_force])

    def follows_shape(self) -> bool:
        """Whether it has come to follow its changing geometry in this run, though its kind `keeps_shape`."""
        return False

    def starts_free(self) -> bool:
        """Whether nothing holds the body, so that its particles may not start beyond a collider."""
        return False

    @classmethod
    def settings_of(cls, obj: Object) -> rna.Settings:
        """`obj.pliant.<key>` on the object itself, for use outside a run and for what cannot be animated."""
        return getattr(props(obj), cls.key)

    @classmethod
    def played_as(cls, obj: Object) -> "type[Role]":
        """This role, or its `split_role` if the object is many bodies."""
        return cls.split_role if cls.split_role and cls.settings_of(obj).bodies != "ONE" else cls

    @classmethod
    def is_simulated(cls) -> bool:
        """Whether the run moves a body of its own. Such a role can start late, can be settled, and is measured."""
        return cls.takes_results and cls.has_own_body

    @classmethod
    def takes(cls, obj: Object | None) -> bool:
        """Whether the object is of a kind that can have the role. An empty must instance a collection."""
        if obj is None or obj.type not in cls.object_types or modifier_stack.is_internal(obj):
            return False
        return obj.type != "EMPTY" or cls.is_articulated or obj.instance_type == "COLLECTION"

    @classmethod
    def follows_animation(cls, obj: Object) -> bool:
        """Whether whatever moves the object acts on the run after its first frame."""
        return not cls.takes_results

    @classmethod
    def phase(cls, obj: Object) -> Phase | None:
        """What the body is made of, which decides what it is coupled to. None if it is not simulated."""
        return Phase.SOLID if cls.is_simulated() else None

    @classmethod
    def carrier(cls, obj: Object) -> Object | None:
        """The object that `carrier_setting` points at, if any."""
        return getattr(cls.settings_of(obj), cls.carrier_setting) if cls.carrier_setting else None

    @classmethod
    def collides_for(cls, obj: Object) -> Object | None:
        """The object whose body collides with this object's mesh in place of its own surface, if any."""
        return None

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        """Runs before a bake and whenever the panel is drawn, so it must be quick and change nothing."""
        return iter(())

    @classmethod
    def body_count(cls, obj: Object) -> int:
        """How many bodies it will put in the world, as far as that is known. As quick as `check`."""
        return int(cls.is_simulated())

    @classmethod
    def memory(cls, obj: Object, scene: Scene) -> MemoryNeed:
        """What all of them will take over the scene's frames. As quick as `check`."""
        return MemoryNeed(cls.bytes_per_triangle * modifier_stack.triangle_estimate(obj))

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        """The modules of `warm` that compile what this object needs."""
        return ()

    @classmethod
    def validate(cls, obj: Object) -> None:
        """Raise PliantError if the object cannot take the role."""

    @classmethod
    def on_add(cls, obj: Object) -> None:
        """The object has been given the role and its settings."""

    @classmethod
    def set_defaults(cls, obj: Object) -> None:
        """Choose settings for an object that was given the role by a click."""

    @classmethod
    def suit_together(cls, stage: "Stage", objects: list[Object]) -> Work:
        """Choose the settings that depend on all the scene's `objects` of this role: after a click, and at each run."""
        return None

    @classmethod
    def strip(cls, copy: Object) -> None:
        """Take results other than modifiers, such as baked F-curves, off the stage's copy of an object."""

    @classmethod
    def free(cls, obj: Object) -> None:
        """Undo what the outputs attached."""
        modifier_stack.remove(obj, modifier_stack.RESULT)

    @classmethod
    def free_all(cls, objects: list[Object]) -> None:
        """`free` for many. Deleting a data-block takes a pass over the whole file, so theirs go together."""
        modifier_stack.remove_from_all(objects, modifier_stack.RESULT)
        for obj in objects:
            cls.free(obj)

    @classmethod
    def members(cls, obj: Object) -> list[Object]:
        """Objects with no role that are part of this one, such as a robot's links."""
        return []

    @classmethod
    def inputs(cls, obj: Object) -> list[tuple[bpy_struct, str]]:
        """Properties beyond `obj.pliant` that a bake depends on, as (owner, name)."""
        return []

    @classmethod
    def reads_attributes(cls, obj: Object) -> bool:
        """Whether a bake depends on the colours, UVs and other attributes of its mesh and of what it instances."""
        return False

    @classmethod
    def copy_inputs(cls, obj: Object, copy: Object) -> None:
        """Bring the user's edits of `inputs` to the stage's copy, in a live run."""

    @classmethod
    def can_key(cls, obj: Object) -> bool:
        """Whether it has a bake that `to_keyframes` takes, in place of shape keys."""
        return False

    @classmethod
    def to_keyframes(cls, obj: Object, frames: list[int]) -> Object:
        """Key the bake at these frames, and return the object that has the keys."""
        return obj

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        """The role is being removed: undo what it did to the object, apart from the bake."""


class Feature(Part):
    """Acts in every run, on the whole scene or across roles."""

    SceneSettings: ClassVar[type[PropertyGroup] | None] = None
    """A PropertyGroup, found at `scene.pliant.<key>`."""
    ObjectSettings: ClassVar[type[PropertyGroup] | None] = None
    """A PropertyGroup, found at `obj.pliant.<key>`."""

    @classmethod
    def check(cls, scene: Scene) -> Iterator[Diagnostic]:
        """As `Role.check`."""
        return iter(())

    @classmethod
    def kernels(cls, scene: Scene) -> tuple[str, ...]:
        return ()

    def record(self, slot: "Slot", index: int) -> None:
        """Store what it has of the whole scene as sample `index`, once the outputs have. `slot` is the first one's."""

    @classmethod
    def on_import(cls, obj: Object, volumes: list[str]) -> None:
        """A body has been read from a file. `volumes` names the vertex groups of its parts, the largest first."""

    def amend_material(self, role: Role, material: "Elastic") -> "Elastic":
        """The material that a body gets in place of `material`. Asked when it is built, and at every frame."""
        return material
