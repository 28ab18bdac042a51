"""Search indexes are not copied, since each store has its own kind. They are built again from the rows."""

import msgspec

from gsv.kernel.store import search
from gsv.kernel.store.text_index import TextIndex
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Unavailable
from gsv.runtime.process.state import journal, words
from gsv.services.knowledge.search import note_index as notes

_SAMPLE = 20


def start_over(tx: Tx) -> None:
    """Resets the search indexes, which the kernel then builds by itself."""
    words.INDEX.start_over(tx)
    notes.INDEX.start_over(tx)


def build_and_verify(tx: Tx) -> None:
    """Every message and note must be in its index, and the newest must be found by their own words."""
    try:
        words.index_all(tx)
    except msgspec.DecodeError as error:
        raise Unavailable(f"A stored message is damaged ({error}), so nothing was moved. Restore a backup.") from error
    position: notes.Position | None = notes.Position()
    while position:
        position = notes.index_some(tx, "", position)
    for table, index in (("messages", "message_words"), ("note_texts", "note_words")):
        if tx.value(f"SELECT COUNT(*) FROM {table}") != tx.value(f"SELECT COUNT(*) FROM {index}"):
            raise _not_found("some messages" if table == "messages" else "some notes")
    _find_messages(tx)
    _find_notes(tx)


def _find_messages(tx: Tx) -> None:
    newest = "SELECT serial, owner_uid, pid, id FROM messages ORDER BY serial DESC LIMIT ?"
    for serial, owner_uid, pid, number in tx.all(newest, _SAMPLE):
        if entry := journal.read_one(tx, pid, number):
            scope = words.scope(owner_uid, words.is_talk(entry))
            if not _finds(tx, words.INDEX, serial, scope, words.text_of(entry)):
                raise _not_found(f"message {number} of {pid}")


def _find_notes(tx: Tx) -> None:
    for part_id, path, body in tx.all("SELECT id, path, body FROM note_texts ORDER BY id DESC LIMIT ?", _SAMPLE):
        if not _finds(tx, notes.INDEX, part_id, notes.scope_of(path), body):
            raise _not_found(path)


def _finds(tx: Tx, index: TextIndex, rowid: int, scope: str, text: str) -> bool:
    if not (phrases := _plain_words(text)):
        return True
    found = index.matching(tx, search.Query([scope], phrases), scored=False)
    return bool(tx.all(f"SELECT 1 FROM ({found.sql}) AS found WHERE found_id = ?", *found.parameters, rowid))


def _plain_words(text: str) -> list[str]:
    whole = f"{text} "[:1000].split(" ")[:-1]
    return [word for word in whole if word.isascii() and word.isalnum()][:5]


def _not_found(what: str) -> Unavailable:
    return Unavailable(f"Search did not find {what} in the copy, so it was thrown away and nothing was moved.")
