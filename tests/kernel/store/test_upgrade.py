"""A new release is today's code with one more migration."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from gsv.kernel.store import migrations
from gsv.kernel.store.upgrade import format_of, guarding_upgrade
from gsv.protocol.errors import Unavailable

pytestmark = pytest.mark.only_sqlite

TODAY = migrations.newest_format()
NEW_RELEASE = """
import os, pathlib, sys
from gsv.kernel.store import migrations
from gsv.daemon import __main__, assembly
migrations.SCHEMA = pathlib.Path(sys.argv.pop())
{fault}
sys.exit(__main__.main())
"""
KILLED = "assembly.Gate = lambda *_: os.kill(os.getpid(), 9)"


@pytest.fixture
def new_schema(tmp_path):
    schema = shutil.copytree(migrations.SCHEMA, tmp_path / "schema")
    (schema / "900_new.sql").write_text("UPDATE config SET value = 'upgraded' WHERE name LIKE '%model';")
    return schema


@pytest.fixture
def old(empty_installation, home_template):
    shutil.copytree(home_template, empty_installation.home.directory)
    return empty_installation


def content(path):
    with closing(sqlite3.connect(path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage").fetchall()
        return {table: connection.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}


def database_files(home):
    return {file.name: file.read_bytes() for file in home.directory.glob("gsv.db*") if file.name != "gsv.db-shm"}


def start_new_release(installation, schema, fault):
    command = [sys.executable, "-c", NEW_RELEASE.format(fault=fault), schema]
    return subprocess.run(command, env=installation.env, capture_output=True, text=True, timeout=60)


def upgrade(path, finish=True):
    with guarding_upgrade(path) as finish_upgrade, closing(sqlite3.connect(path)) as connection:
        migrations.migrate(connection, path)
        if finish:
            finish_upgrade()


def test_a_release_that_fails_after_its_migration_puts_the_old_database_back(old, new_schema):
    before = content(old.home.database)
    done = start_new_release(old, new_schema, "assembly.Gate = None")
    assert done.returncode == 1 and "back as it was" in done.stderr
    assert (format_of(old.home.database), content(old.home.database)) == (TODAY, before)
    assert list(database_files(old.home)) == ["gsv.db"]


def test_the_old_release_works_after_the_new_one_was_killed_just_after_its_migration(old, new_schema):
    assert start_new_release(old, new_schema, KILLED).returncode == -signal.SIGKILL
    assert format_of(old.home.database) == TODAY + 1
    assert old.run("config", "get", "config/ai/model").stdout.strip() == "mock"


def test_a_finished_upgrade_stays_and_only_the_last_snapshot_is_kept(old, new_schema, monkeypatch):
    monkeypatch.setattr(migrations, "SCHEMA", new_schema)
    path = old.home.database
    upgrade(path)
    between = content(path)
    (new_schema / "901_newer.sql").write_text("DELETE FROM config;")
    upgrade(path)
    upgrade(path, finish=False)  # an ordinary start that fails
    assert (format_of(path), content(path)["config"]) == (TODAY + 2, [])
    assert sorted(database_files(old.home)) == ["gsv.db", "gsv.db.before-upgrade"]
    snapshot = path.with_name("gsv.db.before-upgrade")
    assert (content(snapshot), snapshot.stat().st_mode & 0o077) == (between, 0)


def test_without_room_for_the_snapshot_nothing_is_upgraded(old, new_schema, monkeypatch):
    monkeypatch.setattr(migrations, "SCHEMA", new_schema)
    before, limits = database_files(old.home), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(Unavailable, match=r"Cannot take a snapshot.*MB free"):
            upgrade(old.home.database)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert database_files(old.home) == before


@pytest.mark.parametrize("ending", ["db.close()", "os._exit(0)"])
def test_a_newer_database_and_its_log_are_refused_byte_for_byte(old, ending):
    script = (
        f"import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('PRAGMA user_version=999'); {ending}"
    )
    subprocess.run([sys.executable, "-c", script, old.home.database], check=True)
    before = database_files(old.home)
    with pytest.raises(Unavailable, match=r"format 999.*upgrade gsv"):
        upgrade(old.home.database)
    assert database_files(old.home) == before
