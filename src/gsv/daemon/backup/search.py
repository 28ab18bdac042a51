"""Search indexes are not copied, since each store has its own kind. They are built again from the rows."""

import msgspec

from gsv.kernel.store.search import Query
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Unavailable
from gsv.runtime.process.state import journal, words
from gsv.services.knowledge.wiki import index as notes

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
    for table, index in (("messages", "message_words"), ("notes", "note_words")):
        if tx.value(f"SELECT COUNT(*) FROM {table}") != tx.value(f"SELECT COUNT(*) FROM {index}"):
            raise _not_found(f"some {table}")
    _find_messages(tx)
    _find_notes(tx)


def _find_messages(tx: Tx) -> None:
    for owner_uid, pid, number in tx.all(
        "SELECT owner_uid, pid, id FROM messages ORDER BY serial DESC LIMIT ?", _SAMPLE
    ):
        entry = journal.read_one(tx, pid, number)
        query = " ".join(_plain_words(words.text_of(entry))) if entry else ""
        if query and (pid, number) not in words.search(tx, owner_uid, pid, query, words.RANKED):
            raise _not_found(f"message {number} of {pid}")


def _find_notes(tx: Tx) -> None:
    for note_id, path in tx.all("SELECT id, path FROM notes ORDER BY id DESC LIMIT ?", _SAMPLE):
        if phrases := _plain_words(tx.value("SELECT body FROM note_words WHERE rowid = ?", note_id)):
            places = [notes.place_word(notes.root_of(path) or "", is_long) for is_long in (False, True)]
            found = notes.INDEX.matching(tx, Query(places, phrases), scored=False)
            if not tx.all(f"SELECT 1 FROM ({found.sql}) AS found WHERE found_id = ?", *found.parameters, note_id):
                raise _not_found(path)


def _plain_words(text: str) -> list[str]:
    whole = f"{text} "[:1000].split(" ")[:-1]
    return [word for word in whole if word.isascii() and word.isalnum()][:5]


def _not_found(what: str) -> Unavailable:
    return Unavailable(f"Search did not find {what} in the copy, so it was thrown away and nothing was moved.")
