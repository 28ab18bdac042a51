"""Joins the cluster, takes work from Temporal, and passes on this node's wake-ups."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio.client import WorkflowHandle
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from gsv.kernel.events import Missed, NodeLost
from gsv.kernel.kernel import Kernel
from gsv.runtime.engine.temporal import workflows
from gsv.runtime.engine.temporal.activities import HEARTBEAT_SECONDS, Activities
from gsv.runtime.engine.temporal.dispatch import Dispatch, is_taken
from gsv.runtime.engine.wakeups import TimerSet, Wake
from gsv.runtime.engine.work import Work, keep_trying

log = logging.getLogger(__name__)

_PARTING_SECONDS = 5
_RETRY_SECONDS = 1
_MOST_ACTIVITIES = 10_000  # admission limits the runs, not this


class TemporalEngine:
    def __init__(self, kernel: Kernel, work: Work, dispatch: Dispatch) -> None:
        self._kernel, self._work, self._dispatch = kernel, work, dispatch
        self._tasks: set[asyncio.Task[None]] = set()
        self._workers: dict[str, Worker] = {}
        self._unsent: set[str] = set()

    async def __aenter__(self) -> None:
        kernel, dispatch = self._kernel, self._dispatch
        does = Activities(kernel, self._work, dispatch)
        kernel.events.subscribe_local(Wake, self._wake)
        kernel.events.subscribe_local(TimerSet, self._on_timer_set)
        kernel.events.subscribe(NodeLost, self._on_node_lost)
        await dispatch.watch_node(kernel.node_id)  # before this node can have anything to clean up
        for_all = partial(
            self._serve,
            dispatch.queue,
            activities=[does.advance, does.perform, does.tick, does.clean_up],
            workflows=[workflows.Process, workflows.Timers, workflows.Singleton, workflows.Node],
        )
        for serve in (for_all, partial(self._serve, dispatch.queue_of(kernel.node_id), activities=[does.attend])):
            self._start(keep_trying("to take work from Temporal", serve))
        self._start(keep_trying("to join the cluster", self._stay_joined))

    async def __aexit__(self, *_: object) -> None:
        """Runs stop where they are, and other nodes go on with them at once."""
        stopping = [asyncio.create_task(worker.shutdown()) for worker in self._workers.values()]
        await asyncio.wait(stopping, timeout=_PARTING_SECONDS)
        for task in (tasks := [*stopping, *self._tasks]):
            task.cancel()
        await asyncio.wait(tasks, timeout=1)

    async def _serve(self, queue: str, **served: Any) -> None:
        """Raises when the worker gives up, as it does after a minute of refusals."""
        # A frozen node swallows one task for each poll that it has open, and a workflow cached there would wait for it.
        worker = self._workers[queue] = Worker(
            self._dispatch.client,
            task_queue=queue,
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            max_concurrent_activities=_MOST_ACTIVITIES,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS / 2),
            **served,
        )
        await worker.run()

    async def _stay_joined(self) -> None:
        while True:
            try:
                watched = await self._join()
                await watched.result()
            except RPCError as error:
                log.warning("Temporal is out of reach, or has started afresh: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _join(self) -> WorkflowHandle[Any, None]:
        """Also tells an empty Temporal all that it should know, so it holds nothing that needs a backup."""
        watched = await self._dispatch.watch_node(self._kernel.node_id)
        await self._dispatch.wake_timers()
        for name in self._work.singletons:
            await self._dispatch.ensure_singleton(name)
        for node_id in await self._kernel.db.read(self._work.nodes_in_use):
            await self._dispatch.watch_node(node_id)
        await asyncio.gather(*map(self._dispatch.wake, await self._kernel.db.read(self._work.awake)))
        return watched

    def _on_node_lost(self, event: NodeLost) -> None:
        if event.node_id == self._kernel.node_id:
            log.warning("Temporal took this node for lost. It joins again.")
            self._kernel.events.deliver(Missed())

    def _wake(self, wake: Wake) -> None:
        self._send_soon(wake.pid, partial(self._dispatch.wake, wake))

    def _on_timer_set(self, event: TimerSet) -> None:
        if event.due_at < self._kernel.clock.now_ms() + 2 * workflows.TICK_MS:  # a later tick finds the others in time
            self._send_soon("the timers", self._dispatch.wake_timers)

    def _send_soon(self, name: str, send: Callable[[], Awaitable[None]]) -> None:
        async def once() -> None:
            self._unsent.remove(name)
            await is_taken(name, send())

        if name not in self._unsent:
            self._unsent.add(name)
            self._start(once())

    def _start(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
