"""Values that particles carry, in liquids and in particle bodies."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box

RED, BLUE = (1, 0, 0), (0, 0, 1)


def two_paints(resolution=12, **options):
    world = ps.World(dt=1 / 24)
    tank = world.add(ps.Liquid((0, 0, 0), (0.6, 0.3, 0.6), resolution=resolution, **options))
    tank.fill(*box((0, 0, 0), (0.2, 0.3, 0.5)), attributes={"color": RED, "uv": (0.25, 0.5)})
    tank.fill(*box((0.2, 0, 0), (0.6, 0.3, 0.1)), attributes={"color": BLUE, "uv": (0.75, 1)})
    return world, tank


def lattice(lower, upper, spacing):
    axes = [np.arange(a + spacing / 2, b, spacing) for a, b in zip(lower, upper, strict=True)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)


def run(world, steps):
    for _ in range(steps):
        world.step()


def test_colour_mixes_and_keeps_its_mean_while_uvs_and_sources_do_not_mix():
    world, tank = two_paints()
    before = {name: tank.attribute(name) for name in ("color", "uv", "source")}
    assert ((before["source"] == 1) == (tank.positions[:, 0] < 0.2)).all()
    tank.mixing = 20
    run(world, 48)
    colours = tank.attribute("color")
    error = np.abs(colours.mean(axis=0) - before["color"].mean(axis=0)).max()
    assert error < 1e-5
    assert colours[:, 0].std() < 0.5 * before["color"][:, 0].std()
    assert colours.min() >= -1e-6 and colours.max() <= 1 + 1e-6
    assert np.array_equal(tank.attribute("uv"), before["uv"])
    assert np.array_equal(tank.attribute("source"), before["source"])
    assert tank.attribute("age") == pytest.approx(2, abs=1e-5)


def test_the_surface_has_the_particles_mean_colour_once_they_are_mixed():
    world, tank = two_paints(8)
    mean, tank.mixing = tank.attribute("color").mean(axis=0), 200
    run(world, 150)
    assert np.abs(tank.surface_attribute("color") - mean).max() < 0.01
    assert set(tank.surface_attribute("source")) == {1, 2}
    assert len(tank.surface_attribute("speed")) == len(tank.surface()[0])


def test_attributes_leave_the_motion_as_it_is():
    (world, tank), plain = two_paints(), ps.World(dt=1 / 24)
    other = plain.add(ps.Liquid((0, 0, 0), (0.6, 0.3, 0.6), resolution=12))
    other.fill(*box((0, 0, 0), (0.2, 0.3, 0.5)))
    other.fill(*box((0.2, 0, 0), (0.6, 0.3, 0.1)))
    run(world, 5)
    run(plain, 5)
    assert np.array_equal(tank.positions, other.positions)


def test_values_follow_their_particles_through_pouring_draining_and_resuming():
    def build():
        world, tank = two_paints()
        tank.mixing = 0
        tank.set_attribute("serial ../ü", np.arange(1, tank.particle_count + 1))
        tap = tank.emit(*box((0.4, 0.1, 0.4), (0.5, 0.2, 0.5)), velocity=(0, 0, -1), attributes={"color": (0, 1, 0)})
        tank.drain(*box((0.1, 0, 0), (0.3, 0.3, 0.1)))
        return world, tank, tap

    world, tank, _ = build()
    first_sources = tank.attribute("source")
    run(world, 6)
    saved = world.state()
    run(world, 6)
    serials, sources, ages = (tank.attribute(name) for name in ("serial ../ü", "source", "age"))
    old = serials[sources < 3].astype(np.int64) - 1
    assert 0 < len(old) < len(first_sources) and (np.diff(old) > 0).all() and not serials[sources == 3].any()
    assert np.array_equal(sources[: len(old)], first_sources[old])
    assert np.array_equal(tank.attribute("color"), np.array([RED, BLUE, (0, 1, 0)])[sources - 1])
    assert (np.diff(ages) <= 0).all() and ages[0] == pytest.approx(0.5) and ages[-1] <= world.dt + 1e-6
    again, twin, _ = build()
    again.restore(saved)
    run(again, 6)
    for name in ("color", "serial ../ü", "source", "age"):
        assert np.array_equal(twin.attribute(name), tank.attribute(name))


def test_a_state_without_attributes_loads():
    world, tank = two_paints()
    world.step()
    world.restore({key: value for key, value in world.state().items() if "attributes" not in key})
    world.step()
    assert (tank.attribute("color") > 0.999).all() and not tank.attribute("source").any()


@pytest.mark.parametrize("by_corner", [False, True])
def test_values_on_the_vertices_reach_the_particles_beneath_them(by_corner):
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    tank = ps.Liquid((0, 0, 0), (1, 1, 1), resolution=10, rotation=turn)
    vertices, triangles = box((0.1, 0.1, 0.1), (0.9, 0.9, 0.3))
    uv = vertices[triangles][..., :2] if by_corner else vertices[:, :2]
    tank.fill(vertices @ turn.T, triangles, attributes={"uv": uv, "heat": vertices[:, 0]})
    local = tank.positions @ turn
    inner = (np.abs(local[:, :2] - 0.5) < 0.3).all(axis=1)
    assert tank.attribute("uv")[inner] == pytest.approx(local[inner, :2], abs=1e-3)
    assert tank.attribute("heat")[inner] == pytest.approx(local[inner, 0], abs=1e-3)


def test_an_inflow_s_values_may_change_and_vary_over_it():
    world = ps.World(dt=1 / 24)
    tank = world.add(ps.Liquid((0, 0, 0), (0.4, 0.4, 1.2), resolution=24))
    vertices, triangles = box((0.1, 0.1, 1), (0.3, 0.3, 1.1))
    tap = tank.emit(vertices, triangles, velocity=(0, 0, -1), attributes={"x": vertices[:, 0], "source": 7})
    assert tank.attribute("x").shape == (0,)
    run(world, 2)
    count = tank.particle_count
    assert np.abs(tank.attribute("x") - tank.positions[:, 0]).max() < 0.06
    tap.attributes = {"x": 5}
    run(world, 2)
    assert tank.particle_count > count and (tank.attribute("x")[count:] == 5).all()
    assert (tank.attribute("source") == 7).all()


def test_colour_does_not_pass_a_thin_wall():
    world = ps.World(dt=1 / 24)
    tank = world.add(ps.Liquid((0, 0, 0), (0.6, 0.3, 0.3), resolution=12))
    wall = np.array([(0.31, -1, -1), (0.31, 1, -1), (0.31, 1, 1), (0.31, -1, 1)])
    world.add(ps.Collider(wall, [(0, 1, 2), (0, 2, 3)]))
    tank.fill(*box((0, 0, 0), (0.31, 0.3, 0.2)), attributes={"color": RED})
    tank.fill(*box((0.31, 0, 0), (0.6, 0.3, 0.2)), attributes={"color": BLUE})
    tank.mixing = 100
    run(world, 12)
    assert np.abs(tank.attribute("color")[:, 0] - (tank.positions[:, 0] < 0.31)).max() < 1e-3


@pytest.mark.parametrize("dt", [1 / 24, 1 / 96])
def test_mixing_diffuses_at_its_rate(dt):
    """A wave of colour fades as under a diffusivity of rate · cell² / 6. The lattice adds an eighth to that."""
    world = ps.World(dt=dt, gravity=(0, 0, 0))
    tank = world.add(ps.Liquid((0, 0, 0), (1, 0.25, 0.25), resolution=16))
    tank.fill(*box((0, 0, 0), (1, 0.25, 0.2)))
    wave = np.cos(2 * np.pi * tank.positions[:, 0])
    tank.set_attribute("heat", wave)
    tank.mixed_attributes = ["heat"]
    run(world, round(0.5 / dt))
    fading = -np.log(tank.attribute("heat") @ wave / (wave @ wave)) / 0.5
    assert fading == pytest.approx(1.125 * tank.mixing * tank.cell_size**2 / 6 * (2 * np.pi) ** 2, rel=0.08)


@pytest.mark.parametrize("transfer", ["apic", "flip"])
def test_a_turning_liquid_has_twice_its_spin_as_vorticity(transfer):
    turn = np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, 1]])
    tank = ps.Liquid((-1, -1, -0.9), (1, 1.1, 1), resolution=12, transfer=transfer, rotation=turn)
    tank.fill(*box((-0.5, -0.4, -0.3), (0.5, 0.4, 0.3)))
    spin = np.array([1.0, -2, 3])
    tank.velocities = np.cross(spin, tank.positions) + tank.positions * (1, -1, 0)
    assert np.abs(tank.attribute("vorticity") - 2 * spin).max() < 0.1
    assert tank.attribute("speed") == pytest.approx(np.linalg.norm(tank.velocities, axis=1))


def test_a_particle_body_carries_values_through_adding_removing_and_resuming():
    points = lattice((0, 0, 0), (0.1, 0.1, 0.1), 0.02)
    world = ps.World(dt=1 / 50, gravity=(0, 0, 0))
    body = world.add(ps.MpmBody(points, 8e-6, ps.Elastic(1e4, 0.3, 1000), attributes={"uv": points[:, :2]}))
    body.velocities = np.cross((0, 0, 2), points - 0.05)
    run(world, 5)
    arms = (body.positions - body.centre_of_mass) * (1, 1, 0)
    spin = np.cross(arms, body.velocities).sum(axis=0) / (arms**2).sum()
    assert spin[2] > 1 and np.median(body.attribute("vorticity"), axis=0) == pytest.approx(2 * spin, abs=0.3)
    body.add_particles(points[:5] + 1, attributes={"color": RED})
    body.remove_particles(np.arange(0, 130, 2))
    saved = world.state()
    world.step()
    world.reset()
    world.restore(saved)
    world.step()
    is_old = body.ids < 125
    assert body.attribute("uv")[is_old] == pytest.approx(points[body.ids[is_old], :2])
    assert np.array_equal(body.attribute("color"), np.where(is_old[:, None], 1, RED))
    assert body.attribute("age") == pytest.approx(np.where(is_old, 0.12, 0.02))
    assert (body.attribute("source") == 1).all()


def test_particle_bodies_that_meet_mix_and_keep_the_mean_over_their_volume():
    world, goo = ps.World(dt=1 / 50, gravity=(0, 0, 0)), ps.Elastic(1e4, 0.3, 1000)
    red = world.add(ps.MpmBody(lattice((0, 0, 0), (0.1,) * 3, 0.02), 8e-6, goo, attributes={"color": RED}))
    blue = world.add(ps.MpmBody(lattice((0.1, 0, 0), (0.2, 0.1, 0.1), 0.0125), 0.0125**3, goo))
    blue.set_attribute("color", BLUE)
    world.step()
    assert (red.attribute("color") == RED).all()
    red.mixing, blue.mixing = 30, 10
    run(world, 10)
    assert red.attribute("color")[:, 2].max() > 0.2 and blue.attribute("color")[:, 0].max() > 0.2
    mean = (red.attribute("color").mean(axis=0) + blue.attribute("color").mean(axis=0)) / 2
    assert mean == pytest.approx((0.5, 0, 0.5), abs=1e-5)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ([1, 0, 0], "not a dictionary"),
        ({3: 1}, "named 3"),
        ({"color": "red"}, "cannot be read as numbers"),
        ({"color": (1, 0)}, "red, green and blue"),
        ({"color": (1, 0, 0, 1)}, "earlier ones"),
        ({"color": (np.nan, 0, 0)}, "NaN"),
        ({"color": np.ones((5, 3))}, r"shape \(5, 3\)"),
        ({"heat": []}, "shape"),
        ({"heat": 1e300}, "too large"),
        ({"age": 1}, "measured"),
        ({"source": 1.5}, "whole number"),
        ({"density": 0}, "above zero"),
        ({"viscosity": -1}, "out of range"),
    ],
)
@pytest.mark.parametrize("method", ["fill", "emit"])
def test_bad_attributes_are_refused_and_nothing_is_added(method, attributes, words):
    world, tank = two_paints(6)
    keys, count = world.state().keys(), tank.particle_count
    with pytest.raises(ps.PliantError, match=f"Tap.*{words}"):
        getattr(tank, method)(*box((0.3, 0, 0.3), (0.6, 0.3, 0.6)), attributes=attributes, name="Tap")
    assert world.state().keys() == keys and tank.particle_count == count


def test_misuse_names_the_way_out():
    _, tank = two_paints(6)
    with pytest.raises(ps.PliantError, match=r"no attribute 'colour'.*'color'"):
        tank.attribute("colour")
    with pytest.raises(ps.PliantError, match="cannot mix"):
        tank.mixed_attributes = ("color", "source")
    with pytest.raises(ps.PliantError, match="its material"):
        ps.MpmBody(np.zeros((1, 3)), 1e-6, ps.Elastic(1e4, 0.3, 1000), attributes={"density": 5})
