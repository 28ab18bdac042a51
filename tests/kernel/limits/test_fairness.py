"""One person's work is held where it is scarce, and another's call must end meanwhile."""

import threading
from contextlib import ExitStack

import psutil
import pytest
from support.model import call
from support.waiting import eventually

from bench.limits.wire import Wire, frame, hello
from gsv.base.tools import change, search
from gsv.kernel import arguments
from gsv.kernel.limits import sockets
from gsv.protocol import accounts, fs, proc
from gsv.runtime.accounts import passwords
from gsv.services.knowledge.search import messages

PASSWORD = "a long password"


@pytest.fixture
def wire(kernel, me):
    """Connections of the first person's that need not wait for an answer."""
    with ExitStack() as stack:
        token = kernel.home.token.read_text()
        yield lambda token=token: stack.enter_context(Wire(kernel.url, token))


class Hold:
    """Stops the calls of a function for which `applies` is true."""

    def __init__(self, function, applies):
        self._function, self._applies, self._released = function, applies, threading.Event()
        self.stopped = []
        self.release = self._released.set

    def __call__(self, *arguments):
        if self._applies(*arguments):
            self.stopped.append(arguments)
            self._released.wait()
        return self._function(*arguments)


@pytest.fixture
def hold(monkeypatch, kernel):
    def hold(module, name, applies):
        monkeypatch.setattr(module, name, made := Hold(getattr(module, name), applies))
        stack.callback(made.release)
        return made

    with ExitStack() as stack:
        yield hold


def have_arrived(connection):
    """A refusal comes in order, and needs neither a reader nor the writer."""
    assert "no syscall" in connection.ask(frame("no.such", {}))


@pytest.mark.parametrize(
    ("slow", "syscall"), [((search, "search"), "fs.search"), ((messages, "likely"), "proc.search")]
)
def test_slow_searches_leave_readers_for_others_even_if_their_sender_hangs_up(wire, other, hold, slow, syscall):
    held = hold(*slow, lambda *arguments: "slow" in repr(arguments))
    for _ in range(3):
        with wire() as connection:
            connection.send(frame(syscall, {"query": "slow"}) * 10)
            have_arrived(connection)
            eventually(lambda: len(held.stopped) >= 2)
    other.reconnect()
    assert other.call(fs.Search("quick")).matches == other.call(proc.Search("quick")).hits == []
    assert len(held.stopped) == 2


def test_the_searches_of_a_persons_agents_hold_up_neither_others_nor_the_person(me, other, hold, model):
    held = hold(search, "search", lambda files, path, args, *_: args.query == "slow")
    everyone = threading.Barrier(6)

    def search_together(request):
        everyone.wait(20)
        return call("Search", query="slow")

    model.script(*[search_together] * 6)
    for _ in range(6):
        me.spawn(prompt="go")
    eventually(lambda: len(held.stopped) >= 2)
    assert other.chat("hello") == "done"
    assert len(me.call(proc.List()).processes) == 7
    assert len(held.stopped) == 2


def test_a_write_waits_for_only_a_few_of_another_persons(me, wire, other, hold):
    def number(path):
        return int(path.rpartition("/flood")[2]) if "/flood" in path else -1

    theirs, flood = wire(other.call(accounts.CreateToken()).token), wire()
    first = hold(change, "write", lambda files, path, args: number(path) == 0)
    rest = hold(change, "write", lambda files, path, args: number(path) >= 8)
    flood.send(b"".join(frame("fs.write", {"path": f"flood{n}", "content": "x"}) for n in range(100)))
    have_arrived(flood)
    theirs.send(frame("fs.write", {"path": "note", "content": "x"}))
    have_arrived(theirs)
    first.release()
    assert theirs.answer() is None
    rest.release()
    assert [flood.answer() for _ in range(100)] == [None] * 100


def test_large_requests_leave_threads_for_others(wire, other, hold):
    held = hold(arguments, "require_modest", lambda text: b"flood" in text)
    flood = wire()
    flood.send(frame("fs.write", {"path": "flood", "content": "x" * 300_000}) * 70)
    have_arrived(flood)
    assert other.call(fs.Write("note", "x" * 300_000)).ok
    assert len(held.stopped) == 1


def test_a_request_with_much_json_counts_as_many(me, wire):
    me.set("config/server/requests_per_second", 1)
    connection = wire()
    assert connection.ask(frame("fs.write", {"path": "f", "content": "," * 10**5})) is None
    assert any("requests a second" in str(connection.ask(frame("account.list", {}))) for _ in range(20))


@pytest.mark.cold_starts
def test_scripts_leave_shells_for_others_and_hold_nothing_while_they_wait(wire, other):
    def shells():
        return [child for child in psutil.Process().children() if child not in earlier]

    earlier, descriptors, flood = psutil.Process().children(), psutil.Process().num_fds(), wire()
    flood.send(frame("shell.exec", {"input": "while :; do :; done", "timeout": 600_000}) * 300)
    eventually(lambda: len(shells()) == 8)
    assert other.sh("echo hello") == "hello\n"
    assert len(shells()) == 9
    assert psutil.Process().num_fds() - descriptors < 100


def test_a_flood_of_wrong_names_holds_up_a_login_by_two_checks_at_most(wire, other, hold, monkeypatch):
    other.call(accounts.SetPassword(PASSWORD))
    monkeypatch.setattr(passwords, "_matches", lambda stored, given: given == PASSWORD)
    first = hold(passwords, "_matches", lambda stored, given: given == "guess 0")
    hold(passwords, "_matches", lambda stored, given: given.startswith("guess") and int(given[6:]) > 1)
    for n in range(16):
        wire(None).send(hello(username=f"nobody{n}", password=f"guess {n}"))
        other.put("after", "its try is stored")
    assert "Too many logins are waiting" in wire(None).ask(hello(username="nobody", password="guess 16"))
    (theirs := wire(None)).send(hello(username="other", password=PASSWORD))
    for _ in range(5):
        other.put("after", "its try is stored")
    first.release()
    assert theirs.answer() is None


def test_what_a_connection_held_is_free_again_however_it_ends(kernel, me, monkeypatch):
    limits = []
    monkeypatch.setattr(sockets.ClientSocket, "connection_made", _noting(sockets.ClientSocket.connection_made, limits))
    token, large = me.call(accounts.CreateToken()).token, frame("fs.write", {"path": "f", "content": "x," * 2**19})
    me.put("large", bytes(2**22))
    me.close()
    for given, data in [
        (None, large[: 2**19]),
        (token, large[:-1]),
        (token, large * 20),
        (token, frame("fs.get", {"paths": ["large"]}) * 10),
    ]:
        with Wire(kernel.url, given) as connection:
            connection.send(data)
    held = [limits[0].connections, limits[0].open_calls, limits[0].held_bytes, limits[0].strangers_held_bytes]
    eventually(lambda: not any(each.held_by(holder) for each in held for holder in (1000, None)))


def _noting(connection_made, limits):
    def noted(client_socket, transport):
        limits.append(client_socket.limits)
        connection_made(client_socket, transport)

    return noted
