"""The limits on a sandbox's processes, memory and disk. They hold without cgroups, which few users may create."""

import os
import time
from contextlib import suppress
from pathlib import Path

from gsv.protocol.sizes import size_text
from gsv.runtime.shell.real.messages import INSTALLED, Limits
from gsv.runtime.shell.real.runner.layer import Layer

INSTALLED_HERE = f"/.gsv{INSTALLED}"
_NOTICED_BYTES = 2**18
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_MEASURING_SHARE = 0.1
_MOST_READ = 300  # more processes than any sandbox may have


class Watchdog:
    def __init__(self, limits: Limits, layer: Layer, installed_bytes: int) -> None:
        self._limits, self._layer = limits, layer
        self._installed_before, self._began_at = installed_bytes, time.time() - 0.01  # files have a coarse clock
        self.installed_bytes, self._layer_bytes = installed_bytes, 0
        self._free_bytes, self._measure_at = _free_bytes(INSTALLED_HERE), 0.0

    def breach(self, init_pid: int | None) -> str | None:
        """Returns the limit that the sandbox has passed, with the remedy. Without a pid, the script has ended."""
        limits = self._limits
        count, memory = load_of(init_pid) if init_pid else (0, 0)
        if count > limits.processes:
            return f"The script was stopped, because it had over {limits.processes} processes. Start fewer at once."
        if memory > limits.memory_bytes:
            return (
                f"The script ran out of memory: it may use {size_text(limits.memory_bytes)}."
                " Work on less data at a time, or raise config/shell/max_memory."
            )
        grew = self._measure_disk(is_last=init_pid is None)
        if self._layer_bytes > limits.scratch_bytes or self._is_memory_full():
            return f"The script was stopped, because it wrote over {size_text(limits.scratch_bytes)}. Do it in parts."
        if grew and self.installed_bytes > limits.installed_bytes:
            return (
                f"Storage is full, so the script was stopped. `gsv storage` shows what takes the room, {INSTALLED} too."
            )
        return None

    def take_back_excess(self) -> None:
        """What is installed is not staged, so a script that has filled the storage loses here what it wrote."""
        if self.installed_bytes > max(self._limits.installed_bytes, self._installed_before):
            for _, _, names, folder in os.fwalk(INSTALLED_HERE):
                for name in names:
                    with suppress(FileNotFoundError):
                        if os.lstat(name, dir_fd=folder).st_ctime >= self._began_at:
                            os.unlink(name, dir_fd=folder)
            self.installed_bytes = size_of(INSTALLED_HERE)

    def _is_memory_full(self) -> bool:
        room = os.statvfs(self._layer.folder)
        return self._layer.is_in_memory and (room.f_bavail * room.f_frsize < _NOTICED_BYTES or not room.f_favail)

    def _measure_disk(self, *, is_last: bool) -> bool:
        """Adding up a folder is slow, so it is done only when the disk's free space has moved."""
        free, began, before = _free_bytes(INSTALLED_HERE), time.monotonic(), self.installed_bytes
        has_moved = abs(free - self._free_bytes) >= _NOTICED_BYTES
        is_due = has_moved and (is_last or began >= self._measure_at)
        may_be_partial = is_last and before != self._installed_before  # measured in the middle of a write
        if not is_due and not may_be_partial:
            return False
        self.installed_bytes = size_of(INSTALLED_HERE)
        self._layer_bytes = 0 if self._layer.is_in_memory else size_of(self._layer.folder)
        self._free_bytes, self._measure_at = free, began + (time.monotonic() - began) / _MEASURING_SHARE
        return self.installed_bytes > before


def _free_bytes(folder: str) -> int:
    room = os.statvfs(folder)
    return room.f_bavail * room.f_frsize


def size_of(top: str) -> int:
    total = 0
    for _, folders, files, folder in os.fwalk(top):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                total += max(1024, os.lstat(name, dir_fd=folder).st_blocks * 512)
    return total


def load_of(init_pid: int) -> tuple[int, int]:
    """Returns the number of the sandbox's processes, and their memory."""
    proc, pages, pids = Path(f"/proc/{init_pid}/root/proc"), 0, []
    with suppress(OSError):  # it is ending
        if os.readlink(proc / "1/ns/pid") != os.readlink("/proc/self/ns/pid"):  # or it is still being set up
            pids = [name for name in os.listdir(proc) if name.isdigit()]
    for pid in pids[:_MOST_READ]:  # in a flood, each new process leaves this one less CPU, so the count must not wait
        with suppress(OSError, IndexError):
            pages += int((proc / pid / "statm").read_text().split()[1])
    return len(pids), pages * _PAGE_BYTES
