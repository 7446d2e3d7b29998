"""Attachments: two-way constraints that hold points of one body to another body."""

from collections.abc import Iterator

import bpy
import numpy as np
from bpy.props import BoolProperty, PointerProperty, StringProperty
from bpy.types import Object, Scene

from ... import solvers
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ...solvers.core.protocol import Solid
from ..core import registry, settings
from ..core.rna import Settings, props, require_object
from ..core.role import Diagnostic, Feature, Role
from ..roles.common.capabilities import ParticleBased, labels
from ..roles.common.vertex_groups import painted_weights
from ..scene import inspection

_MAX_POINTS = 24
_SWITCHES = ("holds", "collide")
_REACH = 0.05  # Of the smaller body's size: the widest gap that counts as touching.


class AttachmentSettings(bpy.types.PropertyGroup):
    to: PointerProperty(
        type=bpy.types.Object,
        name="Attach To",
        description="The body that this one is tied to. Each pulls on the other",
        poll=lambda self, obj: obj != self.id_data and can_be_attached(obj),
    )
    group: StringProperty(name="Group", description="The vertices to tie; blank for wherever the two bodies touch")
    holds: BoolProperty(name="Hold", description="Key this off to let go", default=True)
    collide: BoolProperty(name="Collide", description="Keep the two bodies from passing through each other")


def can_be_attached(obj: Object) -> bool:
    role = registry.role_of(obj)
    return role is not None and role.can_be_attached


def _attachable_labels() -> str:
    return labels(lambda role: role.can_be_attached)


def _is_particles(obj: Object) -> bool:
    role = registry.role_of(obj)
    return role is not None and issubclass(role, ParticleBased)


def _attached(scene: Scene) -> list[Object]:
    return [obj for obj, role in registry.participants(scene) if role.can_be_attached and props(obj).attachment.to]


def _both_particles(obj: Object, other: Object) -> str:
    return f'"{obj.name}" and "{other.name}" are both particle bodies. Join their meshes, or switch one to tets.'


class Attachments(Feature):
    key = "attachment"
    ObjectSettings = AttachmentSettings

    @classmethod
    def check(cls, scene: Scene) -> Iterator[Diagnostic]:
        for obj in _attached(scene):
            other = props(obj).attachment.to
            if other == obj or not can_be_attached(other) or other.name not in scene.objects:
                yield Diagnostic(
                    f'"{obj.name}" is attached to "{other.name}", which is not another {_attachable_labels()} '
                    "in this scene. Choose one, or use a pin group and Follow."
                )
            elif props(other).frozen:
                yield Diagnostic(
                    f'"{obj.name}" is attached to "{other.name}", which is frozen. Freeze both, or neither.'
                )
            elif _is_particles(obj) and _is_particles(other):
                yield Diagnostic(_both_particles(obj, other))
            if obj.type == "MESH":
                yield from inspection.vertex_group(obj, props(obj).attachment.group, "attachment")

    @classmethod
    def kernels(cls, scene: Scene) -> tuple[str, ...]:
        return ("targets",) if _attached(scene) else ()

    def link(self) -> Iterator[None]:
        self._attachments = []
        attached = _attached(self.run.scene)
        self.stage.add_objects(attached)
        for obj in attached:
            role, other = self.run.role_for(obj), self.run.role_for(props(obj).attachment.to)
            # An attachment of particles belongs to their body, and stays out of the world's list of things.
            if isinstance(role, ParticleBased):
                attachment = role.body.attach(_solid(other), self._particles(role, role, other))
            elif isinstance(other, ParticleBased):
                attachment = other.body.attach(_solid(role), self._particles(role, other, role))
            else:
                attachment = self.run.world.add(
                    solvers.Attachment(role.body, other.body, _farthest_point_sample(self._points(role, other)))
                )
            self._attachments.append((role, attachment))
            yield

    def update(self) -> None:
        for role, attachment in self._attachments:
            options = self.stage.settings(role.obj).attachment
            owner = str(role.obj.session_uid)
            attachment.active, attachment.collide = (self.switch(options, name, owner=owner) for name in _SWITCHES)

    def _painted(self, role: Role) -> Array | None:
        """The indices of the vertices of its Group, if it has one."""
        if role.obj.type != "MESH" or not (group := props(role.obj).attachment.group):
            return None
        weights = painted_weights(self.stage, role.obj, group, "attachment")
        return np.flatnonzero(weights >= 0.5 * weights.max())

    def _points(self, role: Role, other: Role) -> Array:
        if (painted := self._painted(role)) is not None:
            return self.stage.vertices(role.obj)[painted]
        points = _contact_points(role.body.surface(), other.body.surface())
        if not len(points):
            raise _not_touching(role, other)
        return points

    def _particles(self, role: Role, particle_role: ParticleBased, solid: Role) -> Array:
        """The indices of the particles to attach to `solid`. `role` is whichever of the two has the settings."""
        from ...solvers.geometry.queries.mesh_queries import closest_points, inside
        from ...solvers.mapping.particle_pins import pinned_particles

        particles, spacing, painted = particle_role.particles, particle_role.body.spacing, self._painted(role)
        if painted is not None:
            return pinned_particles(particles, spacing, *self.stage.surface(role.obj), painted)
        vertices, triangles = solid.body.surface()
        if len(triangles):
            gaps = closest_points(vertices, triangles, particles)[2] * ~inside(vertices, triangles, particles)
            if gaps.min() <= spacing + _REACH * np.ptp(particles, axis=0).max():
                return np.flatnonzero(gaps <= gaps.min() + spacing)
        raise _not_touching(role, solid if role is particle_role else particle_role)


def _solid(role: Role) -> Solid:
    assert isinstance(role.body, Solid)
    return role.body


def _not_touching(role: Role, other: Role) -> PliantError:
    return PliantError(
        f'"{role.ref.name}" does not touch "{other.ref.name}", which it is attached to. '
        "Move them together, or choose a Group to tie."
    )


def _contact_points(first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
    """The vertices of each surface that are inside the other, or about as near to it as any."""
    from ...solvers.geometry.queries.mesh_queries import closest_points, inside

    if not (len(first[1]) and len(second[1])):
        return np.zeros((0, 3))
    pairs = (first, second[0]), (second, first[0])
    gaps = np.concatenate([closest_points(*shape, points)[2] * ~inside(*shape, points) for shape, points in pairs])
    reach = _REACH * min(np.ptp(shape[0], axis=0).max() for shape in (first, second))
    return np.vstack([second[0], first[0]])[gaps <= min(reach, gaps.min() + reach / 2)]


def _farthest_point_sample(points: Array) -> Array:
    """A few of the points, as far apart as can be. More than the tets can resolve would overconstrain them."""
    chosen, distances = [0], np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < _MAX_POINTS and distances.max() > 0:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return points[chosen]


FEATURE = Attachments


def attach(obj: Object, to: Object, **values: object) -> Settings:
    """Attach the body `obj` to the body `to`, so that each pulls on the other, and return the attachment's settings.

    Keywords set them: `group` names the vertices of `obj` to attach, in place of where the two touch; `holds` can be
    keyed off to let go; `collide` keeps them from passing through each other.
    """
    for body in (obj, to):
        require_object(body)
        if not can_be_attached(body):
            raise PliantError(f'"{body.name}" cannot be attached. Make it a {_attachable_labels()} first.')
    if obj == to:
        raise PliantError(f'"{obj.name}" cannot be attached to itself. Choose another body.')
    if _is_particles(obj) and _is_particles(to):
        raise PliantError(_both_particles(obj, to))
    for name, value in settings.checked(AttachmentSettings, values | {"to": to}, f'"{obj.name}"').items():
        setattr(props(obj).attachment, name, value)
    return props(obj).attachment
