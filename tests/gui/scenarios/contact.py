"""A keyed press goes through the floor onto a soft cube, while a rigid ball bounces beside it."""

import bpy


def scenario(user):
    jobs, pliant, scene = user.module("addon.run.jobs"), user.module(), bpy.context.scene
    scene.frame_end, cube = 48, bpy.data.objects["Cube"]
    cube.location.z = 1.01
    with user.in_viewport():
        bpy.ops.mesh.primitive_plane_add(size=20)
        pliant.add_collider(bpy.context.object)
        bpy.ops.mesh.primitive_cylinder_add(radius=5, depth=0.3)
        press = bpy.context.object
        bpy.ops.mesh.primitive_uv_sphere_add(radius=0.5, location=(0, 7, 2.5))
        ball = bpy.context.object
    press.name = "Press"
    for frame, height in ((1, 2.3), (12, 0), (15, 0), (36, 3)):
        press.location.z = height
        press.keyframe_insert("location", frame=frame)
    pliant.add_collider(press)
    pliant.add_soft_body(cube, target_tets=400)
    pliant.add_rigid_body(ball, restitution=0.8)

    yield from user.select(ball)
    yield from user.click("pliant.bake")
    yield from user.until(lambda: jobs.current() is None, seconds=1000)
    user.notes["notices"] = user.module("addon.bake.summary").of_scene(scene).notices
    heights = []
    for frame in range(18, 49):
        scene.frame_set(frame)
        heights.append(ball.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world.translation.z)
    user.notes["the ball's rebound"] = (max(heights) - 0.5) / 2
    shown = cube.evaluated_get(bpy.context.evaluated_depsgraph_get())
    levels = [(shown.matrix_world @ vertex.co).z for vertex in shown.data.vertices]
    user.notes["the cube's lowest"], user.notes["the cube's highest"] = min(levels), max(levels)
    yield from user.screenshot("contact")
