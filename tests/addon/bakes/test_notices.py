"""What a run has to say names its frame, and stays with the bake."""

import pliant
import pytest
from pliant.addon.bake import summary
from pliant.addon.run import notices
from pliant.solvers.core.world import World


@pytest.fixture
def at_step(monkeypatch):
    """at_step(n, act) calls act(world, time) in the n-th step, with the time of its middle."""

    def at_step(number, act):
        stepping = World.stepping

        def watched(world):
            if round(world.time / world.dt) == number - 1:
                act(world, world.time + world.dt / 2)
            yield from stepping(world)

        monkeypatch.setattr(World, "stepping", watched)

    return at_step


def complain(world, time):
    world.notify('"Cube" was pinched', time, ".")


@pytest.mark.parametrize(
    ("first", "scale", "pre_roll", "when"),
    [(1, 1, 0, "on frame 4"), (10, 0.25, 0, "on frame 13"), (5, 1, 2, "on frame 6"), (5, 1, 3, "before frame 5")],
)
def test_a_notice_names_the_first_frame_that_shows_it(jelly, scene, at_step, first, scale, pre_roll, when):
    scene.frame_start, scene.frame_end = first, first + 4
    scene.pliant.shot.time_scale, scene.pliant.shot.pre_roll = scale, pre_roll
    at_step(3, complain)
    (notice,) = pliant.bake()
    assert notice.endswith(f"{when}.")


def test_the_start_is_the_first_frame(jelly, scene, at_step):
    scene.frame_start, scene.pliant.shot.pre_roll = 3, 1
    at_step(1, lambda world, _: complain(world, 0.0))
    assert pliant.bake() == ['"Cube" was pinched on frame 3.']


def test_notices_stay_with_the_bake_through_resume(jelly, scene, at_step):
    at_step(2, complain)
    at_step(7, lambda world, time: world.notify('"Cube" was crushed', time, "."))
    first = pliant.bake()
    assert first == summary.of_scene(scene).notices == ['"Cube" was pinched on frame 3.']
    scene.frame_end = 9
    assert pliant.bake(resume=True) == summary.of_scene(scene).notices == [*first, '"Cube" was crushed on frame 8.']


def test_an_error_names_its_frame_and_keeps_the_notices_before_it(jelly, scene, at_step):
    def fail(world, time):
        complain(world, time)
        raise pliant.PliantError("It broke.")

    at_step(3, fail)
    with pytest.raises(pliant.PliantError, match=r"It broke\. This happened on frame 4\."):
        pliant.bake()
    assert summary.of_scene(scene).notices == ['"Cube" was pinched on frame 4.']


def test_like_notices_are_counted():
    told = [f'"Cube.{index:03d}" was pinched by "Press" on frame {index}.' for index in range(300)]
    told.insert(5, "The domain moves.")
    assert notices.condensed(told, each=1) == [f"{told[0]} There are 299 more like this.", "The domain moves."]
    assert notices.condensed(told[:3]) == told[:3]


def test_tolerance_reaches_the_world_and_dates_the_bake(jelly, scene):
    pliant.bake()
    scene.pliant.accuracy.tolerance = 0.25
    with pytest.raises(pliant.PliantError, match="has changed since"):
        pliant.bake(resume=True)
    with pliant.simulate() as sim:
        assert sim.world.tolerance == 0.25


def test_the_names_of_links_do_not_make_notices_differ():
    told = [f"\"Arm\"'s links '{link}' and 'Base' overlapped on frame 1." for link in ("Left", "Right")]
    assert notices.by_kind(told) == [told]
