import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from gsv.services.mcp import worker_process


@pytest.fixture(scope="session")
def warm_worker_command():
    script = (sys.executable, "-P", str(Path(__file__).with_name("warm_workers.py")))
    with TemporaryDirectory() as folder:  # pytest's paths are too long for a socket
        path, pipe = f"{folder}/socket", subprocess.PIPE
        with subprocess.Popen([*script, "serve", path], stdin=pipe, stdout=pipe) as parent:
            assert parent.stdout.readline()
            yield (*script, "start", path)
            parent.kill()


@pytest.fixture(autouse=True)
def _warm_workers(warm_worker_command, monkeypatch):
    """For the kernel in a thread. The real daemon starts its workers in the real way."""
    monkeypatch.setattr(worker_process, "WORKER_COMMAND", warm_worker_command)


@pytest.fixture(scope="session")
def sample():
    """The command of the sample program."""
    return [sys.executable, str(Path(__file__).with_name("sample_program.py"))]


@pytest.fixture(scope="session")
def remote():
    """A URL, where /mcp is open, /sse speaks the older transport and /oauth wants a login."""
    command = [sys.executable, Path(__file__).with_name("remote_server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()
