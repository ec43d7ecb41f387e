"""Find how much more memory this process may take, and hand back what it has freed."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Allowance:
    """A limit in bytes, what this process already counts against it, and what sets it.

    A limit `on_addresses` counts each library in full as soon as it is loaded.
    """

    limit: int
    used: int
    source: str
    on_addresses: bool = False

    @property
    def room(self) -> int:
        return self.limit - self.used


def memory_in_use() -> int:
    return int(psutil.Process().memory_info().rss)


def tightest_allowance() -> Allowance:
    """Find the memory limit that leaves this process the least room.

    Other programs' memory is not counted, since they may give it up.
    """
    return min(_allowances(), key=lambda allowance: allowance.room)


def _allowances() -> Iterator[Allowance]:
    process, swap = psutil.Process(), psutil.swap_memory().total
    used = process.memory_info()
    yield Allowance(psutil.virtual_memory().total + swap, used.rss, "this machine has")
    if sys.platform != "linux":
        return
    for kind, counted, flag in (
        (psutil.RLIMIT_AS, used.vms, "-v"),
        (psutil.RLIMIT_DATA, used.data, "-d"),
    ):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield Allowance(limit, counted, f"`ulimit {flag}` allows", flag == "-v")
    for limit in _group_limits(swap):
        yield Allowance(limit, used.rss, "this container or batch job (its cgroup) allows")


def _group_limits(swap: int) -> Iterator[int]:
    """Yield the limit, with its swap, of this process's control group and of each above it."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        own = PurePosixPath(name.lstrip("/"))
        for group in (own, *own.parents):
            if not controllers:
                memory = _bytes_in(_GROUPS / group / "memory.max")
                yield memory + min(swap, _bytes_in(_GROUPS / group / "memory.swap.max"))
            elif "memory" in controllers.split(","):
                folder = _GROUPS / "memory" / group
                with_swap = _bytes_in(folder / "memory.memsw.limit_in_bytes")
                yield min(_bytes_in(folder / "memory.limit_in_bytes") + swap, with_swap)


def _bytes_in(setting: Path) -> int:
    """Read a limit. A setting that is absent, or that reads "max", is no limit."""
    with suppress(OSError, ValueError):
        return int(setting.read_text())
    return sys.maxsize


def hand_back_freed_memory() -> None:
    """Make glibc return what it keeps for each thread, which after large fits is gigabytes."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
