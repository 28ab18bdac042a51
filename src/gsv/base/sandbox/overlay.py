"""Linux's overlay file system, as an ordinary user has it. The upper layer holds exactly what was changed."""

import os
import stat

from gsv.base.sandbox import linux

_OPAQUE = "user.overlay.opaque"


def mount(folder: str, lower: list[str], upper: str, work: str) -> None:
    """The first of `lower` is the topmost. No path may hold a comma or a colon."""
    linux.mount("overlay", folder, f"lowerdir={':'.join(lower)},upperdir={upper},workdir={work},userxattr,volatile")


def is_opaque(folder: int | str) -> bool:
    """Says whether a layer's folder replaces the one below, rather than adds to it."""
    return _OPAQUE in os.listxattr(folder) and os.getxattr(folder, _OPAQUE) == b"y"


def is_deletion(status: os.stat_result) -> bool:
    """A pipe or a socket counts too, since it cannot be kept."""
    return stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def mark_deleted(path: str) -> None:
    os.mknod(path, stat.S_IFCHR, 0)
