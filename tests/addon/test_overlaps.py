import pliant
import pytest


@pytest.mark.parametrize(("height", "named"), [(1.5, False), (1, False), (0.8, True), (0.5, True)])
@pytest.mark.parametrize("role", ["soft_body", "rigid_body"])
def test_a_solid_that_starts_in_the_floor_is_named_with_the_frame_and_eased_out(
    add, floor, scene, shown, role, height, named
):
    cube, scene.frame_start, scene.frame_end = add("cube", location=(0, 0, height)), 5, 29
    getattr(pliant, f"add_{role}")(cube, **({"target_tets": 300} if role == "soft_body" else {}))
    told = pliant.bake()
    assert any('"Cube"' in notice and '"Plane"' in notice and "on frame 5" in notice for notice in told) == named, told
    assert shown(cube, 29)[:, 2].min() > min(height - 1 + 0.05, -0.005)
