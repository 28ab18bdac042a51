"""Input beyond each limit. A case prepares, and returns the attempt, which gives the words of the refusal."""

import json
import select
from functools import partial

from bench.limits.wire import dial, frame, header, hello
from gsv.kernel.limits import sockets
from gsv.protocol import config, fs, json_limits, proc, shell
from gsv.protocol.errors import SyscallError
from gsv.protocol.frames import MAX_FRAME_BYTES

CASES = {}
_HELD_RUN = "steps=1 path=x delay=600000"


def case(title, expected):
    def add(prepare):
        CASES[title] = prepare, expected
        return prepare

    return add


def _refusal(person, request):
    try:
        return getattr(person.call(request), "error", None)
    except SyscallError as error:
        return error.message


def _asking(title, expected, call, args):
    """`args` is a function, so that large input is made only for its own case."""
    case(title, expected)(lambda rig, person: partial(person.wire().ask, frame(call, args())))


def _calling(title, expected, request):
    case(title, expected)(lambda rig, person: partial(_refusal, person, request()))


def _nested(depth):
    return '{"pid":"x","message":"x","metadata":{"a":' + "[" * depth + "]" * depth + "}}"


def _chat(messages):
    return json.dumps({"model": "personal", "messages": messages})


_asking("Message of 2 million characters", "1000000.*Send less", "proc.send", lambda: {"message": "x" * 2_000_000})
_asking("JSON 500 levels deep", "nested 100 levels", "proc.ipc.send", lambda: _nested(500))
_asking("JSON a million levels deep", "nested 100 levels", "proc.ipc.send", lambda: _nested(10**6))
_asking(
    "JSON of 2 million values",
    "200000 JSON values",
    "proc.ipc.send",
    lambda: '{"metadata":{"a":[' + "[]," * 10 * json_limits.MAX_VALUES + "0]}}",
)
_calling("File of 65 MiB", "limit is 64 MiB", lambda: fs.Put([fs.Upload("f", data=bytes(fs.MAX_FILE_BYTES + 2**20))]))
_calling("Path of 1,000 levels", "100 levels", lambda: fs.Write("a/" * 1000 + "f", "x"))
_calling("Path of 1 MB", "4096", lambda: fs.Write(("a" * 200 + "/") * 5000 + "f", "x"))
_calling("Name of 1,000 bytes", "255", lambda: fs.Write("a" * 1000, "x"))
_calling("Script of 5 million characters", "4194304 characters", lambda: shell.Exec("#" * 5_000_000))
_calling("Variable that doubles for ever", "smaller pieces", lambda: shell.Exec("s=x; while :; do s=$s$s; done"))
_calling("Python list of 8 GB", "256 MiB", lambda: shell.Exec("python -c 'x = [0] * 10**9'"))


@case("Script that writes for ever", "192 MiB at most")
def _staged(rig, person):
    person.call(fs.Write("f", "x" * 2**22))
    return partial(_refusal, person, shell.Exec("i=0; while :; do cat f > f$((i++)); done"))


@case("Script that needs 4 GB", "out of memory")
def _script_memory(rig, person):
    person.call(fs.Put([fs.Upload("f", data=b"\n" * 2**25)]))
    return partial(_refusal, person, shell.Exec(f"tac{' f' * 8} > /dev/null"))


@case("Frame of 10 times the limit", "1009|A frame may have")
def _frame(rig, person):
    return partial(person.wire().ask, header(10 * MAX_FRAME_BYTES) + b" " * 2**16)


@case("2 MiB before login", "1 MiB until sys.connect")
def _before_login(rig, person):
    return partial(person.wire(logged_in=False).ask, frame("sys.connect", {"x": "x" * 2**21}))


@case("API request of 60 MB", "413 .*may have")
def _api_body(rig, person):
    return partial(person.http, "POST", "/v1/chat/completions", _chat([{"role": "user", "content": "x" * 6 * 10**7}]))


@case("API request of 2 million values", "413 .*200000 JSON values")
def _api_values(rig, person):
    return partial(person.http, "POST", "/v1/chat/completions", _chat([{}] * 10 * json_limits.MAX_VALUES))


@case("Console form of 20 MB", "413 .*8 MiB")
def _form(rig, person):
    return partial(person.http, "POST", "/memory", "text=" + "x" * 2 * 10**7)


@case("Message to a full inbox", "1000 messages waiting.*again")
def _inbox(rig, person):
    pid = person.call(proc.Spawn(prompt=_HELD_RUN)).pid
    wire, message = person.wire(), frame("proc.send", {"pid": pid, "message": "hello"})
    wire.send(message * 1001)
    for _ in range(1001):
        wire.answer()
    return partial(wire.ask, message)


@case("Write to full storage", "Storage is full.*gsv storage")
def _storage(rig, person):
    rig.call(config.SetConfig(f"users/{person.uid}/storage/quota", "1M"))
    return partial(_refusal, person, fs.Put([fs.Upload("f", data=bytes(2**25))]))


@case("One connection more than a person's share", r"connections and HTTP requests open")
def _connections(rig, person):
    for _ in range(sockets.CONNECTIONS):
        if person.wire(logged_in=False).ask(hello(token=person.token)):
            break
    return partial(person.wire(logged_in=False).ask, hello(token=person.token))


@case("One connection too many before login", "429 .*had not logged in")
def _strangers(rig, person):
    oldest, *_ = [person.keep(dial(person.site)) for _ in range(sockets.STRANGERS)]

    def attempt():
        person.keep(dial(person.site))
        return oldest.recv(1000).decode().replace("\r\n", " ")

    return attempt


@case("One open call more than a person's share", "calls open")
def _open_calls(rig, person):
    pid = person.call(proc.Spawn(prompt=_HELD_RUN)).pid
    wire, wait = person.wire(), frame("proc.wait", {"pid": pid})
    wire.ask(wait * (sockets.OPEN_CALLS // 2 + 1))
    return partial(wire.ask, wait)


@case("Unfinished frames on many connections", "unread answers may hold")
def _held_bytes(rig, person):
    unfinished = header(MAX_FRAME_BYTES - 1) + b" " * (MAX_FRAME_BYTES - 2)

    def attempt():
        wires = {}
        while len(wires) * MAX_FRAME_BYTES < 10 * sockets.HELD_BYTES:
            wire = person.wire()
            wires[wire.socket] = wire
            wire.send(unfinished)
            if refused := select.select(list(wires), [], [], 0)[0]:
                return wires[refused[0]].answer()
        return None

    return attempt


@case("Downloads that nobody reads", "429 .*unread answers may hold")
def _unread(rig, person):
    person.call(fs.Put([fs.Upload("f", data=bytes(fs.MAX_FILE_BYTES))]))

    def attempt():
        answers = (person.begin_http("GET", "/files/download?path=f") for _ in range(100))
        return next(f"{answer.status} {answer.read().decode()}" for answer in answers if answer.status != 200)

    return attempt


def _hurried(rig, person):
    """Returns a connection whose person has used up their burst."""
    rig.call(config.SetConfig(f"users/{person.uid}/server/requests_per_second", "1"))
    wire = person.wire()
    while not wire.ask(frame("account.list", {})):
        pass
    return wire


def _first_refusal(attempt):
    """A second may pass between two requests, and let one more in."""
    return next(answer for _ in range(100) if (answer := attempt()) and not answer.startswith("200"))


@case("Call beyond the rate", "requests a second")
def _rate(rig, person):
    return partial(_first_refusal, partial(_hurried(rig, person).ask, frame("account.list", {})))


def _http_rate(path, rig, person):
    _hurried(rig, person)
    return partial(_first_refusal, partial(person.http, "GET", path))


for _name, _path in {"Console": "/inbox", "API": "/v1/models"}.items():
    case(f"{_name} request beyond the rate", "429 .*requests a second")(partial(_http_rate, _path))


@case("Sixth wrong password", "Too many failed logins")
def _guesses(rig, person):
    wire, guess = person.wire(logged_in=False), hello(username=person.name, password="a wrong guess")
    for _ in range(5):
        wire.ask(guess)
    return partial(wire.ask, guess)
