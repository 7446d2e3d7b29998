"""Drops a little jelly and sand on a floor, and pulls on the jelly."""

import numpy as np

from .... import solvers
from ....solvers.geometry import primitives
from ....solvers.geometry.queries.confinement import confine
from ....solvers.geometry.sampling import nozzle
from ....solvers.mapping.particle_pins import pinned_particles
from ....solvers.mpm import sleep
from ....solvers.mpm.contact import projected_jacobi
from ....solvers.mpm.contact.rows import ROW, ROW_IDS
from ....solvers.mpm.flow.sink import Sink
from ....solvers.mpm.stepper import PACKING_SUBSTEPS


def warm() -> None:
    vertices, triangles = primitives.sphere(0.5)
    triangles = triangles[1:]  # An open mesh takes a path of its own.
    floor, spacing = primitives.box((-2, -2, -1), (2, 2, -0.5)), 0.1
    points = solvers.sample_volume(vertices, triangles, spacing)
    world = solvers.World(dt=1 / 24)
    jelly = world.add(solvers.MpmBody(points, spacing**3, solvers.Elastic(1e5, 0.4, 1000, damping=1)))
    world.add(solvers.MpmBody(points + np.array([1, 0, 0], np.int64), spacing**3, solvers.Sand()))
    world.add(solvers.Collider(*floor))
    jelly.set_attribute("color", points)
    jelly.mixing = 1
    world.step()
    jelly.pin(pinned_particles(points, spacing, vertices, triangles, np.arange(3, dtype=np.int64)))
    jelly.grab((0, 0, 0.5))
    world.step()
    solvers.ParticleMapping(points, vertices).apply(jelly.positions)
    _ = jelly.stress_tensors
    jelly.surface_attribute("color")
    jelly.surface()  # The mouse picks by it, whatever is shown.
    solvers.surface_particles(points, spacing / 20, points, cohesive=True)
    confine(points - 1, points, [floor], spacing)
    nozzle.crossing(*floor, points, points - 1)
    Sink(vertices, triangles).catches(points, points - 1, 0, 1, spacing)
    _warm_cut()
    _warm_wide_contact()
    no_floats = np.zeros((0, 1), np.float32)
    sleep.apply_forces(no_floats, np.zeros(0, np.int64), 1.0, np.zeros((0, 8), np.int64), no_floats)
    _warm_contact_with_solids()


def _warm_cut() -> None:
    """A moving blade has particles on both sides, and fast, scattered ones are sorted again into many blocks."""
    world, jelly = solvers.World(dt=0.01), solvers.Elastic(1e4, 0.4, 1000)
    lattice = np.indices((9, 9, 9), np.int64).reshape(3, -1).T - 4.5
    world.add(solvers.MpmBody(0.01 * lattice, 1e-6, jelly))
    world.add(solvers.MpmBody(0.1 * lattice + 2, 1e-6, jelly)).velocities = (10, 0, 0)
    blade = world.add(solvers.Collider([(-1, -1, 0), (1, -1, 0), (0, 1, 0)], [(0, 1, 2)], adhesion=100))
    blade.move_to(blade.vertices + 0.001)
    world.step()


def _warm_wide_contact() -> None:
    """There are enough contacts for threads to share, and enough substeps for the packing to be measured."""
    world = solvers.World(dt=1e-4, substeps=PACKING_SUBSTEPS)
    world.add(solvers.MpmBody(0.01 * np.indices((36, 36, 1), np.int64).reshape(3, -1).T, 1e-6, solvers.Sand()))
    world.add(solvers.Collider([(-1, -1, -0.005), (3, -1, -0.005), (-1, 3, -0.005)], [(0, 1, 2)]))
    world.step()


def _warm_contact_with_solids() -> None:
    """On no rows, since a real solid would compile its own solver as well."""
    rows, impulses = np.zeros((0, ROW), np.float32), np.zeros((0, 4), np.float32)
    projected_jacobi.project(rows, impulses, impulses)
    projected_jacobi.scatter_to_anchors(rows, np.zeros((0, ROW_IDS), np.int32), impulses, 1.0, np.zeros((0, 3)))
