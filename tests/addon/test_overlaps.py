import pliant
import pytest


@pytest.mark.parametrize(("height", "named"), [(1.5, False), (1, False), (0.95, False), (0.5, True), (0, True)])
@pytest.mark.parametrize("role", ["soft_body", "rigid_body"])
def test_a_solid_that_starts_deep_in_the_floor_is_named(add, floor, role, height, named):
    cube = add("cube", location=(0, 0, height))
    getattr(pliant, f"add_{role}")(cube, **({"target_tets": 300} if role == "soft_body" else {}))
    with pliant.simulate() as sim:
        assert any('"Cube" starts deep in' in notice for notice in sim.world.notices) == named
