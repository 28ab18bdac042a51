"""Starts all the parts in one folder, and stops them in the reverse order."""

import os
import stat
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from gsv.base.home import write_private
from gsv.daemon.cluster.trial import interruptions
from gsv.daemon.cluster.trial.balancer import balancing
from gsv.daemon.cluster.trial.program import HOST, Program
from gsv.daemon.cluster.trial.servers import Node, Postgres, Temporal
from gsv.protocol.errors import Invalid


class LocalCluster:
    def __init__(self, folder: Path, nodes: int = 3) -> None:
        if os.geteuid() == 0:
            _open_to_postgres(folder)
        self._last_port = folder / "port"  # paired devices and saved logins know the cluster by its URL
        self.temporal = Temporal(folder / "temporal")
        self.postgres = Postgres(folder / "postgres")
        database_url, address = self.postgres.url(), self.temporal.address
        self.nodes = [Node(folder / f"node-{number + 1}", database_url, address) for number in range(nodes)]

    def __enter__(self) -> Self:
        with ExitStack() as started:
            stages: list[list[Program]] = [[self.postgres, self.temporal], [*self.nodes]]
            for programs in stages:
                for program in programs:
                    started.callback(program.stop)
                    with interruptions.deferred():
                        program.launch()
                for program in programs:
                    program.await_ready()
            last_port = int(self._last_port.read_text()) if self._last_port.exists() else 0
            with interruptions.deferred():
                port = started.enter_context(balancing([node.port for node in self.nodes], last_port))
            write_private(self._last_port, b"%d" % port)
            self.url = f"ws://{HOST}:{port}/ws"
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()


def _open_to_postgres(folder: Path) -> None:
    if closed := [parent for parent in folder.resolve().parents if not parent.stat().st_mode & stat.S_IXOTH]:
        raise Invalid(
            f"PostgreSQL refuses to run as root, and the user `nobody` cannot enter {closed[-1]}. "
            "Name a folder outside it with --dir, or run this as an ordinary user."
        )
    folder.chmod(0o711)
