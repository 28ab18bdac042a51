"""The tests start gsv's programs thousands of times, and imports are most of what that costs.

So on Linux, a program that the tests' own process starts is forked from a Python that has done those imports. It is
still a child of this process, and runs the real code with its own environment, streams and session. What it starts in
turn, and all that runs in a terminal, starts cold. So does everything under `--cold-starts` or the mark `cold_starts`.
"""

import ctypes
import marshal
import os
import resource
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from gsv.kernel import offloaded
from support import fork_server

_SET_CHILD_SUBREAPER = 36
_READ_AT_START = (b"PYTHON", b"LANG", b"LC_")
_PROGRAMS = {str(Path(sys.executable).with_name(name)) for name in ("gsv", "agent")}
_COMMAND_IMPORTS = "import gsv.cli.main, gsv.cli.host, gsv.client.connection, gsv.protocol.catalog, shutil, locale"
_DAEMON_IMPORTS = "import gsv.daemon.assembly, gsv.base.logs.capture, uvloop"
_NODE_IMPORTS = f"{_DAEMON_IMPORTS}, gsv.daemon.cluster.node, psycopg"
_OFFLOAD_IMPORTS = "import pickle, traceback, gsv.base.tools.errors, gsv.services.packages.git.worker, dulwich.repo"
_SHELL_IMPORTS = "import gsv.base.commands.native_invocation, gsv.base.commands.parsing, gsv.protocol.catalog"

_cold_start = subprocess._fork_exec
_servers, _lock = {}, threading.Lock()


def _limits():
    return [resource.getrlimit(getattr(resource, f"RLIMIT_{name}")) for name in ("FSIZE", "NOFILE", "DATA", "AS")]


_usual_limits = _limits()


def _plan(command, environment):
    """Returns Python's flags, the imports to do ahead, and the rest of the command. None for another program."""
    match command:
        case [program, *_] if program in _PROGRAMS:
            return ("-P",), _COMMAND_IMPORTS, command
        case [sys.executable, "-P", "-m", "gsv.daemon", *_]:
            return ("-P",), _NODE_IMPORTS if b"GSV_TEMPORAL_ADDRESS" in environment else _DAEMON_IMPORTS, command[2:]
        case [sys.executable, "-P", "-m", "gsv.server.channels.adapters" as package, kind, _]:
            return ("-P",), f"import {package}.formatting, {package}.{kind}.adapter", command[2:]
        case [sys.executable, "-P", offloaded.__file__]:
            return ("-P",), _OFFLOAD_IMPORTS, command[2:]
        case [sys.executable, *flags, "-c", boot] if "from gsv.runtime.shell.interpreter.worker import main" in boot:
            return tuple(flags), f"{boot.rpartition('; main(')[0]}; {_SHELL_IMPORTS}", command[-2:]
    return None


def _start(*arguments):
    """Stands in for the call by which `subprocess` forks and executes."""
    args, _, _, kept, cwd, variables, stdin, _, _, stdout, _, stderr, _, errors, _, new_session, *rest = arguments
    environment = dict(os.environb if variables is None else (each.split(b"=", 1) for each in variables))
    is_plain = rest[:6] == [-1, None, None, None, -1, None]  # no process group, user, umask or preexec_fn
    plan = _plan([os.fsdecode(each) for each in args], environment)
    if not plan or not is_plain or _limits() != _usual_limits:
        return _cold_start(*arguments)
    flags, imports, words = plan
    descriptors = {number: number if it == -1 else it for number, it in enumerate((stdin, stdout, stderr))}
    descriptors |= {number: number for number in kept if number != errors}
    request = marshal.dumps((list(descriptors), words, os.fspath(cwd or Path.cwd()), environment, new_session))
    if len(request) > fork_server.REQUEST_BYTES:
        return _cold_start(*arguments)
    settings = tuple(sorted(pair for pair in environment.items() if pair[0].startswith(_READ_AT_START)))
    with _lock:
        return _fork(_server(flags, imports, settings), request, descriptors.values())


def _server(*kind):
    if kind not in _servers:
        flags, imports, settings = kind
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, *flags, fork_server.__file__, str(theirs.fileno()), imports]
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            _servers[kind] = ours, subprocess.Popen(command, env=dict(settings), pass_fds=[theirs.fileno()], **streams)
    return _servers[kind][0]


def _fork(server, request, descriptors):
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        socket.send_fds(server, [request], descriptors)
        return int(server.recv(20))
    finally:
        prctl(_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def pytest_addoption(parser):
    parser.addoption("--cold-starts", action="store_true", help="start every program as a user would")


def pytest_configure(config):
    config.addinivalue_line("markers", "cold_starts: how a program starts, or what the OS shows of it, is the point")


def pytest_runtest_protocol(item):
    is_cold = item.config.getoption("cold_starts") or item.get_closest_marker("cold_starts") or sys.platform != "linux"
    subprocess._fork_exec = _cold_start if is_cold else _start


@pytest.hookimpl(trylast=True)
def pytest_unconfigure():
    for connection, process in _servers.values():
        connection.close()
        process.kill()  # it would not see the end of its socket while any fork still holds ours
        process.wait()
