from contextlib import closing

import pytest
from server.channels.stand_ins import Receiver
from support.model import call
from support.waiting import eventually

from gsv.protocol import channels, notices, oversight, sched
from gsv.protocol.errors import Conflict, Forbidden, Invalid, Unavailable

TOPIC = "/hard-to-guess-topic"


@pytest.fixture
def phone(me, receiver):
    me.call(channels.AddWebhook("phone", receiver.url + TOPIC, "tk_access-token"))
    return receiver


def channel(person):
    return person.call(channels.List()).channels[0]


def inbox(person):
    return person.call(notices.List()).notices


def fail_once_more(kernel, me, seconds):
    before = eventually(lambda: channel(me).retry_at)
    kernel.clock.skip(seconds=seconds)
    eventually(lambda: channel(me).retry_at not in (None, before))


def test_a_job_whose_channel_is_down_is_done_but_undelivered_and_only_delivery_is_retried(kernel, me, phone, model):
    def run():
        return me.call(sched.History(job)).runs[0]

    phone.status = 503
    model.script("the brief")
    job = me.call(sched.Add("brief", sched.Every(10**10), sched.SpawnTarget("write it"))).id
    me.call(sched.Run(job, "force"))
    eventually(lambda: run().delivery_error)
    assert (run().status, run().delivery, run().delivery_error) == ("ok", "pending", "phone: 127.0.0.1 answered 503.")
    assert "ok, undelivered" in me.sh("sched history brief") and "Not delivered yet" in me.sh("inbox read")
    kernel.restart()
    phone.status = 200
    kernel.clock.skip(seconds=5)
    assert [(got.title, got.text) for got in phone.got(1)] == [("brief", "the brief")]
    with type(me).connect(kernel.url, kernel.home.token.read_text()) as me:
        eventually(lambda: run().delivery == "delivered")
        assert len(model.requests) == len(me.call(sched.History(job)).runs) == 1
        assert "undelivered" not in me.sh("sched history brief")


def test_a_notice_arrives_as_ntfy_reads_it(me, phone):
    titles = ["plain", "Grüße 😀\r\nX-Actions: http", "=?utf-8?q?trick?="]
    for title in titles:
        me.call(notices.Notify("é" * 3000, title))
    for title, got in zip(titles, phone.got(3), strict=True):
        assert got.title == f"user: {' '.join(title.split())}" and "X-Actions" not in got.headers
        assert (got.path, got.headers["Authorization"], got.headers["Tags"]) == (
            TOPIC,
            "Bearer tk_access-token",
            "message",
        )
        assert len(got.body) <= 4096 and "`gsv inbox read " in got.text
    assert len({got.headers["Idempotency-Key"] for got in phone.taken}) == 3


def test_an_outage_keeps_the_order_holds_up_no_other_channel_and_is_told_once(kernel, me, phone):
    phone.status = 500
    with closing(Receiver()) as second:
        me.call(channels.AddWebhook("second", second.url))
        for text in ("one", "two"):
            me.call(notices.Notify(text))
        for _ in range(7):
            fail_once_more(kernel, me, 900)
        assert [got.title for got in second.got(3)] == ["From user", "From user", "A message did not reach phone"]
    assert phone.tries == 8 and channel(me).waiting == 2
    phone.status = 200
    me.call(channels.Retry("phone"))
    assert [got.text for got in phone.got(2)] == ["one", "two"]
    eventually(lambda: channel(me).error is None and {notice.delivery for notice in inbox(me)} == {"delivered"})


def test_the_receivers_own_pause_is_kept(kernel, me, phone):
    phone.status, phone.headers = 429, {"Retry-After": "3600"}
    me.call(notices.Notify("one"))
    assert eventually(lambda: channel(me).retry_at) - kernel.clock.now_ms() > 3_590_000


@pytest.mark.parametrize("status", [302, 403, 503])
def test_what_is_given_up_stays_visible_and_can_be_sent_again(kernel, me, phone, status):
    phone.status, phone.headers = status, {"Location": "/elsewhere"}
    me.call(notices.Notify("one"))
    if status == 503:
        fail_once_more(kernel, me, 3 * 86_400 + 1)
    eventually(lambda: channel(me).given_up == 1)
    assert inbox(me)[0].delivery == "failed" and "did not reach phone" in inbox(me)[1].title
    seen = f"{channel(me)} {inbox(me)} {me.call(oversight.GetAudit())}"
    assert TOPIC not in seen and "tk_access" not in seen
    phone.status = 200
    me.call(channels.Retry("phone"))
    assert [got.text for got in phone.got(1)] == ["one"]


def test_an_approval_that_was_answered_meanwhile_is_not_sent(me, phone, model):
    phone.status = 503
    me.put("/home/agent/a.txt", "a")
    model.script(call("Delete", path="a.txt"))
    waiting = me.run()
    eventually(lambda: channel(me).retry_at)
    me.answer(waiting)
    phone.status = 200
    me.call(notices.Notify("later"))
    me.call(channels.Retry("phone"))
    assert [got.text for got in phone.got(1)] == ["later"]


def test_only_an_administrators_webhook_may_be_private(me, other, receiver):
    wanted = channels.AddWebhook("phone", receiver.url)
    with pytest.raises(Forbidden, match="allow_private"):
        other.call(wanted)
    me.set("config/net/allow_private", "127.0.0.1")
    other.call(wanted)
    other.call(channels.Probe("phone"))
    me.call(notices.Notify("not for the other person"))
    me.set("config/net/allow_private", "")
    other.call(notices.Notify("too late"))
    assert "private address" in eventually(lambda: channel(other).error)
    assert [got.title for got in receiver.taken] == ["A test from gsv"]


def test_bad_settings_are_explained_and_removal_drops_what_waits(me, phone):
    phone.status = 503
    for args, kind, words in (
        (channels.AddWebhook("phone", phone.url), Conflict, "another name"),
        (channels.AddWebhook("new", "my-topic"), Invalid, "https://HOST/PATH"),
        (channels.AddWebhook("new", phone.url, "a\nb: c"), Invalid, "one line"),
        (channels.Probe("phone"), Unavailable, "answered 503"),
    ):
        with pytest.raises(kind, match=words):
            me.call(args)
    me.call(notices.Notify("one"))
    eventually(lambda: channel(me).retry_at)
    assert me.sh("channel remove phone").strip() == "removed=phone"
    assert inbox(me)[0].delivery is None


def test_a_webhook_is_added_and_tried_from_the_command_line(installation, receiver):
    installation.run("channel", "add", "Phone", receiver.url + TOPIC, "--bearer", stdin="tk_access-token\n")
    assert installation.run("channel", "test", "phone").stdout == "delivered=phone\n"
    assert (receiver.taken[0].path, receiver.taken[0].headers["Authorization"]) == (TOPIC, "Bearer tk_access-token")
    listed = installation.run("channel").stdout
    assert f"phone\twebhook\t{receiver.url}\t0" in listed and TOPIC not in listed
