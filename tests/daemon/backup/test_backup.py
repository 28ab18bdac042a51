import asyncio
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import threading
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
from daemon.backup import household
from daemon.backup.keep_format import unpack
from support.kernels import Installation, ThreadKernel
from support.person import Person
from support.waiting import eventually

from gsv.base.home import Home
from gsv.daemon.assembly import running_kernel
from gsv.daemon.backup import parts, restoring, saving
from gsv.kernel.store.bulk import copying, sqlite
from gsv.kernel.store.migrations import newest_format
from gsv.protocol import accounts, fs
from gsv.protocol.errors import Conflict, Invalid, NotFound, Unauthenticated, Unavailable

CARRIED = {"tls.pem": "key", "client.json": '{"tls": "off"}', "devices/pi.json": "{}", "chat-1000.history": "hello"}
LEFT = ("kernel.log", "kernel.log.1", "models/large.gguf", "devices/pi.log", "devices/pi.lock", "gsv.db.before-upgrade")


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def contents(path):
    with sqlite.reading(path) as tables:
        return copying.summarise(tables)


def rewritten(backup, change):
    """A well-formed ZIP with other content."""
    with zipfile.ZipFile(backup) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(backup, "w") as archive:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)
    return backup


def test_a_running_installation_comes_back_whole(kernel, me, model, tmp_path, empty_database_url):
    household.furnish(kernel, me, model)
    for name, text in (CARRIED | dict.fromkeys(LEFT, "x")).items():
        (kernel.home.directory / name).parent.mkdir(exist_ok=True)
        (kernel.home.directory / name).write_text(text)
    seen = household.observe(kernel)
    path = tmp_path / "all.backup"
    assert "Saved and verified" in Installation(kernel.home.directory, kernel.database_url).run("backup", path).stdout
    assert path.stat().st_mode & 0o777 == 0o600

    Installation(tmp_path / "new", empty_database_url).run("restore", path)
    found = files_in(tmp_path / "new")
    assert found.keys() == {*CARRIED, "admin.token", "gsv.db.moved" if empty_database_url else "gsv.db", "kernel.lock"}
    assert {name: found[name].decode() for name in CARRIED} == CARRIED
    assert not [path for path in (tmp_path / "new").rglob("*") if path.stat().st_mode & 0o077]
    household.assert_lives_on(ThreadKernel(tmp_path / "new", empty_database_url), seen, model)


def test_a_backup_of_an_older_format_is_upgraded_and_its_source_is_not(old, backup, new, model):
    before = files_in(old.directory)
    saving.save(old, backup, replace=True)
    assert files_in(old.directory) == before
    restoring.restore(new, backup)
    household.assert_lives_on(ThreadKernel(new.directory), unpack("012", old), model)


def test_numbers_that_were_given_out_are_not_given_again(old, backup, new):
    restoring.restore(new, backup)
    with closing(sqlite3.connect(old.database)) as database:
        highest = database.execute("SELECT MAX(serial) FROM messages").fetchone()[0]
    assert contents(new.database)["messages"].last_serial == contents(old.database)["messages"].last_serial > highest


def test_numbers_given_out_after_a_restore_count_too(backup, new):
    restoring.restore(new, backup)
    with closing(sqlite3.connect(new.database)) as database, database:
        database.execute("UPDATE audit SET id = id + 1000")
    assert contents(new.database)["audit"].last_serial > 1000


def test_a_backup_among_writes_is_one_moment(kernel, me, tmp_path):
    done, written = threading.Event(), []

    def write_pairs():
        while not done.is_set():
            me.call(fs.Put([fs.Upload(f"~/{name}", data=b"%d" % len(written)) for name in "ab"]))
            written.append(True)

    writer = threading.Thread(target=write_pairs)
    writer.start()
    try:
        eventually(lambda: written)
        saving.save(kernel.home, path := tmp_path / "busy.backup", replace=False, url=kernel.database_url)
    finally:
        done.set()
        writer.join()
    restoring.restore(Home(tmp_path / "new"), path)
    with household.running(ThreadKernel(tmp_path / "new")) as person:
        assert int(person.cat("~/a")) == int(person.cat("~/b"))


def test_nothing_is_overwritten_by_accident(old, backup, tmp_path):
    backup.write_text("precious")
    (tmp_path / "link").symlink_to(backup)
    for path, error in [
        (backup, Conflict),
        (tmp_path / "link", Conflict),
        (old.directory / "inside", Invalid),
        (tmp_path / "unmounted" / "x", NotFound),
    ]:
        with pytest.raises(error):
            saving.save(old, path, replace=False)
    with pytest.raises(Invalid, match="inside GSV_HOME"):
        saving.save(old, old.database, replace=True)
    with pytest.raises(NotFound, match="no installation"):
        saving.save(Home(tmp_path / "mistyped"), backup, replace=True)
    assert backup.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gsv.backup", "link", "old"]
    assert saving.save(old, tmp_path, replace=False).place.startswith(f"{tmp_path}/gsv-20")


def test_a_full_disk_leaves_the_last_backup_and_nothing_else(old, backup, tmp_path):
    before, limits = files_in(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["gsv.backup"]) - 100, limits[1]))
    try:
        with pytest.raises(Unavailable):
            saving.save(old, backup, replace=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {name: data for name, data in files_in(tmp_path).items() if "gsv.db-" not in name} == before


def test_damage_anywhere_is_refused_or_harmless(backup, new):
    whole, dice = backup.read_bytes(), random.Random(1)
    sound = saving.check(backup)
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        backup.write_bytes(whole[:length])
        with pytest.raises(Invalid, match="not a whole gsv backup"):
            restoring.restore(new, backup)
    assert not new.directory.exists()
    refused = 0
    for at in dice.sample(range(len(whole)), 100):
        backup.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << dice.randrange(8)]) + whole[at + 1 :])
        try:
            assert saving.check(backup) == sound  # such as a date in the ZIP's headers
        except Invalid:
            refused += 1
    assert refused > 60


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format=newest_format() + 1, tables=None), "upgrade gsv"),
        (lambda _, members: members.update({"tables/tokens": b""}), "tokens changed"),
        (lambda _, members: members.pop("tables/config"), "tables/config"),
        (lambda _, members: members.update({"home/admin.token": b"x"}), "admin.token changed"),
        (
            lambda manifest, members: (
                manifest["files"].update({"../outside": manifest["files"]["admin.token"]}),
                members.update({"home/../outside": members["home/admin.token"]}),
            ),
            "no place in GSV_HOME",
        ),
    ],
)
def test_a_newer_or_altered_backup_is_refused(backup, new, change, message):
    with pytest.raises((Invalid, Unavailable), match=message):
        restoring.restore(new, rewritten(backup, change))
    assert not new.directory.exists()


def test_a_home_that_holds_anything_is_refused_untouched(old, backup, new):
    new.create()
    new.certificate.write_text("another key")
    for home in (old, new):
        before = files_in(home.directory)
        with pytest.raises(Conflict, match="is not empty"):
            restoring.restore(home, backup)
        assert files_in(home.directory) == before


@pytest.mark.only_sqlite
@pytest.mark.parametrize("lose", [Path.unlink, lambda file: file.write_bytes(b"")], ids=["missing", "empty"])
def test_a_lost_database_is_not_replaced_by_a_new_installation(old, lose):
    lose(old.database)
    kernel = ThreadKernel(old.directory)
    with pytest.raises(Conflict, match=r"empty or missing.*gsv restore"):
        asyncio.run(running_kernel(old, None, kernel.clock).__aenter__())
    old.token.unlink()
    kernel.start()
    kernel.stop()
    assert old.token.exists()


def test_a_dash_is_not_taken_for_a_files_name(old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "pipe" in Installation(old.directory).run("backup", "-", status=1).stderr
    assert not (tmp_path / "-").exists()


def test_an_interrupted_restore_can_be_run_again(old, backup, new):
    (new.directory / "copying.tmp").mkdir(parents=True)
    (new.directory / "copying.tmp" / "gsv.db").write_text("half")
    new.token.write_bytes(old.token.read_bytes())
    restoring.restore(new, backup)
    assert files_in(new.directory).keys() == {"admin.token", "gsv.db", "kernel.lock"}


def is_reading(command, name):
    return any(
        file.path.endswith(name) for child in psutil.Process(command.pid).children() for file in child.open_files()
    )


@pytest.mark.only_sqlite
def test_a_killed_restore_is_named_by_the_next_command_and_can_be_run_again(backup, new, tmp_path):
    os.mkfifo(key := tmp_path / "key")  # it waits there, before it has read any of the backup
    gsv = Installation(new.directory)
    with subprocess.Popen(
        [gsv.command, "restore", backup, "--identity", key], env=gsv.env, start_new_session=True
    ) as command:
        eventually(new.unfinished_restore.exists)
        os.killpg(command.pid, signal.SIGKILL)
    assert f"gsv restore {backup}" in gsv.run("ps", status=1).stderr
    gsv.run("restore", backup)
    assert new.database.exists() and not new.unfinished_restore.exists()


def test_a_restore_names_the_credentials_that_it_revives_and_can_end_them(
    kernel, me, other, tmp_path, empty_database_url
):
    other.call(accounts.SetPassword("correct horse"))
    made = other.call(accounts.CreateToken(label="leaked later"))
    saving.save(kernel.home, path := tmp_path / "gsv.backup", replace=False, url=kernel.database_url)
    told = Installation(tmp_path / "kept").run("restore", path).stderr
    assert f"other: token {made.token_id} leaked later" in told and "other: password" in told
    Installation(tmp_path / "new", empty_database_url).run("restore", path, "--revoke")
    (restored := ThreadKernel(tmp_path / "new", empty_database_url)).start()
    with ExitStack() as stack:
        stack.callback(restored.stop)
        owner = stack.enter_context(Person.connect(restored.url, restored.home.token.read_text()))
        assert owner.call(accounts.ListCredentials("other")).credentials == []
        for way in ({"token": made.token}, {"username": "other", "password": "correct horse"}):
            with pytest.raises(Unauthenticated):
                Person.connect(restored.url, **way)


def test_where_a_part_needs_a_name_the_next_backup_removes_an_abandoned_one(old, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "gsv-abcd1234.part").write_text("keys")
    with parts.becoming(tmp_path / "slower") as under_way:
        under_way.write(b"x")
        under_way.flush()
        saving.save(old, tmp_path / "quicker", replace=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old", "quicker", "slower"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_backup_leaves_nothing(old, tmp_path, number):
    with (old.directory / "slow").open("wb") as sparse:
        sparse.truncate(2**31)
    gsv = Installation(old.directory)
    with subprocess.Popen([gsv.command, "backup", tmp_path], env=gsv.env, start_new_session=True) as command:
        eventually(lambda: is_reading(command, "slow"))
        (os.kill if number == signal.SIGTERM else os.killpg)(command.pid, number)  # a terminal tells the whole group
    assert command.returncode != 0
    eventually(lambda: list(tmp_path.iterdir()) == [old.directory])


def test_a_remote_kernel_is_not_mistaken_for_this_one(kernel, old, tmp_path):
    refusal = Installation(old.directory).run("--url", kernel.url, "backup", tmp_path / "x", status=1).stderr
    assert "on the kernel's machine" in refusal and not (tmp_path / "x").exists()
