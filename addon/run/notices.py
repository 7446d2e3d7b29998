"""Shortens a run's notices for display, since a fault of hundreds of bodies gives one for each."""

import re
from collections.abc import Iterable

_PARTICULARS = re.compile(r""""[^"]*"|(?<![\w"])'[^']*'|\d[\d.,]*(?:e[-+]?\d+)?""")
_FRAME = re.compile(r"\bframe -?\d+")


def without(notices: Iterable[str], others: Iterable[str]) -> list[str]:
    """The notices that `others` do not repeat, of the same frame or another."""
    known = {_FRAME.sub("", other) for other in others}
    return [notice for notice in notices if _FRAME.sub("", notice) not in known]


def by_kind(notices: Iterable[str]) -> list[list[str]]:
    """Those that differ only in their names and numbers, together and in order."""
    kinds: dict[str, list[str]] = {}
    for notice in notices:
        kinds.setdefault(_PARTICULARS.sub("", notice), []).append(notice)
    return list(kinds.values())


def condensed(notices: Iterable[str], *, each: int = 3) -> list[str]:
    """At most `each` of a kind. The last of those says how many more there are."""
    lines = []
    for kind in by_kind(notices):
        lines += kind[:each]
        if (more := len(kind) - each) > 0:
            lines[-1] += f" There {'is' if more == 1 else 'are'} {more:,} more like this."
    return lines
