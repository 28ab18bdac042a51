import pytest
from support.model import Pause, say, shell, tokens
from support.waiting import eventually

from gsv.protocol import sched


@pytest.fixture(autouse=True)
def small_budget(me, kernel):
    kernel.clock.freeze(kernel.clock.now_ms())
    me.set("config/ai/budget/daily_tokens", 100_000)


@pytest.mark.parametrize("each", [20_000, 19_990], ids=["spent", "no room"])
def test_a_runaway_schedule_is_paused_and_leaves_a_share_for_chat(me, jobs, model, each):
    model.script(say("brief", usage=tokens(10, 0)))
    jobs.run_once(modest := jobs.add(name="modest", quiet=True))
    model.otherwise = say("done", usage=tokens(each, 0))
    runaway = jobs.add(name="runaway", quiet=True)
    for _ in range(5):
        if jobs.info(runaway).enabled:
            jobs.run_once(runaway)
    assert len(model.requests) == 5 and "daily budget" in jobs.info(runaway).paused
    assert "runaway is paused" in [notice.title for notice in jobs.notices()]
    assert jobs.info(modest).enabled and me.chat("hello") == "done"


def test_a_schedule_is_not_paused_for_what_the_person_spent(me, jobs, model):
    model.script(say("done", usage=tokens(75_000, 0)), say("done", usage=tokens(6000, 0)))
    me.chat("go", me.spawn())
    jobs.run_once(job := jobs.add())
    assert jobs.info(job).enabled and "kept for chat" in jobs.force(job).reason


def test_work_that_a_process_began_leaves_the_share_too(me, model):
    model.script(say("done", usage=tokens(80_000, 0)))
    me.chat("go", worker := me.spawn())
    model.script(shell(f"proc send {worker} work"))
    assert me.chat("pass it on") == "done"
    assert "leaves the last 20% for chat" in me.settle(worker).run.error


def test_one_person_cannot_take_every_slot(me, other, jobs, jobs_of, model):
    me.set("config/jobs/max_running", 3)
    model.otherwise = lambda request: "done" if "quick" in request.last else slow
    slow = Pause()
    for name in "abc":
        jobs.force(jobs.add(name=name))
    model.asked(2)
    assert "kept for other people" in jobs.job("c").start_reason
    assert jobs_of(other).run_once(jobs_of(other).add("quick")).status == "ok"
    slow.release()
    eventually(lambda: me.call(sched.History("c")).runs)
