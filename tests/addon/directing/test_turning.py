"""Colliders, pins, inflows and emitters turn between frames as their animation does."""

import bpy
import numpy as np
import pliant
import pytest
from pliant import solvers as ps
from scipy.spatial.transform import Rotation


@pytest.fixture
def far_sand(add):
    """Something to simulate, which nothing reaches."""
    cube = add("cube", size=1, location=(0, 0, 50))
    pliant.add_mpm_body(cube, preset="SAND", spacing=0.5, gravity_scale=0)
    return cube


@pytest.fixture
def blade(add):
    blade = add("cube", size=1)
    blade.name = "Blade"
    for vertex in blade.data.vertices:
        vertex.co = (vertex.co.x + 0.6, 0.1 * vertex.co.y, 0.2 * vertex.co.z)
    pliant.add_collider(blade)
    return blade


@pytest.fixture
def spin(key):
    return lambda obj, degrees: key(obj, "rotation_euler", {1: (0, 0, 0), 6: (0, 0, 5 * np.radians(degrees))})


@pytest.fixture
def watch(monkeypatch):
    """watch(look) gives a list, which gets what `look()` returns as each step of the world starts."""

    def watch(look):
        seen, stepping = [], ps.World.stepping
        monkeypatch.setattr(ps.World, "stepping", lambda world: (seen.append(look()), stepping(world))[1])
        return seen

    return watch


def turned(points, degrees):
    return Rotation.from_euler("z", degrees, degrees=True).apply(points)


@pytest.mark.parametrize("driven", [False, True])
@pytest.mark.parametrize("degrees", [40, 180, -250, 360, 1500])
def test_a_blade_makes_its_true_turn_at_any_speed(far_sand, blade, spin, watch, degrees, driven):
    if driven:
        blade.driver_add("rotation_euler", 2).driver.expression = f"(frame - 1) * {np.radians(degrees)}"
    else:
        spin(blade, degrees)
    with pliant.simulate() as sim:
        rest, seen = sim[blade].vertices, watch(lambda: sim[blade].vertices_at(0.3))
        sim.step(3)
        assert not sim.world.notices
    for step, vertices in enumerate(seen):
        assert vertices == pytest.approx(turned(rest, degrees * (step + 0.3)), abs=1e-4)


def test_a_blade_that_travels_turns_about_its_own_hub_from_the_start(far_sand, blade, spin, key, watch):
    spin(blade, 60)
    key(blade, "location", {1: (0, 0, 0), 6: (5, 0, 0)})
    with pliant.simulate() as sim:
        rest, seen = sim[blade].vertices, watch(lambda: sim[blade].vertices_at(0.3))
        sim.step(2)
    for step, vertices in enumerate(seen):
        assert vertices == pytest.approx(turned(rest, 60 * (step + 0.3)) + np.array([step + 0.3, 0, 0]), abs=1e-4)


def test_a_spin_too_fast_to_follow_is_named(far_sand, blade, spin):
    spin(blade, 7300)
    assert any('"Blade" turns too fast' in notice for notice in pliant.bake())


def test_rotation_keys_that_wrap_round_do_not_spin_it_back(far_sand, blade, key, watch):
    key(blade, "rotation_euler", {f: (0, 0, np.radians(a)) for f, a in enumerate((150, 170, -170, -150), 1)})
    with pliant.simulate() as sim:
        seen = watch(lambda: sim[blade].turn)
        sim.step(3)
        assert ['"Blade" suddenly spins' in notice for notice in sim.world.notices] == [True]
    assert np.degrees(seen) == pytest.approx([20, 20, 20], abs=1e-3)


def test_a_key_that_is_held_is_reached_over_the_whole_frame(far_sand, blade, key, watch):
    key(blade, "rotation_euler", {1: (0, 0, 0), 2: (0, 0, 1)}, steps=True)
    with pliant.simulate() as sim:
        seen = watch(lambda: sim[blade].turn)
        sim.step(2)
    assert seen == pytest.approx([1, 0], abs=1e-5)


@pytest.mark.parametrize("physics", ["rigid", "cloth"])
def test_looking_between_frames_leaves_blenders_own_physics_alone(scene, far_sand, blade, spin, add, shown, physics):
    spin(blade, 400)
    falling = add("cube", size=1, location=(9, 0, 0))
    pliant.add_collider(falling)
    if physics == "rigid":
        bpy.ops.rigidbody.object_add()
    else:
        falling.modifiers.new("Cloth", "CLOTH")
    with pliant.simulate() as sim:
        sim.step(5)
        heights = sim[falling].vertices[:, 2]
        assert any('"Blade" may turn too fast' in notice for notice in sim.world.notices) == (physics == "cloth")
    falling.location.x = 8  # Makes Blender simulate it again.
    played = [shown(falling, frame) for frame in range(1, 7)]
    assert heights.mean() < -0.05
    assert heights == pytest.approx(played[-1][:, 2], abs=1e-5)


def test_a_resumed_run_turns_the_same_way(add, blade, spin, key):
    from pliant.addon.run.run import Run

    spin(blade, 200)
    key(blade, "location", {1: (0, 0, 0), 6: (0.2, 0, 0)})
    sand = add("cube", size=0.3, location=(0, 0.7, 0))
    pliant.add_mpm_body(sand, preset="SAND", spacing=0.1, gravity_scale=0)

    def states(start, count):
        run = Run(bpy.context.scene)
        list(run.starting(start))
        result = [(list(run.stepping()), run.state())[1] for _ in range(count)]
        run.close()
        return result

    first, *_, last = states(None, 3)
    resumed = states(first, 2)[-1]
    assert last.keys() == resumed.keys()
    assert all(np.array_equal(last[name], resumed[name]) for name in last)


@pytest.mark.parametrize("degrees", [50, 300])
def test_pins_turn_with_their_parent(add, empty, spin, paint, watch, degrees):
    bar = add("cube", size=0.4, location=(1, 0, 0))
    bar.parent = empty()
    spin(bar.parent, degrees)
    pliant.add_mpm_body(bar, spacing=0.1, pin_group=paint(bar, "All", lambda *_: 1))
    with pliant.simulate() as sim:
        rest, seen = sim[bar].positions, watch(lambda: sim[bar].targets.at(0.6))
        sim.step(2)
    assert seen[1] == pytest.approx(turned(rest, 1.6 * degrees), abs=1e-4)


@pytest.mark.parametrize("degrees", [70, 360])
def test_an_emitter_on_an_arm_pours_along_its_circle(add, empty, spin, degrees):
    spout = add("plane", size=0.1, location=(1, 0, 0))
    spout.parent = empty()
    spin(spout.parent, degrees)
    pliant.add_mpm_emitter(spout, preset="SAND", speed=4, across=4, gravity_scale=0)
    with pliant.simulate() as sim:
        sim.step()
        points, velocities = sim[spout].positions, sim[spout].velocities
    starts = points - velocities * points[:, 2:] / velocities[:, 2:]
    radii = np.hypot(starts[:, 0], starts[:, 1])
    assert np.abs(radii - 1).max() < 0.06
    assert np.hypot(velocities[:, 0], velocities[:, 1]) == pytest.approx(24 * np.radians(degrees) * radii, rel=0.01)


def test_an_inflow_that_makes_a_whole_turn_in_a_frame_leaves_a_ring(add, empty, spin):
    domain = add("cube", size=1)
    domain.scale = (3, 3, 0.75)
    pliant.add_smoke_domain(domain, resolution=24)
    source = add("cube", size=0.4, location=(1, 0, 0))
    source.parent = empty()
    spin(source.parent, 360)
    pliant.add_smoke(source, temperature=0)
    with pliant.simulate() as sim:
        sim.step()
        density = sim[domain].density
    assert all(quarter.max() > 0.5 for half in np.split(density, 2) for quarter in np.split(half, 2, axis=1))


def test_bounce_is_a_keyword_and_takes_keys(far_sand, blade, key):
    assert pliant.add_collider(blade, restitution=0.25).restitution == 0.25
    key(blade.pliant.collider, "restitution", {1: 0.25, 3: 0.75})
    with pliant.simulate() as sim:
        assert [sim.step() or sim[blade].restitution for _ in range(2)] == [0.5, 0.75]
