"""Keeps `note_words` in step with the files. A write pays only for listing its path in `stale_notes`."""

import hashlib
import posixpath
import re
from functools import partial

from gsv.fs import blobs
from gsv.knowledge.markdown import Head
from gsv.store.database import Database
from gsv.store.search import Definition
from gsv.store.text_index import TextIndex
from gsv.store.transaction import Tx
from gsv.tools import text

_ROOT = re.compile(r"(?:/home/[^/]+|/root)/knowledge(?=/|$)")
_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
_BATCH_NOTES, _BATCH_BYTES = 200, 200_000  # other writes wait for one batch at most

WORD_BREAK = "\N{ZERO WIDTH SPACE}"
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]"
)  # Thai, Lao, Japanese, Chinese, Korean


def _start_over(tx: Tx) -> None:
    tx.run("DELETE FROM notes")
    tx.run("INSERT INTO stale_notes SELECT path FROM files WHERE path LIKE '%/knowledge/%' ON CONFLICT DO NOTHING")


_TOKENIZER = "porter unicode61 remove_diacritics 2"
INDEX = TextIndex(Definition("note_words", "place", {"title": 5, "body": 1}, _TOKENIZER, keeps_text=True), _start_over)


def root_of(path: str) -> str | None:
    """The `knowledge` folder that holds a path."""
    found = _ROOT.match(path)
    return found[0] if found else None


def place_word(root: str) -> str:
    """Indexed with each note, so that a search skips other people's without looking at them."""
    return hashlib.sha256(root.encode()).hexdigest()[:12]


def bounds(folder: str) -> tuple[str, str]:
    return f"{folder}/", f"{folder}0"  # "0" follows "/"


def with_word_breaks(content: str) -> str:
    """In scripts that do not mark the ends of words, each character counts as one."""
    return content if content.isascii() else _UNSPACED.sub(rf"{WORD_BREAK}\g<0>{WORD_BREAK}", content)


def title_of(path: str, content: str) -> str:
    head = Head(content)
    return (head.field("title") or head.heading() or posixpath.splitext(posixpath.basename(path))[0])[:200]


def is_behind(tx: Tx, folder: str) -> bool:
    return bool(tx.value("SELECT 1 FROM stale_notes WHERE path > ? AND path < ? LIMIT 1", *bounds(folder)))


async def catch_up(db: Database, folder: str = "") -> None:
    """By default, everywhere."""
    more = True
    while more:
        more = await db.write(partial(index_some, folder=folder))


def index_some(tx: Tx, folder: str) -> bool:
    """True if more may be left."""
    stale = tx.all(
        "SELECT path, kind, size, ref FROM stale_notes LEFT JOIN files USING (path)"
        " WHERE path > ? AND path < ? ORDER BY path LIMIT ?",
        *(*bounds(folder), _BATCH_NOTES),
    )
    done, added, room = [], [], _BATCH_BYTES
    for path, kind, size, ref in stale:
        done.append((path,))
        if kind == "file" and (root := root_of(path)) and _is_note(path):
            added.append((path, _columns(root, path, blobs.read(tx, ref) or b"")))
            if (room := room - size) <= 0:
                break
    with INDEX.writing(tx):
        tx.run_many("DELETE FROM note_words WHERE rowid = (SELECT id FROM notes WHERE path = ?)", done)
        tx.run_many("DELETE FROM notes WHERE path = ?", done)
        tx.run_many("INSERT INTO notes (path) VALUES (?)", [(path,) for path, _ in added])
        INDEX.add(tx, [(tx.value("SELECT id FROM notes WHERE path = ?", path), *columns) for path, columns in added])
    tx.run_many("DELETE FROM stale_notes WHERE path = ?", done)
    return len(done) < len(stale) or len(stale) == _BATCH_NOTES


def _is_note(path: str) -> bool:
    """Hidden files and folders are editors' own, such as `.obsidian` and `.trash`."""
    return path.lower().endswith(_SUFFIXES) and "/." not in path


def _columns(root: str, path: str, data: bytes) -> tuple[str, str, str]:
    content = "" if text.is_binary(data) else text.readable(data).replace("\0", " ")
    name = posixpath.splitext(path.removeprefix(f"{root}/"))[0]
    return place_word(root), with_word_breaks(f"{title_of(path, content)}\n{name}"), with_word_breaks(content)
