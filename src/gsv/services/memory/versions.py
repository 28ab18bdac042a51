"""When each fact came and went, however the file was changed. It keeps no fact's text, so a forgotten one is gone."""

import re
import zlib
from functools import cache
from typing import NamedTuple

from gsv.base.search.query import Query
from gsv.base.search.vocabulary import COMMON_WORDS
from gsv.base.search.words import stems
from gsv.base.tools import text
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict
from gsv.protocol.memory import FILE_NAME, Fact
from gsv.runtime.fs import blobs
from gsv.services.memory.facts import MAX_FILE_BYTES, MemoryFile, path_in

_FOR_THE_PERSON = "user owner person"  # agents begin facts with these
_SENTENCE = re.compile(r"[^\s>][^\n]*?(?:[.!?;](?=\s)|[。\uff01\uff1f]|$)", re.MULTILINE)
_GAP = "[A fact that has since been corrected or forgotten.]"


class Life(NamedTuple):
    """The versions of the memory that added a fact, and that removed it."""

    added: int
    removed: int | None


def bring_up_to_date(tx: Tx, owner_uid: int) -> int:
    """Returns the memory's version, which is 0 until there is a file."""
    ((home, ref, known_ref, version),) = tx.all(
        "SELECT home, files.ref, memories.ref, COALESCE(version, 0) FROM accounts"
        " LEFT JOIN files ON path = home || ? LEFT JOIN memories ON memories.owner_uid = accounts.uid"
        " WHERE accounts.uid = ?",
        f"/{FILE_NAME}",
        owner_uid,
    )
    if ref == known_ref:
        return int(version)
    version = int(version) + 1
    tx.run(
        "INSERT INTO memories VALUES (?, ?, ?)"
        " ON CONFLICT (owner_uid) DO UPDATE SET ref = excluded.ref, version = excluded.version",
        owner_uid,
        ref,
        version,
    )
    _compare(tx, owner_uid, version, MemoryFile.read(tx, path_in(home)), known_ref)
    return int(version)


def _compare(tx: Tx, owner_uid: int, version: int, file: MemoryFile, old_ref: str | None) -> None:
    now = {fact.id: _hashed_words(fact.text) for fact in file.facts}
    rows = tx.all("SELECT id, words FROM memory_facts WHERE owner_uid = ? AND removed IS NULL", owner_uid)
    before = {fact_id: load(words, set[int]) for fact_id, words in rows}
    tx.run_many(
        "INSERT INTO memory_facts (owner_uid, id, added, words) VALUES (?, ?, ?, ?) ON CONFLICT (owner_uid, id)"
        " DO UPDATE SET added = excluded.added, words = excluded.words, removed = NULL, removed_at = NULL",
        [(owner_uid, fact_id, version, dump(sorted(now[fact_id]))) for fact_id in now.keys() - before.keys()],
    )
    # What is left of a corrected fact's words is its old value.
    still_true = _hashed_words(_FOR_THE_PERSON).union(*(now[fact_id] for fact_id in now.keys() - before.keys()))
    tx.run_many(
        "UPDATE memory_facts SET removed = ?, removed_at = ?, last_ref = ?, words = ? WHERE owner_uid = ? AND id = ?",
        [
            (version, tx.now, old_ref, dump(sorted(before[fact_id] - still_true)), owner_uid, fact_id)
            for fact_id in before.keys() - now.keys()
        ],
    )


def changed_since(tx: Tx, owner_uid: int, version: int) -> dict[str, Life]:
    sql = "SELECT id, added, removed FROM memory_facts WHERE owner_uid = ? AND COALESCE(removed, added) > ? ORDER BY id"
    return {fact_id: Life(added, removed) for fact_id, added, removed in tx.all(sql, owner_uid, version)}


def change_of(tx: Tx, owner_uid: int, version: int) -> tuple[set[str], list[Fact]]:
    """Returns the ids of the facts that it added and that still stand, and the facts that it removed."""
    lives = changed_since(tx, owner_uid, version - 1)
    added = {fact_id for fact_id, life in lives.items() if life == Life(version, None)}
    if not (removed := {fact_id for fact_id, life in lives.items() if life.removed == version}):
        return added, []
    ref = tx.value("SELECT last_ref FROM memory_facts WHERE owner_uid = ? AND removed = ?", owner_uid, version)
    if not (ref and blobs.exists(tx, ref)):
        raise Conflict(
            "That cannot be undone, since the old version of the file is no longer kept. Add the fact again."
        )
    old = MemoryFile(text.readable(blobs.read_range(tx, ref, 0, MAX_FILE_BYTES)))
    return added, [fact for fact in old.facts if fact.id in removed]


class Forgotten:
    """Recognises a passage that states a fact which was corrected or forgotten after it was written."""

    def __init__(self, tx: Tx, owner_uid: int) -> None:
        sql = "SELECT removed_at, words FROM memory_facts WHERE owner_uid = ? AND removed IS NOT NULL AND words != '[]'"
        self._facts = [(removed_at, load(words, set[int])) for removed_at, words in tx.all(sql, owner_uid)]

    def is_in(self, passage: str, written_at: int) -> bool:
        return self._share_in(passage, written_at) >= 0.5

    def redacted(self, said: str, written_at: int) -> str:
        """It takes more of a fact's words than recall does, since work may depend on the sentence."""
        if all(removed_at < written_at for removed_at, _ in self._facts):
            return said
        return _SENTENCE.sub(lambda each: _GAP if self._share_in(each[0], written_at) > 0.75 else each[0], said)

    def _share_in(self, said: str, written_at: int) -> float:
        """Common words alone state nothing: "Likes tea" is not in "I like jazz"."""
        if not (later := [words for removed_at, words in self._facts if removed_at >= written_at]):
            return 0.0
        has, common = _hashed_words(said), _common_words()
        telling = (words for words in later if (words - common or words) & has)
        return max((len(words & has) / len(words) for words in telling), default=0.0)


@cache
def _common_words() -> set[int]:
    return _hashed_words(" ".join(COMMON_WORDS))


def _hashed_words(said: str) -> set[int]:
    words = stems(term.forms[0] for term in Query(said.replace('"', " ")).terms)
    return {zlib.crc32(stem.encode()) for stem in words.values()}
