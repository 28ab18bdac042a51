"""What the kernel gives an engine to do, and the parts of doing it that both engines share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping

from msgspec import Struct

from gsv.kernel.store.transaction import Tx, Unit
from gsv.kernel.subsystem import TimerHandler
from gsv.runtime.engine.wakeups import Wake, cancel_timer

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2


class Work(Struct, frozen=True):
    advance: Callable[[str], Awaitable[None]]  # a process, until it is idle or waits
    awake: Unit[list[Wake]]  # the processes that have something to do
    timers: Mapping[str, TimerHandler]
    singletons: Mapping[str, Callable[[], Awaitable[None]]]  # each runs on one node at a time, until it is cancelled
    clean_up: Callable[[Tx, str], None]  # after the node with this id
    nodes_in_use: Unit[list[str]]  # those that have something to clean up
    note_takeover: Callable[[Tx, str], None]  # of the process with this pid, from another node

    def fire_due(self, tx: Tx) -> int | None:
        """Returns the next due time. A timer goes in the same transaction as its effect, so it fires exactly once."""
        for kind, key in tx.all("SELECT kind, key FROM timers WHERE due_at <= ? ORDER BY due_at LIMIT 50", tx.now):
            try:
                with tx.savepoint():
                    cancel_timer(tx, kind, key)
                    self.timers[kind](tx, key)
            except Exception:  # one broken timer must not hold up the others
                log.exception("The %s timer %s failed; trying it again in a minute", kind, key)
                tx.run("UPDATE timers SET due_at = ? WHERE kind = ? AND key = ?", tx.now + 60_000, kind, key)
        next_due_at: int | None = tx.value("SELECT MIN(due_at) FROM timers")
        return next_due_at


async def keep_trying(name: str, attempt: Callable[[], Awaitable[object]]) -> None:
    """What reaches here could not even be recorded, as on a full disk, so the rows still ask for the work."""
    logged = None
    while True:
        try:
            await attempt()
        except Exception as error:
            if repr(error) != logged:  # the log shares that disk
                logged = repr(error)
                log.exception("Trying %s again every %d s", name, _RETRY_SECONDS)
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            return
