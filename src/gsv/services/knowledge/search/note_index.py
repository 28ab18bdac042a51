"""Keeps `note_words` in step with the files. A write pays only for listing its path in `stale_notes`."""

import asyncio
import calendar
import hashlib
import posixpath
import re
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from gsv.base.documents import converter
from gsv.base.documents.kinds import has_document_name, kind_of
from gsv.kernel.store.database import Database
from gsv.kernel.store.search import Definition
from gsv.kernel.store.text_index import TextIndex
from gsv.kernel.store.transaction import Row, Tx, marks
from gsv.runtime.fs import blobs
from gsv.services.knowledge.markdown import Head
from gsv.services.knowledge.search import parts

_ROOT = re.compile(r"(?:/home/[^/]+|/root)/knowledge(?=/|$)")
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
_DATE = re.compile(r"(?<!\d)\d{4}-(0[1-9]|1[0-2])-([0-3]\d)(?!\d)")
_BATCH_NOTES, _BATCH_BYTES = 200, 200_000  # other writes wait for one batch at most


def _start_over(tx: Tx) -> None:
    tx.run("DELETE FROM note_texts")
    tx.run("INSERT INTO stale_notes SELECT path FROM files WHERE path LIKE '%/knowledge/%' ON CONFLICT DO NOTHING")


INDEX = TextIndex(Definition("note_words", "place", {"title": 5, "body": 1}), _start_over)


def root_of(path: str) -> str | None:
    found = _ROOT.match(path)
    return found[0] if found else None


def scope_of(path: str) -> str:
    """This word is indexed with each part, so a search can skip other people's notes unread."""
    return hashlib.sha256((root_of(path) or "").encode()).hexdigest()[:12]


def bounds(folder: str) -> tuple[str, str]:
    return f"{folder}/", f"{folder}0"  # "0" follows "/"


def title_of(path: str, content: str) -> str:
    head = Head("" if has_document_name(path) else content)  # a document's first heading is "Page 1"
    return (head.field("title") or head.heading() or posixpath.splitext(posixpath.basename(path))[0])[:200]


def names_of(path: str, title: str) -> str:
    """Returns all that a note is called: its title, its path, and a date in either as people say it."""
    names = f"{title}\n{posixpath.splitext(path.removeprefix(f'{root_of(path)}/'))[0]}"
    return "\n".join([names, *(f"{calendar.month_name[int(month)]} {int(day)}" for month, day in _DATE.findall(names))])


def changed(tx: Tx, folder: str, limit: int) -> list[int]:
    """Returns the sizes of some files that wait to be indexed."""
    sql = "SELECT COALESCE(size, 0) FROM stale_notes LEFT JOIN files USING (path) WHERE path > ? AND path < ? LIMIT ?"
    return tx.column(sql, *bounds(folder), limit)


def has_notes(tx: Tx, folder: str) -> bool:
    return bool(tx.value("SELECT 1 FROM note_texts WHERE path > ? AND path < ? LIMIT 1", *bounds(folder)))


class Position(NamedTuple):
    """A pass only goes forward, so it ends even while a long note keeps changing."""

    path: str = ""
    part: int = 0


class _Step(NamedTuple):
    path: str
    part: int
    ref: str | None  # None takes the part out
    size: int


async def catch_up(db: Database, folder: str = "") -> None:
    position: Position | None = Position()
    while position:
        position = await db.write(partial(index_some, folder=folder, start=position))
    for path, ref in await db.read(partial(_stale_documents, folder=folder)):
        await _index_document(db, path, ref)


def _stale_documents(tx: Tx, folder: str) -> list[tuple[str, str]]:
    stale = "SELECT path, kind, ref FROM stale_notes JOIN files USING (path) WHERE path > ? AND path < ?"
    return [(path, ref) for path, kind, ref in tx.all(stale, *bounds(folder)) if _is_document(path, kind)]


async def _index_document(db: Database, path: str, ref: str) -> None:
    """It is converted outside the writer. One that cannot be read is still found by its name."""
    data = await db.read(lambda tx: blobs.read(tx, ref)) or b""
    kind = kind_of(path, data)
    markdown = await asyncio.to_thread(converter.markdown_or_nothing, path, data, kind) if kind else data
    count, title = parts.count(len(markdown)), title_of(path, "")

    def index_part(tx: Tx, number: int) -> None:
        if tx.value("SELECT ref FROM files WHERE path = ?", path) != ref:
            return  # it has changed, and is listed for the next pass
        step = _Step(path, number, ref, len(markdown))
        surplus = tx.column("SELECT part FROM note_texts WHERE path = ? AND part >= ?", path, count)
        _replace(tx, [(path, part) for part in (number, *surplus)], [(step, title, parts.cut(markdown, number))])
        if number == count - 1:
            tx.run("DELETE FROM stale_notes WHERE path = ?", path)

    for number in range(count):
        await db.write(partial(index_part, number=number))


def index_some(tx: Tx, folder: str, start: Position) -> Position | None:
    """Returns where to go on, if more may be left. It leaves new documents listed."""
    steps, current, rest = _plan(tx, folder, start)
    titles: dict[str, str] = {}
    added = []
    for step in steps:
        if step.ref:
            part = parts.read(tx, step.ref, step.size, step.part)
            if step.path not in titles:
                first = parts.read(tx, step.ref, step.size, 0) if step.part else part
                titles[step.path] = title_of(step.path, first.text)
            added.append((step, titles[step.path], part))
    _replace(tx, [(step.path, step.part) for step in steps], added)
    tx.run_many("DELETE FROM stale_notes WHERE path = ?", [(path,) for path in current])
    return rest


def _replace(tx: Tx, keys: list[tuple[str, int]], added: list[tuple[_Step, str, parts.Part]]) -> None:
    """A part whose text is unchanged keeps its row, and so its embeddings."""
    select = "SELECT id, path, title, body FROM note_texts WHERE path = ? AND part = ?"
    old = {key: row for key in keys if (row := tx.one(select, *key))}
    kept = {step[:2]: step.ref for step, title, part in added if old.get(step[:2], ())[2:] == (title, part.text)}
    gone = [row for key, row in old.items() if key not in kept]
    with INDEX.writing(tx):
        tx.run_many("UPDATE note_texts SET ref = ? WHERE id = ?", [(ref, old[key][0]) for key, ref in kept.items()])
        INDEX.remove(tx, [_indexed(*row) for row in gone])
        tx.run_many("DELETE FROM note_texts WHERE id = ?", [row[:1] for row in gone])
        new = [(*step[:3], part.line_ends, title, part.text) for step, title, part in added if step[:2] not in kept]
        tx.run_many("INSERT INTO note_texts (path, part, ref, line_ends, title, body) VALUES (?, ?, ?, ?, ?, ?)", new)
        INDEX.add(tx, [_indexed(*tx.all(select, *row[:2])[0]) for row in new])


def _indexed(part_id: int, path: str, title: str, body: str) -> Row:
    return part_id, scope_of(path), names_of(path, title), body


def _plan(tx: Tx, folder: str, start: Position) -> tuple[list[_Step], list[str], Position | None]:
    """Returns one batch, the paths that it brings up to date, and where the next batch begins."""
    first, end = bounds(folder)
    stale = tx.all(
        "SELECT path, kind, size, ref FROM stale_notes LEFT JOIN files USING (path)"
        " WHERE path >= ? AND path < ? ORDER BY path LIMIT ?",
        *(max(first, start.path), end, _BATCH_NOTES + 1),
    )
    indexed = _indexed_refs(tx, [row[0] for row in stale])
    steps: list[_Step] = []
    current: list[str] = []
    room = _BATCH_BYTES
    for path, kind, size, ref in stale[:_BATCH_NOTES]:
        if _is_document(path, kind):
            continue
        is_note = kind == "file" and root_of(path) and _is_note(path)
        has, needs = indexed[path], dict.fromkeys(range(parts.count(size) if is_note else 0), ref)
        outdated = [Position(path, part) for part in sorted(has | needs) if has.get(part) != needs.get(part)]
        for position in (each for each in outdated if each >= start):
            if room <= 0:
                return steps, current, position
            steps.append(_Step(*position, needs.get(position.part), size))
            room -= parts.PART_BYTES if len(has | needs) > 1 else size or 0
        if not outdated or outdated[0] >= start:
            current.append(path)
    return steps, current, Position(stale[-1][0]) if len(stale) > _BATCH_NOTES else None


def _indexed_refs(tx: Tx, paths: list[str]) -> dict[str, dict[int, str]]:
    refs: dict[str, dict[int, str]] = defaultdict(dict)
    if paths:
        for path, part, ref in tx.all(f"SELECT path, part, ref FROM note_texts WHERE path IN ({marks(paths)})", *paths):
            refs[path][part] = ref
    return refs


def _is_note(path: str) -> bool:
    """Hidden files and folders are editors' own, such as `.obsidian` and `.trash`."""
    return path.lower().endswith(_SUFFIXES) and "/." not in path


def _is_document(path: str, kind: str | None) -> bool:
    return kind == "file" and bool(root_of(path)) and has_document_name(path) and "/." not in path
