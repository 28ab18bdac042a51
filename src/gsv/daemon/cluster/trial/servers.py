"""PostgreSQL, Temporal and a node, each kept in a folder of its own."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psycopg

from gsv.base.home import Home, write_private
from gsv.daemon.cluster.trial.program import HOST, Program, find, free_port
from gsv.protocol.errors import Unavailable

GET_POSTGRES = "Install PostgreSQL: `apt install postgresql` or `brew install postgresql`."
GET_TEMPORAL = "Install Temporal's CLI: `brew install temporal`, or conda-forge's `temporalio-cli`."


class Postgres(Program):
    stop_signal = signal.SIGINT  # this asks for PostgreSQL's fast shutdown

    def __init__(self, directory: Path, *init_options: str, **settings: object) -> None:
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)  # the package keeps it off the PATH
        postgres, self.port = find("postgres", GET_POSTGRES, *debian), free_port()
        directory.mkdir(0o700, exist_ok=True)
        if not (password := directory / "password").exists():
            write_private(password, secrets.token_hex(16).encode())
        self.password = password.read_text()
        place: dict[str, Any] = {"cwd": directory}
        if os.geteuid() == 0:  # it refuses to run as root
            place |= {"user": "nobody", "extra_groups": []}
            for path in (directory, password):
                shutil.chown(path, "nobody")
        if not (directory / "data").exists():
            _make_data(postgres.with_name("initdb"), init_options, place)
        settings = {"port": self.port, "listen_addresses": HOST, "unix_socket_directories": "", **settings}
        command = [str(postgres), "-D", "data", *(f"--{key}={value}" for key, value in settings.items())]
        super().__init__(command, directory / "log", self._answers, **place)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://gsv:{self.password}@{HOST}:{self.port}/{database}"

    def _answers(self) -> bool:
        return psycopg.pq.PGconn.ping(self.url().encode()) == psycopg.pq.Ping.OK


def _make_data(initdb: Path, options: Sequence[str], place: dict[str, Any]) -> None:
    """It gets its name last: PostgreSQL would start on a half-made one, and then answer nothing."""
    part = place["cwd"] / "data.part"
    if part.exists():
        shutil.rmtree(part)
    usual = ["--username=gsv", "--auth=password", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
    command = [str(initdb), "-D", part.name, *usual, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **place) as making:
        try:
            _, complaint = making.communicate()
        finally:  # a kill would leave its own children writing
            making.terminate()
            making.wait()
    if making.returncode:
        raise Unavailable(f"initdb failed in {part.parent}: {complaint.decode(errors='replace').strip()}")
    part.rename(part.with_name("data"))


class Temporal(Program):
    """It keeps nothing on disk: the nodes tell an empty one all that it needs."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self.program, port = find("temporal", GET_TEMPORAL), free_port()
        self.address = f"{HOST}:{port}"
        command = [str(self.program), "server", "start-dev", "--headless", "--ip", HOST, "--port", str(port)]
        super().__init__(command, directory / "log", self._answers)

    def _answers(self) -> bool:
        check = ["operator", "namespace", "describe", "--namespace", "default", "--address", self.address]
        return not subprocess.run([self.program, *check], capture_output=True).returncode


class Node(Program):
    def __init__(self, directory: Path, database_url: str, temporal_address: str) -> None:
        self.home, self.port = Home(directory), free_port()
        self.url = f"ws://{HOST}:{self.port}/ws"
        self.home.create()
        own = {
            "GSV_HOME": str(directory),
            "GSV_LISTEN": f"{HOST}:{self.port}",
            "GSV_DATABASE_URL": database_url,
            "GSV_TEMPORAL_ADDRESS": temporal_address,
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
        command = [sys.executable, "-P", "-m", "gsv.daemon"]
        super().__init__(
            command, directory / "output.log", self.home.running_kernel, env=inherited | own, cwd=directory
        )
