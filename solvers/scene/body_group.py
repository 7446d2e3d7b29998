"""Bodies that come and go under one name and one collision filter."""

from collections.abc import Iterator, Sequence

from ..core.protocol import Body, Thing


class BodyGroup(Thing):
    """A sequence of the `bodies` that it has now. Each of those names it as its `group`.

    What the group may touch, they may. Unless `touches_itself`, they pass through each other.
    """

    bodies: list[Body]
    touches_itself: bool

    def __init__(self) -> None:
        super().__init__()
        self.bodies, self.touches_itself = [], True

    def __len__(self) -> int:
        return len(self.bodies)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Body:
        return self.bodies[index]

    def __iter__(self) -> Iterator[Body]:
        return iter(self.bodies)

    def companions(self) -> Sequence[Thing]:
        return [body for body in self.bodies if body.is_in_a_world]

    def passes_through(self) -> tuple[Thing, ...]:
        return () if self.touches_itself else (self,)
