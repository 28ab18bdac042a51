import pytest
from server.console.visitor import Visitor, signed_in
from support.devices import is_online, thread_device
from support.model import Pause, shell
from support.person import Person
from support.waiting import eventually

from gsv.client.errors import ConnectionLost
from gsv.protocol import accounts, hooks, notices, proc, sched
from gsv.protocol.accounts import CreateToken, DisableAccount, EnableAccount
from gsv.protocol.errors import Forbidden, Invalid, Unavailable

PASSWORD = "correct horse"


def fire(kernel, hook):
    return Visitor(kernel.url).request("POST", hook.hook.path, "event", {"Authorization": f"Bearer {hook.token}"})


def test_every_way_in_is_shut_and_opens_again(me, other, kernel):
    other.call(accounts.SetPassword(PASSWORD))
    other.put("~/diary", "kept")
    ways = [{"username": "other", "password": PASSWORD}]
    ways += [{"token": other.call(CreateToken(uid=uid)).token} for uid in (1002, 1003)]
    clients = [Person.connect(kernel.url, **way) for way in ways]
    browser, hook = signed_in(other), other.call(hooks.Add("builds"))
    code, device = me.call(accounts.ResetPassword("other")).code, other.call(CreateToken("node")).token

    assert me.call(DisableAccount("other")).disabled
    for client in clients:
        with client, pytest.raises(ConnectionLost):
            client.next_signal(10)
    for way in [*ways, {"invite": code, "password": "another password"}]:
        with pytest.raises(Forbidden, match="gsv account enable other"):
            Person.connect(kernel.url, **way)
    with pytest.raises(Unavailable, match="disabled"):  # which a device waits out
        Person.connect(kernel.url, device)
    assert (browser.get("/settings/tokens").status, fire(kernel, hook).status) == (403, 403)

    me.call(EnableAccount("other"))
    for way in ways:
        with Person.connect(kernel.url, **way) as client:
            assert client.cat("/home/other/diary") == "kept"
    assert (browser.get("/settings/tokens").status, fire(kernel, hook).status) == (200, 202)


def test_running_work_stops_and_nothing_starts_until_they_are_enabled(me, other, root, kernel, model):
    model.script(shell("proc spawn --prompt dig"), Pause(), Pause())
    pid, secret = other.spawn(), other.call(CreateToken()).token
    other.call(proc.Send("begin", pid))
    eventually(lambda: len(model.requests) == 3)
    other.call(proc.Send("unread", pid))
    me.call(DisableAccount("other"))
    assert kernel.rows("SELECT 1 FROM runs WHERE finished_at IS NULL") == kernel.rows("SELECT 1 FROM slots") == []
    root.call(proc.Send("from root", pid))
    assert me.chat("hello") == "done" and len(model.requests) == 4
    me.call(EnableAccount("other"))
    with Person.connect(kernel.url, secret) as back:
        back.settle(pid)
        assert [message.content for message in back.history(pid, "user")] == ["begin", "unread", "from root"]


def test_schedules_rest_and_go_on_without_what_they_missed(me, other, kernel, model):
    model.script(held := Pause())
    hourly = other.call(sched.Add("hourly", sched.Every(3_600_000), sched.SpawnTarget("work")))
    once = other.call(sched.Add("once", sched.After(7_200_000), sched.ReminderTarget("tea")))
    later = other.call(sched.Add("later", sched.After(3 * 86_400_000), sched.ReminderTarget("cake")))
    secret = other.call(CreateToken()).token
    kernel.clock.skip(seconds=3601)
    held.reached()
    me.call(DisableAccount("other"))
    kernel.clock.skip(days=2)
    eventually(lambda: len(kernel.rows("SELECT 1 FROM timers WHERE kind = 'schedule'")) == 1)
    me.call(EnableAccount("other"))
    with Person.connect(kernel.url, secret) as back:

        def statuses(schedule):
            return [run.status for run in back.call(sched.History(schedule.id)).runs]

        assert (statuses(hourly), statuses(once), len(model.requests)) == (["missed", "error"], ["missed"], 1)
        (told,) = (it.text for it in back.call(notices.List()).notices if it.title == "Schedules were missed")
        assert "hourly" in told and "once" in told and "later" not in told
        kernel.clock.skip(days=1)
        eventually(lambda: statuses(hourly)[0] == "ok" and statuses(later) == ["ok"])


def test_a_device_goes_offline_and_comes_back_by_itself(me, other, root, tmp_path, caplog):
    with thread_device(other, "pi", tmp_path / "work"):
        me.call(DisableAccount("other"))
        eventually(lambda: "owner is disabled" in caplog.text)
        assert not is_online(root, "pi")
        me.call(EnableAccount("other"))
        eventually(lambda: is_online(root, "pi"))


def test_only_a_member_can_be_disabled(me):
    for name, error in (("root", Forbidden), ("user", Forbidden), ("agent", Invalid)):
        with pytest.raises(error):
            me.call(DisableAccount(name))


def test_the_people_page_disables_marks_and_enables(me, other):
    browser = signed_in(me)
    browser.do("/settings/people/other/disable")
    assert "other disabled" in browser.text("/settings/people").lower()
    browser.do("/settings/people/other/enable")
    assert "disabled" not in browser.text("/settings/people").lower()
