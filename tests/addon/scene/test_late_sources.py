"""Sources of liquid and smoke that fly in, grow, are flat faces, or never act."""

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake.baking import Bake
from pliant.addon.scene import inspection

FLUIDS = ["liquid", "smoke"]


def domain_of(fluid, add, **placing):
    domain = add("cube", size=2, **placing)
    getattr(pliant, f"add_{fluid}_domain")(domain, resolution=12)
    return domain


def inflow(fluid, obj, **settings):
    return getattr(pliant, f"add_{fluid}")(obj, behaviour="INFLOW", **settings)


@pytest.mark.parametrize("fluid", FLUIDS)
@pytest.mark.parametrize(
    ("path", "keys"), [("location", {2: (9, 0, 0), 4: (0, 0, 0)}), ("scale", {2: (0, 0, 0), 4: (1, 1, 1)})]
)
def test_an_inflow_may_fly_in_or_grow_from_nothing(add, key, fluid, path, keys):
    domain, tap = domain_of(fluid, add), add("cube", size=0.6)
    key(tap, path, keys)
    inflow(fluid, tap)
    with pliant.simulate() as sim:
        sim.step()
        assert sim[domain].mass == 0
        sim.step(4)
        assert sim[domain].mass > 0 and sim.world.notices == []


def test_a_source_goes_from_one_domain_to_the_next_and_resumes_there(add, key, scene):
    first, second = domain_of("liquid", add), domain_of("liquid", add, location=(4, 0, 0))
    key(tap := add("cube", size=0.6), "location", {1: (0, 0, 0), 4: (4, 0, 0)})
    inflow("liquid", tap, velocity=(0, 0, -1))
    ends = []
    for resume, scene.frame_end in ((False, 6), (False, 2), (True, 6)):
        job = Bake(scene, resume=resume)
        list(job.steps())
        ends.append([job.run.role_for(each).body.positions for each in (first, second)])
        job.close()
    assert all(len(whole) and np.array_equal(whole, resumed) for whole, resumed in zip(ends[0], ends[2], strict=True))


def test_an_outflow_may_fly_in(add, key):
    domain = domain_of("liquid", add)
    pliant.add_liquid(add("cube", size=1.9))
    key(drain := add("plane", size=3), "location", {1: (0, 0, 5), 2: (0, 0, -5)})
    pliant.add_liquid(drain, behaviour="OUTFLOW")
    assert pliant.bake() == []
    with pliant.simulate() as sim:
        sim.step()
        assert sim[domain].particle_count == 0


@pytest.mark.parametrize("fluid", FLUIDS)
def test_a_click_on_a_plane_makes_an_inflow_that_a_domain_fits(add, scene, fluid):
    plane = add("plane", size=0.5)
    getattr(bpy.ops.pliant, f"add_{fluid}")()
    bpy.ops.pliant.fix()
    domain = next(obj for obj in scene.objects if obj.pliant.role == f"{fluid}_domain")
    getattr(domain.pliant, f"{fluid}_domain").resolution = 24
    assert getattr(plane.pliant, fluid).behaviour == "INFLOW"
    with pliant.simulate() as sim:
        sim.step()
        mass = sim[domain].mass
        sim.step(8)
        assert sim[domain].mass > (2 if fluid == "liquid" else 1.1) * mass > 0


def test_a_face_on_the_side_of_a_turned_domain_gives_its_flux_at_any_unit_scale(add, scene):
    scene.unit_settings.scale_length = 0.1
    domain = domain_of("liquid", add, rotation=(0, 0, 0.5))
    face = add("plane", size=0.6, location=(-np.cos(0.5), -np.sin(0.5), 0.3), rotation=(0, np.pi / 2, 0.5))
    inflow("liquid", face, velocity=(6 * np.cos(0.5), 6 * np.sin(0.5), 0))
    with pliant.simulate() as sim:
        sim.step(5)
        assert sim[domain].mass == pytest.approx(1000 * 0.06**2 * 0.6 * 5 / 24, rel=0.05)


def test_a_flat_start_volume_is_refused_with_a_fix(add, scene):
    domain_of("liquid", add)
    settings = pliant.add_liquid(add("plane", size=1), behaviour="VOLUME")
    with pytest.raises(pliant.PliantError, match='"Plane" is flat'):
        pliant.bake()
    inspection.problems(scene)[0].fix()
    assert settings.behaviour == "INFLOW"


@pytest.mark.parametrize("fluid", FLUIDS)
def test_a_source_that_never_acts_is_named_at_the_end(add, key, fluid):
    domain_of(fluid, add)
    away, late, off = (add("cube", size=0.6) for _ in range(3))
    key(away, "location", {1: (9, 0, 0), 4: (5, 0, 0)})
    inflow(fluid, away)
    key(inflow(fluid, late), "enabled", {1: False, 99: True}, steps=True)
    inflow(fluid, off, enabled=False)
    first, second = pliant.bake()
    assert first.startswith(f'"{away.name}" has no volume inside') and second.startswith(f'"{late.name}" does nothing')


def test_an_inflow_under_water_with_no_velocity_is_named(add):
    domain_of("liquid", add)
    pliant.add_liquid(add("cube", size=2, location=(0, 0, -0.1)))
    inflow("liquid", add("cube", size=0.6, location=(0, 0, -0.5)))
    assert ["needs a Velocity" in notice for notice in pliant.bake()] == [True]
