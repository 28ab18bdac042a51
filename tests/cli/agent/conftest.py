import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pexpect
import pyte
import pytest
from support.waiting import eventually

from gsv.device.server import Device
from gsv.protocol import apps

AGENT = str(Path(sys.executable).with_name("agent"))


class Terminal:
    """`agent` in a pseudo-terminal, and the screen that it draws."""

    def __init__(self, words, folder, env, columns, rows):
        self.screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(AGENT, list(words), cwd=folder, env=env, dimensions=(rows, columns))
        self.child.delaybeforesend = None
        self.raw = b""

    @property
    def text(self):
        try:
            while True:
                self.raw += (data := self.child.read_nonblocking(2**16, 0))
                self._stream.feed(data)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return "\n".join(line.rstrip() for line in self.screen.display)

    def shows(self, *texts, without=None):
        def is_there():
            shown = self.text
            return all(text in shown for text in texts) and not (without and without in shown) and shown

        try:
            return eventually(is_there)
        except AssertionError:
            pytest.fail(f"{texts} without {without!r} never showed:\n{self.text}")

    def idle(self, *texts):
        return self.shows("Type a message", *texts)

    def press(self, keys):
        self.child.send(keys)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def leave(self, keys="\x1b"):
        self.press(keys)
        return self.exit_status()

    def exit_status(self):
        eventually(lambda: self.text is not None and not self.child.isalive())
        return self.child.exitstatus


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    return folder


@pytest.fixture
def env(me, kernel, tmp_path):
    return {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "HOME": str(tmp_path),
        "GSV_HOME": str(tmp_path / "client"),
        "GSV_URL": kernel.url,
        "GSV_TOKEN": kernel.home.token.read_text(),
    }


@pytest.fixture
def agent(env, folder):
    def run(*words, status=0, stdin=""):
        done = subprocess.run(
            [AGENT, *words], input=stdin, capture_output=True, text=True, env=env, cwd=folder, timeout=60
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def terminal(env, folder):
    with ExitStack() as cleanup:

        def start(*words, columns=100, rows=30):
            started = Terminal(words, folder, env, columns, rows)
            cleanup.callback(started.child.close, force=True)
            return started

        yield start


@pytest.fixture
def open_app(me, folder):
    """Opens a conversation as the app does, with no screen, and gives its pid."""
    with ExitStack() as cleanup:

        def open_app(policy=None, unconfined=True, **options):
            if policy:
                me.set("users/1000/ai/agent/tools", policy)
            pid = me.call(apps.Open(str(folder), **{"runtimes": {"python": sys.executable}} | options)).pid
            cleanup.enter_context(Device.attach(me, pid, folder, unconfined=unconfined))
            return pid

        yield open_app
