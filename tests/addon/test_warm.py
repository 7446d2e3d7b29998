"""The modules of `warm` compile all that a bake calls, so that none freezes the window.

A process asks the disk cache once for each kernel, so each case runs this file as a script, and notes what it asks for.
"""

import gc
import json
import os
import pkgutil
import subprocess
import sys
from importlib import import_module

import bpy
import pliant
import pytest
from pliant.addon.run import compiling, warm

# Only scripts and tests call these.
NEVER_IN_A_BAKE = {
    "fem.cavities.wall_kernels.differentiate_slopes",
    "fem.tets.element_kernels.hessian_product_to_slots",
    "linalg.blocks.numeric.factorise",
    "linalg.blocks.symbolic.analyse",
    "mapping.kernels.scatter",
}


def left_out(*cases):
    command, environment = [sys.executable, __file__, *cases], os.environ | {"NUMBA_NUM_THREADS": "2"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1500)
    assert run.returncode == 0, run.stderr
    # On Windows, Blender has the last word, about memory that it has not freed.
    return json.loads(next(line for line in reversed(run.stdout.splitlines()) if line.startswith("{")))


@pytest.mark.parametrize(
    "scenes",
    [
        "soft soft+static soft+rigid soft+mixed soft+driven",
        "rigid rigid+static",
        "mpm mpm+rigid mpm+soft",
        "smoke smoke+rigid smoke+soft",
    ],
)
def test_a_bake_needs_no_kernel_but_those_that_its_scene_asks_for(scenes):
    assert left_out(*scenes.split()) == {}


def test_liquid_needs_none_either_and_some_module_compiles_every_kernel():
    assert left_out("liquid", "liquid+rigid", "liquid+soft", "liquid+thick", "all") == {"all": sorted(NEVER_IN_A_BAKE)}


def add(primitive, **options):
    getattr(bpy.ops.mesh, f"primitive_{primitive}_add")(**options)
    return bpy.context.object


def build(kinds):
    """Things on a floor, with a keyed blade turning among them. The soft ones start tangled."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.frame_end = 3
    pliant.add_collider(add("plane", size=20))
    if "static" in kinds:
        bpy.context.scene.pliant.accuracy.integrator, bpy.context.scene.frame_end = "STATIC", 2
        for x in (0, 3):
            (pliant.add_soft_body if "soft" in kinds else pliant.add_rigid_body)(
                cube := add("cube", location=(x, 0, 1.1))
            )
            cube.pliant.soft_body.target_tets = 40
        return
    pliant.add_collider(blade := add("plane", size=1, location=(0, 0.3, 0.5), rotation=(1.5, 0, 0)))
    for frame in (1, 6):
        blade.rotation_euler.z = frame / 5
        blade.keyframe_insert("rotation_euler", frame=frame)
    if "rigid" in kinds:
        for index, shape in enumerate(("cube", "uv_sphere", "cylinder", "torus", "monkey")):
            body = add(shape, location=(0.55 * index - 1.1, -0.44, 0.205))
            body.scale *= 0.2
            pliant.add_rigid_body(body)
    if "soft" in kinds:
        for x in (-0.2, 0.2):
            pliant.add_soft_body(add("ico_sphere", radius=0.25, location=(x, 0, 0.23)), target_tets=150)
    if "mixed" in kinds:
        bpy.context.object.pliant.soft_body.poisson = 0.499
    if "driven" in kinds:
        body = bpy.context.object
        pliant.add_cavity(add("cube", size=0.15, location=body.location), body, pressure_kpa=1)
        bpy.ops.curve.primitive_bezier_curve_add(radius=0.1, location=(0.2, 0, 0.38))
        pliant.add_cable(bpy.context.object, body, displacement=0.005)
    if "mpm" in kinds:
        pliant.add_mpm_body(add("cube", size=0.6, location=(0, 0.1, 0.75)), target_particles=1000, velocity=(0, 0, -3))
    if "liquid" in kinds:
        pliant.add_liquid(add("cube", size=0.8, location=(0, 0, 0.4)))
        pliant.add_liquid_domain(add("cube", location=(0, 0, 1)), resolution=12)
    if "thick" in kinds:
        bpy.context.object.pliant.liquid_domain.preset, blade.pliant.collider.adhesion = "CHOCOLATE", 1000
    if "smoke" in kinds:
        pliant.add_smoke(add("cube", size=0.8, location=(0, 0, 0.4)))
        pliant.add_smoke_domain(add("cube", location=(0, 0, 1)), resolution=12)


def main(cases):
    from numba.core.dispatcher import Dispatcher
    from pliant.solvers.kernels import digest
    from pliant.solvers.kernels.disk_cache import DiskCache

    asked, warmed, load = [], set(), DiskCache.load_overload

    def noting(cache, *arguments):
        asked.append(cache._function)
        return load(cache, *arguments)

    def run_modules(names):
        """Gives the kernels that have been compiled so far only as parts of others."""
        for name in sorted(names - warmed):
            import_module(f"{warm.__name__}.{name}").warm()
        warmed.update(names)
        reached = list(asked)
        for function in reached:
            reached += set(digest._summary(function)[1]).difference(reached)
        return set(reached).difference(asked)

    DiskCache.load_overload, found = noting, {}
    pliant.register()
    for case in cases:
        if case == "all":
            modules = pkgutil.walk_packages(warm.__path__, prefix := f"{warm.__name__}.")
            inner = run_modules({module.name.removeprefix(prefix) for module in modules})
            for module in pkgutil.walk_packages(pliant.solvers.__path__, "pliant.solvers."):
                import_module(module.name)
            compiled = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
            needed = {each.py_func for each in compiled if isinstance(each._cache, DiskCache)}.difference(asked)
        else:
            build(case.split("+"))
            inner, count = run_modules(compiling.needs(bpy.context.scene)), len(asked)
            pliant.bake()
            pliant.free_bake()
            needed = set(asked[count:])
        if names := sorted(f"{each.__module__}.{each.__name__}" for each in needed - inner):
            found[case] = [name.removeprefix("pliant.solvers.") for name in names]
    print(json.dumps(found), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1:])
