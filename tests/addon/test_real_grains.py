"""The presets of real materials, each in the simple test that it is known by."""

import numpy as np
import pliant
import pytest
from pliant import solvers as ps
from pliant.addon.roles.mpm import mpm_materials
from pliant.solvers.geometry import primitives


@pytest.fixture
def standing(add):
    """Makes a world in which a mesh, filled with a preset, stands on a floor."""

    def make(preset, mesh, spacing, friction):
        material = mpm_materials.material(pliant.add_mpm_body(add("cube"), preset=preset), {})
        world = ps.World(dt=1 / 24)
        world.add(ps.Collider(*primitives.box((-9, -9, -1), (9, 9, 0)), friction=friction))
        return world, world.add(ps.MpmBody(ps.sample_volume(*mesh, spacing), spacing**3, material))

    return make


def load_gently(world, steps):
    for step in range(steps):
        world.gravity = (0, 0, -9.81 * min(1.7 * (step + 1) / steps, 1))
        world.step()


@pytest.mark.parametrize("height", [0.06, 0.2])
def test_mud_slumps_as_its_yield_stress_says(standing, height):
    """The top of a cylinder that its weight does not yield stays whole, and the rest spreads (Pashias et al. 1996)."""
    cylinder = primitives.revolve(height * np.array([0, 0.4, 0.4, 0]), height * np.array([0, 0, 1, 1]), 32, (0, 0, 0))
    world, mud = standing("MUD", cylinder, height / 14, friction=0)
    load_gently(world, 42 if height > 0.1 else 6)
    whole = min(mud.material.yield_stress / (9.81 * mud.material.density), height)
    top = mud.positions[:, 2].max() + mud.spacing / 2
    assert top == pytest.approx(whole * (1 + np.log(height / whole)), rel=0.1)


@pytest.mark.parametrize(("height", "stands"), [(0.18, True), (0.5, False)])
def test_a_wall_of_wet_sand_stands_up_to_its_critical_height(standing, height, stands):
    """By Mohr and Coulomb that is between 2 c tan(45° + φ / 2) / (g · density), here 0.22 m, and twice that."""
    wall = primitives.box((0, 0, 0), (0.6 * height, 0.6 * height, height))
    world, sand = standing("WET_SAND", wall, height / 12, friction=0.8)
    load_gently(world, 12 if stands else 24)
    left = 2 * sand.centre_of_mass[2] / height
    assert left > 0.98 if stands else left < 0.8


@pytest.mark.parametrize(("spacing", "half_width"), [(0.006, 0.03), (0.01, 0.05)])
def test_a_print_in_powder_snow_keeps_its_depth_and_its_upright_walls(standing, spacing, half_width):
    deep, sunk, side = 10 * spacing, 6 * spacing, 3 * half_width
    world, snow = standing("POWDER_SNOW", primitives.box((-side, 0, 0), (side, 4 * spacing, deep)), spacing, 0.8)
    world.add(ps.Collider(*primitives.box((-1, 0, -0.5), (1, 4 * spacing, 1)), friction=0))
    punch = world.add(ps.Collider(*primitives.box((-half_width, -0.5, deep), (half_width, 0.5, 0.5)), friction=0.2))
    for rise in (-sunk / 4,) * 4 + (sunk / 2,) * 3 + (0,) * 5:
        punch.move_to(punch.vertices + np.array([0, 0, rise]))
        world.step()
    across, heights = np.abs(snow.positions[:, 0]) - half_width, snow.positions[:, 2] + spacing / 2
    assert heights[across < -spacing].max() == pytest.approx(deep - sunk, abs=0.7 * spacing)
    assert heights[np.abs(across - spacing) < spacing].max() > deep - 1.6 * spacing  # The rim is rounded.
    assert heights.max() < deep + 0.6 * spacing  # It packs, and heaves no rim.


def move(world, collider, steps):
    for step in steps:
        collider.move_to(collider.vertices + np.array(step))
        world.step()


def test_a_blade_heaps_powder_snow_and_leaves_what_lies_ahead(standing):
    world, snow = standing("POWDER_SNOW", primitives.box((0, 0, 0), (0.4, 0.024, 0.03)), 0.006, 0.5)
    world.things(ps.Collider)[0].adhesion = 100
    world.add(ps.Collider(*primitives.box((-1, 0, -0.5), (1, 0.024, 1)), friction=0))
    before = snow.positions.copy()
    move(world, world.add(ps.Collider(*primitives.box((-0.012, -1, 0), (0, 1, 0.1)))), [(0.02, 0, 0)] * 6)
    assert np.abs(snow.positions - before)[before[:, 0] > 0.3].max() < 0.002
    assert snow.positions[:, 2].max() > 0.05


@pytest.mark.parametrize("pressure", [150, 600])
def test_powder_packs_under_a_pressure_that_grows_with_the_cube_of_its_density(pressure):
    points = ps.sample_volume(*primitives.box((0, 0, 0), (0.1,) * 3), 0.0125)
    world = ps.World(dt=1 / 24, gravity=(0, 0, 0))
    powder = world.add(ps.MpmBody(points, 0.0125**3, ps.Sand(young=1e5, density=100, packing_pressure=pressure)))
    box = world.add(ps.Collider(*primitives.box((0, 0, 0), (0.1,) * 3), friction=0))
    for _ in range(6):
        box.move_to(box.vertices * 0.97)
        world.step()
    volumes = (1 + powder.plastic_growth) ** 3
    assert volumes.mean() == pytest.approx(0.97**18, rel=0.2)
    assert np.median(-np.einsum("nii->n", powder.stress_tensors) / 3 * volumes**3) == pytest.approx(pressure, rel=0.15)


def test_a_ball_dipped_in_mud_comes_out_coated_and_draws_no_column(standing):
    """In a quarter of a tray, whose sides are mirrors."""
    world, mud = standing("MUD", primitives.box((0, 0, 0), (0.09, 0.09, 0.05)), 0.007, 0.5)
    world.add(ps.Collider(*primitives.box((0, 0, -0.5), (0.09, 0.09, 1)), friction=0))
    ball = world.add(ps.Collider(*primitives.sphere(0.055, centre=(0, 0, 0.106)), adhesion=2000))
    move(world, ball, [(0, 0, -0.009)] * 4 + [(0, 0, 0.013)] * 10 + [(0, 0, 0)] * 3)
    coats = np.linalg.norm(mud.positions - (0, 0, 0.2), axis=1) < 0.055 + 2 * mud.spacing
    assert coats.sum() * mud.spacing**2 > 0.3 * (2 * np.pi * 0.055 * 0.035) / 4  # Of the area that was under.
    assert (mud.positions[~coats, 2] > 0.09).sum() < 5


@pytest.mark.parametrize("wall", [0, 0.002, 0.05])
def test_the_surface_of_mud_stays_inside_its_tray(scene, add, shown, wall):
    scene.frame_end, turned = 2, {"size": 0.2, "rotation": (0, 0, 0.4), "location": (1, 2, 3)}
    tray, mud = add("cube", **turned), add("cube", **turned)
    if wall:
        solidify = tray.modifiers.new("Wall", "SOLIDIFY")
        solidify.thickness, solidify.offset, solidify.use_even_offset = wall, 1, True
    pliant.add_collider(tray)
    pliant.add_mpm_body(mud, preset="MUD", spacing=0.0125)
    pliant.bake()
    for frame in (1, 2):
        assert 0.098 < np.abs((shown(mud, frame) - tray.location) @ np.array(tray.matrix_world)[:3, :3]).max() < 0.1
