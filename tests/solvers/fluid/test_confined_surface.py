import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import revolve


@pytest.mark.parametrize("viscosity", [0.001, 20])
@pytest.mark.parametrize("wall", [0, 0.001])
def test_a_liquid_does_not_show_through_its_cup(viscosity, wall):
    def turned(radii, heights):
        return revolve(np.array(radii), np.array(heights), 32, (0, 0, 0))

    inner, outer, world = 0.083, 0.083 + wall, ps.World(dt=1 / 100)
    profile = [0, outer, outer, inner, inner, 0], [-wall, -wall, 0.1, 0.1, 0, 0]
    world.add(ps.Collider(*turned(*(each[: 6 if wall else 3] for each in profile))))
    tank = world.add(ps.Liquid((-0.1, -0.1, -0.03), (0.1, 0.1, 0.12), resolution=24, viscosity=viscosity))
    tank.fill(*turned([0, inner, inner, 0], [0, 0, 0.05, 0.05]))
    world.step()
    vertices = tank.moving_surface(overlap=True)[0]
    assert inner - 0.001 < np.hypot(*vertices[:, :2].T).max() < outer + 1e-4
    assert vertices[:, 2].min() > -wall - 1e-4
