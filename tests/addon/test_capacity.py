"""A scene's memory is judged as a whole, from the sidebar's checks and from `pliant.bake`, before any is taken."""

import numpy as np
import pliant
import pytest
from pliant.addon.core import registry
from pliant.addon.roles.fluid import liquid_amounts
from pliant.addon.roles.soft import suiting
from pliant.addon.scene import fluid_box, inspection
from pliant.solvers.core import limits, memory, system_memory
from pliant.solvers.geometry.primitives import join, sphere

HEAVY = {
    "soft_body": {"target_tets": 700_000},
    "mpm_body": {"preset": "SAND", "target_particles": 8_000_000},
    "smoke_domain": {"resolution": 220},
    "liquid_domain": {"resolution": 220},
}


@pytest.fixture(autouse=True)
def four_gigabytes(monkeypatch):
    monkeypatch.setattr(memory, "_least_used", {})
    monkeypatch.setattr(system_memory, "bounds", lambda: [system_memory.Bound(4e9, 0)])
    monkeypatch.setattr(system_memory, "free", lambda: 4e9)


def said(scene, *, blocking):
    found = inspection.problems(scene)
    return " ".join(each.message for each in found if each.blocking == blocking and "memory" in each.message)


def add_heavy(add, key):
    getattr(pliant, f"add_{key}")(obj := add("cube"), **HEAVY[key])
    if key == "smoke_domain":
        pliant.add_smoke(add("ico_sphere", radius=0.1))
    elif key == "liquid_domain":
        pliant.add_liquid(add("cube", size=1.3))
    return obj


@pytest.mark.parametrize(("first", "second"), [*zip(HEAVY, [*HEAVY][1:] + [*HEAVY][:1], strict=True)])
def test_bodies_that_fit_alone_are_refused_together(add, scene, census, first, second):
    one = add_heavy(add, first)
    assert not said(scene, blocking=True)
    other, before = add_heavy(add, second), census()
    with pytest.raises(pliant.PliantError, match="GB of memory, and this computer has 4 GB") as refusal:
        pliant.bake()
    assert f'"{one.name}" (' in str(refusal.value) and f'"{other.name}" (' in str(refusal.value)
    assert str(refusal.value) == said(scene, blocking=True) and census() == before


def test_a_puddle_in_a_vast_box_is_not_refused_but_warned_of_its_splash(add, scene):
    pliant.add_liquid_domain(add("cube"), resolution=400)
    pliant.add_liquid(add("cube", size=0.1))
    assert not said(scene, blocking=True) and said(scene, blocking=False).startswith('"Cube" may come to need')


def test_an_emitter_counts_over_the_frames_unless_a_sink_may_drain_it(add, scene):
    pliant.add_mpm_emitter(add("plane"), across=100, pour_end=2000)
    assert not said(scene, blocking=True)
    scene.frame_end = 500
    assert said(scene, blocking=True).startswith('"Plane" would need about')
    pliant.add_mpm_sink(add("cube"))
    assert not said(scene, blocking=True) and said(scene, blocking=False).startswith('"Plane" may come to need')


def test_memory_that_other_programs_hold_is_a_warning(add, scene, monkeypatch):
    add_heavy(add, "mpm_body")
    monkeypatch.setattr(system_memory, "free", lambda: 1e9)
    assert not said(scene, blocking=True) and "Close other programs" in said(scene, blocking=False)


def test_a_domain_that_only_evaluating_tells_is_refused_as_it_is_built(add):
    pliant.add_smoke_domain(domain := add("cube"), resolution=400)
    pliant.add_smoke(add("ico_sphere"))
    domain.modifiers.new("Bevel", "BEVEL")
    with pytest.raises(pliant.PliantError, match=r'"Cube" would need about 1\d GB of memory'):
        pliant.bake()


@pytest.mark.parametrize(
    ("shape", "options"),
    [("cube", {"size": 1}), ("cube", {"size": 2, "location": (0, 1, -1.2)}), ("torus", {"major_radius": 0.7})],
)
def test_a_liquids_particles_are_foreseen_and_too_many_refused(add, scene, shape, options):
    pliant.add_liquid_domain(tank := add("cube", location=(0, 0, 0)), resolution=20)
    pliant.add_liquid(source := add(shape, **{"location": (0, 0, 0)} | options))
    foreseen = liquid_amounts.particle_counts(fluid_box.static_box(tank, scene), 20, [source], scene)
    with pliant.simulate() as sim:
        assert foreseen == pytest.approx((sim[tank].particle_count, 0), rel=0.05)
    tank.pliant.liquid_domain.resolution = 500
    with pytest.raises(pliant.PliantError, match=r'"Cube" would start with about [\d,]+ particles, which is past'):
        pliant.bake()


def test_soft_bodies_that_will_share_their_tets_are_reckoned_at_their_share(add, scene):
    bodies = [add("cube") for _ in range(40)]
    for obj in bodies:
        pliant.add_soft_body(obj)
    role = registry.role_of(bodies[0])
    shared = role.memory(bodies[0], scene).sure
    bodies[0].pliant.soft_body.target_tets = 5000
    assert shared < role.memory(bodies[0], scene).sure / 3


def test_the_triangles_that_subdividing_will_make_are_foreseen(add, scene):
    settings = pliant.add_soft_body(ball := add("uv_sphere"), detail=4)
    assert not said(scene, blocking=True)
    for name, kind in (("Rounding", "SUBSURF"), ("Bumps", "DISPLACE")):
        ball.modifiers.new(name, kind).show_viewport = False
    assert not said(scene, blocking=True)
    settings.detail = 6
    ball.modifiers["Rounding"].show_viewport = True
    assert said(scene, blocking=True).startswith('"Sphere" would need about')


def test_a_scene_holds_only_so_many_bodies(add, floor, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODIES", 2)
    for give in (pliant.add_rigid_body, pliant.add_soft_body, pliant.add_mpm_body):
        give(add("cube"))
    with pytest.raises(pliant.PliantError, match='3 bodies in "Scene" is past the limit of 2'):
        pliant.bake()


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_meshs_thickness_is_found_from_the_triangles_near_its_rays(monkeypatch, seed):
    chance = np.random.default_rng(seed)
    vertices, triangles = join(*(sphere(chance.uniform(0.2, 1), centre=chance.normal(size=3)) for _ in range(3)))
    shape = vertices * chance.uniform(0.1, 2, 3), chance.permutation(triangles)
    whole = suiting.proportions(*shape)
    monkeypatch.setattr(suiting, "_MANY_TRIANGLES", 0)
    assert suiting.proportions(*shape) == pytest.approx(whole, rel=1e-5)
