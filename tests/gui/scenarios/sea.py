"""A red cube of liquid is thrown into open water, with whitewater. It is baked, freed and played live."""

import bpy


def scenario(user):
    jobs, scene, cube = user.module("addon.run.jobs"), bpy.context.scene, bpy.data.objects["Cube"]
    scene.frame_end = 12
    user.module().add_liquid(cube, color=(1, 0, 0), velocity=(0, 0, -6))
    yield from user.select(cube)
    yield from user.click("pliant.fit_domain")
    tank = bpy.data.objects["Liquid Domain"]
    settings = tank.pliant.liquid_domain
    settings.resolution, settings.water_level, settings.whitewater_cap = 20, -1.2, 10_000
    for switch in ("whitewater", "open_water"):
        yield from user.click_field(f"pliant.liquid_domain.{switch}")

    yield from user.bake()
    scene.frame_set(scene.frame_end)
    yield from user.screenshot("sea")
    user.notes["baked"] = _shown(tank)
    yield from user.click("pliant.free_bake")
    user.notes["freed"] = _shown(tank)

    yield from user.click("pliant.play")
    yield from user.until(lambda: jobs.current().run.frame >= scene.frame_end)
    yield from user.screenshot("sea_live")
    user.notes["live"] = _shown(tank)
    yield from user.press("ESC")
    user.notes["stopped"] = _shown(tank)


def _shown(tank):
    graph = bpy.context.evaluated_depsgraph_get()
    colors = tank.evaluated_get(graph).data.attributes.get("Col")
    clouds = (item.object.data for item in graph.object_instances if item.object.type == "POINTCLOUD")
    return {
        "red": colors is not None and any(item.color[0] > 2 * item.color[1] for item in colors.data),
        "whitewater": any(len(cloud.points) for cloud in clouds),
    }
