"""Search: the lines that hold some text or match a pattern, or the files whose names match."""

import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import accumulate, groupby, islice, product

from gsv.base.documents import converter
from gsv.base.documents.kinds import Kind, kind_of
from gsv.base.documents.outcome import GAP_NOTE, SCAN_NOTE
from gsv.base.tools import patterns, text
from gsv.base.tools.files import Files, Scanned
from gsv.base.tools.loose_text import loose
from gsv.protocol.errors import Invalid, TimedOut, TooLarge
from gsv.protocol.fs import Match, Search, SearchResult, Unsearched

MAX_MATCHES = 500
_LINE_CHARS = 300
_MAX_GLOBS = 100
_BLOCK_BYTES = 2**20
_CONVERTING_SECONDS = 40

Batch = list[tuple[str, bytes]]  # paths and contents


class Documents:
    """Converts the documents that one search of a folder meets."""

    def __init__(self, folder: str, query: str) -> None:
        self._folder, self._query = folder, query
        self._deadline = time.monotonic() + _CONVERTING_SECONDS

    def scan(self, path: str, data: bytes, kind: Kind) -> list[Scanned]:
        """Returns the document's Markdown if it holds the query, and what of it cannot be searched."""
        if time.monotonic() > self._deadline:
            raise TimedOut(
                f"The documents in {self._folder} took over {_CONVERTING_SECONDS} s to convert."
                " Search again to go on, or narrow the path or include."
            )
        try:
            markdown = converter.markdown(path, data, kind)
        except (Invalid, TooLarge) as error:
            return [Unsearched(path, str(error).removeprefix(f"{path} "))]
        return [*([(path, markdown)] if loose(self._query).is_in(markdown) else []), *_gaps(path, markdown)]


def scan_file(path: str, data: bytes) -> list[Scanned]:
    """Returns what is searched of a file that was asked for by name."""
    if not (kind := kind_of(path, data)):
        return [(path, data)]
    markdown = converter.markdown(path, data, kind)
    return [(path, markdown), *_gaps(path, markdown)]


def _gaps(path: str, markdown: bytes) -> list[Unsearched]:
    content = markdown.decode()
    if pages := SCAN_NOTE.findall(content):
        which = f"page {pages[0]}" if len(pages) == 1 else f"{len(pages)} pages, from page {pages[0]}"
        return [Unsearched(path, f"has a scan in place of text on {which}. Read shows scans as pictures.")]
    return [Unsearched(path, "has parts without readable text. Read names them.")] if GAP_NOTE.search(content) else []


def matches_in(batch: Batch, args: Search) -> list[Match]:
    texts = [(path, text.readable(data)) for path, data in batch if not text.is_binary(data)]
    if patterns.is_pattern(args):
        return list(_pattern_matches(texts, args))
    found = (match for path, content in texts for match in _matches(path, content, args.query))
    return list(islice(found, MAX_MATCHES + 1))


def may_hold(data: bytes, query: str) -> bool:
    """Takes a quick look, a block at a time, so that other threads run in between."""
    return not text.is_binary(data) and (
        text.is_utf16(data)
        or any(
            data.find(needle, start, start + _BLOCK_BYTES + len(needle)) >= 0
            for needle in text.spellings(query) | loose(query).clues()
            for start in range(0, len(data), _BLOCK_BYTES)
        )
    )


def search(
    files: Files, path: str, args: Search, find: Callable[[Batch, Search], list[Match]] = matches_in
) -> SearchResult:
    if not args.query and not args.include:
        raise Invalid("Give a query to find text, or include, such as *.md, to list files.")
    if "\n" in args.query:
        raise Invalid("Search looks at one line at a time. Give a query without line breaks.")
    wanted = glob_filter(args.include or "*")
    unsearched: list[Unsearched] = []

    def contents(containing: str) -> Iterator[tuple[str, bytes]]:
        for scanned in files.scan(path, containing, wanted):
            if isinstance(scanned, Unsearched):
                unsearched.append(scanned)
            else:
                yield scanned

    if not args.query:
        found = (Match(name, 0, "") for name in files.names(path, wanted))
    elif patterns.is_pattern(args):
        patterns.check(args)
        found = (match for batch in _batches(contents("")) for match in find(batch, args))
    else:
        found = (match for file in contents(args.query) for match in find([file], args))
    matches = list(islice(found, MAX_MATCHES + 1))
    return SearchResult(matches[:MAX_MATCHES], min(len(matches), MAX_MATCHES), len(matches) > MAX_MATCHES, unsearched)


def _batches(scanned: Iterable[tuple[str, bytes]]) -> Iterator[Batch]:
    """Small files share one run of ripgrep."""
    batch, size, deadline = [], 0, time.monotonic() + patterns.TIMEOUT_S
    for path, data in scanned:
        if time.monotonic() > deadline:
            raise patterns.too_slow()
        batch.append((path, data))
        if (size := size + len(data)) >= _BLOCK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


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


def _matches(path: str, original: str, query: str) -> Iterator[Match]:
    content, wanted = loose(query).folded(original), loose(query).query
    lines = original.split("\n") if content != original and wanted in content else None
    number, start = 1, 0
    while (at := content.find(wanted, start)) >= 0:
        number += content.count("\n", start, at)
        line_start = content.rfind("\n", 0, at) + 1
        start = end if (end := content.find("\n", at)) >= 0 else len(content)
        line = lines[number - 1] if lines else content[line_start:start]  # as it is, so that Edit can be given it
        yield Match(path, number, _excerpt(line, (at - line_start) * len(line) // (start - line_start)))


def _pattern_matches(texts: list[tuple[str, str]], args: Search) -> Iterator[Match]:
    folded = (content if args.regex else loose(args.query).folded(content) for _, content in texts)
    parts = [(content.removesuffix("\n") + "\n").encode() if content else b"" for content in folded]
    joined, starts = b"".join(parts), list(accumulate(map(len, parts), initial=0))
    places = patterns.find(joined, args, MAX_MATCHES + 1)
    for index, in_file in groupby(places, lambda place: bisect_right(starts, place[0]) - 1):
        (path, content), number, counted = texts[index], 1, starts[index]
        lines = content.split("\n")
        for start, at in in_file:
            number, counted = number + joined.count(b"\n", counted, start), start
            yield Match(path, number, _excerpt(lines[number - 1], len(joined[start:at].decode(errors="ignore"))))


def _excerpt(line: str, column: int) -> str:
    start = 0 if len(line) <= _LINE_CHARS else max(0, column - _LINE_CHARS // 2)
    stop = start + _LINE_CHARS
    return ("…" if start else "") + line[start:stop] + ("…" if stop < len(line) else "")
