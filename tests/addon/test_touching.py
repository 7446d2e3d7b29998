import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.scene import fingerprint, inspection

JELLY = {"preset": "JELLY", "target_particles": 500}
BODIES = {
    "soft": lambda obj: pliant.add_soft_body(obj, target_tets=40),
    "particles": lambda obj: pliant.add_mpm_body(obj, **JELLY),
    "rigid": pliant.add_rigid_body,
}


def collection_of(*objects):
    collection = bpy.data.collections.new("Chosen")
    for obj in objects:
        collection.objects.link(obj)
    return collection


def cube_at(add, kind, location):
    cube = add("cube", size=0.5, location=location)
    BODIES[kind](cube)
    return cube


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize("who", ["body never", "floor only"])
def test_a_collection_lets_one_body_through_the_floor(add, floor, shown, kind, who):
    ghost, other = (cube_at(add, kind, (x, 0, 0.26)) for x in (0, 2))
    if who == "body never":
        pliant.set_touching(ghost, never=collection_of(floor))
    else:
        pliant.set_touching(floor, only=collection_of(other))
    pliant.bake()
    assert shown(ghost, 6)[:, 2].min() < -0.15
    assert shown(other, 6)[:, 2].min() > -0.03


def test_a_robot_and_its_skin_are_one_party(add, floor):
    bar = add("cube", size=0.3, location=(0, 0, 1))
    bar.scale.x = 3
    pliant.add_robot_skin(bar, target_particles=600)
    robot = pliant.skeletonize(bar, bone_length=0.4).id_data
    pliant.set_touching(floor, never=collection_of(bar))
    pliant.set_touching(robot, only=collection_of(floor))
    with pliant.simulate() as sim:
        assert not sim.world.touching(sim[floor], sim[robot])
        assert sim.world.touching(sim[bar], sim[robot])


def test_an_instanced_collider_goes_by_its_empty(add, empty, scene):
    plane = add("plane", size=9)
    pliant.add_collider(plane)
    instance = empty()
    instance.instance_type, instance.instance_collection = "COLLECTION", collection_of(plane)
    scene.collection.objects.unlink(plane)
    cube = cube_at(add, "rigid", (0, 0, 0.26))
    pliant.set_touching(cube, never=collection_of(instance))
    with pliant.simulate() as sim:
        sim.step(5)
        assert sim[cube].centre_of_mass[2] < 0.1


def test_a_live_run_sees_the_choice_and_a_script_s_own_stays(add, floor):
    first, second = (cube_at(add, "rigid", (x, 0, 0.26)) for x in (0, 2))
    with pliant.simulate() as sim:
        sim.world.set_touching(sim[second], sim[floor], False)
        for never in (collection_of(floor), None):
            pliant.set_touching(first, never=never)
            sim.step()
            assert sim.world.touching(sim[first], sim[floor]) == (never is None)
            assert not sim.world.touching(sim[second], sim[floor])


def test_a_sink_and_an_emitter_go_by_it(add):
    kept, taken = (cube_at(add, "particles", (x, 0, 0)) for x in (-0.5, 0.5))
    sink = add("cube", size=3)
    pliant.add_mpm_sink(sink)
    pliant.set_touching(sink, only=collection_of(taken))
    spout, lid = add("plane", size=0.5, location=(5, 0, 0)), add("plane", size=2, location=(5, 0, -0.001))
    pliant.add_mpm_emitter(spout, across=6)
    pliant.add_collider(lid)
    pliant.set_touching(spout, never=collection_of(lid))
    with pliant.simulate() as sim:
        sim.step(2)
        assert sim[kept].particle_count and sim[spout].particle_count and not sim[taken].particle_count


def test_weak_pairs_are_named_unless_they_are_parted(add, scene):
    def notes():
        return [problem.message for problem in inspection.problems(scene) if not problem.blocking]

    tank, sand = add("cube", size=4), add("ico_sphere")
    pliant.add_liquid_domain(tank)
    pliant.add_liquid(add("cube"))
    options = pliant.add_mpm_body(sand, preset="JELLY")
    assert not notes()
    options.preset = "SAND"
    assert notes() == ['"Cube" and "Icosphere" pass through each other: snow, sand and goo do not mix into liquid.']
    pliant.set_touching(sand, never=collection_of(tank))
    assert not notes()
    pliant.add_smoke_domain(add("cube", size=4))
    assert len(notes()) == 1 and "not pushed back" in notes()[0]


def test_moving_an_object_into_the_collection_outdates_the_bake(add, floor, scene):
    chosen = collection_of()
    pliant.set_touching(cube_at(add, "rigid", (0, 0, 1)), never=chosen)
    before = fingerprint.of_scene(scene)
    chosen.objects.link(floor)
    assert fingerprint.of_scene(scene) != before


def test_bad_choices_are_named(add, floor):
    with pytest.raises(pliant.PliantError, match='"Cube" touches nothing'):
        pliant.set_touching(add("cube"))
    with pytest.raises(pliant.PliantError, match="Give a Blender collection"):
        pliant.set_touching(floor, only="Walls")


@pytest.mark.parametrize("kind", ["soft", "particles"])
@pytest.mark.parametrize("how", ["touch", "own group", "the other's group"])
def test_a_jelly_hangs_from_an_animated_rigid_body_until_it_is_let_go(add, shown, paint, key, scene, kind, how):
    scene.frame_end = 12
    hook, jelly = cube_at(add, "rigid", (0, 0, 2.5)), cube_at(add, kind, (0, 0, 2))
    hook.pliant.rigid_body.animated = True
    key(hook, "location", {1: (0, 0, 2.5), 7: (0, 0, 2.7)})
    if how == "the other's group":
        tie = pliant.attach(hook, jelly, group=paint(hook, "Base", lambda x, y, z: z < 0))
    else:
        tie = pliant.attach(jelly, hook, group=paint(jelly, "Lid", lambda x, y, z: z > 0) if how != "touch" else "")
    key(tie, "holds", {1: True, 8: False}, steps=True)
    pliant.bake()
    assert shown(jelly, 7)[:, 2].max() == pytest.approx(2.45, abs=0.03)
    assert shown(jelly, 12)[:, 2].max() < 2.45 + 0.8 * 5 / 24 - 0.1


def test_particles_follow_the_link_that_they_are_attached_to(add, shown, key):
    bpy.ops.object.armature_add(radius=1)
    finger = bpy.context.object
    pliant.add_robot(finger)
    pliant.set_joint(
        finger.pose.bones[0], kind="REVOLUTE", control="POSITION", radius=0.1, use_gains=True, kp=1e6, kv=2e4
    )
    key(finger.pose.bones[0], "pliant_angle", {1: 0, 9: 0.4})
    jelly = cube_at(add, "particles", (0, 0, 1))
    pliant.attach(jelly, finger)
    pliant.bake()
    _, y, z = shown(jelly, 6).mean(axis=0)
    assert np.arctan2(-y, z) == pytest.approx(0.25, abs=0.05)


def test_bad_attachments_of_particles_are_named(add):
    first, second, far = (
        cube_at(add, kind, (x, 0, 0)) for kind, x in (("particles", 0), ("particles", 1), ("rigid", 5))
    )
    with pytest.raises(pliant.PliantError, match="both particle bodies"):
        pliant.attach(first, second)
    pliant.attach(first, far)
    with pytest.raises(pliant.PliantError, match='"Cube" does not touch'):
        pliant.bake()


def test_a_frozen_body_keeps_its_choice_and_takes_no_attachment(add, floor):
    stand, cube = (cube_at(add, "rigid", (0, 0, z)) for z in (0.25, 0.76))
    pliant.bake()
    pliant.freeze(stand)
    pliant.set_touching(stand, never=collection_of(cube))
    with pliant.simulate() as sim:
        sim.step(5)
        assert sim[cube].centre_of_mass[2] < 0.6
    pliant.attach(cube, stand)
    with pytest.raises(pliant.PliantError, match="which is frozen"):
        pliant.bake()


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("x", [1, 20])
def test_two_domains_are_named_only_if_they_cross(x, keyed, add, scene):
    scene.frame_end = 3
    for fluid, place in (("liquid", 0), ("smoke", x)):
        getattr(pliant, f"add_{fluid}")(add("cube", size=0.8, location=(place, 0, 0)))
        getattr(pliant, f"add_{fluid}_domain")(domain := add("cube", location=(place, 0, 0)), resolution=8)
    if keyed:
        domain.keyframe_insert("location", frame=1)
    assert ["pushes the smoke" in notice for notice in pliant.bake()] == [True] * (x == 1)


@pytest.mark.parametrize("speed", [0, -24])
def test_a_body_is_named_only_if_it_reaches_the_smoke(speed, add):
    pliant.add_smoke(add("cube", size=0.8))
    pliant.add_smoke_domain(add("cube"), resolution=8)
    pliant.add_rigid_body(add("cube", size=0.5, location=(4, 0, 0)), velocity=(speed, 0, 0))
    assert ["pushes the smoke" in notice for notice in pliant.bake()] == [True] * bool(speed)
