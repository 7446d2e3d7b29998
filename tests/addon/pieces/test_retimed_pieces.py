import numpy as np
import pliant
import pytest
from numpy.testing import assert_allclose


def test_pieces_come_move_and_go_at_the_retimed_frames(scatter, split, seen, scene):
    obj = scatter(lambda nodes, frame, _: nodes.add("ShaderNodeMath", frame, 2, operation="PINGPONG"))
    split(obj)
    pliant.bake()
    assert pliant.bake(resume=True) == [], "Frames with no pieces are not damage"
    baked = {frame: seen(obj, frame) for frame in (1, 2, 2.25, 4, 6)}
    assert len(set(map(len, baked.values()))) == 3
    pliant.retime(curve={10: 6, 30: 1})
    for frame, points in baked.items():
        assert_allclose(seen(obj, 34 - 4 * frame), points, atol=1e-5)


@pytest.mark.parametrize("bodies", ["ONE", "INSTANCES"])
def test_an_instancer_is_retimed_on_its_double(add, brick, split, seen, bodies):
    plane = add("plane", size=0.25, location=(0, 0, 1))
    brick.parent, brick.hide_render, plane.instance_type = plane, False, "VERTS"
    plane.show_instancer_for_render = False
    split(plane, bodies)
    pliant.bake()
    baked = seen(plane, 4)
    pliant.retime(offset=10)
    assert_allclose(seen(plane, 14), baked, atol=1e-5)
    assert np.abs(seen(plane, 4) - baked).max() > 0.03
