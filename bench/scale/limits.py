"""What a refusal costs, what input below the limits costs, and how long one person's flood makes another wait."""

import re
import statistics
import time
from contextlib import ExitStack
from functools import partial

from bench.limits import floods, refusals
from bench.limits.people import Person, confine, watching_memory
from bench.limits.wire import Wire, frame, hello
from bench.scale.figures import Figure, number, once_ms
from gsv.protocol import accounts, fs, proc, shell

_FLOOD_SECONDS = 3
_PASSWORD = "a long password"


def _measured(rig, title, action):
    with watching_memory(rig) as memory:
        took_ms = once_ms(action)
    return Figure(title, took_ms, f"ms, +{memory.added_mb:.0f} MB")


def _afresh(rig):
    """Memory that an earlier case made the kernel take would hide the next one's."""
    rig.restart()
    confine(rig)


def _require(expected, attempt):
    if not re.search(expected, words := str(attempt()), re.DOTALL):
        raise RuntimeError(f"Expected a refusal like {expected!r}, and got: {words[:300]}")


def _refusals(rig):
    for title, (prepare, expected) in refusals.CASES.items():
        _afresh(rig)
        with ExitStack() as stack:
            attempt = prepare(rig, Person(rig, stack))
            yield _measured(rig, f"Refused: {title}", partial(_require, expected, attempt))


def _script(person, text):
    if (result := person.call(shell.Exec(text))).status != "completed":
        raise RuntimeError(result.error or result.output)


def _answered(person, text):
    person.call(proc.Wait(None, person.call(proc.Send(text)).run_id))


def _pipelined(person, count):
    wire = person.wire()
    wire.send(frame("fs.write", {"path": "f", "content": "x"}) * count)
    _require("^None$", lambda: next(filter(None, (wire.answer() for _ in range(count))), None))


def _nested(person, depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    person.call(proc.Mail(f"init:{person.uid}", "hello", metadata=value))


# Each has its usual size, and what a person does with that many.
_SIZES = {
    "message of {:,} characters, answered": (10_000, lambda person, n: _answered(person, "word " * (n // 5))),
    "file of {:,} MB": (5, lambda person, n: person.call(fs.Put([fs.Upload("f", data=bytes(n * 10**6))]))),
    "{:,} files in one call": (
        100,
        lambda person, n: person.call(fs.Put([fs.Upload(f"d/{i}", data=b"%d" % i) for i in range(n)])),
    ),
    "JSON {} levels deep": (8, _nested),
    "path of {} levels": (8, lambda person, n: person.call(fs.Write("a/" * n + "f", "x"))),
    "script that sorts {:,} lines": (50_000, lambda person, n: _script(person, f"seq {n} | sort -r | tail -1")),
    "Python list of {:,} numbers": (10**5, lambda person, n: _script(person, f"python -c 'sum(list(range({n})))'")),
    "{:,} connections": (100, lambda person, n: [person.wire() for _ in range(n)]),
    "{:,} writes at once": (400, _pipelined),
}


def _sizes(rig):
    for title, (usual, action) in _SIZES.items():
        for size in (usual, 10 * usual):
            _afresh(rig)
            with ExitStack() as stack:
                person = Person(rig, stack)
                action(person, 5)  # so that imports and workers are not in the figure
                yield _measured(rig, f"Allowed: {title.format(size)}", partial(action, person, size))


def _log_in(person):
    with Wire(person.site) as wire:
        _require("^None$", partial(wire.ask, hello(username=person.name, password=_PASSWORD)))


def _waits(rig):
    for title, start in floods.FLOODS.items():
        _afresh(rig)
        with ExitStack() as stack:
            other, heavy = Person(rig, stack), Person(rig, stack)
            other.call(accounts.SetPassword(_PASSWORD))
            probes = {
                "read": partial(other.call, fs.List()),
                "write": partial(other.call, fs.Write("probe", "x")),
                "script": partial(_script, other, "true"),
                "login": partial(_log_in, other),
            }
            start(heavy)
            waits, until = {name: [] for name in probes}, time.monotonic() + _FLOOD_SECONDS
            while time.monotonic() < until:
                for name, probe in probes.items():
                    waits[name].append(once_ms(probe))
            medians = ", ".join(f"{name} {number(statistics.median(each))}" for name, each in waits.items())
            longest = max(map(max, waits.values()))
            unit = f"ms at most; medians: {medians}; kernel {rig.memory_mb():.0f} MB"
        yield Figure(f"Another person's wait beside {title}", longest, unit)


def measure(rig):
    yield from _refusals(rig)
    yield from _sizes(rig)
    yield from _waits(rig)
