"""What Linux, Windows and macOS say of this process's memory. Everything is in bytes."""

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

_CGROUP_LIMITS = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # Versions 2 and 1.


class Bound(NamedTuple):
    """The process may hold `limit`, and holds `used` by that measure. `holder` is whose limit it is, for messages."""

    limit: float
    used: float
    holder: str = "this computer"


def cgroup_limit(root: Path) -> float:
    """The least memory limit of the process's control groups and of those above them, in the file system at `root`."""
    limits = [math.inf]
    for line in _text(root / "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        steps = [step for step in group.split("/") if step not in ("", "..")]
        for folder, name in (_CGROUP_LIMITS[each] for each in controllers.split(",") if each in _CGROUP_LIMITS):
            for depth in range(len(steps) + 1):  # In a container, its own group is mounted at the top.
                if (text := _text(root.joinpath("sys/fs/cgroup", folder, *steps[:depth], name)).strip()).isdigit():
                    limits.append(int(text))
    return min(limits)


def _text(file: Path) -> str:
    try:
        return file.read_text("latin-1")
    except OSError:
        return ""


if sys.platform == "win32":

    def _sizes() -> list[int]:
        """Those of a MEMORYSTATUSEX: physical memory and how much is free, then the same of what can be committed."""
        status = (ctypes.c_uint64 * 8)(64)  # It starts with its own size.
        return status[1:5] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else [sys.maxsize] * 4

    def bounds() -> Iterator[Bound]:
        """The first is the computer's own memory."""
        counters = (ctypes.c_uint64 * 9)(72)  # PROCESS_MEMORY_COUNTERS, whose size comes first too.
        ctypes.windll.kernel32.K32GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, 72)
        (physical, _, committable, _), working_set, committed = _sizes(), counters[2], counters[7]
        yield Bound(physical, working_set)
        if committable < physical:  # A job object limits it, as a render farm's may.
            yield Bound(committable, committed, "this job")

    def free() -> float:
        """What can be had without swapping other programs out."""
        return _sizes()[1]

elif sys.platform == "darwin":

    def bounds() -> Iterator[Bound]:
        """The first is the computer's own memory."""
        usage = (ctypes.c_uint64 * 12)()  # rusage_info_v0, which has the footprint at 9.
        ctypes.CDLL(None).proc_pid_rusage(os.getpid(), 0, usage)
        yield Bound(_installed(), usage[9])

    def free() -> float:
        """What can be had without swapping other programs out."""
        percent, size = ctypes.c_int(100), ctypes.c_size_t(4)
        query = ctypes.CDLL(None).sysctlbyname
        query(b"kern.memorystatus_level", ctypes.byref(percent), ctypes.byref(size), None, ctypes.c_size_t(0))
        return _installed() * percent.value / 100

else:
    import resource

    def bounds() -> Iterator[Bound]:
        """The first is the computer's own memory."""
        pages = _text(Path("/proc/self/statm")).split() or ["0"] * 7
        mapped, resident, data = (int(pages[k]) * resource.getpagesize() for k in (0, 1, 5))
        yield Bound(_installed(), resident)
        yield Bound(_own_cgroup_limit(), resident, "this container")
        for kind, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield Bound(limit, used, "this process, under its ulimit,")

    def free() -> float:
        """What can be had without swapping other programs out."""
        words = _text(Path("/proc/meminfo")).partition("MemAvailable:")[2].split(None, 1)
        return 1024 * int(words[0]) if words else math.inf

    @cache
    def _own_cgroup_limit() -> float:
        return cgroup_limit(Path("/"))


if sys.platform != "win32":

    def _installed() -> int:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
