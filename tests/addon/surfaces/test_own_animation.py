"""The shape keys and armatures of skins, and the shape keys of bodies, on top of the simulation."""

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import summary
from pliant.addon.core import compat

QUARTER_TURN = {1: (0, 0, 0), 5: (np.pi / 2, 0, 0)}
SLIDE = {1: (0, 0, 0), 5: (0.6, 0, 0.2)}


@pytest.fixture
def head(scene, add):
    scene.use_gravity = False
    return pliant.add_soft_body(add("cube", size=0.4), target_tets=40).id_data


@pytest.fixture
def blink(key):
    """blink(obj) keys a shape that squashes the chosen vertices to a tenth of their height, by frame 5."""

    def blink(obj, chosen=lambda point: True):
        obj.shape_key_add()
        shape = obj.shape_key_add()
        for point in shape.data:
            point.co.z *= 0.1 if chosen(point.co) else 1
        key(shape, "value", {1: 0, 5: 1})
        return shape

    return blink


@pytest.fixture
def eye(add, head, blink):
    eye = add("cube", size=0.1, location=(0, -0.17, 0.1))
    blink(eye)
    return pliant.add_skin(eye, head).id_data


@pytest.fixture
def move(key):
    def move(mover):
        mover.rotation_mode = "XYZ"
        key(mover, "location", SLIDE)
        key(mover, "rotation_euler", QUARTER_TURN)
        return mover

    return move


def carried(points, before, after):
    """`points` under the affine motion that best takes `before` to `after`."""
    motion = np.linalg.lstsq(np.c_[before, np.ones(len(before))], after, rcond=None)[0]
    return np.c_[points, np.ones(len(points))] @ motion


def pin(body, paint):
    body.pliant.soft_body.pin_group = paint(body, "All", lambda *_: 1)


def bind(obj, bone, paint):
    paint(obj, bone.name, lambda *_: 1)
    obj.modifiers.new("Armature", "ARMATURE").object = bone.id_data


@pytest.mark.parametrize("edit", ["key", "shape", "mute", "range", "group", "parent shape"])
def test_a_bake_is_out_of_date_once_a_skins_shape_keys_change(edit, scene, eye, paint, monkeypatch):
    monkeypatch.setattr(summary, "_FRESH_SECONDS", -1)
    scene.frame_end, keys = 2, eye.data.shape_keys
    shape, group, other = keys.key_blocks[1], paint(eye, "Lid", lambda x, y, z: z > 0), eye.shape_key_add()
    pliant.bake()
    scene.frame_set(2)
    assert not summary.of_scene(scene).out_of_date
    changes = {
        "key": (compat.fcurves(keys)[0].keyframe_points[1], "co_ui", (5, 0.3)),
        "shape": (shape.data[0], "co", (1, 2, 3)),
        "mute": (shape, "mute", True),
        "range": (shape, "slider_max", 0.1),
        "group": (shape, "vertex_group", group),
        "parent shape": (shape, "relative_key", other),
    }
    setattr(*changes[edit])
    assert summary.of_scene(scene).out_of_date


@pytest.mark.parametrize("mapping", ["BARYCENTRIC", "SMOOTH"])
def test_a_blink_is_turned_and_stretched_with_the_body(mapping, head, eye, paint, move, key, shown):
    eye.pliant.skin.mapping = mapping
    pin(head, paint)
    key(move(head), "scale", {1: (1, 1, 1), 5: (1, 0.8, 2)})
    expected = carried(shown(eye, 6), shown(head, 1), shown(head, 6))
    assert pliant.bake() == []
    assert shown(eye, 6) == pytest.approx(expected, abs=2e-3)
    assert np.ptp(expected[:, 1]) == pytest.approx(0.02)


@pytest.mark.parametrize("is_held", [True, False])
@pytest.mark.parametrize("shared", ["armature", "bone", "parent", "body", "constraint", "twin rig", "follow", "bound"])
def test_motion_that_both_share_is_not_applied_twice(
    shared, is_held, head, eye, paint, rigged, empty, move, add, shown
):
    closed, rest = shown(eye, 6), shown(head, 1)
    if shared in ("armature", "bone", "twin rig", "bound"):
        mover = rigged(head)
    else:
        mover = rigged(add("plane")) if shared == "follow" else empty() if shared == "parent" else head
    if shared in ("armature", "follow"):
        bind(eye, mover, paint)
    if shared == "follow":
        head.pliant.soft_body.follow, head.pliant.soft_body.follow_bone = mover.id_data, mover.name
    elif shared == "bone":
        eye.parent, eye.parent_type, eye.parent_bone = mover.id_data, "BONE", mover.name
        eye.location.y -= 1
    elif shared in ("parent", "body"):
        eye.parent, head.parent = mover, None if mover == head else mover
    elif shared == "constraint":
        eye.constraints.new("CHILD_OF").target = head
    elif shared == "twin rig":
        move(rigged(eye))
    elif shared == "bound":
        eye.modifiers.new("Bound", "SURFACE_DEFORM").target = head
        with bpy.context.temp_override(object=eye):
            bpy.ops.object.surfacedeform_bind(modifier="Bound")
    shown(eye, 1)
    move(mover)
    if is_held:
        pin(head, paint)
    else:
        head.pliant.soft_body.spin = (0, 1, 0)
    for _ in range(2):  # The second bake must not read the first.
        pliant.bake()
        assert np.abs(shown(head, 6) - rest).max() > 0.3
        assert shown(eye, 6) == pytest.approx(carried(closed, rest, shown(head, 6)), abs=2e-3)


@pytest.mark.parametrize("own", ["armature", "bone of the shared armature", "keys"])
def test_a_skin_keeps_its_own_turn(own, head, eye, paint, rigged, move, key, shown):
    pin(head, paint)
    neck, rest = rigged(head), shown(head, 1)
    if own == "bone of the shared armature":
        bpy.ops.object.mode_set(mode="EDIT")
        bones = neck.id_data.data.edit_bones
        socket = bones.new("Eye")
        socket.head, socket.tail, socket.parent = eye.location, (0, -0.3, 0.1), bones[0]
        bpy.ops.object.mode_set(mode="OBJECT")
        neck, turner = bpy.context.object.pose.bones
        bind(eye, turner, paint)
    else:
        turner = rigged(eye) if own == "armature" else eye
    turner.rotation_mode = "XYZ"
    key(turner, "rotation_euler", {1: (0, 0, 0), 5: (0, 0.2, 0.4)})
    turned = shown(eye, 6)
    move(neck)
    pliant.bake()
    assert shown(eye, 6) == pytest.approx(carried(turned, rest, shown(head, 6)), abs=1e-3)


def test_a_parented_skin_follows_bones_that_only_its_body_has(head, eye, paint, rigged, move, key, shown):
    closed, rest = shown(eye, 6), shown(head, 1)
    pin(head, paint)
    eye.parent = head.parent = move(rigged(head)).id_data
    key(head.parent, "location", {1: (0, 0, 0), 5: (0, 1, 0)})
    pliant.bake()
    assert shown(eye, 6) == pytest.approx(carried(closed, rest, shown(head, 6)), abs=1e-3)


def test_a_skin_whose_vertex_count_changes_is_named(eye, key):
    key(eye.modifiers.new("Copies", "ARRAY"), "count", {1: 1, 3: 2}, steps=True)
    with pytest.raises(pliant.PliantError, match=r'"Cube.001" .*16 .*at frame 3'):
        pliant.bake()


@pytest.mark.parametrize(
    ("place", "size", "is_far"),
    [((100, 0, 0), 0.4, True), ((0, 0, 0), 400, True), ((0.3, 0, 0), 0.4, True), ((0, 0, 0.27), 0.15, False)],
)
def test_a_skin_far_from_its_body_is_named(place, size, is_far, head, add):
    pliant.add_skin(add("cube", size=size, location=place), head)
    assert ['"Cube.001" lies far outside the tets of "Cube"' in each for each in pliant.bake()] == [True] * is_far


def lid(point):
    return point.y < -0.19 and 0 < point.z < 0.04


@pytest.mark.parametrize("hold", ["free", "pinned elsewhere", "followed"])
@pytest.mark.parametrize("kind", ["soft", "particles"])
def test_a_body_shows_its_own_blink(kind, hold, scene, add, blink, paint, empty, shown):
    scene.use_gravity, ball = False, add("ico_sphere", subdivisions=4, radius=0.2)
    blink(ball, lid)
    rest, closed = shown(ball, 1), shown(ball, 6)
    options = {"spin": (1, 0, 0)} if hold == "free" else {"pin_group": paint(ball, "Back", lambda x, y, z: y > 0.1)}
    if hold == "followed":
        options = {"goal_group": paint(ball, "All", lambda *_: 1), "follow": empty()}
    if kind == "soft":
        pliant.add_soft_body(ball, target_tets=100, **options)
    else:
        pliant.add_mpm_body(ball, preset="JELLY", young=1e5, target_particles=400, **options)
    assert pliant.bake() == []
    still, now = (rest == closed).all(axis=1), shown(ball, 6)
    assert np.abs(closed - rest).max() > 0.02
    assert now == pytest.approx(carried(closed, rest[still], now[still]), abs=0.003)


@pytest.mark.parametrize(("weight", "most_lost"), [(1, 0.3), (0.2, 0.6)])
@pytest.mark.parametrize("kind", ["soft", "particles"])
def test_a_blink_shows_under_a_goal_on_a_rig(kind, weight, most_lost, scene, add, blink, paint, rigged, shown):
    scene.use_gravity, ball = False, add("ico_sphere", subdivisions=4, radius=0.2)
    blink(ball, lid)
    rigged(ball)
    closed, goal = shown(ball, 6), paint(ball, "Goal", lambda *_: weight)
    if kind == "soft":
        pliant.add_soft_body(ball, target_tets=100, goal_group=goal)
    else:
        pliant.add_mpm_body(ball, preset="JELLY", target_particles=400, goal_group=goal)
    pliant.bake()
    blinked = np.abs(closed - shown(ball, 1)).max()
    assert np.abs(shown(ball, 6) - closed).max() < most_lost * blinked


def test_a_robot_s_skin_shows_its_shape_keys(scene, key, shown):
    scene.use_gravity, scene.frame_end, scene.render.fps = False, 3, 240
    bpy.ops.object.armature_add(radius=0.5)
    pliant.add_robot(robot := bpy.context.object)
    skin = pliant.grow_skin(robot, 0.1, young=3e4, target_particles=200).id_data
    skin.shape_key_add()
    bump = skin.shape_key_add()
    bump.data[0].co.x += 0.02
    key(bump, "value", {1: 0, 3: 1})
    animated = shown(skin, 3)
    pliant.bake()
    assert shown(skin, 3) == pytest.approx(animated, abs=1e-3)


def test_large_shape_keys_of_a_free_body_are_named(head, blink):
    blink(head)
    head.pliant.soft_body.target_tets = 300
    assert ['shape keys of "Cube"' in notice for notice in pliant.bake()] == [True]
