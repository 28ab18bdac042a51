import os
from pathlib import Path

import pytest
from support.model import Pause, call, shell
from support.person import AGENT_HOME
from support.waiting import eventually

from bench.limits.wire import request
from gsv.kernel import store
from gsv.protocol import accounts, conversations, fs, hooks, notices, oversight, packages, proc, repos, sched
from gsv.protocol.errors import Forbidden, LimitReached, NotFound
from gsv.protocol.shell import Exec
from gsv.protocol.storage import DropStorage, GetStorage

KIB = 1024
QUOTA = "users/1000/storage/quota"
RECOUNT = next(Path(store.__file__).parent.glob("schema/*_storage.sql")).read_text().partition("INSERT INTO storage")[2]


@pytest.fixture
def is_exact(kernel):
    """The running counts against the migration's count of everything, for the accounts that exist."""

    def check():
        living = {uid for (uid,) in kernel.rows("SELECT uid FROM accounts")}
        counted, found = (
            {
                (uid, kind): size
                for uid, kind, _, size in kernel.rows(sql)
                if size and (uid in living or kind == "files")
            }
            for sql in ("SELECT * FROM storage", RECOUNT.strip().rstrip(";"))
        )
        assert counted == found

    return check


def leave(me, room):
    me.set(QUOTA, f"{me.call(GetStorage()).used_bytes + room}b")


@pytest.mark.usefixtures("emulated_shell")
def test_the_counts_follow_everything_that_stores_moves_or_deletes(me, other, root, model, is_exact):
    me.put("a/b", "é" * 5000)
    me.sh("cp -r a c; mv a d; ln -s d e; echo more >> d/b; cp -r c knowledge; rm -r c; chown agent d/b")
    me.call(repos.Create("d"))
    for script in ("true", "echo x > d/x", "rm d/x"):
        me.sh(script)
        me.call(repos.Commit("d", "a commit"))
    me.call(packages.Add(example="morning-brief"))
    me.call(packages.Approve("morning-brief"))
    is_exact()

    me.call(accounts.CreateAccount("helper", "agent"))
    pid = me.spawn(run_as="helper", assignment=proc.Assignment([proc.ContextFile("task.md", "ü" * 1000)]))
    model.script(shell("seq 1000 > f; cp f /tmp/g"), shell("seq 9 > f"), "done", pause := Pause())
    me.run("go ✓", pid)
    me.call(proc.Send("held", pid))
    pause.reached()
    queued = [me.call(proc.Send("waits", pid)) for _ in range(3)]
    is_exact()
    me.call(proc.Abort(pid, queued[0].run_id))
    me.call(proc.Reset(pid))
    pause.release()
    me.call(oversight.Undo(pid))
    other.put("theirs", "x" * 999)
    other.chat("hello")
    is_exact()

    me.call(proc.Kill(pid))
    me.call(accounts.RemoveAccount("helper"))
    root.call(accounts.RemoveAccount("other"))
    me.call(repos.Remove("d"))
    me.call(packages.Remove("morning-brief"))
    for what in ("versions", "archives"):
        stored = me.call(DropStorage(what))
    is_exact()
    assert (stored.versions_bytes, stored.repos_bytes, stored.limit_bytes) == (0, 0, 20 * 2**30)
    assert stored.history_bytes < 2 * KIB


def test_each_way_to_add_is_refused_whole_and_nobody_else_is_affected(me, other, kernel, is_exact):
    me.put("repo/noise", os.urandom(200 * KIB))
    me.call(repos.Create("repo"))
    me.call(accounts.CreateAccount("third", "human"))
    me.call(fs.Share("repo", "other"))
    leave(me, 100 * KIB)
    before, large = me.call(GetStorage()), "x" * 200 * KIB
    for refused in (
        fs.Write("new", large),
        fs.Write(f"{AGENT_HOME}/new", large),
        fs.Put([fs.Upload("small", data=b"x"), fs.Upload("large", data=os.urandom(3 * 2**20))]),
        fs.Put([fs.Upload(f"empty/{n}") for n in range(200)]),
        repos.Commit("repo", "a commit"),
        proc.Send(large),
        proc.Spawn(assignment=proc.Assignment([proc.ContextFile("task.md", large)])),
    ):
        with pytest.raises(LimitReached, match=f"Storage is full.*gsv storage.*{QUOTA}"):
            me.call(refused)
    with pytest.raises(LimitReached):
        other.put("/home/user/repo/gift", large)
    assert "Storage is full" in me.call(Exec("touch small; cp repo/noise copy")).error
    assert me.call(GetStorage()) == before
    assert kernel.rows("SELECT COUNT(*) FROM chunks") == [(0,)]
    other.put("own", large)
    is_exact()


def test_deleting_moving_shrinking_and_undoing_work_however_full_it_is(me, model):
    me.put("a/b", "x" * 50 * KIB)
    me.put(f"{AGENT_HOME}/kept", "x" * 50 * KIB)
    model.script(call("Write", path="kept", content="short"), "done", shell("rm kept"))
    me.chat("shorten it")
    asking = me.run("delete it", pid := me.spawn())
    me.set(QUOTA, "1K")
    assert me.answer(asking).run.status == "ok"
    me.call(oversight.Undo(pid))
    me.call(oversight.Undo())
    assert me.cat(f"{AGENT_HOME}/kept") == "x" * 50 * KIB
    me.sh(f"mv a c; mv c {AGENT_HOME}; echo less > {AGENT_HOME}/c/b; rm -r {AGENT_HOME}/c")
    me.call(proc.Kill(pid))
    assert me.call(conversations.Archives()).archives
    used = me.call(GetStorage()).used_bytes
    assert me.call(DropStorage("archives")).used_bytes < used
    with pytest.raises(NotFound):
        me.call(conversations.Archives(pid))


def test_an_agent_that_rewrites_one_file_is_stopped_by_its_old_versions_and_its_person_is_told(me, model):
    me.put(f"{AGENT_HOME}/f", "0" * 100_000)
    leave(me, 450_000)
    for digit in "123":
        model.script(shell(f"(seq 19000; echo {digit}) > f"), "done")
        me.chat("rewrite it")
    assert ["Storage is full" in result for result in me.results()] == [False, False, True]
    model.script(call("Write", path="g", content="x" * 50_000), "done")
    me.chat("write another")
    assert "Storage is full" in me.call(notices.List()).notices[0].text
    assert me.call(DropStorage("versions")).versions_bytes == 0
    model.script(shell("(seq 19000; echo 4) > f"), "done")
    me.chat("again")
    assert me.cat(f"{AGENT_HOME}/f").endswith("\n4\n")


def test_full_storage_stops_schedules_and_hooks_before_the_model_is_asked(me, model, kernel):
    made = me.call(hooks.Add("mail"))
    job = me.call(sched.Add("job", sched.Every(3_600_000), sched.SpawnTarget("go"))).id
    leave(me, -1)
    me.call(sched.Run(job, "force"))
    assert "Storage is full" in eventually(lambda: me.call(sched.History(job)).runs[0].error)
    with request(kernel.url, "POST", f"{made.hook.path}?token={made.token}", "news") as answer:
        assert (answer.status, b"owner is full" in answer.read()) == (429, True)
    assert not model.requests


def test_a_person_may_lower_their_quota_and_only_an_administrator_raise_it(me, other):
    me.set("config/storage/quota", "1.5 GB")
    other.set("users/1002/storage/quota", "200M")
    assert me.call(GetStorage(1002)).limit_bytes == 200 * 2**20
    with pytest.raises(Forbidden, match="only an administrator can raise"):
        other.set("users/1002/storage/quota", "off")
    me.set("users/1002/storage/quota", "off")
    assert other.call(GetStorage()).limit_bytes is None
    assert me.sh("storage").endswith(" of 1.5 GiB\n")
