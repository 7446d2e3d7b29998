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
    assert heights[across < -spacing].max() == pytest.approx(deep - sunk, abs=0.6 * spacing)
    assert heights[np.abs(across - spacing) < spacing].max() > deep - spacing
    assert heights.max() < deep + 0.6 * spacing  # It packs, and heaves no rim.
