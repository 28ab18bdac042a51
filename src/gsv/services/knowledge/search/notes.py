"""The notes that one caller may search, as documents to rank."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from gsv.base.search import passages
from gsv.base.search.query import Query
from gsv.base.search.ranking import Document
from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.store.transaction import Row, Tx, marks
from gsv.protocol.errors import Invalid
from gsv.protocol.fs import is_within
from gsv.runtime.fs.view import View
from gsv.services.knowledge.search import note_index, vectors
from gsv.services.knowledge.search.note_index import INDEX, root_of
from gsv.services.knowledge.search.shortlist import Shortlist, Within

_FETCHED_TOGETHER = 16


class Part(NamedTuple):
    path: str
    number: int
    ref: str
    title: str


def folders(files: View, chosen: str | None = None, *, with_shared: bool = True) -> list[str]:
    """Returns the folders to search. Each note that is found there is still checked by itself."""
    tx, caller = files.ctx.tx, files.ctx.caller
    if chosen is not None:
        with file_errors():
            folder = files.existing(files.absolute(chosen))[0].path
        if root_of(folder) is None:
            raise Invalid(f"{folder} is not in a home's knowledge folder, so it has no index. Use `grep -r` there.")
        return [folder]
    found = {f"{account.home}/knowledge" for account in accounts.household(tx, caller.owner.uid)}
    if with_shared:
        for shared in tx.column("SELECT path FROM shares WHERE uid IN (?, ?)", caller.account.uid, caller.owner.uid):
            found.add(shared if root_of(shared) else f"{shared}/knowledge")
    if caller.mounts is not None:
        found = {
            max(folder, mount.path, key=len)
            for folder in found
            for mount in caller.mounts
            if is_within(folder, mount.path) or is_within(mount.path, folder)
        }
    return sorted(folder for folder in found if root_of(folder) and _can_see(files, folder))


def scopes(searched: list[str]) -> list[str]:
    return sorted(set(map(note_index.scope_of, searched)))


def documents(
    tx: Tx, searched: list[str], query: Query, near: list[int], allows: Callable[[Part], bool]
) -> Iterator[Document[Part]]:
    """Returns the likeliest first. It must be used inside `INDEX.reading`."""
    within = Within(scopes(searched))
    if any(folder != root_of(folder) for folder in searched):
        inside = " OR ".join(["path > ? AND path < ?"] * len(searched))
        bounds = tuple(bound for folder in searched for bound in note_index.bounds(folder))
        within = Within(within.scopes, f"CROSS JOIN note_texts ON id = found_id WHERE {inside}", bounds)
    ids = Shortlist(tx, INDEX, within).ids(query, vectors.owners(tx, "note_id", near))
    prefixes = tuple(f"{folder}/" for folder in searched)
    while some := list(islice(ids, _FETCHED_TOGETHER)):
        for *fields, body, data in _rows(tx, some):
            part = Part(*fields)
            if part.path.startswith(prefixes) and allows(part):
                cut = passages.cut(body) or [passages.Passage(1, "", "")]  # it may still be found by its name
                yield Document(part, part.path, note_index.names_of(part.path, part.title), cut, data or b"")


def lines_before(tx: Tx, part: Part) -> int:
    sql = "SELECT SUM(line_ends) FROM note_texts WHERE path = ? AND part < ?"
    return int(tx.value(sql, part.path, part.number) or 0) if part.number else 0


def _rows(tx: Tx, ids: list[int]) -> list[Row]:
    rows = tx.all(
        "SELECT note_texts.id, path, part, ref, title, body, data FROM note_texts"
        f" LEFT JOIN vectors ON note_id = note_texts.id WHERE note_texts.id IN ({marks(ids)})",
        *ids,
    )
    return [row[1:] for row in sorted(rows, key=lambda row: ids.index(row[0]))]


def _can_see(files: View, folder: str) -> bool:
    try:
        files.lstat(folder)
    except OSError:
        return False
    return True
