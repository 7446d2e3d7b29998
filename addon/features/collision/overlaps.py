"""Removes the particles that start on the far side of a collider. Solids are eased out by their own solvers."""

from collections.abc import Iterator
from itertools import product

from ...core.role import Feature, Role
from ...roles.common.capabilities import ParticleBased
from ...roles.common.collision_groups import CollisionGroups


class Overlaps(Feature):
    key = "overlaps"

    def link(self) -> Iterator[None]:
        # A body that is held may be rooted in a wall on purpose.
        free = [role for role in self.run.parts_of(ParticleBased) if role.starts_free() and role.start_frame() is None]
        if not free:
            return
        colliders = [role for role in self.run.roles if role.is_collider and role.body is not None]
        groups = CollisionGroups(self.run.scene)
        for role, collider in product(free, colliders):
            if groups.collide(role.obj, collider.obj):
                self._trim(role, collider)
                yield

    def _trim(self, role: ParticleBased, collider: Role) -> None:
        """Particles on the far side would fall away and tear the body."""
        from ....solvers.geometry.queries.penetration import penetrating_points

        body = role.body
        if len(beyond := penetrating_points(body.positions, body.spacing, *collider.body.surface())):
            body.remove_particles(beyond)
            self.run.world.notices.append(
                f'"{role.ref.name}" starts partly through "{collider.ref.name}", so {len(beyond):,} of its particles '
                "were left out. Move it clear to keep them."
            )


FEATURE = Overlaps
