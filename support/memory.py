"""How much memory there is to use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SURELY_FITS = 2**27  # Asking the system would cost more than such an allocation.
_PROCESS_GROUPS, _GROUPS_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for Linux's control groups 2 and 1: the limit, the use, and its reclaimable part.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(size: float, purpose: str) -> None:
    """Refuse at once an allocation of `size` bytes that this process cannot hold."""
    if size >= SURELY_FITS and size > (available := available_memory()):
        raise MemoryError(
            f"{purpose} would need {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available"
        )


def available_memory() -> int:
    """Bytes: the least of what the machine, a container and this process's own limits leave."""
    import psutil

    rooms = [psutil.virtual_memory().available, *_room_in_control_groups()]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - size)
    return max(int(min(rooms)), 0)


def _room_in_control_groups() -> Iterator[int]:
    """What is left under each limit of a container or a batch job, which psutil does not see."""
    lines = _PROCESS_GROUPS.read_text("utf-8").splitlines() if _PROCESS_GROUPS.exists() else []
    for _, controller, name in (line.split(":", 2) for line in lines):
        if controller not in _GROUP_FILES:
            continue
        limit, used, reclaimable = _GROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = _GROUPS_ROOT / controller / level
            with suppress(OSError, ValueError):  # This level is hidden, or its limit is "max".
                room = int((folder / limit).read_bytes()) - int((folder / used).read_bytes())
                words = (folder / "memory.stat").read_text("utf-8").split()
                yield room + int(words[words.index(reclaimable) + 1])
