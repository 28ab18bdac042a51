"""PostgreSQL notifies in commit order. So a node that hears its own word has heard all that was committed before."""

import threading
from collections.abc import Callable

from gsv.kernel.events import Addressed
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id

_PATIENCE_SECONDS = 1


class Echo(Addressed):
    id: str


class Echoes:
    def __init__(self, kernel: Kernel, send: Callable[[Echo], None]) -> None:
        self._kernel, self._send = kernel, send
        self._awaited: dict[str, threading.Event] = {}
        kernel.events.subscribe_remote(Echo, self._hear)

    def catch_up(self) -> bool:
        """Call this off the event loop. After a gap, `Missed` is delivered before any echo."""
        if self._kernel.is_cut_off:
            return False
        echo = Echo(self._kernel.node_id, new_id("echo"))
        heard = self._awaited[echo.id] = threading.Event()
        try:
            self._send(echo)
            return heard.wait(_PATIENCE_SECONDS)
        finally:
            del self._awaited[echo.id]

    def _hear(self, echo: Echo) -> None:
        if heard := self._awaited.get(echo.id):
            heard.set()
