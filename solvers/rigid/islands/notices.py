"""Tells the user of overlaps, pinches and solves that did not converge."""

from typing import TYPE_CHECKING

from ...core.checks import Array
from .layout import Layout
from .records import LINKS_OVERLAP, OVERLAPS, TOO_FAST, UNCONVERGED

if TYPE_CHECKING:
    from ...core.world import World

_MOST_NAMED = 10  # pairs, at one time
_OF_BODIES = {
    UNCONVERGED: ("did not converge", ", so it may slip or sink. Look for colliders or drives that crush it."),
    TOO_FAST: ("spun too fast to be followed", ", so it may pass through things. Slow it, or what strikes it."),
}


def report_faults(world: "World", layout: Layout, pairs: Array, time: float) -> None:
    """Add a notice for each fault of the pairs and the bodies, and clear it."""
    faulty, bodies = pairs["fault"].nonzero()[0], layout.pool.bodies
    for pair in pairs[faulty[:_MOST_NAMED]]:
        _report_pair(world, layout, (pair["first"], pair["second"]), pair["fault"], time)
    if len(faulty) > _MOST_NAMED:
        world.notify(f"{len(faulty) - _MOST_NAMED} more pairs of rigid shapes overlapped", time, ".")
    for index in bodies["fault"].nonzero()[0][:_MOST_NAMED]:
        event, sequel = _OF_BODIES[bodies["fault"][index]]
        world.notify(f"{layout.things[index].name} {event}", time, sequel)
    pairs["fault"], bodies["fault"] = 0, 0


def _report_pair(world: "World", layout: Layout, shapes: tuple[int, int], fault: int, time: float) -> None:
    a, b = (layout.pool.shapes[index] for index in shapes)
    first, second = layout.things[a["body"]].name, layout.things[b["body"]].name
    if a["body"] == b["body"]:
        first, second = f"{first}'s links {layout.link_names[a['link']]!r}", repr(layout.link_names[b["link"]])
    if fault == LINKS_OVERLAP:
        sequel = ", so they pass through each other until they part. Exclude the pair, or change the pose."
        world.notify(f"{first} and {second} overlapped", time, sequel)
    elif fault == OVERLAPS:
        world.notify(
            f"{first} and {second} overlapped", time, ", and were eased apart. Start them clear of each other."
        )
    else:
        sequel = ", and overlap until there is room. Leave a wider gap."
        world.notify(f"{first} and {second} were pinched together", time, sequel)
