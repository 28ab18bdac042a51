"""Which files of a source belong to skills. A client uploads only these, and the kernel keeps only these."""

from collections.abc import Collection, Iterable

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


def is_main_file(path: str) -> bool:
    return path.rpartition("/")[2].lower() == MAIN_FILE


def _outermost(path: str, folders: Collection[str]) -> str | None:
    end = 0
    while path[:end] not in folders:
        if not (end := path.find("/", end) + 1):
            return None
    return path[:end]
