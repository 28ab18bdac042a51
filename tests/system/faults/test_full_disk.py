import os
import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

import psutil
import pytest
from support.model import Pause, call, say, shell
from support.person import AGENT_HOME

from gsv.base.tools.hashing import CHUNK_BYTES
from gsv.protocol import fs, oversight, proc, sched
from gsv.protocol.errors import Unavailable
from gsv.protocol.shell import Exec

pytestmark = pytest.mark.only_sqlite

MIB = 2**20


@contextmanager
def nothing_can_be_written(installation):
    daemon = psutil.Process(installation.home.running_kernel().pid)
    before = daemon.rlimit(resource.RLIMIT_FSIZE)
    daemon.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    daemon.rlimit(resource.RLIMIT_FSIZE, before)


def hear_that_it_waits(me):
    notice = next(signal for signal in me.signals() if signal.signal == "proc.run.notice")
    assert "The run waits" in notice.text and "free some space" in notice.text


def test_work_is_refused_and_reads_go_on_and_a_paid_reply_is_kept_until_there_is_room(installation, model):
    me, log = installation.person, f"{AGENT_HOME}/log"
    me.put("note", "kept")
    job = me.call(sched.Add("soon", sched.After(10**9), sched.ReminderTarget("tea"))).id
    model.script(pause := Pause(call("Write", path=log, content="once\n", append=True)))
    me.call(proc.Send("go"))
    pause.reached()
    with nothing_can_be_written(installation):
        pause.release()
        hear_that_it_waits(me)
        assert "free some space" in installation.run("chat", "refused", status=1).stderr
        for refused in (fs.Write("new", "x"), sched.Run(job, "force")):
            with pytest.raises(Unavailable, match="Nothing was stored"):
                me.call(refused)
        assert (me.cat("note"), me.cat("new"), me.cat(log)) == ("kept", None, None)
        assert me.call(fs.Search("kept")).matches and me.call(proc.List()).total == 1
        assert [message.content for message in me.history()] == ["go"]
    assert me.settle().run.text == "done"
    assert (me.cat(log), len(model.requests), me.call(oversight.GetUsage()).days[0].calls) == ("once\n", 2, 2)
    assert [message.content for message in me.history(role="user")] == ["go"]
    with closing(sqlite3.connect(installation.home.database)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_stopped_database_on_a_full_disk_is_not_called_damaged(kernel):
    kernel.stop()
    script = (
        "import resource, sys, pathlib; from gsv.kernel.store import health, upgrade\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))\n"
        "for read in (health.examine, upgrade.format_of):\n"
        "    try: read(pathlib.Path(sys.argv[1]))\n"
        "    except Exception as error: print(error)"
    )
    said = subprocess.check_output([sys.executable, "-c", script, kernel.home.database], text=True)
    assert said.count("its disk is full") == 2


@pytest.fixture
def small_disk(me, kernel, monkeypatch):
    """To the kernel, its disk has room for about 2 MiB more than it keeps spare."""
    capacity = kernel.home.database.stat().st_size + 130 * MIB
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: SimpleNamespace(total=2**40, free=capacity - path.stat().st_size)
    )
    monkeypatch.setattr("gsv.kernel.store.room._MEASURE_EVERY_SECONDS", 0)
    monkeypatch.setattr("gsv.kernel.store.room.RETRY_SECONDS", 0.001)
    kernel.restart()
    me.reconnect()


def fill(me, size=100_000):
    with pytest.raises(Unavailable, match=r"disk is full.*gsv fs purge PATH"):
        for number in range(1000):
            me.put(f"large/{size}-{number}", os.urandom(size))


@pytest.mark.parametrize(
    "reply",
    [say("word " * 30_000), call("Write", path="f", content="word " * 30_000), shell("seq 40000 > f")],
    ids=["an answer", "a call", "a result"],
)
def test_a_person_makes_room_by_deleting_and_the_run_goes_on(small_disk, me, model, reply):
    model.script(pause := Pause(reply))
    me.call(proc.Send("go"))
    pause.reached()
    fill(me)
    pause.release()
    hear_that_it_waits(me)
    me.call(fs.Purge("large"))
    assert me.settle().run.status == "ok"
    assert len(model.requests) == 1 + len(me.results()) and "Error" not in str(me.results())


def fill_to_the_brim(me):
    for size in (100_000, 3000, 1):
        fill(me, size)


@pytest.mark.parametrize("path", ["large", "large/100000-0", "knowledge/chunked", "deleted"])
def test_purging_works_when_not_even_a_small_file_fits(request, me, path):
    me.put("knowledge/chunked", os.urandom(CHUNK_BYTES + 1))
    me.put("deleted", os.urandom(100_000))
    me.call(fs.Delete("deleted"))
    request.getfixturevalue("small_disk")
    fill_to_the_brim(me)
    me.call(fs.Purge(path))
    assert me.call(Exec(f"test -e {path}")).exit_code == 1 and not me.call(fs.Versions(path)).versions
    me.put("small", os.urandom(50_000))


def test_a_plain_deletion_whose_versions_do_not_fit_deletes_nothing(small_disk, me):
    fill_to_the_brim(me)
    before = me.call(fs.List("large")).entries
    with pytest.raises(Unavailable, match="gsv fs purge PATH"):
        me.call(Exec("rm -r large"))
    assert me.call(fs.List("large")).entries == before


def test_a_run_that_waits_for_room_can_be_aborted_and_the_kernel_restarted(small_disk, me, kernel, model):
    fill(me)
    model.script("word " * 30_000)
    me.call(proc.Send("go"))
    hear_that_it_waits(me)
    me.call(proc.Abort())
    kernel.restart()
    me.reconnect()
    me.call(fs.Purge("large"))
    assert me.settle().run.status == "aborted" and me.chat("again") == "done"
    assert len(model.requests) == 2
