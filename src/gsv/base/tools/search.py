"""Search: the lines that hold some literal text."""

import re
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import islice, product

from gsv.base.documents import converter
from gsv.base.documents.kinds import Kind, kind_of
from gsv.base.tools import text
from gsv.base.tools.files import Files
from gsv.protocol.errors import Invalid, TimedOut
from gsv.protocol.fs import Match, Search, SearchResult

MAX_MATCHES = 500
_LINE_CHARS = 300
_MAX_GLOBS = 100
_BLOCK_BYTES = 2**20
_CONVERTING_SECONDS = 40


class Documents:
    """Converts the documents that one search of a folder meets."""

    def __init__(self, folder: str, query: str) -> None:
        self._folder, self._query = folder, query.encode()
        self._deadline = time.monotonic() + _CONVERTING_SECONDS

    def matching(self, path: str, data: bytes, kind: Kind) -> bytes | None:
        """Returns the document's Markdown, if it holds the query."""
        if time.monotonic() > self._deadline:
            raise TimedOut(
                f"The documents in {self._folder} took over {_CONVERTING_SECONDS} s to convert."
                " Search again to go on, or narrow the path or include."
            )
        markdown = converter.markdown_or_nothing(path, data, kind)
        return markdown if self._query in markdown else None


def searched_text(path: str, data: bytes) -> bytes:
    """Returns what is searched of a file that was asked for by name."""
    return converter.markdown(path, data, kind) if (kind := kind_of(path, data)) else data


def matches_in(path: str, data: bytes, query: str) -> list[Match]:
    return [] if text.is_binary(data) else list(islice(_matches(path, text.readable(data), query), MAX_MATCHES + 1))


def may_hold(data: bytes, query: str) -> bool:
    """Takes a quick look, a block at a time, so that other threads run in between."""
    return not text.is_binary(data) and (
        text.is_utf16(data)
        or any(
            data.find(needle, start, start + _BLOCK_BYTES + len(needle)) >= 0
            for needle in text.spellings(query)
            for start in range(0, len(data), _BLOCK_BYTES)
        )
    )


def search(
    files: Files, path: str, args: Search, find: Callable[[str, bytes, str], list[Match]] = matches_in
) -> SearchResult:
    if "\n" in args.query:
        raise Invalid("Search looks at one line at a time. Give a query without line breaks.")
    scanned = files.scan(path, args.query, glob_filter(args.include or "*"))
    found = (match for name, data in scanned for match in find(name, data, args.query))
    matches = list(islice(found, MAX_MATCHES + 1))
    return SearchResult(matches[:MAX_MATCHES], min(len(matches), MAX_MATCHES), len(matches) > MAX_MATCHES)


def glob_filter(glob: str) -> Callable[[str], bool]:
    """Matches the end of a path, so `*.md`, `notes/*.md`, `**/*.md` and `*.{md,txt}` all work."""
    pieces = re.split(r"\{([^{}]*)\}", glob)
    choices = product(*(piece.split(",") if index % 2 else [piece] for index, piece in enumerate(pieces)))
    globs = [[part for part in "".join(c).split("/") if part not in ("", ".")] for c in islice(choices, _MAX_GLOBS + 1)]
    if len(globs) > _MAX_GLOBS:
        raise Invalid(f"include stands for more than {_MAX_GLOBS} globs. Use fewer alternatives.")
    return lambda path: any(_ends_like(path.split("/"), parts) for parts in globs)


def _ends_like(names: list[str], parts: list[str]) -> bool:
    """`*` stays within one name, and `**` stands for any number of names."""
    unmatched = {len(names)}  # how many names may be left
    for part in reversed(parts):
        if part == "**":
            unmatched = set(range(max(unmatched, default=-1) + 1))
        else:
            unmatched = {count - 1 for count in unmatched if count and fnmatchcase(names[count - 1], part)}
    return bool(unmatched)


def _matches(path: str, content: str, query: str) -> Iterator[Match]:
    number, start = 1, 0
    while (at := content.find(query, start)) >= 0:
        number += content.count("\n", start, at)
        line_start = content.rfind("\n", 0, at) + 1
        start = end if (end := content.find("\n", at)) >= 0 else len(content)
        window = line_start if start - line_start <= _LINE_CHARS else max(line_start, at - _LINE_CHARS // 2)
        stop = min(start, window + _LINE_CHARS)
        before, after = "…" if window > line_start else "", "…" if stop < start else ""
        yield Match(path, number, before + content[window:stop] + after)
