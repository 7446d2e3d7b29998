"""Liquids whose sources have their own densities and viscosities."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere

G = 9.81


def layers(lower, upper, *, resolution=16, dt=1 / 24, **options):
    """0.15 m of one liquid under 0.15 m of another."""
    world = ps.World(dt=dt)
    tank = world.add(ps.Liquid((0, 0, 0), (0.3, 0.3, 0.4), resolution=resolution, **options))
    tank.fill(*box((0, 0, 0), (0.3, 0.3, 0.15)), attributes=lower)
    tank.fill(*box((0, 0, 0.15), (0.3, 0.3, 0.3)), attributes=upper)
    return world, tank


def run(world, seconds):
    for _ in range(round(seconds / world.dt)):
        world.step()


@pytest.mark.parametrize(("heavy", "light", "kernel"), [(1000, 800, "linear"), (13_500, 1000, "quadratic")])
def test_two_layers_stay_at_rest_under_their_hydrostatic_pressure(heavy, light, kernel, measured):
    world, tank = layers({"density": heavy}, {"density": light}, kernel=kernel, density=1200)
    start = tank.positions
    run(world, 1)
    assert np.abs(tank.positions - start).max() < 1e-4 and np.abs(tank.velocities).max() < 1e-3
    heights = (np.arange(12) + 0.5) * 0.025
    exact = G * (light * np.minimum(0.3 - heights, 0.15) + heavy * np.maximum(0.15 - heights, 0))
    error = np.abs(tank.pressure[5, 7, :12] - exact).max() / exact[0]
    measured(f"Pressure in layers of {light} on {heavy} kg/m³: error", 100 * error, "%", at_most=2.5)
    assert tank.pressure[5, 7, 0] == pytest.approx(exact[0], rel=1e-3)
    assert tank.mass == pytest.approx(0.09 * 0.15 * (heavy + light))
    assert tank.centre_of_mass[2] == pytest.approx((0.075 * heavy + 0.225 * light) / (heavy + light), abs=1e-4)


def test_a_source_s_own_values_act_as_the_tank_s_would():
    def dam_break(own, given):
        world = ps.World(dt=1 / 24)
        tank = world.add(ps.Liquid((0, 0, 0), (0.08, 0.04, 0.08), resolution=12, surface_tension=0.3, **own))
        tank.fill(*box((0, 0, 0), (0.04, 0.04, 0.06)), attributes=given)
        run(world, 0.25)
        return tank

    syrup = {"density": 1400, "viscosity": 5}
    tank, twin = dam_break(syrup, {}), dam_break({}, syrup)
    assert np.abs(tank.positions - twin.positions).max() < 0.1 * tank.cell_size
    assert twin.mass == pytest.approx(tank.mass) and twin.momentum == pytest.approx(tank.momentum, abs=1e-4)
    assert (twin.attribute("density") == 1400).all() and (tank.attribute("density") == 1400).all()


def test_a_light_drop_keeps_the_momentum_when_it_hits_a_heavy_one():
    world = ps.World(dt=1 / 24, gravity=(0, 0, 0))
    tank = world.add(ps.Liquid((0, 0, 0), (1, 1, 1), resolution=24))
    tank.fill(*sphere(0.15, centre=(0.3, 0.5, 0.5)), velocity=(0.5, 0, 0))
    tank.fill(*sphere(0.15, centre=(0.63, 0.5, 0.5)), attributes={"density": 5000})
    before = tank.momentum[0]
    run(world, 0.4)
    heavy = tank.attribute("source") == 2
    assert 5000 * tank.particle_volume * tank.velocities[heavy, 0].sum() > 0.25 * before
    assert tank.momentum[0] == pytest.approx(before, rel=0.08)


@pytest.mark.parametrize(("density", "viscosity"), [(915, 0.08), (1400, 5)])
def test_oil_ends_on_top_and_syrup_at_the_bottom(density, viscosity, measured):
    world = ps.World(dt=1 / 24)
    tank = world.add(ps.Liquid((0, 0, 0), (0.1, 0.05, 0.15), resolution=18, viscosity=0.001))
    rises, attributes = density < 1000, {"density": density, "viscosity": viscosity}
    tank.fill(
        *box((0.02, 0, 0.0125 if rises else 0.075), (0.07, 0.05, 0.05 if rises else 0.1125)), attributes=attributes
    )
    tank.fill(*box((0, 0, 0), (0.1, 0.05, 0.125)))
    run(world, 4)
    is_added, heights = tank.attribute("source") == 1, tank.positions[:, 2]
    layer = np.argsort(-heights if rises else heights)[: is_added.sum()]
    measured(
        f"Liquid of {density} kg/m³ in water: share in its own layer", 100 * is_added[layer].mean(), "%", at_least=80
    )
    assert abs(heights[is_added].mean() - heights[layer].mean()) < 0.3 * tank.cell_size


def test_a_body_floats_between_two_layers(measured):
    world, tank = layers({"density": 1400}, {"density": 800}, dt=1 / 60, viscosity=10)
    block = world.add(ps.RigidBody(*box((0.1, 0.1, 0.145), (0.2, 0.2, 0.225)), density=1000))
    heights = []
    for _ in range(90):
        world.step()
        heights.append(block.centre_of_mass[2])
    # The lower liquid is what the block left of it, and a third of the block must lie in that.
    volume = (tank.attribute("source") == 1).sum() * tank.particle_volume
    level = (volume + 0.1 * 0.1 * 0.08 / 3) / 0.09
    error = np.mean(heights[-20:]) - (level + 0.04 - 0.08 / 3)
    measured("A block between two layers: error in its height", abs(error) / tank.cell_size, "cells", at_most=0.3)


def test_two_viscosities_share_a_shear_as_in_couette_flow(measured):
    """The stress is the same in both, so the thin one takes ten times the thick one's slip."""
    world = ps.World(dt=1 / 24, gravity=(0, 0, 0))
    tank = world.add(ps.Liquid((0, 0, 0), (0.64, 0.04, 0.16), resolution=64, viscosity=50))
    tank.fill(*box((0, 0, 0), (0.64, 0.04, 0.08)), attributes={"viscosity": 500})
    tank.fill(*box((0, 0, 0.08), (0.64, 0.04, 0.16)))
    for side, kind in (("-x", "open"), ("+x", "open"), ("-y", "slip"), ("+y", "slip")):
        tank.set_side(side, kind)
    tank.set_side("+z", "closed", velocity=(0.011, 0, 0))
    run(world, 0.5)
    middle = np.abs(tank.positions[:, 0] - 0.32) < 0.02
    heights, speeds = tank.positions[middle, 2], tank.velocities[middle, 0]
    slopes = [
        np.polyfit(heights[rows], speeds[rows], 1)[0] for rows in (np.abs(heights - z) < 0.02 for z in (0.04, 0.12))
    ]
    measured(
        "Couette flow in two layers: the ratio of shear rates, of 10", slopes[1] / slopes[0], at_least=8.5, at_most=11.5
    )


def test_a_mixture_resumes_bit_for_bit():
    def build():
        world, tank = layers({"density": 900}, None, resolution=10)
        tank.emit(*box((0.05, 0.05, 0.32), (0.15, 0.15, 0.38)), velocity=(0, 0, -1), attributes={"viscosity": 3})
        return world, tank

    world, tank = build()
    run(world, 0.25)
    saved = world.state()
    run(world, 0.25)
    again, twin = build()
    again.restore(saved)
    run(again, 0.25)
    assert np.array_equal(twin.positions, tank.positions)
