"""What the roles of liquid and smoke share: a domain, and the sources that feed it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.fluid.grid import estimate
from ....solvers.fluid.grid.mac_grid import SIDES
from ...core import modifier_stack, registry, units
from ...core.rna import Value, props
from ...core.role import Diagnostic, MemoryNeed, Role, Work
from ...outputs.volume import VolumeSequence
from ...run.run import Run
from ...scene import fluid_box, geometry, instancing, still
from ...scene.animated_collider import DISTANT_TRIANGLE
from ...scene.fluid_box import Box
from .. import moving_parts
from ..common import solids
from ..common.capabilities import Enclosing
from . import fluid_materials, source_parts
from .fitting import resolution as fineness
from .fitting.new_domain import fit_domain

if TYPE_CHECKING:
    from ....solvers.fluid.boundaries.sources import Source
    from ....solvers.fluid.domain import Domain

MAX_RESOLUTION = 4096
SIDE_NAMES = ("left", "right", "front", "back", "bottom", "top")


def open_side(name: str, *, default: bool = False) -> object:
    axis = SIDES[SIDE_NAMES.index(name)].upper()
    return BoolProperty(name=name.title(), description=f"Let fluid leave by the box's own {axis} side", default=default)


class DomainSettings:
    """A mix-in for a PropertyGroup."""

    resolution: IntProperty(
        name="Resolution",
        description="Cells along the longest side. Twice as many take eight times the memory, and longer still",
        default=64,
        min=4,
        soft_min=16,
        soft_max=256,
        max=MAX_RESOLUTION,
        options=set(),
    )
    cfl: FloatProperty(
        name="CFL Number",
        description="How many cells the fluid may move in a substep. Less is more accurate, and slower",
        default=3,
        min=0.1,
        max=4,
    )
    gravity_scale: FloatProperty(
        name="Gravity Scale", description="How much of the scene's gravity it feels", default=1, soft_min=0, soft_max=2
    )


class SourceSettings:
    """A mix-in for a PropertyGroup."""

    enabled: BoolProperty(name="Enabled", description="Whether it acts. Keyframe it to start and stop", default=True)
    velocity: FloatVectorProperty(
        name="Velocity",
        description="What the fluid leaves with, in world space. An inflow of liquid gives this speed times its area. "
        "At zero it is left to itself",
        subtype="VELOCITY",
        unit="VELOCITY",
    )
    inherit: FloatProperty(
        name="Inherit Speed",
        description="The share of its own motion, or of each particle's or instance's, that an inflow gives the fluid",
        min=0,
        soft_max=1,
        max=10,
    )


def _objects_with_role(scene: Scene, key: str) -> list[Object]:
    return [obj for obj, role in registry.participants(scene) if role.key == key]


class DomainRole(Enclosing):
    """Once built it has `body` and its `box`."""

    body: "Domain"
    source_key: ClassVar[str]
    bytes_per_cell: ClassVar[int]
    is_rendered: ClassVar[bool]
    to_save_memory = "Lower its resolution."
    can_be_frozen = False
    keeps_shape = True

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        if not (cls.feeding_sources(scene) or cls.fills_itself(obj)):
            yield Diagnostic(cls.no_source(obj.name))

    @classmethod
    def fills_itself(cls, obj: Object) -> bool:
        """Whether it needs no source."""
        return False

    @classmethod
    def feeding_sources(cls, scene: Scene) -> list[Object]:
        """The scene's sources of its kind, but for outflows."""
        return [each for each in _objects_with_role(scene, cls.source_key) if _behaviour(each) != "OUTFLOW"]

    @classmethod
    def no_source(cls, name: str) -> str:
        label = registry.roles()[cls.source_key].label
        return f'The domain "{name}" has no source. Put a mesh inside it, and make that {label}.'

    @classmethod
    def memory(cls, obj: Object, scene: Scene) -> MemoryNeed:
        """That of the grid. A box that only evaluating can tell is judged by the engine, before it is built."""
        box, resolution = fluid_box.static_box(obj, scene), cls.settings_of(obj).resolution
        return MemoryNeed(0 if box is None else estimate.grid_bytes(box.counts(resolution), cls.bytes_per_cell))

    @classmethod
    def validate(cls, obj: Object) -> None:
        solids.initial_surface(obj)

    @classmethod
    def on_add(cls, obj: Object) -> None:
        fluid_box.show_as_wire(obj, renders=cls.is_rendered)

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        fluid_box.show_as_before(obj)
        fluid_materials.set_stock(cls.settings_of(obj), None)

    def add_domain(self, kind: Callable[..., "Domain"], **options: Value) -> None:
        """Add the engine's domain."""
        obj, name = self.obj, self.ref.name
        box = self.box = Box.around(self.stage.vertices(obj), self.stage.matrix(obj), name)
        self._first_matrix: Array | None = self.stage.matrix(obj)
        self.has_source = self.fills_itself(obj)
        resolution = self.settings.resolution
        self.add(kind(box.lower, box.upper, resolution=resolution, rotation=box.rotation, name=f'"{name}"', **options))

    def link(self) -> Iterator[None]:
        for source in self.run.parts_of(SourceRole):
            if source.domain_key == self.key:
                yield from source.joining_domains()
        for source in self.run.parts_of(SourceRole):  # These come last, since a checkpoint goes by the order.
            if source.domain_key == self.key:
                yield from source.joining_distant_domains()
        if not self.has_source:
            raise PliantError(self.no_source(self.ref.name))

    def side_kind(self, name: str) -> str:
        """The engine's, for one of `SIDE_NAMES`."""
        return "open" if self.switch(self.settings, f"open_{name}") else "closed"

    def update_domain(self, values: dict[str, object]) -> None:
        """Set these attributes of the engine's domain, and those that all domains have."""
        settings = self.settings
        self.assign_changed(self.body, values | {"cfl": settings.cfl, "gravity_scale": settings.gravity_scale})
        for index, name in enumerate(SIDE_NAMES):
            if self.changed(name, kind := self.side_kind(name)):
                self.body.set_side(SIDES[index ^ 1 if self.box.mirrored and index < 2 else index], kind)
        if self._first_matrix is not None and not np.allclose(self.stage.matrix(self.obj), self._first_matrix):
            self._first_matrix = None
            self.run.world.notices.append(f'The domain "{self.ref.name}" moves, but its fluid stays where it began.')

    def close(self) -> None:
        if (obj := self.ref.find()) is not None and props(obj).role == self.key:
            fluid_box.show_fluid(obj, bool(modifier_stack.with_purpose(obj, modifier_stack.RESULT)))
        for output in self.outputs:
            if isinstance(output, VolumeSequence):
                output.end_preview()


def _behaviour(source: Object) -> str:
    return str(getattr(props(source), props(source).role).behaviour)


def _reaches(box: Box, vertices: Array, resolution: int) -> bool:
    """Whether a mesh is at least partly in a box. A flat face may lie on its side."""
    overlap = box.overlap(vertices).min()
    return bool(overlap > 0 or (overlap > -box.cell(resolution) / 2 and source_parts.is_face(vertices)))


def flat_volume(name: str) -> str:
    return f'"{name}" is flat, and holds no liquid to start with. Make it an Inflow, or give it thickness.'


class SourceRole(Role):
    """It acts in every domain of its kind that it reaches into. `body` is its inflow or outflow in the first."""

    domain_key: ClassVar[str]
    takes_results = False
    collides = False

    def __init__(self, run: Run, obj: Object) -> None:
        super().__init__(run, obj)
        self.flows: list[Source] = []
        self._parts: list[geometry.Instance] = []
        self._has_joined = False
        self._distant: list[DomainRole] = []
        self.is_scattered = instancing.may_come_and_go(obj)

    @classmethod
    def domain_role(cls) -> type[DomainRole]:
        role = registry.roles()[cls.domain_key]
        assert issubclass(role, DomainRole)
        return role

    @classmethod
    def domains(cls, scene: Scene) -> list[Object]:
        """The scene's domains of its kind."""
        return _objects_with_role(scene, cls.domain_key)

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from solids.has_faces(obj)
        domains, role = cls.domains(scene), cls.domain_role()
        if not domains:
            message = f'"{obj.name}" has no domain to flow in. Make a box round it a {role.label}.'
            yield Diagnostic(message, fix=partial(fit_domain, _objects_with_role(scene, cls.key), role, cls.key))
            return
        shape, boxes = fluid_box.plain_shape(obj, scene), [fluid_box.static_box(domain, scene) for domain in domains]
        if shape is None or obj.rigid_body or instancing.may_come_and_go(obj) or any(box is None for box in boxes):
            return
        containing = [
            (each, box)
            for each, box in zip(domains, boxes, strict=True)
            if box and _reaches(box, shape[0], role.settings_of(each).resolution)
        ]
        if not containing:
            yield Diagnostic(f'"{obj.name}" is outside "{domains[0].name}". Move it in, or make the domain larger.')
        for domain, box in containing:
            cell = box.cell(role.settings_of(domain).resolution)
            if np.ptp(shape[0] @ box.rotation, axis=0).max() < cell:
                yield Diagnostic(
                    f'"{obj.name}" is smaller than a cell of "{domain.name}", which is {cell:.3g} m. '
                    "Make it larger, or raise the domain's Resolution."
                )
            elif warning := cls._too_narrow(obj, shape[0], domain, box):
                yield Diagnostic(warning, blocking=False)

    @classmethod
    def _too_narrow(cls, obj: Object, vertices: Array, domain: Object, box: Box) -> str | None:
        """What to say if it has too few cells across it. Its (n, 3) `vertices` are in m."""
        settings, resolution = cls.settings_of(obj), cls.domain_role().settings_of(domain).resolution
        if settings.behaviour == "OUTFLOW":
            return None
        width = fineness.stream_width(vertices, np.array(settings.velocity) * (settings.behaviour == "INFLOW"))
        return fineness.too_narrow(obj.name, domain.name, box, resolution, width)

    @classmethod
    def validate(cls, obj: Object) -> None:
        may_gain_faces = obj.type == "MESH" and not obj.data.polygons and obj.modifiers
        if not (may_gain_faces or source_parts.emitters(obj)):
            try:
                solids.initial_surface(obj)
            except PliantError as error:
                if not len(source_parts.first_vertices(obj)):
                    raise PliantError(str(error).replace(", or make it a Collider", "")) from None

    @classmethod
    def on_add(cls, obj: Object) -> None:
        fluid_box.show_as_wire(obj, renders=False)

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        fluid_box.show_as_before(obj)

    def joining_domains(self) -> Iterator[None]:
        """Called once the domains are built; only the first call acts."""
        if self._has_joined:
            return
        self._has_joined, name, behaviour = True, f'"{self.ref.name}"', self.settings.behaviour
        self._parts = source_parts.at_frame(self.stage, self.obj)
        if not self._parts and not self.is_scattered:
            solids.solid_surface(self.stage, self.obj)
        if not self._parts and behaviour == "VOLUME":
            raise PliantError(f"{name} has no volume at the first frame. To pour later, set its Behaviour to Inflow.")
        vertices, triangles = self._surface()
        if behaviour == "VOLUME" and not self.is_scattered and source_parts.is_face(vertices):
            raise PliantError(flat_volume(self.ref.name))
        domains = [role for role in self.run.parts_of(DomainRole) if role.key == self.domain_key]
        self._may_arrive = behaviour != "VOLUME" and (self.is_scattered or not still.is_plain(self.obj))
        is_anywhere = self._may_arrive and self.is_scattered
        reached = [role for role in domains if is_anywhere or _reaches(role.box, vertices, role.settings.resolution)]
        reached = reached or domains[:1]
        self._distant = [role for role in domains if role not in reached and self._may_arrive]
        yield from self._joining(reached, vertices, triangles)
        self.body = next(iter(self.flows), None)

    def joining_distant_domains(self) -> Iterator[None]:
        """Those that it may fly into, or grow into."""
        distant, self._distant = self._distant, []
        if distant:
            yield from self._joining(distant, *self._surface())

    def _joining(self, domains: list[DomainRole], vertices: Array, triangles: Array) -> Iterator[None]:
        name = f'"{self.ref.name}"'
        for domain in domains:
            if self.settings.behaviour == "OUTFLOW":
                self.flows.append(domain.body.drain(vertices, triangles, name=name, scattered=self.is_scattered))
            else:
                yield from self.add_fluid(domain.body, vertices, triangles, name) or ()
                domain.has_source = True
            fault = self.flows[-1].why_idle() if self.flows and not self.is_scattered else None
            if fault and not self._may_arrive:
                raise PliantError(f"{name} {' '.join(fault)}")
            if not fault:
                self._check_width(vertices, domain)
            for flow in self.flows:
                flow.may_wait = True
            yield

    def _check_width(self, vertices: Array, domain: DomainRole) -> None:
        """For one that is animated or modified, which `check` cannot see."""
        notices, is_whole = self.run.world.notices, len(self._parts) and not self.is_scattered
        message = self._too_narrow(self.obj, vertices, domain.obj, domain.box) if is_whole else None
        if message and not any(notice.startswith(f'"{self.ref.name}" is only ') for notice in notices):
            notices.append(message)

    def add_fluid(self, domain: "Domain", vertices: Array, triangles: Array, name: str) -> Work:
        """Put fluid into the engine's domain, and append to `flows` whatever goes on doing so."""
        raise NotImplementedError

    def inflow_values(self) -> dict[str, object]:
        velocity = np.array(self.settings.velocity) * self.stage.scale
        return {"velocity": velocity if velocity.any() else None, "inherit": self.settings.inherit}

    def update(self) -> None:
        if not self.flows:
            return
        values = {"enabled": self.switch(self.settings, "enabled")}
        if self.flows[0].feeds:
            values |= self.inflow_values()
        values = {name: value for name, value in values.items() if self.changed(name, value)}
        for flow in self.flows:
            for name, value in values.items():
                setattr(flow, name, value)
        self._follow()

    def _follow(self) -> None:
        """Have the flows move to where the parts are at the stage's frame. A new part starts where it is."""
        before, self._parts = self._parts, source_parts.at_frame(self.stage, self.obj)
        vertices, triangles = self._surface()
        if not self.changed("vertices", vertices) | self.changed("triangles", triangles):
            return
        name, parts = self.ref.name, self._parts
        start = moving_parts.starting_vertices(parts, before, name) if parts else vertices
        # A quad may now be split the other way, and the mesh is still the same.
        is_same_mesh = geometry.same_topology(before, parts) and all(geometry.earlier_parts(parts, before))
        for flow in self.flows:
            if parts and is_same_mesh and len(flow.vertices) == len(vertices):
                moving_parts.follow_turns(
                    self.stage, name, flow, parts, partial(source_parts.at_frame, self.stage, self.obj)
                )
            else:
                flow.replace(start, triangles)
            flow.move_to(vertices)

    def _surface(self) -> tuple[Array, Array]:
        if not self._parts:
            return DISTANT_TRIANGLE
        if not np.isfinite(vertices := geometry.joined_vertices(self._parts, self.ref.name)).all():
            self.stage.vertices(self.obj)  # It names the vertex.
        return vertices, geometry.joined_triangles(self._parts)

    def stepped(self) -> None:
        is_over = self.run.frame == units.last_frame(self.run.scene)
        if is_over and self.flows and not any(flow.has_acted for flow in self.flows) and (why := self._why_idle()):
            self.run.world.notices.append(f'"{self.ref.name}" {why}')

    def _why_idle(self) -> str | None:
        """For one that has not acted on any frame. One that is simply switched off is meant not to."""
        label, is_keyed = self.domain_role().label, self.obj.animation_data is not None
        if not (self.settings.enabled or is_keyed):
            return None
        if not any(len(flow.probes) for flow in self.flows):
            advice = "Give it faces, instances or particles there."
            if not self.is_scattered:
                advice = "Move it in, or make it larger than a cell."
            return f"has no volume inside a {label} on any frame, and so does nothing. {advice}"
        advice = " Check that it is Enabled while inside." if is_keyed else ""
        if self.flows[0].feeds and self.domain_key == "liquid_domain":
            advice += (
                " It needs room, outside any solid. Under water it needs a Velocity, which must cross a flat face."
            )
        return f"does nothing on any frame.{advice}"
