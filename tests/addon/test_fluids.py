import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import playback
from pliant.addon.cache import vdb
from pliant.addon.core import modifier_stack
from pliant.addon.outputs import volume
from pliant.addon.run.run import Run
from pliant.addon.scene import inspection


@pytest.fixture
def dam(add):
    water = add("cube", size=2, location=(-0.5, 0, -0.5), scale=(0.5, 1, 0.5))
    water.name = "Water"
    pliant.add_liquid(water)
    tank = add("cube", size=2)
    tank.name = "Tank"
    pliant.add_liquid_domain(tank, resolution=16)
    return tank, water


@pytest.fixture
def plume(add):
    fire = add("ico_sphere", radius=0.7, location=(1, 0, -1))
    pliant.add_smoke(fire, temperature=600, density=3)
    air = add("cube", size=5)
    air.name = "Air"
    pliant.add_smoke_domain(air, resolution=16)
    return air, fire


def messages(scene):
    return " ".join(problem.message for problem in inspection.problems(scene))


def test_the_liquids_surface_takes_the_domains_place(dam, shown, attribute):
    tank, water = dam
    assert tank.display_type == water.display_type == "WIRE" and water.hide_render
    pliant.bake()
    first = shown(tank, 1)
    assert [*first.min(axis=0), *first.max(axis=0)] == pytest.approx([-1, -1, -1, 0, 1, 0], abs=0.02)
    assert shown(tank, 6)[:, 0].max() > 0.3 and attribute(tank, "velocity", 6)[:, 0].max() > 1
    mesh = tank.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert mesh.materials[mesh.polygons[0].material_index].name == "Pliant Water" and tank.display_type == "TEXTURED"


def test_particles_are_a_point_cloud(dam, silhouette, scene):
    dam[0].pliant.liquid_domain.output = "PARTICLES"
    pliant.bake()
    scene.frame_set(1)
    rows, columns = np.nonzero(silhouette())
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (18, 23, 18, 23)


@pytest.mark.parametrize("scale", [(1, 0.5, 0.75), (-1, 0.5, 0.75)])
def test_a_rotated_scaled_domain_holds_its_liquid_and_opens_its_own_side(add, scene, scale):
    scene.unit_settings.scale_length = 0.5
    pliant.add_liquid(add("ico_sphere", radius=0.4, location=(3, 0, 0)))
    tank = add("cube", size=2, location=(3, 0, 0), rotation=(0.2, 0.6 * scale[0], 0.7))
    tank.scale = scale
    settings = pliant.add_liquid_domain(tank, resolution=20, open_left=True)
    sim = pliant.simulate()
    mass = sim[tank].mass
    assert mass == pytest.approx(1000 * 3.66 * 0.2**3, rel=0.05)
    for _ in range(24):
        sim.step()
    inverse = np.array(tank.matrix_world.inverted())
    local = sim[tank].positions / 0.5 @ inverse[:3, :3].T + inverse[:3, 3]
    assert np.abs(local).max() <= 1.001 and local[:, 0].mean() > 0.5 and sim[tank].mass > 0.99 * mass
    settings.open_right = True
    sim = pliant.simulate()
    for _ in range(24):
        sim.step()
    assert sim[tank].mass < 0.1 * mass


def test_a_keyframed_inflow_moves_and_stops_and_an_outflow_drains(add, dam):
    tank, tap = dam
    tap.scale = (0.4, 0.2, 0.4)
    settings = pliant.add_liquid(tap, behaviour="INFLOW", velocity=(0, 0, -2))
    for frame, x, enabled in ((1, -0.5, True), (5, 0.5, False)):
        tap.location, settings.enabled = (x, 0, 0.6), enabled
        tap.keyframe_insert("location", frame=frame)
        settings.keyframe_insert("enabled", frame=frame)
    pliant.add_liquid(add("cube", size=2, location=(0, 0, -1.7)), behaviour="OUTFLOW")
    sim, masses = pliant.simulate(), []
    for frame in range(2, 24):
        sim.step()
        masses.append(sim[tank].mass)
        if frame == 4:
            assert np.ptp(sim[tank].positions[:, 0]) > 2 * 0.4
    assert 0 < masses[0] < masses[2] == masses[4] and masses[-1] == 0


def test_presets_set_the_properties_and_the_material(dam):
    settings = pliant.add_liquid_domain(dam[0], preset="HONEY", viscosity=20)
    assert (settings.preset, settings.density, settings.material.name) == ("CUSTOM", 1420, "Pliant Honey")
    assert pliant.simulate()[dam[0]].viscosity == 20 and "Pliant Water" not in bpy.data.materials
    settings.material = own = bpy.data.materials.new("Own")
    settings.preset = "OIL"
    assert settings.material == own and settings.density == 915


def test_a_resumed_bake_ends_as_an_unbroken_one(dam, scene, shown):
    pliant.bake()
    whole = shown(dam[0], 6)
    scene.frame_end = 3
    pliant.bake()
    scene.frame_end = 6
    pliant.bake(resume=True)
    assert np.array_equal(shown(dam[0], 6), whole)


def test_smoke_plays_as_a_volume_without_pliant(plume, scene, silhouette, tmp_path):
    scene.world = bpy.data.worlds.new("World")
    scene.frame_start, scene.frame_end = 3, 16
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "räuch.blend"))
    pliant.bake()
    file = next(playback.folder_of(scene).path.glob("*_000013.vdb"))
    with vdb.openable(file) as name:
        grids = {grid.name: grid for grid in volume.openvdb().readAll(name)[0]}
    index = tuple(round(value) for value in grids["density"].transform.worldToIndex((1, 0, -1)))
    assert grids["density"].getConstAccessor().getValue(index) == pytest.approx(3)
    assert grids["velocity"].getConstAccessor().getValue(index)[2] > 1 and "temperature" in grids
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "other.blend"))
    tops = []
    for frame in (3, 4, 16, 40):
        bpy.context.scene.frame_set(frame)
        rows, columns = np.nonzero(silhouette(4) > 0.5)
        tops.append(rows.max(initial=0))
        assert frame == 3 or columns.mean() == pytest.approx(29.5, abs=1.5)
    assert tops[0] == 0 < tops[1] < tops[2] - 4 and tops[3] == tops[2]


def test_smoke_previews_without_openvdb_and_the_bake_says_what_is_missing(plume, scene, silhouette, monkeypatch):
    monkeypatch.setattr(volume, "openvdb", lambda: None)
    assert "no openvdb" in messages(scene)
    with pytest.raises(pliant.PliantError, match="no openvdb"):
        pliant.bake()
    assert not scene.pliant.cache_folder
    air = plume[0]
    scene.world, air.hide_render, air.rotation_euler, air.scale = (
        bpy.data.worlds.new("World"),
        False,
        (0, 2, 0),
        (-1, 1, 1),
    )
    run = Run(scene, live=True)
    try:
        list(run.starting())
        run.show()
        list(run.stepping())
        run.show()
        rows, columns = np.nonzero(silhouette(4) > 0.5)
    finally:
        run.close()
    assert (rows.mean(), columns.mean()) == pytest.approx((17.5, 29.5), abs=1)
    assert not modifier_stack.with_purpose(air, modifier_stack.PREVIEW) and air.display_type == "WIRE"


@pytest.mark.parametrize("fluid", ["liquid", "smoke"])
def test_removing_the_roles_leaves_the_file_as_it_was(add, census, fluid):
    source, domain = add("cube", size=1), add("cube", size=2)
    before = census()
    getattr(pliant, f"add_{fluid}")(source)
    getattr(pliant, f"add_{fluid}_domain")(domain, resolution=8)
    pliant.bake()
    pliant.bake()
    assert len(bpy.data.volumes) == (fluid == "smoke")
    pliant.free_bake()
    pliant.remove(source)
    pliant.remove(domain)
    assert census() == before and not source.hide_render and not domain.hide_render


@pytest.mark.parametrize("fluid", ["LIQUID", "SMOKE"])
def test_one_click_fits_a_domain_round_the_selection(add, scene, fluid):
    monkey = add("monkey", location=(5, 1, 2))
    assert bpy.ops.pliant.fit_domain(fluid=fluid) == {"FINISHED"}
    domain = bpy.context.object
    assert (monkey.pliant.role, domain.pliant.role) == (fluid.lower(), f"{fluid.lower()}_domain")
    assert not messages(scene)
    getattr(domain.pliant, domain.pliant.role).resolution = 24
    sim = pliant.simulate()
    sim.step()
    assert sim[domain].centre_of_mass == pytest.approx([5, 0.8, 2.2], abs=0.3)


def test_a_source_with_no_domain_is_offered_one(add, scene):
    pliant.add_liquid(add("cube"))
    assert "has no domain" in messages(scene)
    bpy.ops.pliant.fix()
    assert not messages(scene) and scene.objects["Liquid Domain"].pliant.role == "liquid_domain"


@pytest.mark.parametrize("animated", [False, True])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda tank, water: setattr(water, "location", (5, 0, 0)), '"Water" is outside "Tank"'),
        (lambda tank, water: setattr(water, "scale", (0.03,) * 3), '"Water" is smaller .*than a cell of "Tank"'),
        (lambda tank, water: pliant.remove(water), '"Tank" has no source'),
        (lambda tank, water: pliant.add_liquid(water, behaviour="OUTFLOW"), '"Tank" has no source'),
        (lambda tank, water: pliant.add_liquid_domain(tank, resolution=4000), '"Tank".* Lower its resolution'),
    ],
)
def test_mistakes_are_named_before_any_frame(dam, scene, change, words, animated):
    change(*dam)
    for obj in dam if animated else ():
        obj.keyframe_insert("location", frame=1)
    assert animated or messages(scene)
    with pytest.raises(pliant.PliantError, match=words):
        pliant.bake()
    assert not scene.pliant.cache_folder


@pytest.mark.parametrize("name", ["dam_break", "glass_of_water", "honey", "paint", "plume"])
def test_the_examples_run(name, scene):
    pliant.add_example(name)
    domain = next(obj for obj in bpy.context.scene.objects if obj.pliant.role.endswith("_domain"))
    getattr(domain.pliant, domain.pliant.role).resolution = 32
    sim = pliant.simulate()
    sim.step()
    sim.step()
    assert abs(sim[domain].momentum[2]) > 0.01 * sim[domain].mass


@pytest.mark.parametrize("role", ["soft_body", "rigid_body", "mpm_body"])
def test_a_light_body_floats_with_nothing_to_set_up(add, dam, scene, shown, role):
    dam[1].location, dam[1].scale = (0, 0, -0.5), (2, 2, 1)
    cork = add("cube", size=0.7, location=(0, 0, -0.3))
    options = {"soft_body": {"target_tets": 300}, "mpm_body": {"preset": "JELLY", "target_particles": 500}}
    getattr(pliant, f"add_{role}")(cork, density=200, **options.get(role, {}))
    sim = pliant.simulate()
    for _ in range(8):
        sim.step()
    assert sim[cork].centre_of_mass[2] > -0.2


@pytest.mark.parametrize("holds", [True, False])
def test_the_tank_holds_a_stone_unless_told_not_to(add, dam, holds):
    dam[0].pliant.liquid_domain.holds_bodies = holds
    stone = add("cube", size=0.4, location=(0.6, 0, -0.7))
    pliant.add_rigid_body(stone, density=3000)
    sim = pliant.simulate()
    for _ in range(8):
        sim.step()
    assert (sim[stone].centre_of_mass[2] > -0.85) == holds


def test_the_fish_swims_forward(scene, measured):
    pliant.add_example("fish")
    fish, tank = bpy.data.objects["Fish"], bpy.data.objects["Tank"]
    tank.pliant.liquid_domain.resolution, fish.pliant.soft_body.target_tets = 56, 1200
    sim = pliant.simulate()
    start = sim[fish].centre_of_mass
    for _ in range(36):
        sim.step()
    ahead, aside, _ = (sim[fish].centre_of_mass - start) / 0.7
    measured("The fish, coarsely solved: lengths swum from rest in 1.5 s", ahead, at_least=0.3)
    assert abs(aside) < 0.3 * ahead


def test_the_duck_floats_upright(scene):
    pliant.add_example("jelly_duck")
    bpy.data.objects["Tank"].pliant.liquid_domain.resolution = 48
    for name in ("Duckling 1", "Duckling 2"):
        pliant.remove(bpy.data.objects[name])
    sim = pliant.simulate()
    duck = sim[bpy.data.objects["Duck"]]
    start = duck.positions.copy()
    for _ in range(7):
        sim.step()
    assert np.abs(duck.positions - start).max() < 0.12
