"""Bounce, and the pairs of a robot's links that pass through each other."""

import bpy
import pliant
import pytest
from pliant.addon.scene import fingerprint, inspection


@pytest.mark.parametrize("bounce", [0, 0.5, 0.8])
@pytest.mark.parametrize("is_robot", [False, True])
def test_a_body_leaves_a_floor_with_its_share_of_the_speed(add, floor, scene, shown, is_robot, bounce):
    scene.use_gravity = False
    cube = add("cube", size=1, location=(0, 0, 0.7))
    if is_robot:
        add("cube", size=0.5, location=(0, 0, 1)).parent = cube
        pliant.set_joint(cube.children[0], kind="FIXED")
        pliant.add_robot(cube, fixed=False, velocity=(0, 0, -3), restitution=bounce)
    else:
        pliant.add_rigid_body(cube, velocity=(0, 0, -3), restitution=bounce)
    pliant.bake()
    rise = shown(cube, 6)[:, 2].mean() - shown(cube, 5)[:, 2].mean()
    assert 24 * rise / 3 == pytest.approx(bounce, abs=0.03)


@pytest.fixture
def gripper(add, scene):
    """A base with two fingers. The left one slides 2 m towards the right one, which it meets after 0.5 m."""
    scene.use_gravity, scene.frame_end = False, 16
    base, left, right = (add("cube", size=0.5, location=place) for place in ((0, 0, 0), (0, 0, 1), (1, 0, 1)))
    left.name, right.name, left.parent, right.parent = "Left", "Right", base, base
    pliant.add_robot(base, self_collision=True)
    pliant.set_joint(left, kind="PRISMATIC", control="VELOCITY", speed=3.2, effort=2e4)
    pliant.set_joint(right, kind="PRISMATIC", axis=(0, 0, 1))
    return base, left, right


def test_an_excluded_pair_passes_through_until_it_is_included_again(gripper, scene, shown):
    base, left, right = gripper
    before = fingerprint.of_scene(scene)
    left.select_set(True)
    assert bpy.ops.pliant.exclude_links() == bpy.ops.pliant.exclude_links() == {"FINISHED"}
    assert [(pair.first, pair.second) for pair in base.pliant.robot.excluded_links] == [("Left", "Right")]
    assert fingerprint.of_scene(scene) != before
    pliant.bake()
    assert shown(left, 16)[:, 0].mean() == pytest.approx(2, abs=0.1)
    bpy.ops.pliant.include_links(index=0)
    assert fingerprint.of_scene(scene) == before
    pliant.bake()
    assert shown(left, 16)[:, 0].max() == pytest.approx(shown(right, 16)[:, 0].min(), abs=0.01)


def test_links_that_overlap_are_named_unless_they_are_excluded(gripper, scene):
    _, left, right = gripper
    right.location.x, scene.frame_end = 0.3, 2
    assert any("Left" in notice and "Right" in notice for notice in pliant.bake())
    pliant.set_links_touching(right, left, False)
    assert pliant.bake() == []


def test_a_pair_follows_edits_in_a_live_run(gripper):
    base, left, right = gripper
    with pliant.simulate() as sim:
        for touching in (False, True):
            pliant.set_links_touching(left, right, touching)
            sim.step()
            assert len(sim[base].excluded_links) == (not touching)


def test_what_is_not_two_links_of_one_robot_is_refused(gripper, add, scene):
    _, left, right = gripper
    for other in (left, add("cube"), "Right"):
        with pytest.raises(pliant.PliantError, match="link"):
            pliant.set_links_touching(left, other, False)
    pliant.set_links_touching(left, right, False)
    right.name = "Thumb"
    (problem,) = inspection.problems(scene)
    assert problem.blocking and '"Left" and "Right"' in problem.message
