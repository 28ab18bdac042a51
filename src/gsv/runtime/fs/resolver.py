"""Walks a path, following links and checking the right to pass, as a Unix kernel does."""

import errno
from itertools import accumulate

from gsv.base.tools.errors import failure
from gsv.runtime.fs import nodes
from gsv.runtime.fs.nodes import Node, denied
from gsv.runtime.fs.overlay import Overlay
from gsv.runtime.fs.permissions import ENTER, PACKAGES, SOURCES, Permissions, Place

MAX_PATH_BYTES = 4096
MAX_NAME_BYTES = 255
MAX_DEPTH = 100
_MAX_LINKS = 40
_ROOT = Place("/", Node("dir", 0, 0o755, 0, 0, 0), None, True)


def private_tmp(owner_uid: int) -> str:
    return f"/var/tmp/{owner_uid}"


def is_temporary(path: str) -> bool:
    return path.startswith("/var/tmp/")


def package_sources(owner_uid: int) -> str:
    return f"{SOURCES}/{owner_uid}"


def check_path(path: str) -> None:
    if "\0" in path:
        raise failure(errno.EINVAL, path.replace("\0", "\\0"), "A path cannot hold a NUL character")
    if len(path) * 4 > MAX_NAME_BYTES or path.count("/") > MAX_DEPTH:
        names = path.encode().split(b"/")
        if len(path.encode()) > MAX_PATH_BYTES or len(names) > MAX_DEPTH + 1 or max(map(len, names)) > MAX_NAME_BYTES:
            limits = f"{MAX_PATH_BYTES} bytes, {MAX_DEPTH} levels and {MAX_NAME_BYTES} bytes a name"
            raise failure(errno.ENAMETOOLONG, path, f"File name too long: a path may have {limits}")


class Resolver:
    def __init__(self, overlay: Overlay, permissions: Permissions) -> None:
        self._overlay, self._permissions = overlay, permissions
        self.followed: set[str] = set()  # the links

    def resolve(self, path: str, follow: bool = True) -> Place:
        """The last name need not exist. `follow` is about a link in last place."""
        check_path(path)
        place, remaining, links = _ROOT, _names(path), 0
        ahead = self._prefetch(place, remaining)
        while remaining:
            name = remaining.pop(0)
            if place.node is None or place.node.kind != "dir":
                raise failure(errno.ENOTDIR if place.node else errno.ENOENT, path)
            if name == "..":
                place = place.parent or place
                ahead = self._prefetch(place, remaining)
                continue
            child_path = f"{place.path.rstrip('/')}/{name}"
            if child_path == "/tmp":
                target = private_tmp(self._overlay.ctx.caller.owner.uid)
            elif child_path == PACKAGES:
                target = self._permissions.pinned_sources or package_sources(self._overlay.ctx.caller.owner.uid)
            else:
                child = self.child(place, child_path, self._overlay.node(child_path, ahead))
                if child is None:
                    raise denied(path)
                if not (child.node and child.node.kind == "link" and (follow or remaining)):
                    place = child
                    continue
                self.followed.add(child_path)
                target = child.node.ref
            if (links := links + 1) > _MAX_LINKS:
                raise failure(errno.ELOOP, path)
            place, remaining = _ROOT if target.startswith("/") else place, _names(target) + remaining
            ahead = self._prefetch(place, remaining)
        return place

    def child(self, folder: Place, path: str, node: Node | None) -> Place | None:
        """Returns None when the caller may not know whether it exists."""
        assert folder.node is not None
        by_modes = folder.reached_by_modes and self._permissions.modes_allow(folder.node, ENTER)
        return Place(path, node, folder, by_modes) if self._permissions.may_look_up(folder, path, by_modes) else None

    def _prefetch(self, start: Place, names: list[str]) -> dict[str, Node]:
        """Loads the whole path in one query, on the guess that it has no links."""
        way = accumulate(names[:MAX_DEPTH], lambda above, name: f"{above}/{name}", initial=start.path.rstrip("/"))
        return nodes.fetch(self._overlay.ctx.tx, list(way)[1:])


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name and name != "."]
