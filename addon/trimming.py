"""Leaves out the particles by which a body pokes through a collider, since they would fall away and tear it."""

from collections.abc import Iterator

from .directing.shot import start_frame
from .parts import Feature
from .roles.collider import Collider
from .roles.mpm_body import MpmBody
from .touching import objects_touch


class Trimming(Feature):
    key = "trimming"

    def link(self) -> Iterator[None]:
        colliders = [role for role in self.run.parts_of(Collider) if role.body is not None]
        for role in self.run.parts_of(MpmBody):
            held = len(role.body.pinned) or role.settings.goal_group  # It may be rooted in a wall on purpose.
            for collider in () if held or start_frame(role) is not None else colliders:
                if objects_touch(role.obj, collider.obj, self.run.scene):
                    self._trim(role, collider)
                    yield

    def _trim(self, role: MpmBody, collider: Collider) -> None:
        from ..solvers.geometry.overhang import poking_through

        body = role.body
        if len(beyond := poking_through(body.positions, body.spacing, *collider.body.surface())):
            body.remove_particles(beyond)
            self.run.world.notices.append(
                f'"{role.ref.name}" starts partly through "{collider.ref.name}", so {len(beyond):,} of its particles '
                "were left out. Move it clear to keep them."
            )


FEATURE = Trimming
