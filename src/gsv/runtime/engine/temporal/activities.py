"""What Temporal asks of a node."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import compress
from typing import cast

from temporalio import activity
from temporalio.exceptions import ApplicationError

from gsv.kernel.events import NodeLost
from gsv.kernel.kernel import Kernel
from gsv.kernel.restartable import Restartable
from gsv.kernel.store import lanes
from gsv.kernel.store.transaction import Tx, Unit
from gsv.protocol.errors import Unavailable
from gsv.runtime.engine.temporal import fence, outbox
from gsv.runtime.engine.temporal.dispatch import Dispatch, is_taken
from gsv.runtime.engine.temporal.workflows import TICK_MS
from gsv.runtime.engine.wakeups import Interrupt
from gsv.runtime.engine.work import Work

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.5


class Activities:
    def __init__(self, kernel: Kernel, work: Work, dispatch: Dispatch) -> None:
        self._kernel, self._db, self._work, self._dispatch = kernel, kernel.db, work, dispatch
        self._attempting: dict[str, asyncio.Task[None]] = {}
        self._advancing: dict[str, Restartable] = {}
        kernel.events.subscribe(Interrupt, self._interrupt)

    @activity.defn
    async def advance(self, pid: str, owner_uid: int) -> None:
        is_first = activity.info().attempt == 1

        def begin(tx: Tx) -> None:
            outbox.take(tx, pid)
            if not is_first:
                self._work.note_takeover(tx, pid)

        lanes.enter(owner_uid)
        async with self._attempt_at(pid, begin):
            await self._advancing.setdefault(pid, Restartable()).run(partial(self._work.advance, pid))

    @activity.defn
    async def perform(self, name: str) -> None:
        async with self._attempt_at(fence.SINGLETON + name):
            log.info("This node has the singleton %s", name)
            await self._work.singletons[name]()

    @activity.defn
    async def tick(self) -> int:
        """Returns the milliseconds until the next tick."""
        async with self._reporting():
            due_at = await self._db.write(self._work.fire_due)
            overdue = await self._db.read(outbox.overdue)
            taken = await asyncio.gather(*(is_taken(wake.pid, self._dispatch.wake(wake)) for wake, _ in overdue))
            if sent := list(compress(overdue, taken)):
                await self._db.write(partial(outbox.mark_sent, sent=sent))
                return 0
        return TICK_MS if due_at is None else min(TICK_MS, due_at - self._kernel.clock.now_ms())

    @activity.defn
    async def attend(self) -> None:
        await _beat()

    @activity.defn(name="clear_up")
    async def clean_up(self, node_id: str) -> None:
        def clean_up(tx: Tx) -> None:
            self._work.clean_up(tx, node_id)
            tx.emit(NodeLost(node_id))

        async with self._reporting():
            await self._db.write(clean_up)
        log.info("%s has stopped or gone silent, and was cleared up after", node_id)

    def _interrupt(self, event: Interrupt) -> None:
        if advancing := self._advancing.get(event.pid):
            advancing.restart()

    @asynccontextmanager
    async def _attempt_at(self, name: str, begin: Unit[None] = lambda tx: None) -> AsyncIterator[None]:
        attempt = fence.Attempt(name, round(activity.info().started_time.timestamp() * 1e6))

        def take_over(tx: Tx) -> None:
            attempt.take_over(tx)
            begin(tx)

        async with self._reporting():
            await self._db.write(take_over)
            while earlier := self._attempting.get(name):  # after a stall, this node can be given its own work back
                earlier.cancel()
                await asyncio.wait([earlier])
            self._attempting[name] = cast(asyncio.Task[None], asyncio.current_task())
            try:
                with attempt.fencing():
                    yield
            finally:
                del self._attempting[name]
                self._advancing.pop(name, None)

    @asynccontextmanager
    async def _reporting(self) -> AsyncIterator[None]:
        """Tells Temporal that the node is alive, and of a failure only that there was one: its text may be private."""
        beating = asyncio.create_task(_beat())
        try:
            yield
        except fence.Replaced:
            log.info("A later attempt has %s, unless Temporal's clock was set back", activity.info().workflow_id)
            raise ApplicationError("Replaced by a later attempt") from None
        except Exception as error:
            name, is_outage = activity.info().workflow_id, isinstance(error, Unavailable)
            log.error("%s failed, and Temporal will have it tried again: %s", name, error, exc_info=not is_outage)
            raise ApplicationError(f"Failed on {self._kernel.node_id}, whose log says why") from None
        finally:
            beating.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
