"""A real PostgreSQL server in a scratch folder, on a free loopback port."""

import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support.servers import free_port, program
from support.waiting import eventually

_HOW_TO_GET_IT = "For the PostgreSQL tests: apt install postgresql, or brew install postgresql"
_UNSYNCED = {"fsync": "off", "full_page_writes": "off", "wal_level": "minimal", "max_wal_senders": 0}


def programs():
    """The folder with initdb and postgres. Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return program("postgres", _HOW_TO_GET_IT, *debian).parent


class PostgresServer:
    def __init__(self, synced=False, **settings):
        self._programs, self._numbers = programs(), itertools.count()
        self.port, self.password = free_port(), secrets.token_hex(8)
        self._settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            **({} if synced else _UNSYNCED),
            **settings,
        }
        self.directory = Path(tempfile.mkdtemp(prefix="gsv-postgres-"))
        self.log = self.directory / "log"
        self._as_user = {"cwd": self.directory}
        (self.directory / "password").write_text(self.password)
        if os.geteuid() == 0:  # it refuses to run as root
            self._as_user |= {"user": "nobody", "extra_groups": []}
            for path in (self.directory, self.directory / "password"):
                shutil.chown(path, "nobody")
        # Not the collation "C", so that a dependence on it shows.
        options = "-D data -U gsv -A password --pwfile password -E UTF8 --locale C --no-sync"
        initdb = [self._programs / "initdb", *options.split()]
        icu = ["--locale-provider", "icu", "--icu-locale", "en"]
        if subprocess.run([*initdb, *icu], capture_output=True, **self._as_user).returncode:  # before version 15
            subprocess.run(initdb, capture_output=True, check=True, **self._as_user)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://gsv:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = [self._programs / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in self._settings.items())]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_user)
        eventually(self._is_ready)

    def stop(self):
        """At once, as in a crash."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(20)

    def close(self):
        self.stop()
        shutil.rmtree(self.directory)

    def new_database(self, like=None):
        """The URL of an empty database, or of a copy of the one at the URL `like`."""
        name = f"test{next(self._numbers)}"
        self._run(f"CREATE DATABASE {name} TEMPLATE {_name(like) if like else 'template0'}")
        return self.url(name)

    def drop_database(self, url):
        self._run(f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def _run(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql)

    def _is_ready(self):
        assert self._process.poll() is None, self.log.read_text()
        return psycopg.pq.PGconn.ping(self.url().encode()) == psycopg.pq.Ping.OK


def _name(url):
    return url.rpartition("/")[2]
