"""A body made of particles."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..core import checks, memory
from ..core.checks import Array
from ..core.contact_log import PARTICLES, TIES
from ..core.errors import PliantError
from ..core.limits import MAX_PARTICLES, refuse_past
from ..core.protocol import Binding, CouplingSurface, Solid, State, nest, unnest
from ..core.steps import finished
from ..scene.attachment import Attachment
from ..scene.attributes.carrier import AttributeCarrier
from ..scene.attributes.table import AttributeTable
from ..scene.attributes.values import PHYSICAL, Attributes, checked_attributes
from ..scene.materials import Elastic, Muscle
from ..scene.muscle import Fibres
from ..scene.targets import PinnableBody
from . import particle_targets
from .constitutive.stress_tensors import stress_tensors
from .estimate import BYTES_PER_PARTICLE, Estimate, estimate, stable_substep
from .flow.exchange import Exchange
from .grid.particles import MpmParticles
from .particle_attachments import ParticleAttachments
from .solver import MpmSolver

if TYPE_CHECKING:
    from ..core.world import World
    from ..geometry.surfacing.particle_surface import ParticleSurface

_SUBSTEPS_PER_KICK = 2  # Rarer kicks from a liquid make an undamped body ring.
_FIBRE_ARRAYS = ("groups", "directions", "actuation")
_GRAZING = 0.1  # In spacings: a particle no deeper than this in a solid lies on it.


class MpmBody(AttributeCarrier, PinnableBody):
    """A body of n particles, solved by the material point method: jelly, snow, sand, goo, plastic or muscle.

    `points` is (n, 3) in m, and may have no rows at first. Each particle stands for `particle_volume` m³ of `material`.
    Every array is in the order of `ids`, which is the order in which the particles were added.
    The particles carry `attributes` for life, as in `{"color": (1, 0, 0)}`: each is one value, or n. "source" is one
    whole number, 1 by default.
    """

    solver_type = MpmSolver
    exchange: Exchange
    """What pours particles into it, and the sinks that take them."""

    def __init__(
        self,
        points: ArrayLike,
        particle_volume: float,
        material: Elastic,
        *,
        friction: float = 0.5,
        attributes: Attributes | None = None,
    ) -> None:
        super().__init__(friction=friction)
        self._volume = checks.positive(particle_volume, f"{self.name}'s particle_volume")
        self._spacing = float(np.cbrt(self._volume))
        self._particles = MpmParticles(self._checked_points(points, 0))
        self._ids = np.arange(self.particle_count, dtype=np.int64)
        self._next_id = self.particle_count
        self._attachments = ParticleAttachments()
        self.exchange = Exchange(self)
        self._fibres: Fibres | None = None
        self._exposed: dict[str, Array] = {}
        self.material = material
        self._begin_targets()
        self._begin_attributes(AttributeTable(), mixing=0.0)
        self._append_attributes(attributes, self.particle_count)

    def _append_attributes(self, attributes: Attributes | None, count: int) -> None:
        given = checked_attributes(attributes, self.name, count)
        self._declare_attributes(given.values, self.name)
        self._attribute_table.append(count, given._replace(source=given.source or 1), self.name)

    def _declare_attributes(self, values: dict[str, Array], owner: str) -> None:
        if names := [name for name in PHYSICAL if name in values]:
            raise PliantError(f"{owner} takes its {names[0]} from its material. For another, make another body.")
        super()._declare_attributes(values, owner)

    def _vorticity(self) -> Array:
        gradients = self._particles.read("gradients").reshape(-1, 3, 3)
        return (gradients - gradients.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]]

    def _surface_with(self, carried: dict[str, dict[str, Array]]) -> "ParticleSurface":
        from ..geometry.surfacing.particle_surface import surfacing

        return finished(surfacing(self.positions, self.spacing, self.velocities, bounds=None, smoothing=1.0, **carried))

    def _checked_points(self, points: ArrayLike, present: int) -> Array:
        given = len(points) if isinstance(points, np.ndarray) and points.ndim else 0
        refuse_past(MAX_PARTICLES, present + given, f"particles in {self.name}", "Space them more widely.")
        # Those that are there are copied too, a channel at a time.
        memory.require(BYTES_PER_PARTICLE * (present / 5 + given), self.name, "Space its particles more widely.")
        clean = checks.floats(points, f"{self.name}'s points")
        if clean.size and (clean.ndim != 2 or clean.shape[1] != 3):
            raise PliantError(f"{self.name}'s points have shape {clean.shape}. Give an array of shape (n, 3).")
        return clean.reshape(-1, 3)

    @property
    def material(self) -> Elastic:
        """Any material. Assign another to change it between steps."""
        return self._material

    @material.setter
    def material(self, material: Elastic) -> None:
        if not isinstance(material, Elastic):
            raise PliantError(
                f"{self.name} cannot be made of {type(material).__name__}. "
                "Use Elastic, Muscle, Plastic, Snow, Sand or Goo."
            )
        if type(material) is not type(getattr(self, "_material", material)):
            self._particles.write("swelling", np.zeros((self.particle_count, 1)))
        self._material = material
        if not isinstance(material, Muscle):
            self._fibres = None
            self._particles.channels.pop("fibres", None)
        elif self._fibres is None or len(self._fibres.actuation) != material.groups:
            self._fibres = Fibres(self.particle_count, material.groups)
            self._lay_fibres()

    @property
    def particle_count(self) -> int:
        """How many particles there are now."""
        return self._particles.count

    @property
    def particle_volume(self) -> float:
        return self._volume

    @property
    def particle_mass(self) -> float:
        """Of each particle, in kg."""
        return self._material.density * self._volume

    @property
    def spacing(self) -> float:
        """The side of a cube of one particle's volume, in m."""
        return self._spacing

    @property
    def ids(self) -> Array:
        """(n,) rising numbers that particles keep for life, and that are never used again."""
        return self._ids.copy()

    @property
    def positions(self) -> Array:
        """(n, 3) in m. Assign it, or edit it in place."""
        return self._expose("positions")

    @positions.setter
    def positions(self, values: ArrayLike) -> None:
        self._assign("positions", values)

    @property
    def velocities(self) -> Array:
        """(n, 3) in m/s. Assign it, or edit it in place."""
        return self._expose("velocities")

    @velocities.setter
    def velocities(self, values: ArrayLike) -> None:
        self._assign("velocities", values)

    def _expose(self, name: str) -> Array:
        if name not in self._exposed:
            self._exposed[name] = self._particles.read(name)
        return self._exposed[name]

    def _assign(self, name: str, values: ArrayLike) -> None:
        clean = checks.shaped(values, f"{self.name}'s {name}", (self.particle_count, 3))
        self._overwrite(name, self._share_velocities(clean) if name == "velocities" else clean)

    def _overwrite(self, name: str, clean: Array) -> None:
        self._exposed.pop(name, None)
        if name == "velocities" and "gradients" in self._particles.channels:
            same = (clean == self._particles.read(name)).all(axis=1, keepdims=True)
            self._particles.write("gradients", self._particles.read("gradients") * same)
        if name == "positions" and len(self.targets.pinned):
            moved = (clean != self._particles.read(name)).any(axis=1)
            self.targets.hold_at(clean, self.targets.pinned[moved[self.targets.pinned]])
        self._particles.write(name, clean)

    def kick(self, impulses: ArrayLike) -> None:
        """Give the particles (n, 3) impulses in N·s. Unlike assigning velocities, this keeps their local spin."""
        gains = checks.shaped(impulses, f"{self.name}'s impulses", (self.particle_count, 3)) / self.particle_mass
        self._absorb_edits()
        self._particles.write("velocities", self._share_velocities(self._solved_velocities() + gains))

    def _absorb_edits(self) -> None:
        """Adopt what was changed in place in the arrays that were handed out."""
        while self._exposed:
            name, values = self._exposed.popitem()
            if not np.array_equal(values, self._particles.read(name)):
                self._assign(name, values)

    @property
    def deformation_gradients(self) -> Array:
        """(n, 3, 3), each particle's F. For materials that flow, only the elastic part."""
        return self._particles.read("deformation").reshape(-1, 3, 3)

    @property
    def stress_tensors(self) -> Array:
        """(n, 3, 3), each particle's Cauchy stress in Pa, positive in tension. Muscles count, and damping does not."""
        particles, material = self._particles, self._material
        dt = stable_substep(material, particles.cell or self._spacing, particles.stiffening)
        return stress_tensors(particles.read("deformation"), particles.read("swelling"), self._fibres, material, dt)

    @property
    def strain(self) -> Array:
        """(n,) about the norm of the elastic principal stretches less one, plus the volume that was packed away."""
        gradients = self.deformation_gradients.astype(np.float32)
        stretch = np.einsum("nij,nkj->nik", gradients, gradients)
        trace = np.einsum("nii->n", stretch)
        stretch -= np.eye(3, dtype=np.float32)
        elastic = np.sqrt(np.einsum("nij,nij->n", stretch, stretch)) / (1 + np.sqrt(trace / 3))
        return elastic + np.maximum(-self._particles.read("swelling")[:, 0], 0)

    @property
    def plastic_growth(self) -> Array:
        """(n,) the share by which each particle's width has grown as it loosened, negative where it has packed."""
        return np.expm1(self._particles.read("swelling")[:, 0] / 3)

    @property
    def contact_force(self) -> Array:
        """(3,) in N, the mean over the last step of the total force of contacts and attachments on it."""
        return self.sensed_force(PARTICLES, TIES)

    @property
    def mass(self) -> float:
        return self.particle_mass * self.particle_count

    @property
    def momentum(self) -> Array:
        return self.particle_mass * self.velocities.sum(axis=0)

    @property
    def centre_of_mass(self) -> Array:
        """(3,) in m; the origin, while there are no particles."""
        return self.positions.sum(axis=0) / max(self.particle_count, 1)

    @property
    def angular_momentum(self) -> Array:
        """(3,) about the centre of mass, in kg·m²/s, with the spin of each particle about itself."""
        gradient = self._particles.read("gradients").sum(axis=0).reshape(3, 3)
        spin = (gradient - gradient.T)[[2, 0, 1], [1, 2, 0]] * self._particles.cell**2 / 4
        return self.particle_mass * (np.cross(self.positions - self.centre_of_mass, self.velocities).sum(axis=0) + spin)

    @property
    def kinetic_energy(self) -> float:
        """In J."""
        return float(0.5 * self.particle_mass * (self.velocities**2).sum())

    def surface(self) -> tuple[Array, Array]:
        """The (v, 3) vertices in m and (t, 3) triangles of a closed mesh round the particles, made afresh."""
        from ..geometry.surfacing.particle_surface import surface_particles

        return surface_particles(self.positions, self.spacing)[:2]

    def memory_needed(self) -> float:
        return BYTES_PER_PARTICLE * self.particle_count + 2 * self._attribute_table.nbytes

    def estimate(self, dt: float, *, cell_size: float | None = None) -> Estimate:
        """What a step of `dt` seconds will cost: its `substeps`, `memory` in bytes, and `seconds`.

        `refusal` or `warning` says what to change if it cannot run or will crawl. `cell_size` is the world's, in m.
        """
        return estimate(self._material, self.particle_count, self._volume, dt, cell_size=cell_size)

    def add_particles(
        self, points: ArrayLike, velocities: ArrayLike = (0, 0, 0), *, attributes: Attributes | None = None
    ) -> Array:
        """Add particles at (k, 3) `points` in m, with (k, 3) or (3,) `velocities` in m/s. Returns their ids.

        `attributes` are as for a new body.
        """
        places = self._checked_points(points, self.particle_count)
        speeds = checks.shaped(velocities, f"{self.name}'s new velocities", places.shape)
        ids = self._next_id + np.arange(len(places), dtype=np.int64)
        self._append_attributes(attributes, len(ids))
        if len(ids):
            self._absorb_edits()
            self._particles.append(places, speeds)
            self.targets.append(places)
            self._ids, self._next_id = np.concatenate([self._ids, ids]), self._next_id + len(ids)
            if (fibres := self._fibres) is not None:
                fresh = Fibres(len(ids), 1)
                fibres.groups = np.concatenate([fibres.groups, fresh.groups])
                fibres.directions = np.concatenate([fibres.directions, fresh.directions])
                self._lay_fibres()
        return ids

    def remove_particles(self, indices: ArrayLike) -> None:
        """Remove particles, given as indices into the present order or as an (n,) mask."""
        kept = np.ones(self.particle_count, bool)
        kept[self._selection(indices, "particles to remove")] = False
        if not kept.all():
            self._absorb_edits()
            self._particles.keep(kept)
            self.targets.keep(kept)
            self._attachments.keep(kept)
            self._attribute_table.take(np.flatnonzero(kept))
            self._attribute_table.renumber(np.cumsum(kept, dtype=np.int64))
            self._ids = self._ids[kept]
            if (fibres := self._fibres) is not None:
                fibres.groups, fibres.directions = fibres.groups[kept], fibres.directions[kept]

    def end_step(self) -> None:
        super().end_step()
        self.exchange.end_step()

    def _point_count(self) -> int:
        return self.particle_count

    def _grab_weights(self, point: Array) -> Array:
        if not self.particle_count:
            raise PliantError(f"{self.name} has no particles to grab. Add some first.")
        return particle_targets.grab_weights(point, self.positions, self.spacing)

    def sample_points(self) -> Array:
        return self.positions

    def sample_velocities(self) -> Array:
        return self.velocities

    @property
    def has_coupling_surface(self) -> bool:
        return self._material.is_cohesive

    def coupling_surface(self, saved: State) -> CouplingSurface:
        from .proxy_surface import ProxySurface

        return ProxySurface(self, saved)

    def longest_coupling_interval(self, world: "World") -> float:
        return _SUBSTEPS_PER_KICK * (world.dt / self.estimate(world.dt, cell_size=world.cell_size).substeps)

    def attach(self, solid: Solid, indices: ArrayLike, *, collide: bool = False) -> Attachment:
        """Fix these particles to the nearest part of a soft body, rigid body or robot, as both lie now.

        Each pulls on the other, and they pass through each other unless `collide` is set. It returns the `Attachment`,
        which acts without being added to the world.
        """
        from ..geometry.queries.mesh_queries import closest_points, inside
        from .anchoring import anchors_near

        self._require_solid(solid)
        chosen = np.unique(self._selection(indices, "attached particles"))
        if not len(chosen):
            raise PliantError(f"No particle of {self.name} was chosen to attach to {solid.name}. Give their indices.")
        tie = self.tie(solid, chosen, *anchors_near(solid, self.positions[chosen]))
        within = self.positions[inside(*solid.surface(), self.positions)]
        tie.embedded = bool((closest_points(*solid.surface(), within)[2] > _GRAZING * self.spacing).any())
        tie.collide = collide
        return tie

    def _require_solid(self, solid: Solid) -> None:
        if not isinstance(solid, Solid):
            name = getattr(solid, "name", type(solid).__name__)
            raise PliantError(f"{self.name} cannot be tied to {name}. Use an FEM body, a rigid body or a robot.")

    def tie(
        self, solid: Solid, indices: ArrayLike, anchors: ArrayLike, weights: ArrayLike, *, carried: bool = False
    ) -> Attachment:
        """Have k particles follow the sums, with (k, 4) `weights`, of the vertices `anchors` of the solid's surface.

        This replaces any tie to that solid, and ends contact with it. `carried` says that the solid has added those
        particles' inertia, without their weight, to its own.
        """
        self._require_solid(solid)
        chosen = self._selection(indices, "tied particles")
        corners = checks.indices(anchors, f"{self.name}'s anchors", len(solid.surface()[0]), width=4)
        barycentric = checks.shaped(weights, f"{self.name}'s anchor weights", (len(chosen), 4))
        if len(corners) != len(chosen) or not np.allclose(barycentric.sum(axis=1), 1, atol=1e-4):
            raise PliantError(
                f"{self.name}'s ties do not fit. Give each particle four anchors, with weights that sum to 1."
            )
        return self._attachments.add(self, solid, chosen, Binding(corners, barycentric), carried=carried)

    def set_muscle(self, groups: ArrayLike | None = None, directions: ArrayLike | None = None) -> None:
        """Lay the fibres of a Muscle material: (n,) group numbers and (n, 3) directions at rest, or one for all."""
        self._muscle().lay(groups, directions, self.name)
        self._lay_fibres()

    def set_actuation(self, values: ArrayLike) -> None:
        """One value for each muscle group, a tension in units of Young's modulus. Positive contracts."""
        self._muscle().actuate(values, self.name)

    def _muscle(self) -> Fibres:
        if self._fibres is None:
            raise PliantError(f"{self.name} has no fibres. Make it of a Muscle material.")
        return self._fibres

    def _lay_fibres(self) -> None:
        self._particles.write("fibres", np.column_stack([self._muscle().directions, self._muscle().groups]))

    # For a subclass whose particles something else carries.

    def _share_velocities(self, velocities: Array) -> Array:
        """What is left of these new velocities, once whatever carries the particles has taken its part."""
        return velocities

    def _solved_velocities(self) -> Array:
        """(n, 3), without any edit that is still to be taken in."""
        return self._particles.read("velocities")

    def _set_solved_velocities(self, velocities: Array) -> None:
        """Assign (n, 3) velocities that are not to be shared."""
        self._overwrite("velocities", velocities)

    def _set_deformation_gradients(self, gradients: Array) -> None:
        self._particles.write("deformation", gradients.reshape(-1, 9))

    def _tied_to(self, solid: Solid) -> Array:
        """The indices of the particles that `tie` or `attach` fixed to it."""
        return self._attachments.tied_to(solid).copy()

    def state(self) -> State:
        self._absorb_edits()
        state = nest("particles", self._particles.state())
        state |= nest("holds", particle_targets.state_of(self.targets) | self._attachments.state())
        state |= nest("attributes", self._attribute_table.state())
        state |= nest("nozzle", self.exchange.hold.state())
        if self._fibres is not None:
            state |= nest("fibres", {name: getattr(self._fibres, name).copy() for name in _FIBRE_ARRAYS})
        return state | {"ids": self.ids, "next_id": np.array(self._next_id, np.int64), "force": self.force.copy()}

    def restore(self, state: State) -> None:
        self._exposed.clear()
        self._particles.restore(unnest("particles", state))
        particle_targets.restore(self.targets, unnest("holds", state), self.particle_count)
        self._attachments.restore(unnest("holds", state))
        self.exchange.hold.restore(unnest("nozzle", state))
        self._attribute_table.restore(unnest("attributes", state), self.particle_count)
        self._ids, self._next_id, self.force = state["ids"].copy(), int(state["next_id"]), state["force"]
        if self._fibres is not None:
            saved, groups = unnest("fibres", state), len(self._fibres.actuation)
            self._fibres = Fibres(self.particle_count, groups)
            for name in _FIBRE_ARRAYS if len(saved.get("actuation", ())) == groups else ():
                setattr(self._fibres, name, saved[name].copy())
            self._lay_fibres()
