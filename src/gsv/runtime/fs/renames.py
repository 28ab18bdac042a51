"""Finds the renames in a set of changes. The real shell reports none, so they are known by their effect."""

from collections import defaultdict
from collections.abc import Mapping
from posixpath import basename, dirname

from gsv.protocol.fs import is_within
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.resolver import is_temporary


def find(changes: Mapping[str, tuple[Node | None, Node | None]], *, with_edited: bool = False) -> dict[str, str]:
    """`changes` has each path's node before and after. Returns the new path of each that only seems to be deleted.

    `with_edited` adds the files that moved with their folder and were then changed.
    """
    gone = {path: before for path, (before, after) in changes.items() if before and not after}
    if not gone:
        return {}
    written = {path: new for path, (old, new) in changes.items() if new and not _stays_a_folder(old, new)}
    leaving, arriving = _by_content(gone), _by_content(written)
    found: dict[str, str] = {}
    for content in leaving.keys() & arriving.keys():
        found |= _paired(leaving[content], arriving[content])
    if with_edited:
        found |= _edited(gone, written, found)
    inside = defaultdict(list)
    for path in gone:
        inside[dirname(path)].append(path)
    for folder in sorted(inside.keys() & gone.keys(), reverse=True):  # the deepest first
        if all(path in found for path in inside[folder]):
            goal = dirname(found[inside[folder][0]])
            if not is_within(folder, goal):
                found[folder] = goal
    # /tmp is emptied, so a move into it is a deletion.
    return {old: new for old, new in found.items() if is_temporary(old) or not is_temporary(new)}


def _edited(gone: Mapping[str, Node], written: Mapping[str, Node], found: Mapping[str, str]) -> dict[str, str]:
    folders = {}
    for old, new in found.items():
        while basename(old) == basename(new) and dirname(old) in gone:
            old, new = dirname(old), dirname(new)
            folders[old] = new
    files = (path for path in gone.keys() - found.keys() if gone[path].kind == "file" and dirname(path) in folders)
    pairs = {path: f"{folders[dirname(path)]}/{basename(path)}" for path in files}
    return {old: new for old, new in pairs.items() if new in written and written[new].kind == "file"}


def _stays_a_folder(before: Node | None, after: Node) -> bool:
    return before is not None and before.kind == after.kind == "dir"


def _by_content(entries: Mapping[str, Node]) -> dict[tuple[str, str], list[str]]:
    """Leaves out the folders that hold something, since those follow what they hold."""
    folders = set(map(dirname, entries))
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path in sorted(entries.keys() - folders):
        grouped[entries[path].kind, entries[path].ref].append(path)
    return grouped


def _paired(old_paths: list[str], new_paths: list[str]) -> dict[str, str]:
    """Pairs equal contents one to one. Those that kept their name go first."""
    named = defaultdict(list)
    for path in reversed(new_paths):
        named[basename(path)].append(path)
    pairs = {path: named[basename(path)].pop() for path in old_paths if named[basename(path)]}
    left = sorted(set(new_paths) - set(pairs.values()), key=lambda path: (is_temporary(path), path))
    return pairs | dict(zip((path for path in old_paths if path not in pairs), left, strict=False))
