"""What handlers that wait are given: the database, events, the clock and long-lived services."""

import os
from typing import Any, TypeVar

from gsv.base.clock import Clock
from gsv.base.home import Home
from gsv.kernel.events import Events
from gsv.kernel.limits.fair_store import FairStore
from gsv.kernel.store.columns import new_id

S = TypeVar("S")


class Kernel:
    def __init__(self, home: Home, clock: Clock, database_url: str | None = None, is_node: bool = False) -> None:
        self.home, self.clock, self.is_node = home, clock, is_node
        self.node_id = new_id("node")  # new at each start
        self.hostnames = {os.uname().nodename}  # of this node, and of every other that it has heard from
        self.is_cut_off = False  # from the other nodes
        self.events = Events()
        self.db = FairStore(database_url or home.database, clock, self.events.deliver, is_node)
        self._services: dict[type, Any] = {}

    def provide(self, service: S) -> S:
        self._services[type(service)] = service
        return service

    def service(self, kind: type[S]) -> S:
        service: S = self._services[kind]
        return service
