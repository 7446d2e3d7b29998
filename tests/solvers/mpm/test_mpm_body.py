import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.mpm.estimate import estimate

CUBE = (0, 0, 0), (0.06, 0.06, 0.06)


def test_particles_keep_their_order_and_ids_through_pouring_and_draining(run):
    world = ps.World(gravity=(0, 0, 0))
    body = world.add(ps.MpmBody(np.zeros((0, 3)), 1e-6, ps.Muscle(3e4, 0.3, 1000)))
    world.step()
    assert body.mass == 0 and body.positions.shape == (0, 3) and len(body.surface()[0]) == 0
    starts = np.random.default_rng(1).permutation(np.indices((4, 4, 4)).reshape(3, -1).T) * 0.2
    assert list(body.add_particles(starts[:40], (1, -1, 2))) == list(range(40))
    run(world, 0.1)
    body.remove_particles(body.ids % 2 == 0)
    body.add_particles(starts[40:] + np.array([0.1, -0.1, 0.2]), (1, -1, 2))
    run(world, 0.1)
    assert list(body.ids) == [*range(1, 40, 2), *range(40, 64)]
    assert body.positions == pytest.approx(starts[body.ids] + (0.2, -0.2, 0.4), abs=1e-5)
    body.remove_particles(np.arange(body.particle_count))
    world.step()
    world.reset()
    assert body.particle_count == 0


def test_arrays_can_be_assigned_or_edited_in_place(block, jelly):
    world = ps.World(gravity=(0, 0, 0))
    body = world.add(block(jelly, *CUBE))
    start = body.centre_of_mass
    world.step()
    body.velocities[:, 0] = 1
    body.positions += (0, 5, 0)
    world.step()
    assert body.centre_of_mass == pytest.approx(np.add(start, (0.01, 5, 0)), abs=1e-6)


def test_force_gravity_scale_and_fields_accelerate_it(block, jelly, run):
    world = ps.World()
    body = world.add(block(jelly, *CUBE))
    body.gravity_scale = 0.5
    body.add_force((2 * body.mass, 0, 0))
    wind = world.add(ps.ForceField(kind="wind", strength=3))
    push = world.field_acceleration(np.array([[0, 0, 0.03]]), np.zeros((1, 3)), 0.0)[0]
    run(world, 0.05)
    world.remove(wind)
    run(world, 0.05)
    assert np.linalg.norm(push) > 1
    assert body.momentum / body.mass == pytest.approx(np.array([0.2, 0, -0.4905]) + 0.05 * push, abs=1e-3)


def test_an_inactive_body_waits(block, jelly):
    world = ps.World()
    body = world.add(block(jelly, *CUBE))
    start, body.active = body.positions.copy(), False
    world.step()
    assert (body.positions == start).all()
    body.active = True
    world.step()
    assert body.momentum[2] == pytest.approx(-0.0981 * body.mass)


def test_a_pinned_bar_hangs_by_hookes_law_and_follows_its_targets(block, run):
    world = ps.World()
    bar = world.add(block(ps.Elastic(5e4, 0.0, 1000, damping=100), (0, 0, 0), (0.06, 0.06, 0.3)))
    start = bar.positions.copy()
    bar.pin(np.flatnonzero(start[:, 2] > 0.28))
    run(world, 0.8)
    assert (start - bar.positions)[:, 2].max() == pytest.approx(9810 * 0.28**2 / (2 * 5e4), rel=0.1)
    for step in range(1, 31):
        bar.set_targets(np.add(start, (0, 0, 0.01 * step)))
        world.step()
    assert bar.positions[bar.pinned] == pytest.approx(start[bar.pinned] + (0, 0, 0.3), abs=1e-4)
    assert bar.centre_of_mass[2] == pytest.approx(0.445, abs=0.01)
    bar.unpin()
    before = bar.momentum[2]
    world.step()
    assert bar.momentum[2] - before == pytest.approx(-0.0981 * bar.mass, rel=1e-3)


@pytest.mark.parametrize("hold", ["pins", "goal"])
def test_half_strength_is_a_spring_of_three_hertz(block, hold):
    world = ps.World(dt=1 / 60)
    body = world.add(block(ps.Elastic(2e5, 0.3, 1000), *CUBE))
    if hold == "pins":
        body.pin(body.positions[:, 2] > 0.04)
        body.pin_strength = 0.5
    else:
        body.set_goal(0.5)
    for _ in range(10):
        world.step()
    overshoot = 1 + np.exp(-0.1 * np.pi)
    assert 0.03 - body.centre_of_mass[2] == pytest.approx(overshoot * 9.81 / (6 * np.pi) ** 2, rel=0.05)


def test_it_can_be_dragged(block, jelly, run):
    world = ps.World(gravity=(0, 0, 0))
    body = world.add(block(jelly, *CUBE))
    with pytest.raises(ps.PliantError, match="grab first"):
        body.drag_to((0, 0, 0))
    body.grab((0.03, 0.03, 0.06))
    body.drag_to((0.03, 0.03, 0.36))
    run(world, 0.5)
    assert np.linalg.norm(body.centre_of_mass - (0.03, 0.03, 0.36)) < 0.04
    body.release()
    body.velocities = (1, 0, 0)
    run(world, 0.1)
    assert body.momentum[0] == pytest.approx(body.mass, rel=1e-4)


def test_a_new_material_takes_effect_in_mid_run(block, sheet, jelly, run):
    world = ps.World()
    body = world.add(block(jelly, *CUBE))
    world.add(sheet())
    run(world, 0.1)
    assert body.positions[:, 2].max() > 0.05
    body.material = ps.Goo(viscosity=1)
    run(world, 0.3)
    assert body.positions[:, 2].max() < 0.03


def test_its_surface_encloses_its_volume(block, jelly):
    vertices, triangles = block(jelly, (0, 0, 0), (0.1, 0.1, 0.1)).surface()
    assert np.linalg.det(vertices[triangles]).sum() / 6 == pytest.approx(1e-3, rel=0.1)


def test_strain_and_deformation_are_those_of_the_motion(block):
    world = ps.World(gravity=(0, 0, 0))
    body = world.add(block(ps.Elastic(1e-3, 0.3, 1000), (0, 0, 0), (0.2, 0.2, 0.2)))
    middle = np.linalg.norm(body.positions - 0.1, axis=1) < 0.03
    body.velocities = (body.positions - 0.1) * (5, 0, 0)
    world.step()
    assert np.abs(body.deformation_gradients[middle] - np.diag([1.05, 1, 1])).max() < 1e-3
    assert body.strain[middle] == pytest.approx(0.05, rel=0.05)


def test_the_estimate_foretells_the_substeps(block, jelly):
    world = ps.World(dt=0.04, gravity=(0, 0, 0))
    body = world.add(block(jelly, *CUBE))
    world.step()
    assert body.estimate(0.04).substeps == world.stats["mpm_substeps"]


def test_absurd_substeps_are_refused_first_with_a_way_out_that_works(block):
    world = ps.World(dt=1 / 24)
    body = world.add(block(ps.Elastic(2e11, 0.3, 1000), *CUBE))
    body.name, start = "Anvil", body.positions.copy()
    with pytest.raises(ps.PliantError, match=r"Anvil .* substeps .* Young's modulus below") as fault:
        world.step()
    assert world.time == 0 and (body.positions == start).all()
    advised = float(str(fault.value).split("below ")[1].split()[0])
    assert estimate(ps.Elastic(advised, 0.3, 1000), 216, 1e-6, 1 / 24).refusal is None


@pytest.mark.parametrize(
    ("young", "cell", "speed", "words"),
    [(1e10, 0.02, 0, "is slow. Lower its Young"), (3e4, 0.005, 0, "crumble"), (3e4, 0.02, 50, "sink")],
)
def test_slow_or_unsound_set_ups_get_one_notice(block, young, cell, speed, words):
    world = ps.World(dt=0.011, cell_size=cell)
    world.add(block(ps.Elastic(young, 0.3, 1000), (0, 0, 0), (0.02, 0.02, 0.02))).velocities = (0, 0, -speed)
    for _ in range(2):
        next(world.stepping())
    assert len(world.notices) == 1 and words in world.notices[0]


def test_a_damaged_state_is_refused(block, jelly):
    world = ps.World()
    world.add(block(jelly, *CUBE))
    world.step()
    state = world.state()
    for name in ("slots", "counts"):
        with pytest.raises(ps.PliantError, match="state"):
            world.restore(state | {f"0/particles/{name}": state[f"0/particles/{name}"] + 10_000})
    world.step()


def test_a_nan_stops_the_run_and_names_the_body(block, jelly, monkeypatch):
    world = ps.World()
    world.add(block(jelly, *CUBE)).name = "Pudding"
    world.step()
    good = world.state()
    field = world.add(ps.ForceField())
    monkeypatch.setattr(ps.World, "field_acceleration", lambda _, points, *__, **___: points * np.nan)
    with pytest.raises(ps.PliantError, match=r"Pudding .* NaN"):
        world.step()
    world.remove(field)
    world.restore(good)
    world.step()
    assert world.time == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda body: ps.MpmBody([[0, 0]], 1e-6, body.material), "shape"),
        (lambda body: ps.MpmBody([[0, 0, np.nan]], 1e-6, body.material), "NaN"),
        (lambda body: ps.MpmBody([[0, 0, 0]], 0, body.material), "particle_volume"),
        (lambda body: ps.MpmBody([[0, 0, 0]], 1e-6, "jelly"), "cannot be made of str"),
        (lambda body: ps.MpmBody(np.broadcast_to(0.0, (10**9, 3)), 1e-6, body.material), "past the limit"),
        (lambda body: setattr(body, "velocities", np.zeros((2, 3))), "shape"),
        (lambda body: setattr(body, "velocity", 0), "no attribute"),
        (lambda body: body.pin([216]), "out of range"),
        (lambda body: body.remove_particles([-1]), "out of range"),
        (lambda body: body.set_targets(np.zeros((5, 3))), "shape"),
    ],
)
def test_bad_input_is_named(block, jelly, misuse, words):
    with pytest.raises(ps.PliantError, match=words):
        misuse(block(jelly, *CUBE))


@pytest.mark.parametrize(("name", "value", "words"), [("positions", 1e12, "origin"), ("velocities", 1e9, "substeps")])
def test_places_and_speeds_beyond_reach_are_refused(block, jelly, name, value, words):
    world = ps.World()
    setattr(world.add(block(jelly, *CUBE)), name, (value, 0, 0))
    with pytest.raises(ps.PliantError, match=words):
        world.step()
