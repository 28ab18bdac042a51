"""A year on a simulated clock, against runs worked out from the calendar alone."""

import random
from bisect import bisect_right
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from support.kernels import ThreadKernel
from support.person import Person
from support.waiting import eventually

from gsv.protocol import sched

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
START = 1_798_761_600_000  # 2027-01-01T00:00Z
END = START + 365 * DAY
CRONS = [
    ("0 9 * * MON-FRI", "Europe/Berlin", time(9), lambda day: day.weekday() < 5),
    ("30 1 * * SUN", "America/New_York", time(1, 30), lambda day: day.weekday() == 6),  # twice on one of them
    ("15 8 * * SUN", "Australia/Lord_Howe", time(8, 15), lambda day: day.weekday() == 6),  # shifts by half an hour
    ("45 23 1 * *", "Asia/Kathmandu", time(23, 45), lambda day: day.day == 1),
]


def calendar_times(zone, at, applies):
    days = (date(2026, 12, 31) + timedelta(n) for n in range(368))
    moments = (round(datetime.combine(day, at, ZoneInfo(zone)).timestamp() * 1000) for day in days if applies(day))
    return [each for each in moments if START < each <= END]


def expected_runs(due, outages, on_missed):
    runs, seen = [], set()
    for at in due:
        outage = next((each for each in outages if each[0] < at <= each[1]), None)
        if outage is None:
            runs.append((at, "ok"))
        elif outage not in seen:
            seen.add(outage)
            runs.append((at, "missed" if on_missed == "skip" and outage[1] - at > MINUTE else "ok"))
    return runs


def test_a_year_with_random_downtime_gives_exactly_the_expected_runs(tmp_path, empty_database_url, monkeypatch):
    monkeypatch.setattr("gsv.services.schedules.records.KEPT_RUNS", 1000)
    chance = random.Random(2027)
    starts = sorted(chance.sample(range(START, END - 20 * DAY, 20 * DAY), 12))
    outages = [
        (at + (begin := chance.randrange(DAY)), at + begin + chance.choice([MINUTE, HOUR, 9 * DAY]) * 2)
        for at in starts
    ]
    kernel = ThreadKernel(tmp_path / "gsv", empty_database_url)
    kernel.clock.freeze(START)
    kernel.start()
    plans = [(sched.Cron(expr, zone), calendar_times(zone, at, applies)) for expr, zone, at, applies in CRONS]
    plans.append((sched.Every(71 * HOUR), list(range(START + 71 * HOUR, END + 1, 71 * HOUR))))

    def connect():
        return Person.connect(kernel.url, kernel.home.token.read_text())

    def catch_up(me):
        eventually(lambda: all(it.next_at > kernel.clock.now_ms() for it in me.call(sched.List()).schedules))

    me, expected = connect(), {}
    for expression, due in plans:
        for on_missed in ("run", "skip"):
            added = me.call(sched.Add("job", expression, sched.ReminderTarget("ping"), on_missed=on_missed))
            expected[added.id] = expected_runs(due, outages, on_missed)
    edges = [edge for outage in outages for edge in outage]
    while_up = {at for _, due in plans for at in due if bisect_right(edges, at - 1) % 2 == 0}
    for at in sorted({*while_up, *edges}):
        kernel.clock.freeze(at)
        if at in edges and edges.index(at) % 2:
            kernel.start()
            me = connect()
        catch_up(me)
        if at in edges and not edges.index(at) % 2:
            me.close()
            kernel.stop()

    actual = {
        each: [(run.scheduled_at, run.status) for run in me.call(sched.History(each, 1000)).runs[::-1]]
        for each in expected
    }
    me.close()
    kernel.stop()
    assert actual == expected
    assert {status for runs in actual.values() for _, status in runs} == {"ok", "missed"}
