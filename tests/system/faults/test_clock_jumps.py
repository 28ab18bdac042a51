from contextlib import closing

import pytest
from server.channels.stand_ins import Receiver
from server.console.visitor import Visitor
from support.model import Pause, say, shell, tokens
from support.person import Person
from support.rows import opened
from support.waiting import eventually

from gsv.kernel import notices as notice_rules
from gsv.protocol import accounts, channels, hooks, notices, oversight, proc, sched
from gsv.protocol.errors import LimitReached, Unauthenticated

DAY = 86_400_000
AGED = ("audit", "file_changes", "spending", "usage", "runs")


@pytest.fixture(autouse=True)
def prices_stay_fresh(monkeypatch):
    """Each new day would look the price up again, which takes a subprocess."""
    monkeypatch.setattr("gsv.kernel.budget.prices.PriceBook._is_fresh", lambda *_: True)


def runs(me, job):
    return [run.status for run in me.call(sched.History(job)).runs]


def next_at(me, job):
    return me.call(sched.List(id=job)).schedules[0].next_at


def go_back(kernel, me, days):
    """As when a machine that started with a wrong clock is started again with the right one."""
    kernel.stop()
    kernel.clock.skip(days=-days)
    kernel.start()
    me.reconnect()
    kernel.clock.skip(seconds=61)


@pytest.mark.parametrize("daily", [sched.Cron("0 9 * * *", "UTC"), sched.Every(DAY)])
def test_a_schedule_fires_once_for_a_jump_ahead_and_goes_on_when_the_clock_is_put_right(me, kernel, daily):
    job = me.call(sched.Add("daily", daily, sched.ReminderTarget("stand up"))).id
    kernel.clock.skip(days=3650)
    eventually(lambda: runs(me, job) == ["ok"])
    go_back(kernel, me, 3650)
    eventually(lambda: next_at(me, job) <= kernel.clock.now_ms() + DAY)
    assert runs(me, job) == ["ok"]
    kernel.clock.skip(days=1)
    eventually(lambda: runs(me, job) == ["ok", "ok"])


@pytest.mark.parametrize("on_missed", ["run", "skip"])
def test_a_reminder_that_fired_under_a_wrong_clock_is_due_again(me, kernel, monkeypatch, on_missed):
    monkeypatch.setattr("gsv.services.schedules.clock_steps._LOOK_EVERY_SECONDS", 0.01)
    go_back(kernel, me, 0)
    dentist = sched.ReminderTarget("dentist")
    job = me.call(sched.Add("dentist", sched.After(30 * DAY), dentist, on_missed=on_missed)).id
    off = me.call(sched.Add("off", sched.After(30 * DAY), dentist, enabled=False)).id
    due_at = next_at(me, job)
    kernel.clock.skip(days=365)
    me.call(sched.Run(off, "force"))
    eventually(lambda: runs(me, job))
    kernel.clock.skip(days=-365)
    eventually(lambda: next_at(me, job) == due_at)
    assert "dentist is due again" in [notice.title for notice in me.call(notices.List()).notices]
    kernel.clock.skip(seconds=(due_at - kernel.clock.now_ms()) / 1000 + 1)
    me.call(sched.Add("wakes the timers", sched.After(1), dentist))  # a scripted sleep misses a step back
    eventually(lambda: len(runs(me, job)) == 2)
    assert (runs(me, job)[0], next_at(me, job), runs(me, off)) == ("ok", None, ["ok"])


def test_a_delivery_that_was_put_off_under_a_wrong_clock_goes_on(me, kernel):
    with closing(Receiver()) as phone:
        me.call(channels.AddWebhook("phone", phone.url))
        phone.status = 503
        kernel.clock.skip(days=3650)
        me.call(notices.Notify("hello"))
        eventually(lambda: me.call(channels.List()).channels[0].retry_at)
        phone.status = 200
        go_back(kernel, me, 3650)
        assert [got.text for got in phone.got(1)] == ["hello"]


def hours_pass(kernel, hours):
    """Each with a whole round of the upkeep, but for the last, which has only begun."""

    def rounds():
        with opened(kernel) as tx:
            return tx.value("SELECT COALESCE(MAX(position), 0) FROM clock_readings")

    until = rounds() + hours
    while (done := rounds()) < until:
        eventually(lambda: rounds() > done or kernel.clock.skip(seconds=1800))


def aged_rows(kernel):
    with opened(kernel) as tx:
        return {table: tx.value(f"SELECT COUNT(*) FROM {table}") for table in AGED}


@pytest.mark.parametrize("hours_before", [0, 14], ids=["new", "in use"])
def test_hours_with_a_clock_far_ahead_delete_nothing(me, kernel, model, hours_before):
    model.script(shell("echo note > a"), "done")
    me.run()
    hours_pass(kernel, hours_before)
    before = aged_rows(kernel)
    kernel.clock.skip(days=3650)
    hours_pass(kernel, 8)
    go_back(kernel, me, 3650)
    hours_pass(kernel, 2)
    assert all(before.values()) and aged_rows(kernel) == before


def test_a_jump_that_lasts_is_believed_though_the_kernel_never_runs_for_an_hour(me, kernel, model):
    model.script(shell("echo note > a"), "done")
    me.run()
    kernel.clock.skip(days=500)
    for _ in range(13):
        kernel.stop()
        kernel.clock.skip(days=1)
        kernel.start()
        hours_pass(kernel, 1)
    eventually(lambda: not any(aged_rows(kernel).values()))


def test_an_audit_entry_from_the_future_does_not_keep_later_ones(me, kernel):
    kernel.clock.skip(days=3650)
    me.set("config/ai/max_tokens", 1)
    go_back(kernel, me, 3650)
    me.set("config/ai/max_tools", 1)
    kernel.clock.skip(days=181)
    hours_pass(kernel, 15)
    assert [entry.subject for entry in me.call(oversight.GetAudit()).entries] == ["config/ai/max_tokens"]


def test_an_expired_token_stays_expired(me, kernel):
    made = me.call(accounts.CreateToken(expires_at=kernel.clock.now_ms() + 60_000))
    kernel.clock.skip(days=1)
    witness = me.call(sched.Add("later", sched.After(1), sched.ReminderTarget("x"))).id  # timers fire in order
    eventually(lambda: runs(me, witness))
    kernel.clock.skip(days=-1)
    with pytest.raises(Unauthenticated, match="expired"):
        Person.connect(kernel.url, made.token)


def test_a_days_spending_is_still_there_after_a_visit_to_another_day(me, kernel, model):
    kernel.clock.freeze(kernel.clock.now_ms())
    me.set("config/ai/budget/daily_tokens", 10_000)
    model.otherwise = say("done", usage=tokens(9900))
    reasons = []
    for days in (0, 0, 1, 0, -1):
        kernel.clock.skip(days=days)
        reasons.append(me.run().run.status)
    assert reasons == ["ok", "error", "ok", "error", "error"]


@pytest.mark.parametrize("days", [400, -400])
def test_a_jump_neither_cuts_a_model_call_short_nor_lifts_its_timeout(me, kernel, model, days):
    model.script(first := Pause("in time"), second := Pause())
    me.call(proc.Send("go"))
    first.reached()
    kernel.clock.skip(days=days)
    first.release()
    assert me.settle().run.text == "in time"
    me.set("config/ai/generation/timeout_ms", 300)
    me.call(proc.Send("again"))
    second.reached()
    kernel.clock.skip(days=days)
    assert "timed out" in me.settle().run.error


def test_a_step_back_does_not_prolong_a_rate_limit(me, other, kernel, model, monkeypatch):
    monkeypatch.setattr(notice_rules, "_NOTIFIES_AN_HOUR", 1)
    other.call(accounts.SetPassword("the right password"))
    hook = me.call(hooks.Add("door", per_hour=1, quiet=True))

    def knock():
        return Visitor(kernel.url).request("POST", f"{hook.hook.path}?token={hook.token}", "").status

    def notify():
        me.settle()
        model.script(shell("notify hello"))
        me.chat("go")
        return me.results()[-1]

    def log_in(password):
        Person.connect(kernel.url, username="other", password=password).close()

    for _ in range(5):
        with pytest.raises(Unauthenticated):
            log_in("a wrong guess")
    with pytest.raises(LimitReached):
        log_in("the right password")
    assert [knock(), knock()] == [202, 429]
    assert ["an hour" in notify() for _ in range(2)] == [False, True]
    kernel.clock.skip(days=-1)
    log_in("the right password")
    assert [knock(), knock()] == [202, 429]
    assert ["an hour" in notify() for _ in range(2)] == [False, True]
