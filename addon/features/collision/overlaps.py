"""Initial penetration of colliders: particles on the far side are removed, and a solid gets a warning."""

from collections.abc import Iterator

import numpy as np

from ...core.role import Feature, Role
from ...roles.common.capabilities import ParticleBased
from ...roles.common.collision_groups import CollisionGroups

_RECOVERABLE_DEPTH = 0.05  # Of a solid's size. Contact pushes out what is less deep.


class Overlaps(Feature):
    key = "overlaps"

    def link(self) -> Iterator[None]:
        colliders = [role for role in self.run.roles if role.is_collider and role.body is not None]
        groups = CollisionGroups(self.run.scene)
        # A body that is held may be rooted in a wall on purpose.
        for role in (role for role in self.run.roles if role.starts_free() and role.start_frame() is None):
            for collider in colliders:
                if groups.collide(role.obj, collider.obj):
                    if isinstance(role, ParticleBased):
                        self._trim(role, collider)
                    else:
                        self._warn(role, collider)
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

    def _warn(self, role: Role, collider: Role) -> None:
        from ....solvers.geometry.queries.penetration import penetration_depth

        vertices, triangles = role.body.surface()
        if (
            penetration_depth(vertices, triangles, *collider.body.surface())
            > _RECOVERABLE_DEPTH * np.ptp(vertices, axis=0).max()
        ):
            self.run.world.notices.append(
                f'"{role.ref.name}" starts deep in "{collider.ref.name}", and may stick or fall through. Move it clear.'
            )


FEATURE = Overlaps
