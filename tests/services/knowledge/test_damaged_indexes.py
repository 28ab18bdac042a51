import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gsv.protocol import knowledge, proc
from gsv.protocol.errors import Forbidden

pytestmark = pytest.mark.only_sqlite

INDEXES = ("message_words", "note_words")
DAMAGE = {
    "garbage": "UPDATE {0}_data SET block = x'ffffffffffffffffffffffff'",
    "lost segments": "DELETE FROM {0}_data WHERE id > 10",
    "lost settings": "DELETE FROM {0}_config",
    "lost part": "DROP TABLE {0}_idx",
    "lost whole": "DROP TABLE {0}",
}


def query(kernel, sql):
    with closing(sqlite3.connect(kernel.home.database, isolation_level=None)) as database:
        return database.execute(sql).fetchall()


def schema(kernel):
    return sorted(query(kernel, "SELECT sql FROM sqlite_master WHERE name LIKE '%_words%'"))


def matches(person, word):
    return len(person.call(proc.Search(word)).hits), len(person.call(knowledge.Search(word)).hits)


@pytest.fixture
def doomed(me, model):
    """Both indexes hold `quokka`. So does this process."""
    model.script("ok", "ok")
    pid = me.spawn()
    me.chat("quokka", pid)
    me.chat("quokka")
    me.put("knowledge/old.md", "quokka")
    assert matches(me, "quokka") == (2, 1)
    return pid


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_chat_writes_and_erasure_go_on_and_both_indexes_are_rebuilt(me, kernel, model, doomed, damage):
    before = schema(kernel)
    for index in INDEXES:
        query(kernel, damage.format(index))
    kernel.restart()
    model.script("still here")
    assert me.run("quokka").run.text == "still here"
    me.put("knowledge/new.md", "quokka")
    me.call(proc.Kill(doomed, archive=False))
    assert matches(me, "quokka") == (2, 2)
    assert schema(kernel) == before and query(kernel, "PRAGMA integrity_check") == [("ok",)]


def test_damage_under_a_running_kernel_is_mended_once_for_all_who_meet_it(me, kernel, doomed, caplog):
    clients = [me.token_client() for _ in range(4)]
    for index in INDEXES:
        query(kernel, DAMAGE["garbage"].format(index))
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda client: matches(client, "quokka"), clients)) == [(2, 1)] * 4
    assert caplog.text.count("is being rebuilt") == 2
    me.put("after", "seen by every reader")
    with ThreadPoolExecutor() as threads:
        seen = threads.map(lambda client: {client.cat("after") for _ in range(10)}, clients)
        assert list(seen) == [{"seen by every reader"}] * 4
    for client in clients:
        client.close()


def test_an_index_whose_pages_are_overwritten_is_rebuilt(me, kernel, model, doomed):
    kernel.stop()
    [(size,)] = query(kernel, "PRAGMA page_size")
    pages = query(kernel, "SELECT rootpage FROM sqlite_master WHERE name LIKE '%_words_data'")
    with kernel.home.database.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * size)
            file.write(b"\xff" * size)
    kernel.start()
    model.script("still here")
    assert me.run("quokka").run.text == "still here"
    me.put("knowledge/new.md", "quokka")
    assert matches(me, "quokka") == (3, 2)


def test_an_administrator_can_rebuild_an_index_that_lost_entries_without_an_error(me, other, kernel, doomed):
    query(kernel, "INSERT INTO message_words (message_words) VALUES ('delete-all')")
    query(kernel, "INSERT INTO note_words (note_words) VALUES ('delete-all')")
    with pytest.raises(Forbidden):
        other.call(knowledge.Reindex())
    assert me.sh("wiki reindex") == "notes=1\n"
    assert matches(me, "quokka") == (2, 1)
