"""Domain Round Selection."""

import bpy
import numpy as np
import pliant
import pytest
from mathutils import Euler
from pliant.addon.roles.fluid.fitting.resolution import stream_width
from pliant.addon.roles.fluid.fluids import SIDE_NAMES
from pliant.addon.scene import fluid_box, inspection
from pliant.solvers.geometry.primitives import box


def fit(*objects, fluid="LIQUID"):
    """The new domain's corners in m, and its settings."""
    for obj in bpy.context.scene.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[0]
    assert bpy.ops.pliant.fit_domain(fluid=fluid) == {"FINISHED"}
    domain = bpy.context.object
    found = fluid_box.static_box(domain, bpy.context.scene)
    return found.lower, found.upper, getattr(domain.pliant, domain.pliant.role)


@pytest.fixture
def pour(add):
    def make(*, table=0.0, radius=0.005, size=1.0, **settings):
        place = {"location": (0, 0, size * (table + 0.05)), "end_fill_type": "NOTHING"}
        glass = add("cylinder", radius=size * 0.038, depth=size * 0.1, **place)
        tap = add("cylinder", radius=size * radius, depth=size * 0.01, location=(0, 0, size * (table + 0.18)))
        tap.name = "Tap"
        pliant.add_collider(glass)
        pliant.add_liquid(tap, behaviour="INFLOW", **settings)
        return tap, glass

    return make


@pytest.mark.parametrize("ground", ["none", "plane", "table", "unselected"])
@pytest.mark.parametrize(("size", "unit"), [(1, 1), (100, 0.01), (7, 1)])
def test_a_pour_gets_a_snug_box_on_its_table(add, scene, pour, ground, size, unit):
    scene.unit_settings.scale_length, metres = unit, size * unit
    tap, glass = pour(table=0.75, size=size)
    others = [glass] * (ground != "unselected")
    if ground != "none":
        plane = add("plane", size=50 * size, location=(0, 0, 0.75 * size * (ground != "table")))
        others += [plane] * (ground != "unselected")
    if ground == "table":
        others.append(add("cube", size=size, scale=(0.5, 0.4, 0.75), location=(0.1 * size, 0, 0.375 * size)))
    lower, upper, settings = fit(tap, *others)
    assert lower[2] / metres == pytest.approx(0.75, abs=1e-5) and 0.935 < upper[2] / metres < 0.98
    assert (np.abs([lower[:2], upper[:2]]) / metres == pytest.approx(0.06, abs=0.015)) and settings.resolution == 64
    assert (upper - lower).max() / 64 <= 0.01 * metres / 3 and not inspection.problems(scene)


def test_a_fine_tap_raises_the_resolution_and_a_finer_one_is_named(scene, pour):
    tap, glass = pour(radius=0.002)
    lower, upper, settings = fit(tap, glass)
    assert 0.004 * settings.resolution / (upper - lower).max() == pytest.approx(3.02, abs=0.03)
    assert not inspection.problems(scene)
    bpy.data.objects.remove(bpy.context.object)
    tap.scale = 0.4, 0.4, 1
    lower, upper, settings = fit(tap, glass)
    (problem,) = inspection.problems(scene)
    assert settings.resolution == 256 and not problem.blocking and '"Tap" is only 2 cells' in problem.message
    settings.resolution = int(problem.message.split("Resolution to ")[1].split(",")[0])
    assert not inspection.problems(scene)


@pytest.mark.parametrize("animated", [False, True])
def test_a_run_names_a_narrow_source_once(add, animated):
    slot = add("cube", size=1, scale=(0.8, 0.2, 0.5))
    pliant.add_liquid(slot, behaviour="INFLOW", velocity=(0, 0, -1))
    pliant.add_liquid_domain(add("cube", size=1), resolution=10)
    if animated:
        slot.keyframe_insert("location", frame=1)
    assert ["Resolution to 15" in notice for notice in pliant.simulate().world.notices] == [True]


def test_the_box_takes_in_a_path_and_a_throw(add, scene, pour):
    scene.frame_end = 20
    tap, glass = pour(velocity=(0, 1, 1))
    for frame, x in ((1, 0), (10, 0.3), (20, 0)):
        glass.location.x = x
        glass.keyframe_insert("location", frame=frame)
    lower, upper, _ = fit(tap, glass)
    flight = (1 + np.sqrt(1 + 2 * 9.81 * 0.175)) / 9.81
    assert 0.338 < upper[0] < 0.45 and flight + 0.1 < upper[1] < flight + 0.25 and 0.185 + 1 / 19.62 < upper[2] < 0.28
    assert lower[2] == pytest.approx(0, abs=1e-6) and scene.frame_current == 1


def open_sides(settings):
    return [name for name in SIDE_NAMES if getattr(settings, f"open_{name}")]


@pytest.mark.parametrize(("role", "height"), [("OUTFLOW", 0.025), ("OUTFLOW", 0.04), ("collider", 0.02)])
@pytest.mark.parametrize("behaviour", ["VOLUME", "INFLOW"])
def test_a_flat_thing_in_a_glass_is_not_its_floor(add, pour, role, height, behaviour):
    source, glass = pour()
    if behaviour == "VOLUME":
        pliant.add_liquid(source := add("cylinder", radius=0.037, depth=0.09, location=(0, 0, 0.045)))
    disc = add("circle", radius=0.005, fill_type="NGON", location=(0, 0, height))
    pliant.add_collider(disc) if role == "collider" else pliant.add_liquid(disc, behaviour=role)
    lower, upper, settings = fit(source, glass, disc)
    assert lower[2] == pytest.approx(0, abs=1e-6) and upper[0] < 0.08 and not open_sides(settings)


@pytest.mark.parametrize(("table", "height", "is_open"), [(False, 0.5, False), (True, 0.04, False), (True, 0.2, True)])
def test_a_block_of_water_is_held_whole_in_a_tank_unless_it_is_dropped_on_a_table(add, table, height, is_open):
    pliant.add_liquid(block := add("cube", size=0.1, location=(0, 0, height)))
    lower, upper, settings = fit(block, *[add("plane", size=9)] * table)
    assert lower[2] < height - 0.05 + 1e-6 and bool(open_sides(settings)) == is_open == (upper[0] > 0.3)


@pytest.mark.parametrize(("frames", "speed", "in_glass"), [(30, 0.5, False), (90, 0.5, False), (120, 2, True)])
def test_a_spill_has_room_to_spread_and_open_sides(add, scene, pour, capfd, frames, speed, in_glass):
    scene.frame_end = frames
    tap, glass = pour(velocity=(0, 0, -speed))
    glass.location.x = 0 if in_glass else 5
    lower, upper, settings = fit(tap, *[glass] * in_glass, add("plane", size=2))
    spilt = np.pi * (0.005**2 * speed * (frames - 1) / 24 - 0.038**2 * 0.1 * in_glass)
    assert 1 < np.abs([lower[:2], upper[:2]]).min() / np.sqrt(spilt / 0.003 / np.pi) < 1.6
    assert open_sides(settings) == list(SIDE_NAMES[:4]) and (upper - lower).max() / settings.resolution <= 0.01 / 3
    assert "Sides are Open" in capfd.readouterr().out


def test_a_collider_too_far_below_is_named_and_reached_once_selected(add, scene, capfd):
    scene.frame_end = 25
    pliant.add_collider(floor := add("plane", size=10))
    pliant.add_liquid(tap := add("cube", size=0.02, location=(0, 0, 1)), behaviour="INFLOW", velocity=(0, 0, -1))
    lower, _, settings = fit(tap)
    told = capfd.readouterr().out
    assert lower[2] > 0.5 and "about 400 mL" in told and 'ends above "Plane"' in told
    bpy.data.objects.remove(settings.id_data)
    assert fit(tap, floor)[0][2] == pytest.approx(0, abs=1e-6) and "ends above" not in capfd.readouterr().out


def test_a_long_pour_gets_no_more_room_than_its_tap_can_be_resolved_in(add, scene):
    scene.frame_end = 5000
    pliant.add_liquid(tap := add("cube", size=0.01, location=(0, 0, 0.1)), behaviour="INFLOW", velocity=(1, 0, 0))
    _, _, settings = fit(tap)
    assert settings.resolution == 256 and open_sides(settings) and not inspection.problems(scene)


def test_what_the_liquid_runs_over_is_inside(add, scene):
    scene.frame_end = 2
    cake, tap = add("cylinder", radius=0.1, depth=0.1, location=(0, 0, 0.05)), add("cube", size=0.02)
    tap.location.z = 0.2
    pliant.add_liquid(tap, behaviour="INFLOW")
    lower, upper, _ = fit(tap, cake, add("plane", size=20))
    assert lower[2] == pytest.approx(0, abs=1e-6) and 0.11 < upper[0] < 0.15


def test_smoke_stands_on_the_floor_and_has_room_to_rise(add):
    fire = add("ico_sphere", radius=0.1, location=(3, 1, 2.1))
    lower, upper, settings = fit(fire, add("plane", size=100, location=(0, 0, 2)), fluid="SMOKE")
    assert lower[2] == pytest.approx(2) and 2.8 < upper[2] < 3.2 and (upper - lower)[:2].max() < 0.7
    assert settings.resolution == 64


@pytest.mark.parametrize("seed", range(8))
def test_a_streams_width_does_not_depend_on_how_it_is_turned(seed):
    random = np.random.default_rng(seed)
    turn, sides = np.array(Euler(random.uniform(0, 6, 3)).to_matrix()), random.permutation([1.0, 2.5, 7.0])
    vertices = box((0, 0, 0), sides)[0] @ turn.T + random.normal(size=3)
    assert stream_width(vertices, np.zeros(3)) == pytest.approx(2.5, rel=0.02)
    assert stream_width(vertices, turn[:, 2]) == pytest.approx(sides[:2].min(), rel=0.02)
