"""Forks real workers from a process that has imported the SDK, which would take each of them half a second.

`serve PATH` is that process. `start PATH` hands it the streams and environment of a worker, and lasts as long as that.
"""

import json
import os
import runpy
import signal
import socket
import sys
from importlib import import_module

STREAMS = [0, 1, 2]


def serve(listener, path):
    listener.bind(path)
    listener.listen()
    import_module("gsv.services.mcp.worker.jobs")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as starter:
            if os.fork() == 0:
                return become_worker(starter)


def become_worker(starter):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setsid()
    for given, stream in zip(socket.recv_fds(starter, 1, len(STREAMS))[1], STREAMS, strict=True):
        os.dup2(given, stream)
        os.close(given)
    os.environ.update(json.loads(starter.makefile().readline()))
    runpy.run_module("gsv.services.mcp.worker", run_name="__main__")


def start(connection, path):
    connection.connect(path)
    socket.send_fds(connection, [b"."], STREAMS)
    connection.sendall(json.dumps(dict(os.environ)).encode() + b"\n")
    connection.recv(1)


if __name__ == "__main__":
    {"serve": serve, "start": start}[sys.argv[1]](socket.socket(socket.AF_UNIX), sys.argv[2])
