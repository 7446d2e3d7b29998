import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pliant import solvers as ps
from pliant.solvers.formats.robots.urdf import read_urdf

TET = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
INERTIAL = '<inertial><mass value="2"/><inertia ixx="1" iyy="2" izz="2.5" ixy="0" ixz="0" iyz="0"/></inertial>'


def link(name, geometry=None, more=""):
    shape = f"<collision><geometry>{geometry}</geometry></collision>" if geometry else ""
    return f'<link name="{name}">{shape}{more}</link>'


def joint(parent, child, kind="continuous", more=""):
    return f'<joint name="{parent}{child}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{more}</joint>'


def robot(*parts):
    return f'<?xml version="1.0"?>\n<robot name="r">\n{"".join(parts)}\n</robot>\n'


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="r.urdf", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return saved


def test_the_two_link_arm_loads_with_its_massless_links_listed(shared_data):
    arm = ps.Robot.from_urdf(shared_data / "robots/two_link_arm.urdf", position=(0.5, 0.5, 0.3), scale=0.2)
    assert arm.joint_names == ["baseHinge", "interArm"]
    assert arm.mass == pytest.approx(0.016, rel=1e-3)
    assert arm.link_pose("endEffector")[:3, 3] == pytest.approx([0.9, 0.5, 0.3])
    assert [notice.split("'")[1] for notice in arm.notices] == ["base", "endEffector"]


@pytest.mark.parametrize(
    ("geometry", "volume"),
    [
        ('<box size="1 2 3"/>', 6),
        ('<sphere radius="2"/>', 32 / 3 * np.pi),
        ('<cylinder radius="2" length="3"/>', 12 * np.pi),
        ('<capsule radius="1" length="9"/>', 31 / 3 * np.pi),
        ('<mesh filename="tet.obj" scale="1 -2 3"/>', 1),
        ('<mesh filename="tet.obj" scale="6"/>', 36),
    ],
)
def test_a_link_with_no_inertial_is_filled_with_water(saved, geometry, volume):
    saved(TET, "tet.obj")
    made = ps.Robot.from_urdf(saved(robot(link("a", geometry))))
    assert made.mass == pytest.approx(1000 * volume, rel=0.035)
    assert "'a' has no mass" in made.notices[0]


def test_a_link_with_no_inertial_is_filled_only_if_nothing_fixed_to_it_has_mass(saved):
    litre, none = '<box size="0.1 0.1 0.1"/>', '<inertial><mass value="0"/></inertial>'
    links = [link(name, litre, {"c": INERTIAL, "d": none}.get(name, "")) for name in "fedcba"]
    welds = [joint(*pair, "fixed") for pair in ("ab", "bc", "ad", "ef")]
    made = ps.Robot.from_urdf(saved(robot(*links, *welds, joint("c", "e"))), fixed=False)
    assert made.mass == pytest.approx(2 + 1 + 1)
    assert [notice.split("'")[1] for notice in made.notices if "filled" in notice] == ["f", "e"]


@pytest.mark.parametrize(
    ("kind", "position", "words"),
    [("revolute", 0, "at 0°, outside its limits of 28.65° to 57.3°"), ("prismatic", 2, "at 2 m"), ("revolute", 1, "")],
)
def test_a_joint_that_starts_outside_its_limits_is_named(saved, kind, position, words):
    limited = joint("a", "b", kind, '<limit lower="0.5" upper="1"/>')
    world = ps.World()
    world.add(ps.Robot.from_urdf(saved(robot(link("a"), link("b", more=INERTIAL), limited)))).joint_positions = position
    world.step()
    assert [f"joint 'ab' starts {words}" in notice for notice in world.notices] == [True] * bool(words)


def test_scale_acts_on_lengths_mass_and_inertia(saved):
    slide = '<origin xyz="1 0 0"/><limit lower="-1" upper="2" effort="5"/>'
    follow = '<mimic joint="ab" multiplier="3" offset="0.5"/>'
    parts = link("a"), link("b", '<box size="1 1 1"/>', INERTIAL), link("c")
    urdf = read_urdf(saved(robot(*parts, joint("a", "b", "prismatic", slide), joint("b", "c", more=follow))), scale=2)
    (_, body, _), (slider, follower) = urdf.links, urdf.joints
    assert (body.mass, body.inertia[1, 1], body.shapes[0].vertices.max()) == (16, 64, 1)
    assert (slider.origin[0, 3], slider.lower, slider.upper, slider.effort) == (2, -2, 4, 5)
    assert (follower.multiplier, follower.offset) == (1.5, 0.5)


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("package://arm/meshes/tet.obj", "src/arm/meshes/tet.obj"),
        ("package://parts/meshes/tet.obj", "src/parts/meshes/tet.obj"),
        ("package://renamed/meshes/tet.obj", "src/arm/meshes/tet.obj"),
        ("package://far/tet.obj", "ros/far/tet.obj"),
        ("..\\Meshes\\TET.OBJ", "src/arm/meshes/tet.obj"),
        ("file:///home/someone/else/meshes/t%C3%A9t.obj", "src/arm/meshes/tét.obj"),
        ("tet.obj", "src/arm/urdf/tet.obj"),
    ],
)
def test_meshes_are_found_with_no_ros(saved, tmp_path, monkeypatch, address, place):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros"))
    saved(TET, place)
    urdf = read_urdf(saved(robot(link("a", f'<mesh filename="{address}"/>', INERTIAL)), "src/arm/urdf/r.urdf"))
    assert not urdf.notices
    assert len(urdf.links[0].shapes[0].triangles) == 4


@pytest.mark.parametrize(("content", "cause"), [(None, "not found"), ("junk", "not an STL")])
def test_a_missing_mesh_gets_a_named_placeholder(saved, content, cause):
    if content:
        saved(content, "hand.stl")
    urdf = read_urdf(saved(robot(link("a", '<mesh filename="package://arm/hand.stl"/>', INERTIAL))))
    (shape,), (notice,) = urdf.links[0].shapes, urdf.notices
    assert (shape.name, shape.missing) == ("Missing hand.stl", True)
    assert "package://arm/hand.stl" in notice
    assert cause in notice


def test_unknown_tags_are_listed_and_loose_xml_is_accepted(saved):
    extras = "<!-- a -- b --><gazebo><sensor:camera/>R&D ${x}</gazebo><gazebo/>"
    text = "\n " + robot(link("é", more=INERTIAL + "<contact/>"), extras).replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        urdf = read_urdf(saved(text, encoding=encoding))
        assert urdf.links[0].name == "é"
        assert urdf.notices == ["These tags were ignored: <gazebo> (2 times), <contact>."]


def test_limits_that_an_exporter_left_blank_are_no_limits(saved):
    blank = '<limit lower="0" upper="0" effort="0" velocity="0"/>'
    urdf = read_urdf(saved(robot(link("a"), link("b"), joint("a", "b", "revolute", blank))))
    assert (urdf.joints[0].upper, urdf.joints[0].effort) == (np.inf, np.inf)
    assert "no usable limits" in urdf.notices[-1]


def test_planar_and_floating_joints_become_rows_of_simple_ones(saved):
    links = link("a"), link("b", more=INERTIAL), link("c", more=INERTIAL)
    joints = joint("a", "b", "planar", '<axis xyz="0 0 1"/>'), joint("a", "c", "floating")
    made = ps.Robot.from_urdf(saved(robot(*links, *joints)))
    made.joint_positions = 1, 2, 0.5, 3, 4, 5, 0, 0, 0.5
    assert made.link_pose("b")[:3, 3] == pytest.approx([1, 2, 0])
    assert made.link_pose("c")[:3, 3] == pytest.approx([3, 4, 5])
    assert np.allclose(made.link_pose("b")[:3, :3], made.link_pose("c")[:3, :3])


ABC = link("a") + link("b") + link("c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (robot('<xacro:include filename="x"/>'), "unexpanded xacro"),
        (robot(link("a", '<sphere radius="${r}"/>')), "unexpanded xacro"),
        (robot(link("a", '<mesh filename="$(find arm)/a.stl"/>')), "unexpanded xacro"),
        (robot(ABC, joint("a", "b"), joint("b", "c"), joint("c", "a")), "loop"),
        (robot(ABC, joint("a", "b"), joint("b", "c"), joint("a", "c")), "loop"),
        (robot(ABC, joint("a", "b"), joint("b", "d")), "unknown link 'd'"),
        (robot(ABC, joint("a", "b")), "no joints connect links 'a' and 'c'"),
        (robot(ABC, link("a")), "two links named 'a'"),
        (robot(), "no links"),
        ('<!DOCTYPE robot [<!ENTITY name "a">]><robot><link name="&name;"/></robot>', "XML entity 'name'"),
        (robot(link("&name;")), "entity"),
        (robot(ABC)[:70], "broken or truncated"),
        (robot(link("a", '<box size="0,1 1 1"/>')), "Link 'a'.*point for decimals"),
        (robot(link("a", more=INERTIAL.replace('"2"', '"-2"'))), "positive mass"),
        (robot(link("a"), link("b"), joint("a", "b", "screw")), "'ab'.*screw"),
        ("<sdf/>", "<sdf>"),
        ("", "empty"),
    ],
    ids=range(17),
)
def test_faults_are_named_with_the_file(saved, text, message):
    with pytest.raises(ps.PliantError, match=f"r.urdf.*{message}"):
        ps.Robot.from_urdf(saved(text))


def test_a_number_that_would_overflow_is_named(saved):
    with pytest.raises(ps.PliantError, match=r"<sphere radius> holds 1e\+300"):
        read_urdf(saved(robot(link("a", '<sphere radius="1e300"/>'))))


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(ps.PliantError, match="does not exist"):
        ps.Robot.from_urdf(tmp_path / "r.urdf")


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.floats(0, 1), st.integers(0, 9), st.sampled_from(["", "-", "nan", "1e999", "e300", " 0", "<a/>"]))
def test_any_damage_gives_a_robot_or_a_clear_error(tmp_path_factory, where, length, filling):
    slide = '<origin xyz="1 0 0" rpy="0 1 0"/><axis xyz="0 1 0"/><limit lower="-1" upper="2" effort="5"/>'
    text = robot(link("a", '<box size="1 2 3"/>'), link("b", more=INERTIAL), joint("a", "b", "prismatic", slide))
    start, file = int(where * len(text)), tmp_path_factory.getbasetemp() / "damaged.urdf"
    file.write_text(text[:start] + filling + text[start + length :])
    try:
        made = ps.Robot.from_urdf(file)
    except ps.PliantError:
        return
    assert np.isfinite(made.link_poses()).all()
    assert made.mass > 0
