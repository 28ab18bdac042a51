"""How much memory the kernel could still use."""

from pathlib import Path

from msgspec import Struct

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

# The files of cgroup versions 2 and 1: the limit, the usage, and the name of the cache that could be dropped.
_V2 = ("memory.max", "memory.current", "inactive_file")
_V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


class Headroom(Struct, frozen=True):
    available_bytes: int
    total_bytes: int
    cgroup_limit_bytes: int | None


def headroom() -> Headroom:
    import psutil  # late: most installations never declare a job's memory

    host = psutil.virtual_memory()
    limits = [(limit, free) for limit, free in _cgroup_limits() if limit < host.total]
    return Headroom(min([host.available, *(free for _, free in limits)]), host.total, min(limits, default=(None,))[0])


def _cgroup_limits() -> list[tuple[int, int]]:
    """Reads the limit, and what is left of it, of our cgroup and of each above it."""
    found = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit_file, usage_file, cache_name = _V1 if controllers else _V2
        own = Path(path.lstrip("/"))
        for folder in (CGROUPS / controllers / each for each in (own, *own.parents)):
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()).isdecimal():
                statistics = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                used = int((folder / usage_file).read_text()) - int(statistics.get(cache_name, 0))
                found.append((int(limit), max(0, int(limit) - used)))
    return found
