"""Folders and matches as a person reads them: in pages, with a count, and with note-2 before note-100."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from gsv.base.tools import text
from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import containing
from gsv.kernel.table import Table
from gsv.protocol import fs
from gsv.protocol.errors import Invalid
from gsv.runtime.fs import blobs, nodes
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.permissions import READ, Place
from gsv.runtime.fs.syscalls.list_get_put import described
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import KNOWLEDGE

table = Table()

MOST_SORTED = 3000
MOST_FOUND = 1000
_MOST_WORDS = 10
_SEARCHED_BYTES = 2**18
_LINE_CHARS = 200
_NUMBER = re.compile(r"([0-9]+)")
_BEFORE_NAME: dict[fs.Order, Callable[[Node], int]] = {
    "name": lambda node: 0,
    "changed": lambda node: -node.modified_at,
    "size": lambda node: -node.size,
}


@table.read(who="people", subject=lambda args: args.path)
def browse(ctx: Context, args: fs.Browse) -> fs.BrowseResult:
    files, tx = View(ctx), ctx.tx
    with file_errors():
        top, node = files.existing(files.absolute(args.path))
        is_open = files.permissions.allows(top, READ)
        total = tx.value("SELECT COUNT(*) FROM files WHERE parent = ?", top.path) if is_open else 0
        if is_sorted := total <= MOST_SORTED:
            found = sorted(files.entries(top), key=_key(args.order)) if node.kind == "dir" else []
            total, page = len(found), found[args.offset : args.offset + args.limit]
        else:
            sql = "SELECT path FROM files WHERE parent = ? ORDER BY path LIMIT 1 OFFSET ?"
            after = tx.value(sql, top.path, min(args.offset, total) - 1) if args.offset else ""
            page = files.entries(top, args.limit, after)
    entry, *entries = described(files, [top, *page])
    return fs.BrowseResult(entry, entries, total, is_sorted)


@table.read(who="people")
def find(ctx: Context, args: fs.Find) -> fs.FindResult:
    ctx.caller.require("fs.read")
    files = View(ctx)
    typed = args.words.replace('"', " ").replace("\0", " ").split()[:_MOST_WORDS]
    if not typed:
        raise Invalid("There is no word to look for. Type part of a name, or a word of the text.")
    words = [_folded(word) for word in typed]
    named = sorted(islice(_named(files, words), MOST_FOUND + 1), key=_key("name"))
    matches = {place.path: (place, "") for place in named}
    containing = islice(_containing(files, typed, words), MOST_FOUND + 1 - len(named))
    for place, line in sorted(containing, key=lambda match: _key("name")(match[0])):
        matches.setdefault(place.path, (place, line))
    page = list(matches.values())[:MOST_FOUND][args.offset : args.offset + args.limit]
    entries = described(files, [place for place, _ in page])
    found = [fs.Found(entry, line) for entry, (_, line) in zip(entries, page, strict=True)]
    return fs.FindResult(found, min(len(matches), MOST_FOUND), len(matches) > MOST_FOUND)


def _folded(name: str) -> str:
    """Drops letter case and accents, and makes spaces of any width the same."""
    if name.isascii():
        return name.lower()
    return "".join(each for each in unicodedata.normalize("NFKD", name.casefold()) if not "\u0300" <= each <= "\u036f")


def _key(order: fs.Order) -> Callable[[Place], tuple[Any, ...]]:
    def key(place: Place) -> tuple[Any, ...]:
        assert place.node is not None
        stem, extension = posixpath.splitext(_folded(posixpath.basename(place.path)))
        parts: list[Any] = _NUMBER.split(stem)
        parts[1::2] = map(int, parts[1::2])
        return place.node.kind != "dir", _BEFORE_NAME[order](place.node), parts, extension, place.path

    return key


def _named(files: View, words: list[str]) -> Iterator[Place]:
    """The database folds only ASCII, so it also hands over every name that has another character."""
    name = "substr(path, length(parent) + 2)"
    pattern = containing(max(words, key=len)[:255])
    rows = files.ctx.tx.each(  # the first LIKE is the cheaper one
        "SELECT path FROM files INDEXED BY files_by_parent WHERE parent > '/home/' AND parent < '/home0'"
        f" AND (path LIKE ? ESCAPE '!' AND {name} LIKE ? ESCAPE '!' OR length(path) != length(CAST(path AS BLOB)))",
        pattern,
        pattern,
    )
    paths = (path for (path,) in rows if all(word in _folded(posixpath.basename(path)) for word in words))
    return files.visible_among(paths)


def _containing(files: View, typed: list[str], words: list[str]) -> Iterator[tuple[Place, str]]:
    longest = max(typed, key=len)
    spellings = {each.encode() for each in (longest, longest.lower(), longest.capitalize(), longest.upper())}
    sql = (
        "SELECT path FROM files CROSS JOIN blobs ON hash = ref WHERE path > ? AND path < ? AND kind = 'file'"
        f" AND size <= ? AND ({' OR '.join(['instr(data, ?) > 0'] * len(spellings))}) ORDER BY path"
    )
    tx = files.ctx.tx
    for low, high in _outside_knowledge(files):
        for place in files.visible_among(tx.column(sql, low, high, _SEARCHED_BYTES, *spellings)):
            assert place.node is not None
            data = blobs.read(tx, place.node.ref) if files.permissions.allows(place, READ) else None
            if not data or text.is_binary(data):
                continue
            content = data.decode(errors="replace")
            folded = _folded(content)
            if all(word in folded for word in words):
                line = next((line for line in content.splitlines() if longest.lower() in line.lower()), "")
                start = max(0, line.lower().find(longest.lower()) - _LINE_CHARS // 4)
                yield place, line[start : start + _LINE_CHARS]


def _outside_knowledge(files: View) -> Iterator[tuple[str, str]]:
    """Gives the ranges of paths in the household's homes that `knowledge.search` has no index of."""
    for account in accounts.household(files.ctx.tx, files.ctx.caller.owner.uid):
        (first, last), (start, end) = map(nodes.range_under, (account.home, f"{account.home}/{KNOWLEDGE}"))
        yield from ((first, start), (end, last))
