"""The kernel is killed after the server has stored a change, and before its answer arrives."""

from contextlib import closing
from http.client import HTTPConnection
from threading import Event

from support.calendars import PASSWORD
from support.loopback import Loopback
from support.model import shell

from gsv.protocol import oversight


class SlowToConfirm(Loopback):
    def __init__(self, port):
        self.port, self.writes, self.stored, self.confirm = port, 0, Event(), Event()
        super().__init__()

    def route(self, verb, path, headers, body):
        with closing(HTTPConnection("127.0.0.1", self.port)) as server:
            server.request(verb, path, body, dict(headers))
            reply = server.getresponse()
            answer = (
                reply.status,
                reply.read(),
                {it: reply.headers[it] for it in ("ETag", "Content-Encoding") if it in reply.headers},
            )
        if verb == "PUT":
            self.writes += 1
            self.stored.set()
            self.confirm.wait(60)
        return answer


def test_a_kill_during_the_write_adds_the_event_once_and_the_agent_can_find_out(installation, model, radicale, agenda):
    me, add = installation.person, shell("calendar add Dentist --start '2037-03-02 10:00'")
    with closing(SlowToConfirm(radicale.port)) as server:
        installation.run("calendar", "add-source", "home", "--url", server.url, "--user", agenda.user, stdin=PASSWORD)
        model.script(add, shell("calendar list 2037-03-02"), "done")
        me.call(oversight.Answer(me.run().pending_hil.request_id, "approve"))
        assert server.stored.wait(60)
        installation.kill()
        server.confirm.set()
        installation.run("kernel", "start")
        model.asked(3)
        interrupted, listed = model.requests[2].results
        assert "outcome is unknown" in interrupted and listed.count("Dentist") == 1
        assert server.writes == len(agenda.stored()) == 1
