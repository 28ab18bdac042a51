"""A real PostgreSQL server in a scratch folder, on a free loopback port."""

import itertools
import shutil
import signal
import tempfile
from pathlib import Path

import psycopg

from gsv.daemon.cluster.trial.servers import Postgres
from gsv.protocol.errors import Unavailable
from support.servers import needing_programs

_UNSYNCED = {"fsync": "off", "full_page_writes": "off", "wal_level": "minimal", "max_wal_senders": 0}
_NOT_BYTE_ORDER = ("--locale-provider", "icu", "--icu-locale", "en")  # so that a dependence on the collation shows


class PostgresServer(Postgres):
    stop_signal = signal.SIGQUIT  # at once, as in a crash

    def __init__(self, synced=False, **settings):
        self.directory, self._numbers = Path(tempfile.mkdtemp(prefix="gsv-postgres-")), itertools.count()
        settings = {"max_connections": 200} | ({} if synced else _UNSYNCED) | settings
        with needing_programs():
            try:
                super().__init__(self.directory, "--no-sync", *_NOT_BYTE_ORDER, **settings)
            except Unavailable:  # before version 15
                super().__init__(self.directory, "--no-sync", **settings)
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self.directory)

    def new_database(self, like=None):
        """The URL of an empty database, or of a copy of the one at the URL `like`."""
        name = f"test{next(self._numbers)}"
        self._run(f"CREATE DATABASE {name} TEMPLATE {_name(like) if like else 'template0'}")
        return self.url(name)

    def checkpoint(self):
        """Until the first one, a crash sets the sequences of a copied database back to those of its template."""
        self._run("CHECKPOINT")

    def drop_database(self, url):
        self._run(f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def _run(self, sql):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql)


def _name(url):
    return url.rpartition("/")[2]
