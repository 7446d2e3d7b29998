"""Robots' files in Blender: what their links weigh, where their joints start, and glTF meshes."""

import math

import bpy
import numpy as np
import pliant
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*has no")
BOX = '<collision><origin xyz="0.2 0 0"/><geometry><box size="0.4 0.05 0.05"/></geometry></collision>'


@pytest.fixture
def elbow(tmp_path):
    """Imports an arm of 3 kg on a hinge about z, with a cover of no mass, and gives the armature and its bone."""

    def elbow(lower=0, upper=0, cover=BOX):
        (tmp_path / "elbow.urdf").write_text(
            f"""<robot name="Elbow"><link name="base"/><link name="cover">{cover}</link>
            <link name="arm">{BOX}<inertial><mass value="3"/></inertial></link>
            <joint name="hinge" type="revolute"><parent link="base"/><child link="arm"/><axis xyz="0 0 1"/>
              <limit lower="{lower}" upper="{upper}" effort="500"/></joint>
            <joint name="screws" type="fixed"><parent link="arm"/><child link="cover"/></joint></robot>"""
        )
        armature = pliant.import_urdf(tmp_path / "elbow.urdf", control="ANIMATION").id_data
        armature.pose.bones["arm"].rotation_mode = "XYZ"
        return armature, armature.pose.bones["arm"]

    return elbow


def test_a_cover_with_no_inertial_weighs_nothing_until_that_is_switched_off(elbow):
    armature, _ = elbow()
    for mass in (3, 4):
        with pliant.simulate() as sim:
            assert sim[armature].mass == pytest.approx(mass, rel=1e-3)
        pliant.set_joint(armature.pose.bones["cover"], weightless=False)


@pytest.mark.parametrize(
    ("limits", "posed", "mode", "read"),
    [
        ((0.5, 5.8), 4, "XYZ", 4),
        ((0.5, 5.8), 4, "QUATERNION", 4),
        ((0.5, 5.8), 4 - math.tau, "XYZ", 4),
        ((-5.8, -0.5), -5.8, "QUATERNION", -5.8),
        ((-math.pi, math.pi), -math.pi, "XYZ", -math.pi),
        ((-7, 7), 4, "XYZ", 4),
        ((0, 0), -9, "ZYX", -9),
        ((7, 20), 1, "QUATERNION", 1 + math.tau),
    ],
)
def test_a_hinge_past_half_a_turn_holds_its_pose(elbow, limits, posed, mode, read):
    armature, bone = elbow(*limits)
    bone.rotation_euler.z = posed
    if mode == "QUATERNION":
        bone.rotation_mode = mode
    with pliant.simulate() as sim:
        sim.step(3)
        assert sim[armature].joint_positions == pytest.approx([read], abs=0.01)
        assert not [notice for notice in sim.world.notices if "limits" in notice]


def test_a_pose_that_leaps_past_half_a_turn_is_followed_within_the_limits(elbow):
    armature, bone = elbow(0.5, 5.8)
    for frame, bone.rotation_euler.z in ((1, 0.6), (2, 5.0)):
        bone.keyframe_insert("rotation_euler", frame=frame)
    with pliant.simulate() as sim:
        sim.step(24)
        assert sim[armature].joint_positions == pytest.approx([5], abs=0.05)


@pytest.mark.parametrize(
    ("settings", "pose", "words"),
    [
        ({}, (0, 0, 0.1), "at 5.73°, outside its limits of 28.65° to 332.3°"),
        ({}, (0, 0, -0.2), "at 348.5°"),
        ({"kind": "BALL", "swing": 0.5}, (1, 0, 0), "swung by 57.3°, outside its limit of 28.65°"),
        ({"kind": "BALL", "lower_angle": -0.1, "upper_angle": 0.1}, (0, 0, -1), "twisted by -57.3°"),
    ],
)
def test_a_joint_that_starts_outside_its_limits_is_named_once(elbow, settings, pose, words):
    _, bone = elbow(0.5, 5.8)
    pliant.set_joint(bone, **settings)
    bone.rotation_euler = pose
    with pliant.simulate() as sim:
        sim.step(2)
        assert sum(f"\"Elbow\": joint 'hinge' starts {words}" in notice for notice in sim.world.notices) == 1


@pytest.mark.parametrize(("form", "name"), [("GLB", "head.glb"), ("GLTF_SEPARATE", "head.gltf")])
def test_what_blender_exports_as_gltf_arrives_where_it_was(elbow, add, shown, tmp_path, form, name):
    parent, head = add("cube"), add("monkey")
    parent.location, parent.rotation_euler, parent.scale = (1, 2, 3), (0.3, 0.5, 0.7), (2, 2, 2)
    head.parent, head.location, head.rotation_euler, head.scale = parent, (0, 1, 4), (1, 0, 0.2), (1, -2, 0.5)
    expected = np.vstack([shown(parent), shown(head)])
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / name), export_format=form)
    armature, _ = elbow(cover=f'<visual><geometry><mesh filename="{name}"/></geometry></visual>')
    found = np.vstack([shown(child) for child in armature.children if child.parent_bone == "cover"])
    gaps = np.linalg.norm(found[:, None] - expected, axis=2)
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-4
