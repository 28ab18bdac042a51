import gc
from collections import Counter

from gsv.protocol import proc, sched
from gsv.services.schedules import launch, records


def live_objects():
    gc.collect()
    kinds = (type(each) for each in gc.get_objects())
    return Counter(kind for kind in kinds if str(kind.__module__).startswith(("gsv.", "_asyncio", "asyncio.")))


def test_scheduled_agent_runs_leave_nothing_in_memory_and_only_the_newest_in_the_database(me, jobs, monkeypatch):
    def run(count):
        for _ in range(count):
            assert me.settle(jobs.force(job).run.pid).run.text == "done"
        while me.next_signal(0):
            pass
        return live_objects()

    monkeypatch.setattr(records, "KEPT_RUNS", launch.KEPT_PROCESSES)
    job = jobs.add(quiet=True)
    early, late = run(launch.KEPT_PROCESSES + 2), run(30)
    assert {kind: more for kind, more in (late - early).items() if more >= 15} == {}
    assert me.call(proc.List()).total <= launch.KEPT_PROCESSES + 2
    assert len(me.call(sched.History(job, 1000)).runs) <= launch.KEPT_PROCESSES + 2
