"""Which files of a source belong to skills. A client uploads only these, and the kernel keeps only these."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

MAIN_FILE = "skill.md"  # in any case
NOT_KEPT = frozenset({".git", "__MACOSX", ".DS_Store", "__pycache__", "node_modules", ".venv"})


def is_kept(path: str) -> bool:
    return NOT_KEPT.isdisjoint(path.split("/"))


def by_skill(paths: Iterable[str]) -> dict[str, list[str]]:
    """Groups paths by the outermost folder with a SKILL.md, which is "" or ends in a slash. Others are left out."""
    kept = sorted(filter(is_kept, paths))
    folders = {path[: -len(MAIN_FILE)] for path in kept if is_main_file(path)}
    groups: dict[str, list[str]] = {}
    for path in kept:
        if (folder := _outermost(path, folders)) is not None:
            groups.setdefault(folder, []).append(path)
    return groups


def in_skills(paths: Iterable[str]) -> list[str]:
    return [path for group in by_skill(paths).values() for path in group]


def in_folder(top: Path) -> tuple[list[str], list[Path]]:
    """Returns the plain files below a folder of this machine, and the links and special files, which are not read."""

    def fail(error: OSError) -> None:
        raise error

    found, links = [], []
    for folder, folders, names in os.walk(top, onerror=fail):
        folders[:] = [name for name in folders if name not in NOT_KEPT]
        for path in (Path(folder, name) for name in (*folders, *names)):
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                links.append(path)
            elif path.is_file():
                found.append(path.relative_to(top).as_posix())
    return found, links


def is_main_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() == MAIN_FILE


def _outermost(path: str, folders: Collection[str]) -> str | None:
    end = 0
    while path[:end] not in folders:
        if not (end := path.find("/", end) + 1):
            return None
    return path[:end]
