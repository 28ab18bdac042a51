"""The same SQL and the same search give the same answers on SQLite and on PostgreSQL."""

import asyncio
import random
import threading
from contextlib import closing, contextmanager

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.rows import opened_at

from gsv.base.clock import Clock
from gsv.kernel.store import lanes
from gsv.kernel.store.columns import dump
from gsv.kernel.store.database import Database
from gsv.kernel.store.postgres.presence import Presence
from gsv.kernel.store.search import Query
from gsv.models.messages import UserMessage
from gsv.runtime.process.state import words
from gsv.runtime.process.state.journal import Entry
from gsv.services.knowledge.search.note_index import INDEX

_SENTENCE = "the a run running runs café cafe Straße naïve x_y /home/me/a.md me@example.org 3.14 日本 語 \0 \1 ' \" -"
WORDS, LONG_WORD = _SENTENCE.split(), random.Random(1).randbytes(3000).hex()
awkward_text = st.text("aAzZéÉ/0%_\\'?\0\1\2 \U0001f600", max_size=6)


@pytest.fixture(scope="module")
def both(postgres_server, tmp_path_factory):
    path, url = tmp_path_factory.mktemp("alike") / "gsv.db", postgres_server.new_database()

    async def create():
        await Database(path, Clock(), print).close()

    asyncio.run(create())
    with closing(Presence(url, False)), opened_at(path) as sqlite, opened_at(url) as postgres:
        yield sqlite, postgres


@contextmanager
def undone(tx):
    tx.run("BEGIN")
    try:
        yield
    finally:
        tx.run("ROLLBACK")


def answers(both, unit):
    def answer(tx):
        with undone(tx):
            return unit(tx)

    return map(answer, both)


@given(st.sets(awkward_text, min_size=1, max_size=8), awkward_text, st.integers(-(2**59), 2**59), st.binary(min_size=1))
def test_values_come_back_sort_and_compare_alike(both, names, bound, number, data):
    def unit(tx):
        tx.run("DELETE FROM counters")
        tx.run_many("INSERT INTO counters VALUES (?, ?)", [(name, number) for name in names])
        tx.run("INSERT INTO blobs VALUES (?, ?)", bound, data)
        assert tx.column("SELECT name FROM counters ORDER BY name") == sorted(names)
        return [
            tx.all("SELECT name, name LIKE 'a%', name LIKE 'é%' FROM counters WHERE name > ? ORDER BY name", bound),
            tx.all("SELECT SUM(value), COUNT(*), SUM(value - value + 3) / 2.0, ? IS NULL FROM counters", bound),
            tx.all("SELECT hash, data, instr(data, ?), substr(data, 1, 2) FROM blobs", data[-2:] or b"\0"),
            tx.all("SELECT name IN (), value NOT IN () FROM counters"),
            tx.run("UPDATE counters SET value = ? WHERE name != '?' AND (? OR value = 1)", True, number > 0),
        ]

    on_sqlite, on_postgres = answers(both, unit)
    assert repr(on_postgres) == repr(on_sqlite)


def test_half_a_surrogate_pair_is_refused_alike(both):
    for tx in both:
        with pytest.raises(UnicodeEncodeError):
            tx.run_many("INSERT INTO counters VALUES (?, 0)", [("\ud800",)])
        assert tx.value("SELECT COUNT(*) FROM counters") == 2


def texts(most):
    return st.lists(st.sampled_from(WORDS), max_size=most).map(" ".join)


@settings(max_examples=60)
@given(
    notes=st.lists(st.tuples(texts(3), texts(25)), min_size=1, max_size=12),
    phrases=st.lists(texts(2).filter(lambda text: any(map(str.isalnum, text))), min_size=1, max_size=3),
    needs_all=st.booleans(),
    only_in=st.sampled_from([None, "title"]),
)
@example([("", "a b")], ["a", "b"] * 250, True, None)
@example([("", "x " * 20_000 + "far end"), ("", "end far")], ["far end"], True, None)
@example([("", LONG_WORD), ("", "x")], [LONG_WORD], True, None)
def test_a_search_finds_the_same_notes_with_the_same_scores(both, notes, phrases, needs_all, only_in):
    def unit(tx):
        INDEX.add(tx, [(number, "mine", *note) for number, note in enumerate(notes)])
        found = INDEX.matching(tx, Query(["mine", "shared"], phrases, needs_all, only_in))
        scores = dict(tx.all(f"SELECT found_id, score FROM ({found.sql}) AS found", *found.parameters))
        others = INDEX.matching(tx, Query(["theirs"], phrases), scored=False)
        assert not tx.all(others.sql, *others.parameters)
        return scores

    on_sqlite, on_postgres = answers(both, unit)
    assert on_postgres == pytest.approx(on_sqlite, rel=1e-6)


async def test_a_message_is_indexed_even_if_a_later_one_commits_first(postgres_url):
    numbered, indexed = threading.Event(), threading.Event()

    def say(tx, pid):
        entry = dump(Entry(UserMessage("quokka"), 0, "person"))
        tx.run("INSERT INTO messages (pid, id, log, owner_uid, entry) VALUES (?, 1, '', 1, ?)", pid, entry)

    db = Database(postgres_url, Clock(), print, is_node=True)
    try:
        with lanes.within(1):
            slow = db.write(lambda tx: (say(tx, "slow"), numbered.set(), indexed.wait(20)))
        assert await asyncio.to_thread(numbered.wait, 20)
        await db.write(lambda tx: say(tx, "quick"))
        await db.write(words.index_some)
        indexed.set()
        await slow
        await db.write(words.index_some)
        assert await db.read(lambda tx: tx.value("SELECT COUNT(*) FROM message_words")) == 2
    finally:
        await db.close()
