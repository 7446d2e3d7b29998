"""A few small random scenes under the checker, and what the generator promises. The benchmark runs 200."""

import itertools

import numpy as np
import pytest
from scene_trials import arenas, shapes
from scene_trials.crossings import Surface, overlap_depths, why_toolkit_cannot_run
from scene_trials.generator import GRAVITY, random_scene
from scene_trials.trial import run_trial

# Chosen for being small and unlike each other.
SMALL_SCENES = {
    66: "1 rigid, 1 robot, 0.2 m, 30 fps, open bin, piston",
    79: "2 soft, 0.1 m, 25 fps, 1e+03 to 4e+07 Pa, 941 tets, slab and walls, funnel",
    89: "2 soft, 0.69 m, 30 fps, 5e+06 to 3e+08 Pa, 671 tets, open bin",
    100: "1 rigid, 1 soft, 0.23 m, 25 fps, 1e+06 to 1e+06 Pa, 288 tets, bowl, paddle",
    160: "2 rigid, 0.1 m, 25 fps, open bin, tilting tray",
    221: "1 rigid, 1 robot, 1 soft, 0.016 m, 30 fps, 1e+04 to 1e+04 Pa, 553 tets, slab and walls, turning tray",
}

# Rigid bodies that always have room, so nothing may be pinched and every solve must converge.
WEDGES = {
    40: "a heavy cylinder traps a light bar that spins against a funnel",
    51: "a heavy ball rolls onto a light robot",
    245: "a slab lands flat on a peg, and tips",
}


@pytest.fixture(scope="module")
def scenes():
    return [random_scene(seed) for seed in range(200)]


@pytest.mark.parametrize("seed", SMALL_SCENES)
def test_a_random_scene_comes_to_rest_with_no_fault(seed):
    if reason := why_toolkit_cannot_run():
        pytest.skip(reason)
    verdict = run_trial(random_scene(seed))
    assert not verdict.faults, f"{verdict}\nFor every frame: benchmarks/random_scenes.py --primitives --seeds {seed}"


@pytest.mark.parametrize("seed", WEDGES)
def test_bodies_that_wedge_come_to_rest_with_no_fault_and_no_notice(seed):
    if reason := why_toolkit_cannot_run():
        pytest.skip(reason)
    verdict = run_trial(random_scene(seed))
    assert not verdict.faults, verdict
    assert not verdict.notices


def test_a_seed_makes_the_same_scene_everywhere():
    assert {seed: str(random_scene(seed)) for seed in SMALL_SCENES} == SMALL_SCENES


def test_the_scenes_cover_their_ranges(scenes):
    pieces = [piece for scene in scenes for piece in scene.pieces]
    sizes, youngs = [piece.size for piece in pieces], [piece.young for piece in pieces if piece.kind == "soft"]
    assert (min(sizes), max(sizes), min(youngs), max(youngs)) == (0.01, 10, 1e3, 1e9)
    assert np.histogram(np.log10(youngs), np.arange(3, 10))[0].min() > len(youngs) / 20
    assert {2, 30} <= {len(scene.pieces) for scene in scenes} <= set(range(2, 31))
    assert {24, 120} <= {scene.frame_rate for scene in scenes}
    assert {piece.shape for piece in pieces} == {*shapes.PRIMITIVES, "chain"}
    assert {scene.arena.room for scene in scenes} == set(arenas.ROOMS)
    assert {scene.arena.feature for scene in scenes} == {None, *arenas.OBSTACLES, *arenas.TRAYS}


def test_no_body_is_a_puddle(scenes):
    for piece in (piece for scene in scenes for piece in scene.pieces):
        assert piece.density * GRAVITY * piece.size / piece.young < 0.1


def test_bodies_start_apart_and_clear_of_the_colliders(scenes):
    for scene in scenes[:60]:
        for one, other in itertools.combinations(scene.pieces, 2):
            assert np.linalg.norm(one.position - other.position) > one.radius + other.radius
        parts = [Surface(*part.mesh) for part in scene.parts]
        for piece in scene.pieces:
            body = Surface(piece.mesh[0] @ piece.rotation.T + piece.position, piece.mesh[1])
            assert not any(overlap_depths(*body.near_pairs(part)).any() for part in parts)


def test_no_straight_path_leaves_a_room(scenes):
    directions = np.random.default_rng(0).normal(size=(200, 3))
    for scene in scenes[:60]:
        start = scene.pieces[0].position
        ends = start + 1e4 * scene.arena.scale * directions
        assert np.any([Surface(*part.mesh).blocks(start, ends) for part in scene.parts], axis=0).all()


def test_real_meshes_are_drawn_when_they_are_there(shared_data):
    pieces = [piece for seed in range(30) for piece in random_scene(seed, shared_data / "meshes").pieces]
    assert set(shapes.REAL_MESHES) <= {piece.shape for piece in pieces}
    assert all(np.ptp(piece.mesh[0], axis=0).max() == pytest.approx(piece.size) for piece in pieces)
