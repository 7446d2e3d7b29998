"""Inflows and outflows: how much they give, and that they act along their own path and the fluid's."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.fluid.boundaries.region import SampledRegion
from pliant.solvers.fluid.boundaries.sources import Outflow
from pliant.solvers.fluid.grid.mac_grid import MacGrid
from pliant.solvers.geometry.primitives import box, join, revolve, sphere, torus
from pliant.solvers.geometry.queries.interior import Interior
from pliant.solvers.geometry.triangles import area_vectors
from scipy.spatial.transform import Rotation

KINDS = ["Liquid", "Smoke"]
WEIGHTLESS = (0, 0, 0)


def square(centre, side, turn=(0, 0, 0)):
    corners = side / 2 * np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    return Rotation.from_rotvec(turn).apply(corners) + centre, np.array([(0, 1, 2), (0, 2, 3)])


def tube(radius, bottom, top, centre=(0.5, 0.5, 0)):
    return revolve(np.array([radius, radius]), np.array([bottom, top]), 24, centre)


def volume(liquid):
    return liquid.particle_count * liquid.particle_volume


def flux_of(mesh, velocity):
    """For a mesh that is convex or flat."""
    facing = area_vectors(*mesh) @ np.array(velocity, float)
    return max(facing[facing > 0].sum(), -facing[facing < 0].sum())


TAPS = {  # In cells of 1/16, each is about three across.
    "box": (box((0.41, 0.4, 0.3), (0.61, 0.59, 0.42)), (0, 0, -1), None),
    "ball at a slant": (sphere(0.1, centre=(0.4, 0.5, 0.3), segments=12), (0.8, 0.3, 0.5), None),
    "open tube": (tube(0.1, 0.25, 0.4), (0, 0, 1), np.pi * 0.01),
    "tilted face": (square((0.4, 0.5, 0.3), 0.2, (0.3, 1, 0)), (1, 0, 0.2), None),
    "face on a side": (square((0, 0.5, 0.3), 0.2, (0, np.pi / 2, 0)), (1, 0, 0), None),
    "box through a side": (box((-0.2, 0.4, 0.2), (0.1, 0.6, 0.4)), (1, 0, 0), None),
    "ring, edge on": (torus(0.16, 0.08, centre=(0.4, 0.5, 0.3), segments=16), (0.6, 0, 0), 0.6 * 0.069),
}


@pytest.mark.parametrize("depth", [0, 0.55])
@pytest.mark.parametrize("tap", TAPS)
def test_an_inflow_gives_its_speed_times_its_area(tank, run, tap, depth):
    mesh, velocity, flux = TAPS[tap]
    world, liquid = tank((1, 1, 1), (1, 1, depth) if depth else None, resolution=16)
    liquid.emit(*mesh, velocity=velocity)
    world.step()
    before = volume(liquid)
    run(world, 18)
    assert volume(liquid) - before == pytest.approx(0.75 * (flux or flux_of(mesh, velocity)), rel=0.05)
    assert not world.notices


@pytest.mark.parametrize("viscosity", [0, 2000])
@pytest.mark.parametrize("foot", [0, 0.3])
def test_an_inflow_raises_a_column_at_its_speed_even_with_air_behind_it(tank, run, foot, viscosity):
    world, liquid = tank((0.25, 0.25, 1.5), resolution=24, viscosity=viscosity)
    liquid.emit(*box((0, 0, foot), (0.25, 0.25, foot + 0.2)), velocity=(0, 0, 0.5))
    run(world, 36)
    heights = liquid.positions[:, 2] - foot
    assert heights.min() > -0.03
    assert (2 * heights.mean(), volume(liquid) / 0.25**2) == pytest.approx((0.95, 0.95), rel=0.05)


@pytest.mark.parametrize("viscosity", [0, 500])
def test_an_inflow_under_water_raises_the_level_by_what_it_gives(tank, run, viscosity, measured):
    world, liquid = tank((0.5, 0.5, 1), (0.5, 0.5, 0.4), resolution=24, viscosity=viscosity)
    liquid.emit(*(mesh := sphere(0.07, centre=(0.2, 0.25, 0.2), segments=12)), velocity=(velocity := (1, 0.3, -0.4)))
    run(world, 72)
    rise = (2 * liquid.centre_of_mass[2] - 0.4) / (3 * flux_of(mesh, velocity) / 0.25)
    label = f"Submerged inflow three cells wide, at {viscosity} Pa·s: rise of the level over speed times area"
    measured(label, rise, at_least=0.95, at_most=1.05)


def test_an_inflow_sunk_in_a_solid_or_lying_on_one_gives_its_flux(tank, run):
    for mesh in (box((0.4, 0.4, 0.1), (0.6, 0.6, 0.33)), square((0.5, 0.5, 0.23), 0.2)):
        world, liquid = tank((1, 1, 1), resolution=16)
        world.add(ps.Collider(*box((-1, -1, -1), (2, 2, 0.23))))
        liquid.emit(*mesh, velocity=(0, 0, 1.5))
        world.step()
        before = volume(liquid)
        run(world, 12)
        assert volume(liquid) - before == pytest.approx(0.04 * 0.75, rel=0.05)
        assert liquid.positions[:, 2].min() > 0.23 and not world.notices


def test_an_inflow_wider_than_its_slanting_pipe_gives_the_flux_of_the_bore(tank, run):
    world, liquid = tank((1, 1, 1), resolution=16)
    turn = Rotation.from_rotvec((0.3, 0.5, 0))
    wall = revolve(np.array([0.12, 0.25, 0.25, 0.12, 0.12]), np.array([-0.2, -0.2, 0.2, 0.2, -0.2]), 24, (0, 0, 0))
    world.add(ps.Collider(turn.apply(wall[0]) + 0.5, wall[1]))
    vertices, triangles = tube(0.16, -0.15, 0, (0, 0, 0))
    liquid.emit(turn.apply(vertices) + 0.5, triangles, velocity=turn.apply((0, 0, 1)))
    world.step()
    before = volume(liquid)
    run(world, 12)
    assert volume(liquid) - before == pytest.approx(0.5 * np.pi * 0.12**2, rel=0.05)


@pytest.mark.parametrize("depth", [None, (1, 1, 0.6)])
def test_a_hose_that_swings_gives_what_a_still_one_does(tank, depth):
    world, liquid = tank((1, 1, 1), depth, resolution=16)
    mesh, amounts = sphere(0.1, centre=(0.3, 0, 0), segments=12), []
    hose = liquid.emit(mesh[0] + 0.5, mesh[1], velocity=(0, 0, -1))
    hose.inherit = 1
    for frame in range(1, 14):
        hose.move_to(Rotation.from_rotvec((0, 0, 0.3 * frame)).apply(mesh[0]) + 0.5)
        world.step()
        amounts.append(volume(liquid))
    assert amounts[-1] - amounts[0] == pytest.approx(0.5 * flux_of(mesh, (0, 0, 1)), rel=0.05)


def test_an_inflow_stops_when_its_sealed_vessel_is_full_says_so_and_goes_on_once_there_is_room(tank, run):
    world, liquid = tank((0.5, 0.5, 0.5), (0.5, 0.5, 0.4), resolution=16)
    liquid.emit(*box((0.15, 0.15, 0), (0.35, 0.35, 0.1)), velocity=(0, 0, 1), name="Tap")
    run(world, 36)
    assert volume(liquid) == pytest.approx(0.125, rel=0.05)
    assert [notice.partition(" at ")[0] for notice in world.notices] == ["Tap has no room to pour"]
    liquid.set_side("+z", "open")
    run(world, 3)
    assert liquid.velocities[:, 2].max() > 0.9


def test_an_inflow_that_points_into_the_floor_says_so(tank, run):
    world, liquid = tank((1, 1, 1), resolution=16)
    liquid.emit(*box((0.375, 0.375, 0), (0.625, 0.625, 0.125)), velocity=(0, 0, -1), name="Tap")
    run(world, 12)
    assert volume(liquid) < 3 * 0.25**2 * 0.125 and world.notices[0].startswith("Tap ")


@pytest.mark.parametrize(("height", "top"), [(0.77, 0.8125), (1, 1)])
def test_a_flat_face_with_no_velocity_pours_as_a_thin_slab_does(tank, run, height, top):
    amounts = []
    for mesh in (square((0.5, 0.5, height), 0.25), box((0.375, 0.375, top - 1 / 16), (0.625, 0.625, top))):
        world, liquid = tank((1, 1, 1), resolution=16)
        liquid.emit(*mesh)
        run(world, 6)
        amounts.append(volume(liquid))
    assert amounts[0] == pytest.approx(amounts[1], rel=0.2) and amounts[0] > 2 * 0.25**2 / 16


def amounts_along_x(fluid):
    if isinstance(fluid, ps.Smoke):
        return fluid.density.sum(axis=(1, 2))
    return np.histogram(fluid.positions[:, 0], fluid.shape[0], (0, fluid.shape[0] * fluid.cell_size))[0] / 8


def calm(kind, size=(2, 0.5, 0.5), resolution=32):
    world, options = ps.World(dt=1 / 24, gravity=WEIGHTLESS), {"vorticity": 0} if kind == "Smoke" else {}
    return world, world.add(getattr(ps, kind)((0, 0, 0), size, resolution=resolution, **options))


@pytest.mark.parametrize(
    ("kind", "velocity"),
    [("Liquid", None), ("Liquid", (0.01, 0, 0)), ("Smoke", None)],
    ids=["full", "metered", "smoke"],
)
@pytest.mark.parametrize(
    "mesh", [box((-1, 0.125, 0.125), (-0.95, 0.375, 0.375)), square((-1, 0.25, 0.25), 0.25, (0, np.pi / 2, 0))]
)
def test_an_inflow_that_flies_through_in_one_step_leaves_an_even_trail(kind, velocity, mesh):
    world, fluid = calm(kind)
    fluid.emit(*mesh, velocity=velocity).move_to(mesh[0] + (9, 0, 0))
    world.step()
    assert amounts_along_x(fluid)[1:-1] == pytest.approx(16, rel=0.25)
    assert not world.notices


@pytest.mark.parametrize("kind", KINDS)
def test_a_blade_that_turns_fills_its_disc(kind):
    world, fluid = calm(kind, (1, 1, 0.25), 16)
    vertices, triangles = box((0, -0.01, 0), (0.45, 0.01, 0.25))
    poses = [
        Rotation.from_rotvec((0, 0, turn)).apply(vertices) + np.array([0.5, 0.5, 0])
        for turn in np.linspace(0, 2 * np.pi, 5)
    ]
    fluid.emit(poses[0], triangles).move_to(poses[-1], via=poses[1:-1])
    world.step()
    assert amounts_along_x(fluid).sum() / 16**3 == pytest.approx(np.pi * 0.45**2 * 0.25, rel=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_a_source_may_grow_from_nothing(kind):
    world, fluid = calm(kind, (1, 1, 1), 16)
    vertices, triangles = box((0.25,) * 3, (0.75,) * 3)
    fluid.emit(np.full((8, 3), 0.5), triangles).move_to(vertices)
    world.step()
    assert amounts_along_x(fluid).sum() == pytest.approx(8**3, rel=0.03) and not world.notices


@pytest.mark.parametrize("drain", [box((1.03, -1, -1), (1.05, 1, 1)), square((1, 0.25, 0.25), 2, (0.2, 1.3, 0))])
@pytest.mark.parametrize("radius", [0.2, 0.04])
def test_fast_liquid_and_spray_cannot_jump_a_thin_outflow(run, drain, radius):
    world, liquid = calm("Liquid")
    liquid.fill(*sphere(radius + 0.01, centre=(0.3, 0.25, 0.25)), velocity=(30, 0, 0))
    liquid.drain(*drain)
    run(world, 1)
    assert liquid.particle_count == 0


@pytest.mark.parametrize("at", [1.0, 1.02, 1.045])
def test_fast_air_takes_smoke_evenly_from_a_face_and_none_past_another(run, at):
    world, gas = calm("Smoke")
    gas.set_side("-x", "open")
    gas.set_side("+x", "open")
    gas.emit(*box((0, 0, 0), (2, 1, 1)), density=0, temperature=0, velocity=(4.2, 0, 0))
    gas.emit(*square((at - 0.8, 0.25, 0.25), 1, (0, np.pi / 2, 0)), temperature=0)
    gas.drain(*square((at, 0.25, 0.25), 1, (0, np.pi / 2, 0)))
    run(world, 10)
    along = amounts_along_x(gas) / 64
    assert along[5:14].min() > 0.85 and along[18:].max() < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_a_fast_outflow_clears_all_that_it_passes_and_no_more(kind):
    world, fluid = calm(kind)
    if kind == "Liquid":
        fluid.fill(*box((0, 0, 0), (2, 0.5, 0.25)))
    else:
        fluid.density = np.full(fluid.shape, 0.5)
    vertices, triangles = square((-3, 0.25, 0.25), 1, (0, np.pi / 2, 0))
    fluid.drain(vertices, triangles).move_to(vertices + np.array([4.5, 0, 0]))
    world.step()
    along = amounts_along_x(fluid)
    assert not along[:24].any() and along[25:] == pytest.approx(32) and fluid.stats["substeps"] == 1


def test_whitewater_cannot_jump_a_flat_outflow_either(tank):
    world, liquid = tank((1, 1, 1.5), (1, 1, 0.25), resolution=18, whitewater=True)
    liquid.fill(*sphere(0.15, centre=(0.5, 0.5, 0.4)), velocity=(0, 0, -14))
    liquid.drain(*square((0.5, 0.5, 0.7), 2))
    tops = []
    for _ in range(5):
        world.step()
        tops.append(liquid.whitewater.positions[:, 2].max(initial=0))
    assert 0.5 < max(tops) < 0.7


def test_a_flat_outflow_on_the_floor_drains(tank, run):
    world, liquid = tank((0.5, 0.5, 0.5), (0.5, 0.5, 0.2), resolution=12)
    liquid.drain(*square((0.25, 0.25, 0), 0.5))
    run(world, 12)
    assert liquid.particle_count == 0


DRAINS = {"flat": square((0, 0, 0), 0.15), "flush": box((-0.075, -0.075, -0.4), (0.075, 0.075, 0))}
DRAINS["proud"] = DRAINS["flush"][0] + (0, 0, 0.015), DRAINS["flush"][1]
FLOORS = {"solid": box((-2, -2, -2), (2, 2, 0)), "plane": square((0, 0, 0), 4)}


@pytest.mark.parametrize(
    ("drain", "floor", "height", "tilt", "viscosity"),
    [
        ("flat", None, 0, 0, 0),
        ("flat", None, 0.21, 0, 0),
        *(("flat", floor, height, 0, 0) for floor in FLOORS for height in (0.1, 0.115, 0.128, 0.143)),
        ("flush", "plane", 0.128, 0, 0),
        ("proud", "solid", 0.115, 0, 0),
        ("flat", "solid", 0.128, 0, 10),
        ("flat", "solid", 0.25, 0.5, 0),
        ("flush", "solid", 0.25, np.pi / 2, 0),
    ],
)
def test_an_outflow_three_cells_wide_drains_as_a_hole_does(tank, run, drain, floor, height, tilt, viscosity):
    def placed(mesh):
        return Rotation.from_rotvec((0, tilt, 0)).apply(mesh[0]) + np.array([0.31, 0.4, height]), mesh[1]

    world, liquid = tank((0.8, 0.8, 1), resolution=20, viscosity=viscosity)
    liquid.fill(*box((0, 0, height * (drain == "flush" and not tilt)), (0.8, 0.8, 0.8)))
    if floor:
        world.add(ps.Collider(*placed(FLOORS[floor])))
    liquid.drain(*placed(DRAINS[drain]))
    run(world, 3)
    before = volume(liquid)
    run(world, 6)
    torricelli = 0.15**2 * np.sqrt(2 * 9.81 * (0.78 - height))
    assert (0.45 if viscosity else 0.6) < (before - volume(liquid)) / 0.25 / torricelli < 1.2


@pytest.mark.parametrize("speed", [-0.5, 0.5])
def test_an_outflow_on_a_moving_floor_drains_at_most_twice_as_fast(tank, speed):
    """Its mouth takes a new layer of cells whole, each time that it reaches one."""
    world, liquid = tank((0.8, 0.8, 1.4), resolution=28)
    floor = world.add(ps.Collider(*box((-1, -1, -1), (2, 2, 0.3))))
    liquid.fill(*box((0, 0, 0.3), (0.8, 0.8, 1)), velocity=(0, 0, speed))
    drain, amounts = liquid.drain(*square((0.31, 0.4, 0.3), 0.15)), []
    for _ in range(9):
        for each in (floor, drain):
            each.move_to(each.vertices + np.array([0, 0, speed / 24]))
        world.step()
        amounts.append(volume(liquid))
    assert 0.6 < (amounts[2] - amounts[8]) / 0.25 / (0.15**2 * np.sqrt(2 * 9.81 * 0.68)) < 1.6


@pytest.mark.parametrize("height", [0.21, 0.23, 0.245])
def test_an_outflow_behind_a_thin_wall_leaves_the_liquid_before_it(tank, run, height):
    world, liquid = tank((0.5, 0.5, 0.5), resolution=10)
    world.add(ps.Collider(*square((0, 0, height), 4)))
    liquid.fill(*box((0, 0, 0.25), (0.5, 0.5, 0.4)))
    liquid.drain(*box((0, 0, 0), (0.5, 0.5, height - 0.015)))
    count = liquid.particle_count
    run(world, 8)
    assert liquid.particle_count > 0.98 * count


@pytest.mark.parametrize("seed", range(4))
def test_a_moving_source_covers_what_a_fresh_look_at_its_mesh_does(seed):
    """Mirrored, inside out in part, overlapping, open or with loose faces."""
    rng, grid = np.random.default_rng(seed), MacGrid((0, 0, 0), (1, 1, 1), 16, None, "Box")
    vertices, triangles = join(torus(0.25, 0.1, segments=12), box((-0.1,) * 3, (0.3,) * 3))
    triangles = np.where(rng.random((len(triangles), 1)) < 0.3, triangles[:, ::-1], triangles)[seed % 2 :]
    if seed > 1:
        vertices, triangles = vertices[triangles].reshape(-1, 3), np.arange(triangles.size).reshape(-1, 3)
    source = Outflow(grid, vertices, triangles, "Drain", "Box", scattered=False)
    for mirror in (1, -1, 1):
        pose = Rotation.random(random_state=rng).apply(vertices * (mirror, 1, 1)) + rng.random(3)
        source.move_to(pose)
        source.end_step()
        assert np.array_equal(source.region(0).inside, SampledRegion(grid, pose, triangles).inside)


def test_a_late_and_moving_inflow_resumes_bit_for_bit(tank):
    def play(world, tap, frames):
        for frame in frames:
            tap.move_to(
                Rotation.from_rotvec((0, 0.2 * frame, 0)).apply(mesh[0]) + np.array([0.2 * frame - 0.3, 0.5, 0.7])
            )
            world.step()
        return {name: value.tobytes() for name, value in world.state().items()}

    mesh, scenes = box((-0.1,) * 3, (0.1,) * 3), []
    for _ in range(2):
        world, liquid = tank((1, 1, 1), resolution=12)
        scenes.append((world, tap := liquid.emit(mesh[0] - 1, mesh[1], velocity=(0, 0, -1))))
        tap.inherit = 0.5
    play(*scenes[0], range(3))
    scenes[1][0].restore(scenes[0][0].state())
    assert play(*scenes[0], range(3, 6)) == play(*scenes[1], range(3, 6)) and liquid.particle_count


VESSELS = {
    "box": (box((0.25,) * 3, (0.75,) * 3), box((0.22, 0.22, 0.22), (0.78, 0.78, 0.5)), 0.5**2 * 0.25),
    "ball": (sphere(0.3, centre=(0.5,) * 3), sphere(0.25, centre=(0.5, 0.5, 0.38)), 0.053),
}


@pytest.mark.parametrize("name", VESSELS)
def test_an_overfilled_vessel_holds_what_is_inside_and_the_spill_is_named(tank, run, name):
    vessel, drawn, held = VESSELS[name]
    world, liquid = tank((1, 1, 1), resolution=24)
    world.add(ps.Collider(*vessel)).name = "Jar"
    liquid.fill(*drawn, name="Water")
    count = liquid.particle_count
    run(world, 10)
    assert liquid.particle_count == count
    assert Interior(*vessel).contains(liquid.positions).sum() * liquid.particle_volume == pytest.approx(held, rel=0.1)
    assert len(world.notices) == 1 and "of Water pokes out of Jar" in world.notices[0]


@pytest.mark.parametrize(
    ("solid", "drawn", "words"),
    [
        (sphere(0.1, centre=(0.5, 0.5, 0.2)), box((-0.05, -0.05, -0.05), (1.05, 1.05, 0.4)), None),
        (sphere(0.3, centre=(0.5,) * 3), sphere(0.34, centre=(0.5,) * 3), "of Water is inside Rock"),
        (box((-1, -1, -1), (0.7, 2, 0.9)), box((0, 0, 0), (1, 1, 0.4)), "of Water is inside Rock"),
        (sphere(0.1, centre=(0.5, 0.5, 0.8)), box((0, 0, 0), (4, 1, 0.4)), "of Water is outside Liquid"),
        (sphere(0.1, centre=(0.5, 0.5, 0.8)), box((0.2, 0.2, -0.1), (0.7, 0.7, 0.3)), "of Water is outside Liquid"),
    ],
    ids=["trim", "coat", "shore", "outside", "cut off"],
)
def test_liquid_that_is_left_out_is_named_unless_it_is_a_trim(tank, solid, drawn, words):
    world, liquid = tank((1, 1, 1), resolution=16)
    world.add(ps.Collider(*solid)).name = "Rock"
    liquid.fill(*drawn, name="Water")
    count = liquid.particle_count
    world.step()
    assert [words in notice for notice in world.notices] == [True] * bool(words)
    if words:
        left_out = (
            1 - count * liquid.particle_volume / np.ptp(drawn[0], axis=0).prod()
            if "outside" in words
            else 1 - liquid.particle_count / count
        )
        assert int(world.notices[0].split()[1][:-1]) == pytest.approx(100 * left_out, abs=5)


def test_a_vessel_that_has_moved_stays_one_when_a_source_arrives(tank, run):
    world, liquid = tank((2, 1, 1), resolution=20)
    jar = world.add(ps.Collider(*box((0.1, 0.2, 0.1), (0.6, 0.8, 0.7))))
    liquid.fill(*box((0.1, 0.2, 0.1), (0.6, 0.8, 0.3)))
    tap, count = liquid.emit(*box((0.1, 0.4, 2), (0.3, 0.6, 2.2))), liquid.particle_count
    for _ in range(10):
        jar.move_to(jar.vertices + np.array([0.07, 0, 0]))
        world.step()
    tap.move_to(tap.vertices - (0, 0, 1.3))
    run(world, 2)
    assert (liquid.positions[:, 0] > 0.75).sum() == count < liquid.particle_count


def test_crushed_liquid_is_named(tank, run):
    world, _ = tank((0.5, 0.5, 1), (0.5, 0.5, 0.5), resolution=16)
    piston = world.add(ps.Collider(*box((-1, -1, 0.5), (2, 2, 2))))
    for _ in range(10):
        piston.move_to(piston.vertices - (0, 0, 0.025))
        world.step()
    assert len(world.notices) == 1 and world.notices[0].startswith("The liquid of Liquid is crushed")
