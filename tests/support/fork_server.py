"""Runs the imports that it is given, and then forks for each request. The fork becomes the program that was asked for.

It imports nothing of the tests, since it runs with the flags of the program that it stands ready for.
"""

import fcntl
import gc
import marshal
import os
import runpy
import socket
import sys
import time

REQUEST_BYTES, MOST_DESCRIPTORS = 2**17, 32


def serve(connection):
    """Returns only in a fork. That has left this process for the test's, which adopts orphans while it waits."""
    while True:
        request, descriptors, *_ = socket.recv_fds(connection, REQUEST_BYTES, MOST_DESCRIPTORS)
        if not request:
            os._exit(0)
        *wanted, new_session = marshal.loads(request)
        reading, writing = os.pipe()
        if (between := os.fork()) == 0:
            if os.fork():
                os._exit(0)
            if new_session:
                os.setsid()
            os.write(writing, b"%d" % os.getpid())
            connection.detach()
            return descriptors, *wanted
        for descriptor in (writing, *descriptors):
            os.close(descriptor)
        os.waitpid(between, 0)
        connection.send(os.read(reading, 20))
        os.close(reading)


def take_descriptors(received, numbers):
    parked = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers) + 1) for descriptor in received]
    os.closerange(3, max(numbers) + 1)
    for descriptor, number in zip(parked, numbers, strict=True):
        os.dup2(descriptor, number)
    os.closerange(max(numbers) + 1, max(parked) + MOST_DESCRIPTORS)
    for number, name in enumerate(("stdin", "stdout", "stderr")):  # as Python opens them at its start
        old = getattr(sys, name)
        mode, buffering = "w" if number else "r", 1 if number == 2 else -1
        new = open(number, mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        new.reconfigure(write_through=old.write_through, line_buffering=new.line_buffering or old.write_through)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def become(received, numbers, words, cwd, environment):
    take_descriptors(received, numbers)
    os.chdir(cwd)
    os.environb.clear()
    os.environb.update(environment)
    time.tzset()
    gc.enable()
    sys.argv[:] = words[1:] if words[0] == "-m" else words
    if words[0] == "-c":
        exec(sys.argv.pop(1), {"__name__": "__main__"})
    elif words[0] == "-m":
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(words[0], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    exec(f"import pkgutil\n{sys.argv[2]}", {})  # runpy imports that late
    gc.freeze()
    become(*serve(socket.socket(fileno=int(sys.argv[1]))))
