"""From a mail that proposes a meeting to the reply and the event, with real Dovecot and Radicale, and a real kill."""

import re
from contextlib import closing
from threading import Event

import pytest
from support.kernels import Installation
from support.mail import letter
from support.model import Pause, shell
from support.person import Person
from support.telegram import TOKEN, BotApi

from gsv.protocol import channels


@pytest.fixture
def installation(kernel, me):
    """The daemon takes over the home of the kernel in a thread, whose clock a test can set."""
    installation = Installation(kernel.home.directory, kernel.database_url)
    yield installation
    kernel.stop()
    installation.stop()


def test_one_tap_each_sends_the_reply_and_adds_the_event_once_across_a_kill(
    kernel, me, installation, model, mailbox, agenda
):
    pause, linked = Pause(), Event()
    me.set("users/1000/ai/timezone", "UTC")
    mailbox.add_to(me)
    agenda.add_to(me)
    agenda.put("busy", "SUMMARY:Busy DTSTART:20370302T090000Z DURATION:PT5H")

    def reply(request):
        if not request.results:
            return shell("calendar free 2037-03-02 --duration 1h")
        slot = re.search(r"2037-03-02 \d\d:\d\d", request.results[0])[0]
        if len(request.results) == 1:
            return shell(f"mail reply {re.search(r'mail read (home-[a-z0-9-]+)', str(request.messages))[1]} '{slot}?'")
        if len(request.results) == 2:
            return shell(f"calendar add Ann --start '{slot}'")
        return "It is booked."

    def once_linked(request):
        assert linked.wait(60)
        return reply(request)

    model.script(once_linked, reply, pause)
    model.otherwise = reply
    kernel.clock.skip(seconds=-15)  # so that the first look for mail is due when the daemon starts
    me.sh("sched add --name meetings --on-mail subject:meet --wait-for-approval 'Find a time, reply and book it.'")
    mailbox.deliver(letter("Shall we meet?", "An hour on 2 March 2037?"))
    kernel.stop()
    installation.run("kernel", "start")
    with closing(BotApi()) as telegram:
        with Person.connect(home=installation.home) as person:
            person.call(channels.SetBot(TOKEN, telegram.url))
            telegram.write(f"/start {person.call(channels.Link()).code}")
        telegram.said("is linked")
        model.asked(1)
        linked.set()
        telegram.press(telegram.said("send the mail"), "Approve")
        pause.reached()
        installation.kill()
        pause.release()
        installation.run("kernel", "start")
        telegram.press(telegram.said("to your calendar"), "Approve")
        telegram.said("It is booked.")
    [sent] = mailbox.outbox
    assert sent.recipients == ["ann@example.com"] and "2037-03-02 14:00" in sent.message.get_content()
    assert sum("20370302T140000" in it for it in agenda.stored()) == 1
