"""Moving to PostgreSQL, and backups from and into it."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from daemon.backup import household
from daemon.backup.keep_format import unpack
from support.kernels import Installation, ThreadKernel
from support.rows import opened_at

from gsv.daemon.backup import moving, restoring, saving
from gsv.kernel.store import migrations
from gsv.kernel.store.bulk import copying, postgres, stores
from gsv.kernel.store.bulk.layout import tables_of
from gsv.kernel.store.migrations import newest_format
from gsv.protocol.errors import Conflict, NotFound, TooLarge, Unavailable
from gsv.runtime.process.state import words
from gsv.services.knowledge.search import note_index as notes

pytestmark = pytest.mark.only_sqlite  # each uses both stores


def contents(place):
    """Without the tables that say how far search has come."""
    with stores.reading(place) as tables:
        return {name: found for name, found in copying.summarise(tables).items() if "notes" not in name}


def tables_in(url):
    with opened_at(url) as tx:
        return set(tx.column("SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = 'public'"))


def change(home, sql, *parameters):
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute(sql, parameters)


def test_an_installation_moves_and_its_old_file_is_neither_changed_nor_used(old, postgres_url, postgres_server, model):
    seen, before, gsv = unpack("012", old), old.database.read_bytes(), Installation(old.directory)
    done = gsv.run("migrate", "--to", "-", stdin=f"{postgres_url}\n")
    assert "verified" in done.stdout
    refusal = gsv.run("kernel", "start", status=1).stderr
    assert "Set GSV_DATABASE_URL" in refusal
    with pytest.raises(Conflict, match="Set GSV_DATABASE_URL"):
        saving.save(old, old.directory.parent / "stale", replace=False)
    assert old.database.read_bytes() == before
    written = [path.read_text() for path in old.directory.iterdir() if path != old.database]
    assert postgres_server.password not in "".join([done.stdout, done.stderr, refusal, *written])
    household.assert_lives_on(ThreadKernel(old.directory, postgres_url), seen, model)


def test_a_backup_from_either_store_restores_into_either(old, new_postgres_url, tmp_path, model):
    seen = unpack("012", old)
    for name, value in {"odd": "\0 \1 \1\1 \\ ? ☕", "large": "x" * 100_000}.items():
        change(old, "INSERT INTO timers VALUES (?, ?, ?)", name, "k", 2**62)
        change(old, "INSERT INTO model_facts VALUES (?, ?, ?)", name, value, -1)
    home, url, found = old, None, []
    for step, next_url in enumerate([None, new_postgres_url(), new_postgres_url(), None]):
        saving.save(home, path := tmp_path / f"{step}.backup", replace=False, url=url)
        home, url = Installation(tmp_path / f"home{step}").home, next_url
        restoring.restore(home, path, url)
        found.append(contents(url or home.database))
    assert all(each == found[0] for each in found)
    household.assert_lives_on(ThreadKernel(home.directory), seen, model)


def test_a_backup_does_not_see_what_is_committed_meanwhile(old, postgres_url):
    moving.move(old, postgres_url)
    with stores.reading(postgres_url) as tables, opened_at(postgres_url) as tx:
        before = copying.summarise(tables)
        assert tx.run("DELETE FROM tokens")
        assert copying.summarise(tables) == before


def test_every_table_is_copied_but_those_of_search_and_of_the_store_itself(old, postgres_url):
    moving.move(old, postgres_url)
    copied = {table.name for table in tables_of(newest_format())}
    of_search = {"message_words", "note_words", "note_texts", "unindexed_messages", "unscrubbed_indexes", "vectors"}
    of_the_store = {"gsv_format", "receipts"}
    assert tables_in(postgres_url) - copied == of_search | of_the_store


def test_a_running_kernel_and_a_wrong_password_are_refused(installation, postgres_url, postgres_server):
    assert "gsv kernel stop" in installation.run("migrate", "--to", postgres_url, status=1).stderr
    installation.stop()
    refusal = installation.run("migrate", "--to", postgres_url.replace("gsv:", "gsv:wrong"), status=1).stderr
    assert "Cannot reach" in refusal and postgres_server.password not in refusal
    assert not tables_in(postgres_url)


def test_a_database_in_use_is_not_filled_and_an_empty_one_is_not_saved(old, backup, new, postgres_url):
    with pytest.raises(NotFound, match="no installation"):
        saving.save(old, backup, replace=True, url=postgres_url)
    with opened_at(postgres_url) as tx:
        tx.run("CREATE TABLE theirs (x TEXT)")
    for fill in (lambda: moving.move(old, postgres_url), lambda: restoring.restore(new, backup, postgres_url)):
        with pytest.raises(Conflict, match="it has the table theirs"):
            fill()
    assert tables_in(postgres_url) == {"theirs"}
    assert not new.token.exists()


def _lose_a_row(batches):
    return lambda rows: batches(row for row in rows if row[0] != "uid")


def _index_nothing(add):
    return lambda tx, rows: add(tx, [(*row[:2], *["other"] * len(row[2:])) for row in rows])


@pytest.mark.parametrize(
    ("owner", "name", "fault", "message"),
    [
        (postgres, "_batches", _lose_a_row, "differs from its source in counters"),
        (words.INDEX, "add", _index_nothing, "did not find message"),
        (notes.INDEX, "add", lambda add: lambda tx, rows: None, "did not find some notes"),
    ],
)
def test_a_faulty_copy_is_noticed_and_thrown_away(old, postgres_url, monkeypatch, owner, name, fault, message):
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    with pytest.raises(Unavailable, match=message):
        moving.move(old, postgres_url)
    assert not tables_in(postgres_url)
    assert [path.name for path in old.directory.glob("gsv.db*")] == ["gsv.db"]


def test_a_path_that_is_too_long_for_postgresql_is_named(old, postgres_url):
    path = "/home/user/" + "/".join(random.Random(level).randbytes(125).hex() for level in range(15))
    change(old, "INSERT INTO files VALUES (?, '/home/user', 'dir', 0, 448, 1000, 1000, 0, '')", path)
    with pytest.raises(TooLarge, match=path[:50]):
        moving.move(old, postgres_url)


def test_a_used_home_does_not_start_afresh_on_an_empty_database(old, postgres_url):
    gsv = Installation(old.directory, postgres_url)
    assert "gsv migrate --to" in gsv.run("ps", status=1).stderr
    assert tables_in(postgres_url) == set()
    gsv.run("migrate", "--to", postgres_url)


def test_an_upgrade_first_saves_the_database(old, new, postgres_url, tmp_path, monkeypatch):
    moving.move(old, postgres_url)
    before, schema = newest_format(), shutil.copytree(migrations.SCHEMA, tmp_path / "schema")
    (schema / "900_new.sql").write_text("DELETE FROM config;")
    with monkeypatch.context() as new_release:
        new_release.setattr(migrations, "SCHEMA", schema)
        (kernel := ThreadKernel(old.directory, postgres_url)).start()
        kernel.stop()
    assert restoring.restore(new, old.directory / "gsv.db.before-upgrade.backup").format == before
    assert contents(new.database)["config"].rows > 0
