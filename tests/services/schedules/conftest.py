import pytest
from support.waiting import eventually

from gsv.protocol import notices, sched

HOUR = 3_600_000


class Jobs:
    """Shorthands for one person's schedules."""

    def __init__(self, person):
        self.person = person

    def add(self, target="do the job", when=None, name="job", **options):
        target = sched.SpawnTarget(target) if isinstance(target, str) else target
        return self.person.call(sched.Add(name, when or sched.Every(HOUR), target, **options)).id

    def info(self, schedule_id):
        return self.person.call(sched.List(id=schedule_id)).schedules[0]

    def runs(self, schedule_id):
        return self.person.call(sched.History(schedule_id, 1000)).runs

    def ended(self, schedule_id, count=1):
        """The newest run, once `count` have been recorded and none is running."""
        eventually(lambda: len(runs := self.runs(schedule_id)) >= count and all(r.status != "running" for r in runs))
        return self.runs(schedule_id)[0]

    def force(self, schedule_id):
        return self.person.call(sched.Run(schedule_id, "force"))

    def run_once(self, schedule_id):
        count = len(self.runs(schedule_id)) + 1
        self.force(schedule_id)
        return self.ended(schedule_id, count)

    def job(self, name):
        return self.person.call(sched.Jobs(name)).jobs[0]

    def notices(self):
        return self.person.call(notices.List()).notices


@pytest.fixture
def jobs(me):
    return Jobs(me)


@pytest.fixture
def jobs_of():
    return Jobs
