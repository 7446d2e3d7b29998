from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, join, revolve, sphere


def test_the_dam_break_front_follows_martin_and_moyce(tank, table, measured, plotted):
    width, rows = 0.057, table("martin_moyce_dam_break.csv")
    world, liquid = tank((6 * width, width / 4, 2.5 * width), (width, 1, 2 * width), resolution=96, dt=0.005)
    times, fronts = [0.0], [1.0]
    while times[-1] < 3.5:
        world.step()
        times.append(world.time * np.sqrt(2 * 9.81 / width) + 0.175)
        fronts.append(liquid.positions[:, 0].max() / width)
    rows = rows[(rows["T"] >= 1) & (rows["T"] <= 3.5)]
    error = np.abs(np.interp(rows["T"], times, fronts) / rows["Z"] - 1).max()
    label = "Dam-break front against Martin and Moyce, T from 1 to 3.5, with 0.175 added for their gate: worst error"
    measured(label, 100 * error, "%", at_most=12)
    curves = {"Pliant": (times[1:], fronts[1:]), "Martin and Moyce": (rows["T"], rows["Z"])}
    plotted("The front of a dam break", "time T", "front, in column widths", curves)


def test_a_drop_oscillates_at_rayleighs_frequency(tank, measured):
    radius = 0.01
    period = 2 * np.pi / np.sqrt(8 * 0.072 / (1000 * radius**3))
    world, liquid = tank([0.032] * 3, resolution=24, surface_tension=0.072, gravity=(0, 0, 0), dt=period / 30)
    vertices, triangles = sphere(radius)
    liquid.fill(vertices * 1.15 ** np.array([-0.5, -0.5, 1]) + 0.016, triangles)
    stretches = []
    for _ in range(45):
        world.step()
        spread = liquid.positions.var(axis=0)
        stretches.append(spread[2] / spread[:2].mean() - 1)
    crossings = [k + a / (a - b) for k, (a, b) in enumerate(pairwise(stretches)) if a * b < 0]
    measured(
        "Oscillating drop: frequency over Rayleigh's", 30 / (crossings[2] - crossings[0]), at_least=0.85, at_most=1.15
    )


@pytest.mark.parametrize("kernel", ["linear", "quadratic"])
def test_richer_transfers_keep_more_of_a_vortex(tank, kernel, measured, plotted):
    @cache
    def energies(transfer, **options):
        options |= {"transfer": transfer, "kernel": kernel, "gravity": (0, 0, 0), "dt": 0.02, "resolution": 16}
        world, liquid = tank((1, 1, 1 / 8), (1, 1, 1), **options)
        x, y, _ = 2 * np.pi * liquid.positions.T
        liquid.velocities = start = np.column_stack([np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y), 0 * x]) / 2
        shares = [1.0]
        for _ in range(50):
            world.step()
            shares.append((liquid.velocities**2).sum() / (start**2).sum())
        return shares

    def kept(transfer, **options):
        return energies(transfer, **options)[-1]

    if kernel == "linear":
        names = ("PIC", "APIC", "PolyPIC")
        curves = {f"Pliant, {name}": (0.02 * np.arange(51), energies(name.lower())) for name in names}
        plotted("The energy of a vortex, by transfer", "time (s)", "share of the energy left", curves)
        measured("Vortex: energy that APIC keeps over PIC's", kept("apic") / kept("pic"), at_least=1)
        measured("Vortex: energy that PolyPIC keeps over APIC's", kept("polypic") / kept("apic"), at_least=1)
    assert 10 * kept("pic") < kept("apic") < 0.98 * kept("polypic") < 0.98
    assert kept("flip", flip_blend=0) == pytest.approx(kept("pic"))
    assert kept("pic") < kept("flip", flip_blend=0.5) < kept("flip") < 1


@pytest.mark.parametrize("transfer", ["pic", "flip", "apic", "polypic"])
def test_a_thrown_blob_flies_free(tank, run, transfer):
    world, liquid = tank((1, 1, 1), resolution=20, transfer=transfer, dt=0.01)
    liquid.fill(*sphere(0.15, centre=(0.3, 0.5, 0.7)), velocity=(1, 0, 0.5))
    liquid.gravity_scale, start = 0.5, liquid.centre_of_mass
    run(world, 30)
    assert liquid.momentum / liquid.mass == pytest.approx([1, 0, 0.5 - 0.3 * 4.905], abs=1e-3)
    assert liquid.centre_of_mass - start == pytest.approx([0.3, 0, 0.15 - 4.905 * 0.3 * 0.31 / 2], abs=5e-3)


def depth_errors(liquid, depth):
    """In percent: of the level from the particles' mean height, and of the depth from the floor's pressure.

    Both follow how tightly the particles pack. The surface mesh does not, since it is moved to fit their count.
    """
    level = 2 * liquid.centre_of_mass[2]
    head = liquid.pressure[:, :, 0].mean() / (liquid.density * 9.81) + liquid.cell_size / 2
    return 100 * abs(level / depth - 1), 100 * abs(head / depth - 1)


def test_sloshing_keeps_its_volume(tank, run, surface_volume, measured):
    world, liquid = tank((1, 0.25, 1), (0.5, 0.25, 0.75), resolution=24)
    run(world, 250)
    assert surface_volume(liquid) == pytest.approx(0.5 * 0.25 * 0.75, rel=0.03)
    for _ in range(96):  # To calm it. Made thick, it would stay on the walls as a coat.
        liquid.velocities = 0.85 * liquid.velocities
        world.step()
    level, head = depth_errors(liquid, 0.375)
    scene = "Liquid settled after 250 frames of sloshing"
    measured(f"{scene}: error of its level, from the particles' mean height", level, "%", at_most=1)
    measured(f"{scene}: error of its depth, from the pressure on the floor", head, "%", at_most=1)


def test_the_measures_of_depth_notice_packed_particles(tank, run):
    world, liquid = tank((1, 0.25, 1), (1, 0.25, 0.5), resolution=24, volume_control=0)
    liquid.positions = liquid.positions * (1, 1, 0.9)
    run(world, 2)
    assert depth_errors(liquid, 0.5) == pytest.approx((10, 10), abs=2)


def test_draining_through_a_perforated_plate_keeps_its_volume(tank, run, surface_volume, measured):
    world, liquid = tank((0.5, 0.5, 1), resolution=32)
    liquid.fill(*box((0, 0, 0.625), (0.5, 0.5, 0.875)))
    bars = [box((start, -0.1, 0.59), (end, 0.6, 0.6)) for start, end in ((-0.1, 0.08), (0.18, 0.32), (0.42, 0.6))]
    world.add(ps.Collider(*join(*bars, *((vertices[:, [1, 0, 2]], faces[:, ::-1]) for vertices, faces in bars))))
    run(world, 12)
    assert 0.2 < (liquid.positions[:, 2] > 0.6).mean() < 0.8
    run(world, 168)
    assert surface_volume(liquid) == pytest.approx(0.5 * 0.5 * 0.25, rel=0.03)
    drained = liquid.positions[:, 2] < 0.59  # A few drops stay on the plate.
    assert drained.mean() > 0.99
    level = 100 * abs(2 * liquid.positions[drained, 2].mean() / (0.25 * drained.mean()) - 1)
    head = depth_errors(liquid, 0.25 * drained.mean())[1]
    scene = "Liquid drained through a perforated plate"
    measured(f"{scene}: error of its level, from the particles' mean height", level, "%", at_most=1)
    measured(f"{scene}: error of its depth, from the pressure on the floor", head, "%", at_most=1)


@pytest.mark.parametrize("wall", [0.25, 0])
def test_a_thin_cup_lets_nothing_through_still_or_shaken(tank, wall, measured):
    world, liquid = tank((1, 1, 1), resolution=24)
    radius, thickness, axis = 0.22, wall / 24, (0.5, 0.5, 0)
    profile = [(0, 0.2), (radius, 0.2), (radius, 1.2)]
    profile += [(radius + thickness, 1.2), (radius + thickness, 0.2 - thickness), (0, 0.2 - thickness)] * bool(wall)
    vertices, triangles = revolve(*np.transpose(profile), 24, axis)
    cup = world.add(ps.Collider(vertices, triangles))
    liquid.fill(*revolve(np.array([0, radius, radius, 0]), np.array([0.2, 0.2, 0.45, 0.45]), 24, axis))
    count, fastest, leaked = liquid.particle_count, [], 0
    for frame in range(-12, 40):
        shift = np.array([0.06 * np.sin(frame * np.pi / 4), 0, 0.03 * np.sin(frame * np.pi / 6)]) * (frame > 0)
        cup.move_to(vertices + shift)
        world.step()
        x, y, z = (liquid.positions - shift - axis).T
        leaked = max(leaked, count - np.count_nonzero((np.hypot(x, y) < radius) & (z > 0.2)))
        fastest.append(np.abs(liquid.velocities).max())
    measured(f"Shaken cup with walls {wall} of a cell thick: particles that get out", leaked, at_most=0)
    assert max(fastest[:12]) < 1e-3 and max(fastest) > 1


def test_a_closed_collider_holds_the_liquid_that_starts_inside_it_as_it_turns(tank):
    world, liquid = tank((1, 1, 1), resolution=16)
    vertices, triangles = box([-0.3] * 3, [0.3] * 3)
    drum = world.add(ps.Collider(vertices + 0.5, triangles))
    liquid.fill(*box((0.22, 0.22, 0.22), (0.78, 0.78, 0.5)))
    count = liquid.particle_count
    for step in range(1, 25):
        cos, sin = np.cos(0.15 * step), np.sin(0.15 * step)
        turn = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        drum.move_to(vertices @ turn.T + 0.5)
        world.step()
        assert np.abs((liquid.positions - 0.5) @ turn).max() < 0.3
    assert liquid.particle_count == count


def test_an_inflow_pours_at_its_speed_while_enabled_and_an_outflow_drains(tank, run):
    world, liquid = tank((1, 1, 1), resolution=24)
    tap = liquid.emit(*box((0.375, 0.375, 0.75), (0.625, 0.625, 0.875)), velocity=(0, 0, -1))
    run(world, 4)
    before = liquid.mass
    run(world, 12)
    assert (liquid.mass - before) / 1000 == pytest.approx(0.25**2 * 1 * 0.5, rel=0.1)
    tap.enabled, before = False, liquid.mass
    run(world, 4)
    assert liquid.mass == before
    liquid.drain(*box((0, 0, 0), (1, 1, 0.1)))
    run(world, 36)
    assert liquid.mass < 0.01 * before


def test_a_moving_inflow_leaves_a_trail(tank, run):
    world, liquid = tank((1, 0.5, 0.5), resolution=24, gravity=(0, 0, 0))
    vertices, triangles = sphere(0.08, centre=(0.1, 0.25, 0.25))
    liquid.emit(vertices, triangles).move_to(vertices + np.array([0.8, 0, 0]))
    run(world, 2)
    assert np.histogram(liquid.positions[:, 0], 16, (0.1, 0.9))[0].min() > 20


def test_liquid_leaves_by_an_open_side_only(tank, run):
    world, liquid = tank((1, 0.25, 0.5), (0.5, 0.25, 0.25), resolution=24)
    count = liquid.particle_count
    liquid.set_side("+z", "open")
    run(world, 4)
    assert liquid.particle_count == count
    liquid.set_side("+x", "open")
    run(world, 48)
    assert 0 < liquid.particle_count < 0.3 * count and liquid.positions[:, 0].max() <= 1


def test_a_rotated_domain_moves_as_an_upright_one_under_rotated_gravity(tank, run):
    turn = np.linalg.qr(np.random.default_rng(3).normal(size=(3, 3)))[0]
    turn *= np.linalg.det(turn)
    world, upright = tank((1, 0.43, 0.7), (0.5, 0.43, 0.4), resolution=16)
    other, turned = tank((1, 0.43, 0.7), resolution=16, rotation=turn, gravity=turn @ (0, 0, -9.81))
    vertices, triangles = box((0, 0, 0), (0.5, 0.43, 0.4))
    turned.fill(vertices @ turn.T, triangles)
    run(world, 6)
    run(other, 6)
    assert turned.positions == pytest.approx(upright.positions @ turn.T, abs=2e-3)
    assert turned.momentum == pytest.approx(turn @ upright.momentum, rel=1e-3, abs=1e-2)
    assert (turned.surface()[0] @ turn).max(axis=0)[1] == pytest.approx(0.43)


def test_the_surface_is_closed_flush_with_the_walls_and_moves_with_the_liquid(tank):
    _, liquid = tank((1, 0.5, 1), (1, 0.5, 0.5), resolution=16)
    liquid.velocities = (0.5, 0, 0)
    vertices, triangles, velocities = liquid.moving_surface()
    edges = {tuple(edge) for edge in triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()}
    assert edges == {(b, a) for a, b in edges}
    assert [*vertices.min(axis=0), *vertices.max(axis=0)] == pytest.approx([0, 0, 0, 1, 0.5, 0.5], abs=0.005)
    assert velocities == pytest.approx(np.tile([0.5, 0, 0], (len(vertices), 1)), abs=1e-4)


@pytest.mark.parametrize("layers", [12, 12.5])
def test_a_slosh_a_third_of_a_cell_high_has_its_true_period(tank, layers, measured):
    depth, k = layers / 32, np.pi
    world, liquid = tank((1, 3 / 32, 0.75), (1, 3 / 32, depth), dt=1 / 48, resolution=32)
    rate, (x, _, z) = np.sqrt(9.81 * k * np.tanh(k * depth)), liquid.positions.T
    mode = np.column_stack([-np.cosh(k * z) * np.sin(k * x), 0 * x, np.sinh(k * z) * np.cos(k * x)])
    liquid.velocities, shifts = 1 / 96 * rate / np.sinh(k * depth) * mode, np.zeros(75)
    for index in range(len(shifts)):
        world.step()
        shifts[index] = liquid.centre_of_mass[0] - 0.5
    before = np.flatnonzero(shifts[:-1] * shifts[1:] < 0)
    last = (before[-1] + 1 + shifts[before[-1]] / (shifts[before[-1]] - shifts[before[-1] + 1])) * world.dt
    error = 100 * abs(last / len(before) * rate / np.pi - 1)
    measured("Slosh a third of a cell high: error of the period", error, "%", at_most=3)
