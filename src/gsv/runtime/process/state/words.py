"""The full-text index of history. It trails the journal, so that a step never pays for it.

With SQLite a counter says how far it has come. PostgreSQL commits serials out of order, and lists each that is left.
"""

import re

from gsv.kernel.store.columns import load
from gsv.kernel.store.search import Definition, Query, with_word_breaks
from gsv.kernel.store.text_index import Damaged, TextIndex
from gsv.kernel.store.transaction import Row, Tx
from gsv.models.messages import AssistantMessage
from gsv.runtime.process.state.journal import NOT_ERASED, Entry

_BATCH = 200
_INDEXED_CHARS = 200_000
RANKED = 5000  # scoring takes time, so of more matches than this, only the newest compete
_DAMAGED = -1  # in place of the last serial indexed
_SELECT = "SELECT serial, owner_uid, entry FROM messages"


def _set_indexed_through(tx: Tx, serial: int) -> None:
    tx.run("UPDATE counters SET value = ? WHERE name = 'search'", serial)


def _start_over(tx: Tx) -> None:
    _set_indexed_through(tx, 0)
    if tx.dialect == "postgres":
        tx.run("INSERT INTO unindexed_messages SELECT serial FROM messages ON CONFLICT DO NOTHING")


INDEX = TextIndex(Definition("message_words", "owner", {"words": 1}, "porter unicode61", keeps_text=False), _start_over)


def text_of(entry: Entry) -> str:
    calls = entry.message.calls if isinstance(entry.message, AssistantMessage) else ()
    return "\n".join([entry.message.text, *(call.arguments for call in calls)])


def _indexed(rows: list[Row]) -> list[Row]:
    return [
        (serial, f"u{owner_uid}", with_word_breaks(text_of(load(entry, Entry))[:_INDEXED_CHARS]))
        for serial, owner_uid, entry in rows
    ]


def _indexed_through(tx: Tx) -> int:
    return int(tx.value("SELECT value FROM counters WHERE name = 'search'"))


def index_some(tx: Tx) -> bool:
    """Returns True if more may be left."""
    rows, more = _take_listed(tx) if tx.dialect == "postgres" else _take_next(tx)
    if rows:
        with INDEX.writing(tx):
            INDEX.add(tx, _indexed(rows))
    return more


def index_all(tx: Tx) -> None:
    """Fills an empty PostgreSQL index in one transaction, where `index_some` would rescan all that it has taken."""
    through = 0
    while rows := tx.all(f"{_SELECT} WHERE serial > ? ORDER BY serial LIMIT ?", through, _BATCH):
        INDEX.add(tx, _indexed(rows))
        through = rows[-1][0]
    tx.run("DELETE FROM unindexed_messages")


def _take_next(tx: Tx) -> tuple[list[Row], bool]:
    if (through := _indexed_through(tx)) == _DAMAGED:
        raise Damaged("The search index message_words is out of date (after an upgrade, or an erasure that failed)")
    if rows := tx.all(f"{_SELECT} WHERE serial > ? ORDER BY serial LIMIT ?", through, _BATCH):
        _set_indexed_through(tx, rows[-1][0])
    return rows, len(rows) == _BATCH


def _take_listed(tx: Tx) -> tuple[list[Row], bool]:
    oldest = f"ARRAY(SELECT serial FROM unindexed_messages ORDER BY serial LIMIT {_BATCH})"
    serials = tx.column(f"DELETE FROM unindexed_messages WHERE serial = ANY({oldest}) RETURNING serial")
    listed = "{" + ",".join(map(str, serials)) + "}"
    return tx.all(f"{_SELECT} WHERE serial = ANY(?)", listed), len(serials) == _BATCH


def unindex(tx: Tx, condition: str, *parameters: object) -> None:
    if tx.dialect == "postgres":  # there a message takes its words with it
        return
    rows = tx.all(f"{_SELECT} WHERE {condition} AND serial <= ?", *parameters, _indexed_through(tx))
    sql = "INSERT INTO message_words (message_words, rowid, owner, words) VALUES ('delete', ?, ?, ?)"
    try:
        with INDEX.writing(tx):
            tx.run_many(sql, _indexed(rows))
    except Damaged:  # the erasure goes on, and the whole index is replaced before its next use
        _set_indexed_through(tx, _DAMAGED)


def terms(query: str) -> list[str]:
    return re.findall(r"[^\W_]+", query)


def search(tx: Tx, owner_uid: int, pid: str | None, query: str, limit: int) -> list[tuple[str, int]]:
    """Returns the pid and id of the messages that hold every word. The query is never read as FTS syntax."""
    with INDEX.reading(tx):
        found = INDEX.matching(
            tx, Query([f"u{owner_uid}"], [with_word_breaks(word) for word in query.split() if terms(word)])
        )
        return tx.all(
            f"SELECT pid, id FROM (SELECT pid, id, serial, score FROM ({found.sql}) AS found"
            " CROSS JOIN messages ON serial = found_id WHERE pid = COALESCE(?, pid)"
            f" AND {NOT_ERASED} ORDER BY found_id DESC LIMIT ?)"
            " AS newest ORDER BY score, serial LIMIT ?",
            *(*found.parameters, pid, RANKED, limit),
        )
