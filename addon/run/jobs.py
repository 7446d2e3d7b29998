"""The one job that may be running, such as a bake, a console simulation or live play."""

import time
from collections.abc import Callable, Iterator
from typing import Protocol


class Job(Protocol):
    """Work that spans many redraws of the window."""

    @property
    def status(self) -> str:
        """One line for the sidebar and the status bar."""

    def close(self) -> None:
        """Stop, and call `end`. It may be called more than once."""


_current: Job | None = None
watchers: list[Callable[[], None]] = []
"""Each is called when a job has begun or ended."""


def current() -> Job | None:
    """The running job, if any."""
    return _current


def begin(job: Job) -> None:
    """Stop the job before, and make this the one that undo, file loads and disabling the add-on will close."""
    global _current
    stop()
    _current = job
    _tell_watchers()


def end(job: Job) -> None:
    """Forget the job, if it is the current one. A job's `close` calls this."""
    global _current
    if _current is job:
        _current = None
        _tell_watchers()


def _tell_watchers() -> None:
    for watcher in watchers:
        watcher()


def stop() -> None:
    """Close the running job, if any."""
    job = _current
    if job is not None:
        end(job)
        job.close()


def drive(steps: Iterator[None], seconds: float) -> bool:
    """Advance a generator for about that long. True once it is done."""
    deadline = time.perf_counter() + seconds
    return all(time.perf_counter() < deadline for _ in steps)
