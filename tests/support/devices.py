"""Devices for tests: in a thread or as an OS process, and a proxy with which to cut their link."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from gsv.base.home import Home
from gsv.client.target import Target
from gsv.device.server import Device
from gsv.protocol import accounts, devices
from support.model import call
from support.waiting import eventually

ALLOW_ALL = '{"rules": [{"match": "fs.*", "action": "auto"}, {"match": "shell.*", "action": "auto"}]}'
POLICY = "users/1001/ai/tools/approval"


def node_token(person, device_id=None):
    return person.call(accounts.CreateToken("node", allowed_device_id=device_id)).token


def is_online(person, device_id):
    return any(d.online and d.device_id == device_id for d in person.call(devices.ListDevices()).devices)


def thread_device(person, device_id, workspace, *, url=None, token=None, **options):
    workspace.mkdir(exist_ok=True)
    target = Target(url or person.target.locate(), Home(workspace.parent / "device-home"))
    credentials = accounts.Credentials(token or node_token(person, device_id))
    device = Device(target, credentials, device_id, workspace, **options)
    device.connect()
    device.start()
    return device


class DeviceProcess:
    """`gsv device run`, with a home of its own."""

    def __init__(self, person, device_id, workspace, *options, url=None, env=None):
        workspace.mkdir(exist_ok=True)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(workspace),
            "GSV_HOME": str(workspace.parent / "device-home"),
            "GSV_URL": url or person.target.locate(),
            "GSV_TOKEN": node_token(person, device_id),
            "XDG_CACHE_HOME": str(workspace.parent / "cache"),
        } | (env or {})
        command = [Path(sys.executable).with_name("gsv"), "device", "run", "--id", device_id, "--workspace", workspace]
        self.process = subprocess.Popen([*command, *options], env=self.env, stderr=subprocess.PIPE, text=True)
        said = []
        while not said or "is online" not in said[-1]:
            said.append(self.process.stderr.readline())
            assert said[-1], said

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=20)


class Proxy:
    """Relays TCP to a kernel on loopback."""

    def __init__(self, url):
        self._port, self._sockets, self._is_cut = urlsplit(url).port, [], False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}/ws"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_cut = True
        while self._sockets:
            with self._sockets.pop() as each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self._is_cut:
                    near.close()
                    continue
                self._sockets += (pair := [near, socket.create_connection(("127.0.0.1", self._port))])
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


def use(person, model, tool, pid=None, **arguments):
    """Has an agent make one call on the device `box`, and returns what it is told."""
    model.script(call(tool, **{"target": "box", **arguments}))
    state = person.run(pid=pid)
    assert state.run, state.pending_hil
    return model.requests[-1].results[-1]


def asks(person, model, tool, pid=None, **arguments):
    """The waiting process if the call asks, and otherwise None."""
    model.script(call(tool, **{"target": "box", **arguments}))
    state = person.run(pid=pid)
    return state if state.pending_hil else None


def pid_in(path):
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
