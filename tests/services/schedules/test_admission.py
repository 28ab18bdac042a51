import json

import pytest
from support.model import Pause, refuse, shell
from support.waiting import eventually

from gsv.base import memory
from gsv.protocol import notices, proc, sched
from gsv.protocol.sched import ReminderTarget
from gsv.services.schedules import admission

MIB = 2**20


@pytest.fixture
def free_memory(monkeypatch):
    def set_to(mebibytes):
        monkeypatch.setattr(admission, "headroom", lambda: memory.Headroom(mebibytes * MIB, 8192 * MIB, None))

    return set_to


def test_a_job_that_does_not_fit_waits_says_why_and_starts_when_it_fits(me, jobs, model, kernel, free_memory):
    free_memory(300)
    job = jobs.add(name="email-sync", memory_bytes=200 * MIB)
    assert (jobs.job(job).state, jobs.job(job).start_disposition) == ("stopped", "waiting_for_memory")
    assert "200 MiB" in jobs.force(job).reason
    model.script(shell("jobs email-sync --json"))
    me.chat("why is email-sync waiting?")
    [seen] = json.loads(me.results()[0])["jobs"]
    assert (seen["state"], seen["generation"], seen["startDisposition"]) == ("waiting", 1, "waiting_for_memory")
    kernel.clock.skip(seconds=301)
    assert eventually(jobs.notices)[0].title == "email-sync is waiting"
    free_memory(1000)
    kernel.clock.skip(seconds=1)
    assert jobs.ended(job).status == "ok"


def test_what_running_jobs_declared_counts_as_taken(jobs, model, free_memory):
    free_memory(1000)
    first, second = (jobs.add(name=name, memory_bytes=500 * MIB) for name in "ab")
    model.script(pause := Pause())
    assert (jobs.force(first).started, jobs.force(second).started) == (True, False)
    pause.release()
    assert jobs.ended(second).status == "ok"


def test_one_persons_large_declaration_leaves_another_their_share(jobs, other, jobs_of, model, free_memory):
    free_memory(1256)
    model.script(pause := Pause())
    assert jobs.force(jobs.add(memory_bytes=1000 * MIB)).started
    pause.reached()
    theirs = jobs_of(other)
    assert not jobs.force(jobs.add(name="more", memory_bytes=MIB)).started
    assert not theirs.force(theirs.add(name="over", memory_bytes=501 * MIB)).started
    assert theirs.run_once(theirs.add(memory_bytes=500 * MIB)).status == "ok"
    pause.release()


def test_a_claim_is_exclusive_within_one_persons_jobs(jobs, other, jobs_of, model):
    first, second = (jobs.add(name=name, claims=["Mailbox"]) for name in ("fetch", "send"))
    model.script(pause := Pause())
    jobs.force(first)
    pause.reached()
    jobs.force(second)
    assert (jobs.job("send").start_disposition, jobs.job("send").start_reason) == (
        "waiting_for_claim",
        "mailbox is claimed by the running job fetch",
    )
    theirs = jobs_of(other)
    assert theirs.run_once(theirs.add(claims=["mailbox"])).status == "ok"
    pause.release()
    assert jobs.ended(second).started_at >= jobs.ended(first).finished_at


def test_inspection_starts_nothing_and_reports_the_real_host(me, jobs):
    job = jobs.add(memory_bytes=2**50)
    result = me.call(sched.Jobs())
    assert 0 < result.memory.available_bytes <= result.memory.total_bytes
    assert (result.jobs[0].start_disposition, jobs.runs(job)) == ("waiting_for_memory", [])


@pytest.mark.parametrize(
    ("membership", "folder", "names"),
    [
        ("0::/a/b", "a", ("memory.max", "memory.current", "inactive_file")),
        ("5:cpu:/\n4:memory:/a", "memory/a", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)
def test_headroom_is_capped_by_the_cgroup(tmp_path, monkeypatch, membership, folder, names):
    (tmp_path / folder).mkdir(parents=True)
    for name, text in {names[0]: 100 * MIB, names[1]: 70 * MIB, "memory.stat": f"{names[2]} {10 * MIB}"}.items():
        (tmp_path / folder / name).write_text(f"{text}\n")
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    assert (memory.headroom().available_bytes, memory.headroom().cgroup_limit_bytes) == (40 * MIB, 100 * MIB)


def test_background_runs_queue_for_a_slot_but_chat_and_reminders_do_not(me, jobs, model):
    me.set("config/jobs/max_running", 1)
    model.script(pause := Pause())
    me.spawn(prompt="first")
    pause.reached()
    waiting = me.spawn(prompt="second", label="second")
    eventually(lambda: me.call(sched.Jobs("second")).jobs)
    assert (jobs.job("second").state, jobs.job("second").start_disposition) == ("waiting", "waiting_for_slot")
    assert me.chat("hello") == me.chat("hello", me.spawn()) == "done"
    assert jobs.run_once(jobs.add(ReminderTarget("x"))).status == "ok"
    assert me.call(proc.Get(waiting)).state == "queued"
    pause.release()
    assert me.settle(waiting).run.status == "ok"


def test_people_take_turns(me, other, model):
    me.set("config/jobs/max_running", 1)
    model.script(pause := Pause())
    me.spawn(prompt="blocker")
    pause.reached()
    last = [
        (person, [person.spawn(prompt=name) for _ in range(3)][-1])
        for person, name in ((me, "mine"), (other, "theirs"))
    ]
    eventually(lambda: len(other.call(sched.Jobs()).jobs) == 3)
    pause.release()
    for person, pid in last:
        person.settle(pid)
    assert [request.last for request in model.requests[1:]] == ["mine", "theirs"] * 3


def test_a_run_that_waits_for_a_person_holds_no_slot(me, model):
    me.set("config/jobs/max_running", 1)
    me.put("/home/agent/f", "x")
    model.script(shell("rm f"))
    assert me.settle(me.spawn(prompt="ask")).pending_hil
    assert me.settle(me.spawn(prompt="go")).run.status == "ok"


def test_queued_runs_keep_their_place_through_a_restart(me, model, kernel):
    me.set("config/jobs/max_running", 1)
    model.script(pause := Pause())
    pids = [me.spawn(prompt=f"task {number}") for number in range(3)]
    pause.reached()
    kernel.restart()
    me.reconnect()
    assert [me.settle(pid).run.status for pid in pids] == ["ok"] * 3
    assert [request.last for request in model.requests] == ["task 0", "task 0", "task 1", "task 2"]


def test_a_background_task_that_fails_tells_its_owner_once(me, jobs, model):
    model.otherwise = refuse(400, "no")
    pid = me.spawn(prompt="go", label="audit")
    me.run(pid=pid, background=True)
    me.run("a chat shows its own error")
    assert [notice.title for notice in jobs.notices()] == ["audit failed"]


def test_a_runaway_tells_its_owner_once(me, jobs, model):
    me.set("config/proc/max_children", 1)
    model.script(shell("for i in 1 2 3 4; do proc spawn; done"))
    me.chat("go")
    [notice] = jobs.notices()
    assert notice.kind == "limit" and "max_children" in notice.text


def test_an_agents_notice_is_durable_and_stays_unread_until_its_person_reads_it(me, jobs, model, kernel):
    model.script(shell("notify --title Oven the pie is done; inbox read"))
    me.chat("go")
    kernel.restart()
    me.reconnect()
    assert [(n.title, n.text, n.read) for n in jobs.notices()] == [("agent: Oven", "the pie is done", False)]
    assert me.call(notices.MarkRead()).unread == 0
