"""Liquid and smoke against Mantaflow: its three scenes at 64³, through `pliant.bake()` with cache writes.

--pictures DIR  renders the same frames of both side by side, Mantaflow above, in place of timing them
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import bpy
import numpy as np
import pliant
from _scenes import FLUID_FRAMES, PLUME_BUOYANCY, dam_break, plume
from harness import figure, mean_seconds, peer, run_and_exit, speedup
from pliant.addon.cli import contact_sheet
from pliant.addon.outputs.volume import openvdb
from pliant.addon.roles.fluid import fluid_materials
from pliant.addon.scene import meshes
from pliant.assets.studio import Studio

SCENES = {
    "dam_break": partial(dam_break, meshed=False),
    "dam_break_meshed": partial(dam_break, meshed=True),
    "plume": plume,
}
RUNS = 2
PICTURED = [6, 12, 18, 24]
WIDTH = 400
EMITTER_HEIGHT = 0.3  # m, of its centre over the domain's floor


def seconds_per_frame(name):
    SCENES[name]()()  # Compiles the kernels, or loads them.
    seconds = mean_seconds(SCENES[name], RUNS)
    pliant.free_bake()
    return seconds / (FLUID_FRAMES - 1)  # The first frame is the start itself, so one step fewer was taken.


def plume_layers():
    """(frames, layers): the smoke in each level layer of cells."""
    plume()
    domain = bpy.context.object
    with pliant.simulate() as sim:
        layers = [sim[domain].density.sum(axis=(0, 1))]
        while sim.frame < FLUID_FRAMES:
            sim.step()
            layers.append(sim[domain].density.sum(axis=(0, 1)))
    pliant.free_bake()
    return np.array(layers)


def plume_heights(layers):
    """On each frame, the height in m over the emitter's centre that has 95% of the smoke below it."""
    tops = np.linspace(0, 2, len(layers[0]) + 1)[1:] - EMITTER_HEIGHT
    return np.array([np.interp(0.95 * below[-1], below, tops) for below in np.cumsum(layers, axis=1)])


def compare_plumes(their_layers):
    """From the first frame pictured, by when the smoke has left the emitter."""
    ours, theirs = (plume_heights(layers[PICTURED[0] - 1 :]) for layers in (plume_layers(), their_layers))
    figure("Plume, Pliant's Buoyancy, where the default is 1", PLUME_BUOYANCY)
    figure(f"Plume, height on frame {FLUID_FRAMES}, Pliant", ours[-1], "m")
    figure(f"Plume, height on frame {FLUID_FRAMES}, peer", theirs[-1], "m")
    label = f"Plume, height over the peer's on frames {PICTURED[0]} to {FLUID_FRAMES}"
    figure(f"{label}, mean", np.mean(ours / theirs), at_least=0.9, at_most=1.1)
    figure(f"{label}, range", ours / theirs)


def against_mantaflow():
    theirs = peer("mantaflow")
    for name in SCENES:
        label = f"{name.replace('_', ' ').capitalize()}, a frame"
        speedup(label, seconds_per_frame(name), theirs.get(name), at_least=10 if name == "dam_break_meshed" else 3)
    if theirs:
        compare_plumes(theirs["plume_layers"])


def show_peer_frame(path):
    """An object for a frame that the peer saved."""
    frame = np.load(path)
    if "density" in frame:
        vdb, cell = openvdb(), 2 / len(frame["density"])
        grid, matrix = vdb.FloatGrid(), np.diag([cell, cell, cell, 1])
        matrix[3, :3] = cell / 2 - 1
        grid.copyFromArray(np.ascontiguousarray(frame["density"], np.float32))
        grid.name, grid.transform = "density", vdb.createLinearTransform(matrix.tolist())
        vdb.write(str(path.with_suffix(".vdb")), grids=[grid])
        data = bpy.data.volumes.new("Peer")
        data.filepath = str(path.with_suffix(".vdb"))
    else:
        data = bpy.data.meshes.new("Peer")
        meshes.fill(data, frame["vertices"], frame["triangles"])
        data.shade_smooth()
    data.materials.append(fluid_materials.stock_material("SMOKE" if "density" in frame else "WATER"))
    obj = bpy.data.objects.new("Peer", data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def render_beside(name, peer_folder, path, *, samples=24):
    SCENES[name]()()
    scene, fluid = bpy.context.scene, list(bpy.context.scene.objects)
    studio = Studio(scene, "Set")
    studio.box("Ground", (60, 60, 0.1), location=(0, 0, -1.052), colour=(0.04,) * 3 if name == "plume" else (0.4,) * 3)
    studio.camera((1.5, -5.2, 1.8), (0, 0, -0.15))
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", samples, False
    scene.render.resolution_x = scene.render.resolution_y = WIDTH
    ours, theirs = [], []
    for frame in PICTURED:
        scene.frame_set(frame)
        ours.append(contact_sheet.render_pixels(scene))
    for obj in fluid:
        obj.hide_render = True
    for frame in PICTURED:
        shown = show_peer_frame(peer_folder / f"{name}_{frame}.npz")
        theirs.append(contact_sheet.render_pixels(scene))
        bpy.data.objects.remove(shown)
    image = bpy.data.images.new(name, WIDTH * len(PICTURED), 2 * WIDTH)
    image.pixels.foreach_set(np.vstack([np.hstack(ours), np.hstack(theirs)]).ravel())
    image.filepath_raw, image.file_format = str(path), "PNG"
    image.save()
    pliant.free_bake()
    print(f"Saved {path}")


def render_pictures(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as frames:
        if not peer("mantaflow", "--", frames, *map(str, PICTURED)):
            raise SystemExit("There is nothing to render beside Pliant's frames.")
        for name in ("dam_break_meshed", "plume"):
            render_beside(name, Path(frames), folder.resolve() / f"{name}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pictures", type=Path, metavar="DIR")
    options = parser.parse_args()
    if options.pictures:
        render_pictures(options.pictures)
    else:
        against_mantaflow()


if __name__ == "__main__":
    run_and_exit(main)
