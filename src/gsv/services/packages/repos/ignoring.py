"""Which paths stay out of a commit: `.git`, and what `.gitignore` files name."""

import posixpath
from collections.abc import Callable, Iterable
from functools import cache
from io import BytesIO

from gsv.base.tools.text import readable


def ignored(paths: Iterable[str], read: Callable[[str], bytes]) -> set[str]:
    """`paths` are those of files, within one folder."""
    every = list(paths)
    found = {path for path in every if ".git" in path.lower().split("/")}
    if not (lists := [path for path in every if posixpath.basename(path) == ".gitignore" and path not in found]):
        return found
    from dulwich.ignore import IgnoreFilter, read_ignore_patterns

    filters = {
        path.removesuffix(".gitignore"): IgnoreFilter(read_ignore_patterns(BytesIO(readable(read(path)).encode())))
        for path in sorted(lists, key=len, reverse=True)  # the innermost decides
    }

    def is_named(path: str) -> bool:
        verdicts = (
            rules.is_ignored(path[len(folder) :])
            for folder, rules in filters.items()
            if path.startswith(folder) and path != folder
        )
        return next((verdict for verdict in verdicts if verdict is not None), False)

    @cache
    def is_left_out(folder: str) -> bool:
        return bool(folder) and (is_left_out(posixpath.dirname(folder)) or is_named(f"{folder}/"))

    return found | {path for path in every if is_left_out(posixpath.dirname(path)) or is_named(path)}
