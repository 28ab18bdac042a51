"""A real Radicale on loopback, one for the whole session. `agenda` is a new user of it, with one calendar."""

import itertools
import shutil
import socket
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from gsv.protocol import calendar
from support.waiting import eventually

PASSWORD = "correct-horse-4-dates"


def ics(*events):
    """Each event is its lines, with spaces between them."""
    lines = [line for it in events for line in ("BEGIN:VEVENT", "DTSTAMP:20260101T000000Z", *it.split(), "END:VEVENT")]
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", *lines, "END:VCALENDAR", ""])


class Radicale:
    def __init__(self):
        self.folder, self.users = Path(tempfile.mkdtemp(prefix="radicale-")), itertools.count(1)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        (self.folder / "users").write_text("".join(f"user{number}:{PASSWORD}\n" for number in range(200)))
        (self.folder / "config").write_text(
            f"[server]\nhosts = 127.0.0.1:{self.port}\n[logging]\nlevel = error\n"
            f"[auth]\ntype = htpasswd\nhtpasswd_filename = {self.folder}/users\nhtpasswd_encryption = plain\n"
            f"delay = 0\n[storage]\nfilesystem_folder = {self.folder}\n"
        )
        self._process = subprocess.Popen([sys.executable, "-m", "radicale", "--config", self.folder / "config"])
        eventually(self._answers)

    def _answers(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.folder)


class Agenda:
    def __init__(self, radicale):
        self.url, self.user = radicale.url, f"user{next(radicale.users)}"
        self.folder = radicale.folder / "collection-root" / self.user / "main"
        self.request("MKCALENDAR", "main/")

    def request(self, method, path, text=""):
        headers = {"Authorization": f"Basic {b64encode(f'{self.user}:{PASSWORD}'.encode()).decode()}"}
        request = Request(f"{self.url}/{self.user}/{path}", text.encode(), headers, method=method)
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.read().decode()

    def add_to(self, person, name="home"):
        return person.call(calendar.AddSource(name, self.url, self.user, PASSWORD))

    def put(self, name, *events):
        self.request("PUT", f"main/{name}.ics", ics(*(f"UID:{name} {it}" for it in events)))

    def stored(self):
        return [path.read_text() for path in sorted(self.folder.glob("*.ics"))]


@pytest.fixture(scope="session")
def radicale():
    server = Radicale()
    yield server
    server.stop()


@pytest.fixture
def agenda(radicale):
    return Agenda(radicale)
