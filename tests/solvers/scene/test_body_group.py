import numpy as np
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.scene.body_group import BodyGroup


def test_a_group_lends_its_filter_to_bodies_that_join_it_later():
    world, group = ps.World(), BodyGroup()
    floor, wall = (world.add(ps.Collider(*primitives.box())) for _ in range(2))
    world.set_touching(world.add(group), wall, False)
    for _ in range(2):
        group.bodies.append(body := world.add(ps.RigidBody(*primitives.box())))
        body.group = group
    first, second = group
    assert [world.touching(first, each) for each in (second, floor, wall)] == [True, True, False]
    group.touches_itself = False
    assert not world.touching(first, second)
    assert np.array_equal(world.touching_table([first, second, floor, wall])[0], [True, False, True, False])
