"""Checks of the kernel's host. They block, and run in a process of their own, whether or not a kernel runs.

`python -m gsv.daemon.doctor.host` prints them as JSON.
"""

import os
import shutil
import socket
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from gsv.base.commands.text import size
from gsv.base.home import Home
from gsv.base.privacy import privacy
from gsv.kernel.store import health, room
from gsv.kernel.store.lost import refuse_if_used
from gsv.protocol.doctor import Check
from gsv.protocol.errors import SyscallError

_ROOMY_BYTES = 2**30
_LEAST_WORKING_BYTES = 2**20
_RESTORE = (
    "Stop the kernel, move GSV_HOME aside, and run `gsv restore FILE` with your last backup."
    " With none, try the `.recover` command of `sqlite3` on a copy."
)


def examine(directory: Path, database_url: str | None) -> list[Check]:
    home = Home(directory)
    return [privacy(home), _disk(home), _database(home, database_url or home.database), _listener(home)]


def _examine_as_a_kernel_would(home: Home) -> list[Check]:
    try:
        home.adopt_variables()
    except (SyscallError, OSError) as error:
        return [privacy(home), _disk(home), Check.of_error("settings", str(error))]
    return examine(home.directory, os.environ.get("GSV_DATABASE_URL", "").strip())


def _disk(home: Home) -> Check:
    folder = next(each for each in (home.directory, *home.directory.parents) if os.path.isdir(each))  # noqa: PTH112
    disk, system = shutil.disk_usage(folder), os.statvfs(folder)
    free = f"{size(disk.free)} of {size(disk.total)} is free"
    remedy = f"Free some space on the disk that holds {home.directory}, or use `gsv fs purge PATH`."
    if system.f_flag & os.ST_RDONLY:
        return Check("disk", "problem", "It is mounted read-only.", "Check it for errors, and mount it writable.")
    if system.f_files and not system.f_favail:
        return Check("disk", "problem", "It has no room for another file.", "Remove files that you do not need.")
    if not disk.total:
        return Check("disk", "ok", "It does not say how much is free.")
    if room.to_grow(disk.total, disk.free) < _LEAST_WORKING_BYTES:
        return Check("disk", "problem", f"Only {free}, so new work is refused.", remedy)
    if disk.free < min(_ROOMY_BYTES, disk.total // 2):
        return Check("disk", "warning", f"Only {free}.", remedy)
    return Check("disk", "ok", f"{free}.")


def _database(home: Home, place: Path | str) -> Check:
    try:
        if (found := health.examine(place)) is None:
            refuse_if_used(home)
    except (SyscallError, OSError) as error:
        return Check.of_error("database", str(error))
    if found is None:
        return Check("database", "ok", "The first start will create it.")
    if found.is_mendable:
        remedy = "Nothing is lost. Search your history and your notes once, and the index is rebuilt."
        return Check("database", "warning", f"A search index in {found.name} is damaged.", remedy)
    if found.damage:
        remedy = _RESTORE if isinstance(place, Path) else "Restore your last backup into an empty database."
        return Check("database", "problem", f"{found.name} is damaged: {found.damage}.", remedy)
    if not found.is_durable:
        finding = f"{found.name} can lose commits if its machine stops."
        return Check("database", "warning", finding, "Set `fsync = on` on the server.")
    return Check("database", "ok", f"{found.name} has {size(found.size_bytes)}, and {found.proof}.")


def _listener(home: Home) -> Check:
    try:
        host, has_tls = home.listen_address()[0], home.read_settings().tls == "on"
    except (SyscallError, OSError) as error:
        return Check.of_error("settings", str(error))
    with suppress(OSError):  # no kernel runs in a folder that cannot be written
        if running := home.running_kernel():  # it may have started with other settings
            url = urlsplit(running.url)
            host, has_tls = "0.0.0.0" if running.is_wildcard else str(url.hostname), url.scheme == "wss"
    if _is_loopback(host):
        return Check("network", "ok", "Only this machine can connect.")
    if has_tls:
        return Check("network", "ok", f"It listens on {host}, with TLS.")
    return Check(
        "network",
        "problem",
        f"It listens on {host} without TLS, so passwords and tokens cross the network in clear.",
        "Run `gsv config --local set tls on`, or listen on 127.0.0.1 behind a proxy. Then run `gsv kernel restart`.",
    )


def _is_loopback(host: str) -> bool:
    """Judges a name by its addresses. One that has none cannot be listened on, and the kernel says so."""
    try:
        return all(ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        return True


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(_examine_as_a_kernel_would(Home())))
