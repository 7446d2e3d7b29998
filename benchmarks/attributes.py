"""Colour in liquids: what it costs in the meshed dam break at 64³, and the mean colour of stirred paint."""

import bpy
import numpy as np
import pliant
from _scenes import FLUID_FRAMES, dam_break, empty_file
from harness import figure, group, run_and_exit, seconds
from pliant.assets.examples import paint

TURNS = 3
VARIANTS = {
    "plain": ({}, {}),
    "two colours": ({"color": (1, 0, 0)}, {"color": (0, 0, 1)}),
    "two densities": ({}, {"own_density": 900}),
}
FRAMES_BETWEEN_LOOKS = 16


def bake_seconds(first, second):
    """The dam is two halves side by side, with these settings."""
    bake = dam_break(meshed=True)
    source = next(obj for obj in bpy.context.scene.objects if obj.pliant.role == "liquid")
    source.scale.y, source.location.y = 0.5, -0.5
    twin = source.copy()
    twin.location.y = 0.5
    bpy.context.scene.collection.objects.link(twin)
    pliant.add_liquid(source, **first)
    pliant.add_liquid(twin, **second)
    result = seconds(bake)
    pliant.free_bake()
    return result


def measure_cost():
    group("Cost", "The variants take turns, so that all meet the same load. The first turn compiles, and is left out.")
    times = np.array([[bake_seconds(*settings) for settings in VARIANTS.values()] for _ in range(TURNS + 1)])
    plain, *others = times[1:].mean(axis=0)
    figure("Meshed dam break, a frame", plain / (FLUID_FRAMES - 1), "s")
    for name, other in zip(list(VARIANTS)[1:], others, strict=True):
        figure(f"With {name}, over that", other / plain, "times" if name == "two colours" else None)


def surface_mean(tank):
    """Over its area."""
    vertices, triangles = tank.surface()
    a, b, c = vertices[triangles.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    return areas @ tank.surface_attribute("color")[triangles].mean(axis=1) / areas.sum()


def measure_mixing():
    group("Stirred paint", "The Paint example, at its own settings.")
    empty_file(paint.FRAMES)
    pliant.add_example("paint")
    with pliant.simulate() as simulation:
        tank, on_surface = simulation["Air"], []
        simulation.step(paint.STIR_STARTS - 1)
        mean = tank.attribute("color").mean(axis=0)
        while simulation.frame < paint.FRAMES:
            simulation.step(min(FRAMES_BETWEEN_LOOKS, paint.FRAMES - simulation.frame))
            on_surface.append(100 * np.abs(surface_mean(tank) / mean - 1).max())
        change = 100 * np.abs(tank.attribute("color").mean(axis=0) / mean - 1).max()
    pliant.free_bake()
    figure("Mean colour of the particles, change", change, "%", at_most=1)
    figure("Mean colour of the surface, from theirs, at the end", on_surface[-1], "%", at_most=1)
    figure("The same while it is stirred, at worst", max(on_surface), "%")


def main():
    measure_cost()
    measure_mixing()


if __name__ == "__main__":
    run_and_exit(main)
