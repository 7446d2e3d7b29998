"""The broad phase against trying every pair, and the narrow phase's choice of contacts."""

import numpy as np
import pytest
from exact_distances import distances
from pliant import solvers as ps
from pliant.solvers.contact.arrays import FIRST_FEATURE, MARGIN, SECOND_FEATURE
from pliant.solvers.contact.build_shape import build_shape
from pliant.solvers.contact.proximity.collision_mesh import CollisionMesh
from pliant.solvers.contact.proximity.detector import CollisionDetector
from pliant.solvers.core.protocol import Substep
from pliant.solvers.geometry.primitives import sphere, tet_box
from soft_scenes import grid, horseshoe


class Detection:
    def __init__(self, meshes, colliders=(), *, self_contact=False):
        self.points = np.vstack([mesh.points for mesh in meshes])
        colliders, counts = [ps.Collider(*each) for each in colliders], [len(mesh.points) for mesh in meshes]
        self.mesh = CollisionMesh(list(map(build_shape, meshes)), [mesh.points for mesh in meshes], colliders)
        self.body_of = np.repeat(np.arange(len(meshes)), counts)
        offsets = dict(enumerate(np.cumsum([0, *counts[:-1]]).tolist()))
        can_collide = ~np.eye(len(meshes) + len(colliders), dtype=bool) | self_contact
        self.detector = CollisionDetector(self.mesh, offsets, dict(enumerate(colliders, len(meshes))), can_collide)

    def sweep(self, start, moves):
        self.detector.begin(start, np.ones(len(start), bool), Substep(0.0, 1.0, 0.0, 1.0))
        return self.detector.sweep(moves + np.zeros_like(start))

    def candidates(self):
        found = list(map(tuple, self.detector._pairs[:, [FIRST_FEATURE, SECOND_FEATURE]].tolist()))
        assert len(set(found)) == len(found)
        return set(found)

    def near_pairs(self, group_of, margins=1.0):
        """The features of different groups of vertices that come within the margin. Group -1 is left out."""
        paths, triangles, edges = self.mesh.paths, self.mesh.surfaces.triangles, self.mesh.surfaces.edges[:, :2]
        count, near = len(paths.starts), set()
        point, triangle = np.indices((count, len(triangles))).reshape(2, -1)
        first, second = np.triu_indices(len(edges), 1)
        for are_edges, corners, features in (
            (False, np.c_[point, triangles[triangle]], np.c_[point, count + len(edges) + triangle]),
            (True, np.c_[edges[first], edges[second]], count + np.c_[first, second]),
        ):
            groups = group_of[corners]
            rows = np.flatnonzero((groups[:, 0] != groups[:, 3]) & (groups >= 0).all(axis=1))
            for time in np.linspace(0, 1, 4):
                places = (paths.starts + time * (paths.ends - paths.starts))[corners[rows]]
                is_near = distances(places, are_edges) < margins * self.mesh.parts.margins.min()
                near |= set(map(tuple, features[rows[is_near]].tolist()))
        return near

    def parts(self):
        return np.repeat(np.arange(len(self.mesh.owners)), np.diff(self.mesh.parts.vertex_starts))


def jumble(seed, offset):
    rng = np.random.default_rng(seed)
    corners = offset + rng.uniform(0, 0.3, (2, 3))
    meshes = [tet_box(corner, corner + rng.uniform(0.4, 0.7, 3), (2, 1, 2)) for corner in corners]
    return Detection(meshes, [sphere(0.3, centre=(offset + 0.3,) * 3, segments=6)]), rng


@pytest.mark.parametrize("offset", [0.0, 2e4], ids=["near", "far from the origin"])
@pytest.mark.parametrize("speed", [0.0, 0.05, 1.0])
def test_every_pair_that_comes_near_is_a_candidate_and_most_others_are_not(speed, offset):
    scene, rng = jumble(3, offset)
    scene.sweep(
        scene.points, speed * rng.normal(size=(2, 3))[scene.body_of] + 0.01 * rng.normal(size=scene.points.shape)
    )
    near = scene.near_pairs(scene.parts())
    assert len(near) > 10 and near <= scene.candidates()
    assert len(scene.candidates()) < 0.4 * len(scene.near_pairs(scene.parts(), np.inf))


def test_kept_candidates_miss_nothing_as_one_body_creeps_on():
    (scene, rng), searches = jumble(4, 0.0), []
    start, search = scene.points.copy(), scene.detector._search
    scene.detector._search = lambda: searches.append(search())
    for _ in range(14):
        moves = (scene.body_of == 0)[:, None] * MARGIN * (0.04 + 0.01 * rng.normal(size=start.shape))
        scene.sweep(start, moves)
        assert scene.near_pairs(scene.parts()) <= scene.candidates()
        start += moves
    assert 2 <= len(searches) <= 7


def test_the_jaws_of_one_body_find_each_other():
    scene = Detection([horseshoe((0.4, 0.1, 0.3), (4, 1, 3))], self_contact=True)
    x, _, z = scene.points.T
    assert scene.sweep(scene.points, np.zeros(3)) and not len(scene.detector.contacts(after_solve=False).keys)
    moves = np.outer((z > 0.15) * np.maximum(x - 0.1, 0) / 0.3, [-0.013, 0.007, -0.0995])
    scene.sweep(scene.points, moves)
    x, _, z = scene.mesh.surfaces.rest.T
    near = scene.near_pairs(np.where(x > 0.15, z > 0.15, -1))
    assert near and near <= scene.candidates()
    assert not scene.sweep(scene.points, 1.5 * moves)


@pytest.mark.parametrize("shift", [(0, 0), (0.0137, 0.0291)], ids=["in line", "askew"])
@pytest.mark.parametrize("slide", [0.0, 0.21])
def test_a_flat_floor_touches_each_vertex_once_and_never_with_its_inner_edges(shift, slide):
    scene = Detection([tet_box((*shift, 2e-4), (shift[0] + 0.3, shift[1] + 0.2, 0.25), (3, 2, 1))], [grid(1.2, 24)])
    assert scene.sweep(scene.points, np.array([slide, 0, 0]))
    contacts = scene.detector.contacts(after_solve=False)
    assert sorted(contacts.pairs[:, FIRST_FEATURE]) == np.flatnonzero(scene.mesh.surfaces.rest[:, 2] < 0.1).tolist()
    assert np.abs(contacts.normals - [0, 0, 1]).max() < 1e-6


def test_a_ridge_touches_the_edges_that_cross_it():
    roof = [[x, y, -abs(x)] for x in (-1, 0, 1) for y in (-1, 1)], [[0, 2, 3], [0, 3, 1], [2, 4, 5], [2, 5, 3]]
    scene = Detection([tet_box((-0.2, -0.1, 2e-4), (0.3, 0.1, 0.2), (1, 1, 1))], [roof])
    scene.sweep(scene.points, np.zeros(3))
    contacts = scene.detector.contacts(after_solve=False)
    assert len(contacts.keys) >= 2 and (contacts.pairs[:, FIRST_FEATURE] >= len(scene.mesh.paths.starts)).all()
    assert np.abs(contacts.normals - [0, 0, 1]).max() < 1e-6


def test_a_sweep_through_a_sheet_is_stopped_before_it_and_pushed_back():
    scene = Detection([tet_box((0.01, 0.02, 0.3), (0.2, 0.3, 0.4), (1, 2, 1))], [grid(3, 5)])
    assert not scene.sweep(scene.points, np.array([0, 0, -500.0]))
    normals = scene.detector.contacts(after_solve=False).normals
    assert len(normals) >= 6 and normals[:, 2].min() > 0.99
    scene.detector.advance()
    assert 0 < scene.mesh.paths.starts[scene.mesh.span(0), 2].min() < 0.15
