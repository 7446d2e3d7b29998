"""The scenes that the benchmarks time, and that `_against.py` times in two checkouts.

Each scene is built by a call, and gives back the work to be timed. They use only what every release offers: the public
names, and the primitives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
import pliant
from harness import SHARED_DATA
from pliant import solvers as ps

BEAM_FILE, WORM_FILE = (SHARED_DATA / "reference" / name for name in ("beam.npz", "worm.npz"))
BEAM_STEPS, BLOCK_STEPS, WORM_STEPS = 50, 100, 400  # as in the peers' scripts
CELL = 1 / 64
FLOOR = 3 * CELL
SUZANNE_FRAMES, FLUID_FRAMES = 120, 24
PLUME_BUOYANCY = 2.6  # Makes the smoke rise as Mantaflow's does. The default is 1.


@dataclass
class Stepping:
    """A call takes `steps` steps of a world. `before_step` gets each one's number."""

    world: Any
    body: Any
    steps: int
    before_step: Callable[[int], object] | None = None

    def __call__(self) -> None:
        for step in range(self.steps):
            if self.before_step:
                self.before_step(step)
            self.world.step()


def beam(mesh: Any = None, *, as_sofa: bool = True, **options: Any) -> Stepping:
    """The scene of peers/sofa_beam.py. `as_sofa` takes its material model and integrator in place of the defaults."""
    if mesh is None:
        reference = np.load(BEAM_FILE)
        mesh = ps.TetMesh(reference["points"], reference["tets"])
    model, integrator = ({"model": "corotated"}, {"integrator": "backward_euler"}) if as_sofa else ({}, {})
    world = ps.World(gravity=(0, -9.81, 0), **integrator)
    body = world.add(ps.FemBody(mesh, ps.Elastic(1e6, 0.4, 1000, **model), **options))
    body.pin(np.flatnonzero(mesh.points[:, 0] == mesh.points[:, 0].min()))
    return Stepping(world, body, BEAM_STEPS)


def floor(height: float, *, friction: float) -> Any:
    corners = [[-9, -9, height], [9, -9, height], [9, 9, height], [-9, 9, height]]
    return ps.Collider(corners, [[0, 1, 2], [0, 2, 3]], friction=friction)


def block(side: int, material: Any) -> Any:
    """A cube of side³ particles, eight to a cell."""
    points = ((np.indices((side,) * 3, np.int16).reshape(3, -1).T + 0.5) / 2 + (20, 20, 4)) * CELL
    return ps.MpmBody(points, (CELL / 2) ** 3, material)


def falling_block(*, side: int = 46, steps: int = BLOCK_STEPS, **material: Any) -> Stepping:
    """The scene of peers/taichi_mpm.py."""
    world = ps.World(dt=2e-4, cell_size=CELL)
    world.add(floor(FLOOR, friction=0))
    body = world.add(block(side, ps.Elastic(1e5, 0.3, 1000, **material)))
    body.velocities = (0, 0, -2)
    return Stepping(world, body, steps)


def collapsing_water(steps: int = 12) -> Stepping:
    """The dam break of peers/mantaflow.py, in the engine alone."""
    from pliant.solvers.geometry.primitives import box

    world = ps.World(dt=1 / 24)
    tank = world.add(ps.Liquid((-1, -1, -1), (1, 1, 1), resolution=64, viscosity=0.001, surface_tension=0.072))
    tank.fill(*box((-1, -1, -1), (-0.2, 1, 0.2)))
    return Stepping(world, tank, steps)


def worm(**settings: Any) -> Stepping:
    """The scene of peers/genesis_worm.py."""
    reference = np.load(WORM_FILE)
    world = ps.World(dt=5e-4, gravity=(0, 0, -9.8), cell_size=CELL, **settings)
    world.add(floor(0, friction=5))
    body = world.add(ps.MpmBody(reference["particles"], 1e-6, ps.Muscle(5e5, 0.45, 1e4, groups=4)))
    body.set_muscle(reference["groups"], (0, 1, 0))
    return Stepping(world, body, WORM_STEPS, lambda i: body.set_actuation([0, 0, 0, 0.5 + np.sin(0.005 * np.pi * i)]))


def lumpy_ball(segments: int) -> tuple[np.ndarray, np.ndarray]:
    """About segments² triangles, on half as many vertices."""
    from pliant.solvers.geometry.primitives import sphere  # Here, since suzanne.py times the engine's import.

    vertices, triangles = sphere(segments=segments)
    return vertices * (1 + 0.25 * np.sin(4 * vertices).prod(axis=1, keepdims=True)), triangles


def particle_pool(spacing: float, side: int = 200) -> tuple[np.ndarray, list[np.ndarray]]:
    """Jittered particles in a tank, `side` long and wide and an eighth of that deep; and the tank's bounds."""
    cells = np.indices((side, side, side // 8)).reshape(3, -1).T
    points = (cells + np.random.default_rng(0).random(cells.shape)) * spacing
    return points, [np.zeros(3), np.full(3, side * spacing)]


def empty_file(frames: int | None = None) -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    pliant.register()
    if frames:
        bpy.context.scene.frame_end = frames


def example(name: str, frames: int | None = None) -> Callable[[], object]:
    empty_file()
    pliant.add_example(name)
    if frames:
        bpy.context.scene.frame_end = frames
    return pliant.bake


def suzanne_over_a_floor(frames: int) -> tuple[Any, Any]:
    """The two objects, with no physics."""
    empty_file(frames)
    bpy.ops.mesh.primitive_plane_add(size=40)
    plane = bpy.context.object
    bpy.ops.mesh.primitive_monkey_add(location=(0, 0, 2.6), rotation=(-0.5, 0.15, 0))
    return bpy.context.object, plane


def suzanne(frames: int = SUZANNE_FRAMES) -> Callable[[], object]:
    monkey, plane = suzanne_over_a_floor(frames)
    pliant.add_soft_body(monkey, target_tets=5000)
    pliant.add_collider(plane)
    return pliant.bake


def dam_break(*, meshed: bool, resolution: int = 64, frames: int = FLUID_FRAMES) -> Callable[[], object]:
    """A scene of peers/mantaflow.py."""
    empty_file(frames)
    bpy.ops.mesh.primitive_cube_add(size=2, location=(-0.6, 0, -0.4), scale=(0.4, 1, 0.6))
    pliant.add_liquid(bpy.context.object)
    bpy.ops.mesh.primitive_cube_add(size=2)
    pliant.add_liquid_domain(bpy.context.object, resolution=resolution, output="SURFACE" if meshed else "PARTICLES")
    return pliant.bake


def plume() -> Callable[[], object]:
    """A scene of peers/mantaflow.py. The domain is left as the active object."""
    empty_file(FLUID_FRAMES)
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.2, location=(0, 0, -0.7))
    pliant.add_smoke(bpy.context.object)
    bpy.ops.mesh.primitive_cube_add(size=2)
    pliant.add_smoke_domain(bpy.context.object, resolution=64, buoyancy=PLUME_BUOYANCY)
    return pliant.bake
