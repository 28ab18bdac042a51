"""One person's heavy work. Each function starts it and returns; it goes on until their sockets close."""

import threading
from contextlib import contextmanager, suppress
from itertools import count

from bench.limits.wire import Wire, dial, frame, hello
from bench.scale import seeding
from gsv.protocol import fs, proc

_MOST_ROUNDS = 100_000


@contextmanager
def _repeating(action, threads=1):
    over = threading.Event()

    def repeat():
        with suppress(OSError, ValueError):  # the kernel may cut a flood off
            for _ in range(_MOST_ROUNDS):
                if over.is_set():
                    return
                action()

    running = [threading.Thread(target=repeat) for _ in range(threads)]
    for thread in running:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in running:
            thread.join()


def _queued(person, call, args, times):
    person.wire().send(frame(call, args) * times)


def _notes(person):
    for start in range(0, 20_000, 1000):
        texts = {f"notes/{n}.md": seeding.text(n) * 20 for n in range(start, start + 1000)}
        person.call(fs.Put([fs.Upload(path, data=text.encode()) for path, text in texts.items()]))


def nothing(person):
    pass


def busy_scripts(person):
    _queued(person, "shell.exec", {"input": "while :; do :; done"}, 1000)


def hungry_scripts(person):
    person.call(fs.Put([fs.Upload("f", data=b"\n" * 2**25)]))
    _queued(person, "shell.exec", {"input": f"tac{' f' * 8} > /dev/null"}, 1000)


def regex_scripts(person):
    _notes(person)
    _queued(person, "shell.exec", {"input": "grep -rcE '(a|e|i|o| )*[a-z]{3,20}Z' notes"}, 1000)


def file_searches(person):
    _notes(person)
    _queued(person, "fs.search", {"query": "absent", "path": "notes"}, 4000)


def history_searches(person):
    wire = person.wire()
    for pid in [person.call(proc.Spawn()).pid for _ in range(20)]:
        wire.send(b"".join(frame("proc.send", {"pid": pid, "message": seeding.text(n) * 10}) for n in range(250)))
        for _ in range(250):
            wire.answer()
        person.call(proc.Wait(pid))
    person.call(proc.Search(seeding.EVERYWHERE))
    _queued(person, "proc.search", {"query": f"{seeding.EVERYWHERE} the agent reads a file"}, 4000)


def large_edits(person):
    person.call(fs.Write("f", "a\n" + "x" * 2**19))
    there, back = ({"path": "f", "oldString": old, "newString": new} for old, new in ("ab", "ba"))
    person.wire().send((frame("fs.edit", there) + frame("fs.edit", back)) * 2400)


def _unending(person, data, connections):
    for _ in range(connections):
        socket = person.wire().socket
        person.keep(_repeating(lambda socket=socket: socket.recv(2**20)))
        person.keep(_repeating(lambda socket=socket: socket.sendall(data)))
        person.keep(_shut_at_the_end(socket))


@contextmanager
def _shut_at_the_end(socket):
    try:
        yield
    finally:
        with suppress(OSError):
            socket.shutdown(2)


def small_writes(person):
    _unending(person, frame("fs.write", {"path": "f", "content": "x"}) * 100, 4)


def wide_json(person):
    _unending(person, frame("proc.ipc.send", '{"pid":"x","message":"x","metadata":{"a":[' + "[]," * 99_000 + "0]}}"), 4)


def connections(person):
    for _ in range(3000):
        person.keep(dial(person.site))
    person.keep(_repeating(lambda: Wire(person.site, person.token).__exit__(), 4))


def logins(person):
    serials = count()

    def guess():
        with Wire(person.site) as wire:
            wire.ask(hello(username=f"nobody{next(serials)}", password="a wrong guess"))

    person.keep(_repeating(guess, 20))


FLOODS = {
    "nothing": nothing,
    "1,000 scripts that spin": busy_scripts,
    "1,000 scripts that run out of memory": hungry_scripts,
    "1,000 scripts that grep 60 MB by regex": regex_scripts,
    "4,000 searches of 60 MB of files": file_searches,
    "4,000 searches of 5,000 messages": history_searches,
    "4,800 edits of a 500 KB file": large_edits,
    "small writes, unending on 4 connections": small_writes,
    "JSON of 99,000 lists, unending on 4 connections": wide_json,
    "3,000 silent connections, and more that come and go": connections,
    "wrong passwords from 20 connections": logins,
}
