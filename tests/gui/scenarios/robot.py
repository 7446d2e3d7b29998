"""A URDF arm is imported, its joint panels are drawn, and it is baked and keyed."""

import tempfile
from pathlib import Path

import bpy

URDF = """<robot name="Arm"><link name="base"/><gazebo/>
<link name="bar"><collision><origin xyz="1 0 0"/><geometry><box size="2 0.3 0.3"/></geometry></collision></link>
<joint name="hinge" type="continuous"><parent link="base"/><child link="bar"/><origin xyz="0 0 1"/><axis xyz="0 1 0"/>
</joint></robot>"""


def scenario(user):
    jobs, pliant, scene = user.module("addon.run.jobs"), user.module(), bpy.context.scene
    scene.frame_end = 12
    _open_subpanels(user.module("panels.roles.rigid").CLASSES)
    with user.in_viewport(), tempfile.TemporaryDirectory() as folder:
        cube = bpy.data.objects["Cube"]
        cube.location.y = 4
        pliant.add_rigid_body(cube)
        (Path(folder) / "arm.urdf").write_text(URDF)
        bpy.ops.pliant.import_urdf(filepath=str(Path(folder) / "arm.urdf"))
    arm = bpy.data.objects["Arm"]
    for obj in (cube, bpy.data.objects["bar"], arm):
        yield from user.select(obj)
    arm.data.bones.active = arm.data.bones["bar"]
    for kind in ("FIXED", "PRISMATIC", "BALL", "REVOLUTE"):
        for control in ("FREE", "VELOCITY", "FORCE", "ANIMATION", "POSITION"):
            pliant.set_joint(arm.pose.bones["bar"], kind=kind, control=control, angle=-0.5, use_gains=kind == "BALL")
            yield from user.select(arm)

    yield from user.click("pliant.bake")
    yield from user.until(lambda: jobs.current() is None)
    scene.frame_set(12)
    yield from user.screenshot("robot")
    user.notes["out of date"] = user.module("addon.bake.summary").of_scene(scene).out_of_date
    with user.in_viewport():
        bpy.ops.pliant.bake_to_keyframes()
    scene.frame_set(12)
    user.notes["angle"] = round(arm.pose.bones["bar"].rotation_quaternion.to_euler().y, 2)
    user.notes["the cube fell"] = cube.matrix_world.translation.z < -1


def _open_subpanels(panels):
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        panel.bl_options = set(getattr(panel, "bl_options", ())) - {"DEFAULT_CLOSED"}
        bpy.utils.register_class(panel)
