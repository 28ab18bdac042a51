"""What Temporal asks of a node."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from temporalio import activity
from temporalio.exceptions import ApplicationError

from gsv.engine.temporal import fence, outbox
from gsv.engine.temporal.dispatch import Dispatch
from gsv.engine.temporal.workflows import TICK_MS
from gsv.engine.wakeups import Interrupt
from gsv.engine.work import Work
from gsv.kernel.events import NodeLost
from gsv.kernel.kernel import Kernel
from gsv.store import lanes
from gsv.store.transaction import Tx

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.5


class Activities:
    def __init__(self, kernel: Kernel, work: Work, dispatch: Dispatch) -> None:
        self._kernel, self._db, self._work, self._dispatch = kernel, kernel.db, work, dispatch
        self._advancing: dict[asyncio.Future[None], str] = {}
        kernel.events.subscribe(Interrupt, self._interrupt)

    @activity.defn
    async def advance(self, pid: str, owner_uid: int) -> None:
        attempt, is_first = _attempt_at(pid), activity.info().attempt == 1

        def begin(tx: Tx) -> None:
            attempt.take_over(tx)
            outbox.take(tx, pid)
            if not is_first:
                self._work.note_takeover(tx, pid)

        lanes.enter(owner_uid)
        async with self._reporting():
            await self._db.write(begin)
            with attempt.fencing():
                while await self._is_interrupted_advancing(pid):
                    pass

    @activity.defn
    async def perform(self, name: str) -> None:
        attempt = _attempt_at(fence.DUTY + name)
        async with self._reporting():
            await self._db.write(attempt.take_over)
            log.info("This node has the duty %s", name)
            with attempt.fencing():
                await self._work.duties[name]()

    @activity.defn
    async def tick(self) -> int:
        """Returns the milliseconds until the next."""
        async with self._reporting():
            due_at = await self._db.write(self._work.fire_due)
            if overdue := await self._db.read(outbox.overdue):
                await asyncio.gather(*(self._dispatch.wake(wake) for wake, _ in overdue))
                await self._db.write(partial(outbox.mark_sent, sent=overdue))
                return 0
        return TICK_MS if due_at is None else min(TICK_MS, due_at - self._kernel.clock.now_ms())

    @activity.defn
    async def attend(self) -> None:
        await _beat()

    @activity.defn
    async def clear_up(self, node_id: str) -> None:
        def clear_up(tx: Tx) -> None:
            self._work.clear_up(tx, node_id)
            tx.emit(NodeLost(node_id))

        async with self._reporting():
            await self._db.write(clear_up)
        log.info("%s has stopped or gone silent, and was cleared up after", node_id)

    async def _is_interrupted_advancing(self, pid: str) -> bool:
        task = asyncio.ensure_future(self._work.advance(pid))
        self._advancing[task] = pid
        try:
            await asyncio.wait([task])
        finally:
            del self._advancing[task]
            task.cancel()
            await asyncio.wait([task])
        return task.cancelled() or bool(task.result())

    def _interrupt(self, event: Interrupt) -> None:
        for task, pid in self._advancing.items():
            if pid == event.pid:
                task.cancel()

    @asynccontextmanager
    async def _reporting(self) -> AsyncIterator[None]:
        """Tells Temporal that the node is alive, and of a failure only that there was one: its text may be private."""
        beating = asyncio.create_task(_beat())
        try:
            yield
        except fence.Replaced:
            raise ApplicationError("Replaced by a later attempt") from None
        except Exception:
            log.exception("%s failed, and Temporal will have it tried again", activity.info().workflow_id)
            raise ApplicationError(f"Failed on {self._kernel.node_id}, whose log says why") from None
        finally:
            beating.cancel()


def _attempt_at(name: str) -> fence.Attempt:
    return fence.Attempt(name, round(activity.info().started_time.timestamp() * 1e6))


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
