"""What Temporal runs. Each workflow only says when an activity is due, and what follows if it ends."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

SILENCE = timedelta(seconds=5)  # after this long without a heartbeat, a node counts as lost
TICK_MS = 5000  # the longest time between two looks at the timers and the wake-ups

_ENDLESS = timedelta(days=36_500)
_FOR_EVER = RetryPolicy(timedelta(milliseconds=100), maximum_interval=timedelta(seconds=2))
_TURNS_IN_ONE_HISTORY = 10  # no node caches workflows, so each task replays its history


async def _until_done(activity: str, *arguments: object) -> int:
    done: int = await workflow.execute_activity(
        activity, args=arguments, start_to_close_timeout=_ENDLESS, heartbeat_timeout=SILENCE, retry_policy=_FOR_EVER
    )
    return done


class _Wakeable:
    _is_woken = False

    @workflow.signal
    def wake(self) -> None:
        self._is_woken = True


@workflow.defn
class Process(_Wakeable):
    """This workflow exists while the process has something to do."""

    @workflow.run
    async def run(self, pid: str, owner_uid: int) -> None:
        for _ in range(_TURNS_IN_ONE_HISTORY):
            self._is_woken = False
            await _until_done("advance", pid, owner_uid)
            if not self._is_woken:
                return
        workflow.continue_as_new(args=[pid, owner_uid])


@workflow.defn
class Timers(_Wakeable):
    @workflow.run
    async def run(self) -> None:
        for _ in range(_TURNS_IN_ONE_HISTORY):
            self._is_woken = False
            rest_ms = await _until_done("tick")
            if rest_ms > 0:
                with suppress(asyncio.TimeoutError):
                    await workflow.wait_condition(lambda: self._is_woken, timeout=rest_ms / 1000)
        workflow.continue_as_new()


@workflow.defn(name="Duty")  # Temporal has stored this name, and that of the activity below
class Singleton:
    @workflow.run
    async def run(self, name: str) -> None:
        await _until_done("perform", name)


@workflow.defn
class Node:
    """Ends once the node has stopped or gone silent, and another has cleared up after it."""

    @workflow.run
    async def run(self, node_id: str, own_queue: str) -> None:
        with suppress(ActivityError):  # which is how it ends
            await workflow.execute_activity(
                "attend",
                task_queue=own_queue,
                schedule_to_start_timeout=SILENCE,
                start_to_close_timeout=_ENDLESS,
                heartbeat_timeout=SILENCE,
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        await _until_done("clear_up", node_id)
