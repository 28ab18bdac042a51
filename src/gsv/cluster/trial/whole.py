"""Starts all the parts in one folder, and stops them in the reverse order."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from gsv.cluster.trial.balancer import balancing
from gsv.cluster.trial.program import HOST, Program
from gsv.cluster.trial.servers import Node, Postgres, Temporal


class LocalCluster:
    def __init__(self, folder: Path, nodes: int = 3) -> None:
        if os.geteuid() == 0:  # PostgreSQL runs as another user
            folder.chmod(0o711)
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
                    program.launch()
                for program in programs:
                    program.await_ready()
            port = started.enter_context(balancing([node.port for node in self.nodes]))
            self.url = f"ws://{HOST}:{port}/ws"
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()
