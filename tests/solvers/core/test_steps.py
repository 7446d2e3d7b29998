import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.core.steps import finished, in_batches
from pliant.solvers.geometry.primitives import box, join, sphere


@pytest.mark.parametrize("count", [0, 3, 4, 9])
def test_batches_give_what_one_call_does(count):
    rows, sizes = np.arange(3.0 * count).reshape(-1, 3), []
    doubled = finished(in_batches(lambda some: sizes.append(len(some)) or 2 * some, rows, 4))
    assert np.array_equal(doubled, 2 * rows) and max(sizes) <= 4


def test_preparing_changes_no_result_and_leaves_the_first_step_no_shape_to_make(monkeypatch):
    def scene():
        world = ps.World()
        world.add(ps.Collider(*box((-2, -2, -1), (2, 2, -0.2))))
        world.add(ps.FemBody(ps.tetrahedralize(*sphere(0.2), target_tets=200), ps.Elastic(1e5, 0.3, 1000)))
        world.add(ps.RigidBody(*join(sphere(0.1, centre=(0, 0, 0.301)), sphere(0.1, centre=(0.3, 0, 0.3)))))
        return world

    plain, prepared = scene(), scene()
    plain.step()
    assert len(list(prepared.preparing())) > 10
    for name in ("contact.solids.packing.classify", "contact.build_shape._proxy_surface"):
        monkeypatch.setattr(f"pliant.solvers.{name}", None)
    prepared.step()
    assert all(np.array_equal(value, prepared.state()[key]) for key, value in plain.state().items())
