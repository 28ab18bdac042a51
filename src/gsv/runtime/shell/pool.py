"""The worker processes of both shells."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager

from gsv.kernel.limits.fair_queue import FairQueue
from gsv.protocol.errors import Unavailable
from gsv.runtime.shell.messages import Script
from gsv.runtime.shell.worker import LAST_CALL_SECONDS, SHUTTING_DOWN, Host, Outcome, Worker

_MOST_IDLE = 32


class ShellPool:
    """Workers start on first use, run one script at a time, and end when they have been idle for a while."""

    def __init__(self, *, max_per_owner: int = 8, max_running: int = 32, idle_seconds: float = 60) -> None:
        self._turns = FairQueue(max_running, max_per_owner)
        self._idle_seconds = idle_seconds
        self._idle: dict[Worker, asyncio.TimerHandle] = {}
        self._workers: set[Worker] = set()
        self._closed = False

    def turn(self, owner_uid: int) -> AbstractAsyncContextManager[None]:
        """Goes around `run`, and around whatever else a script holds, so that one that waits holds nothing."""
        return self._turns.taken(owner_uid)

    async def run(self, script: Script, host: Host, kind: str = "", new: Callable[[], Worker] = Worker) -> Outcome:
        """Uses a worker of that kind, which `new` makes if none is idle. Raises `Unavailable` if it cannot start."""
        self._check_open()
        worker = self._take_idle(kind) or await self._start(new())
        try:
            return await worker.run(script, host)
        finally:
            if worker.usable:
                self._idle[worker] = asyncio.get_running_loop().call_later(self._idle_seconds, self._retire, worker)
            else:
                self._retire(worker)
            if len(self._idle) > _MOST_IDLE:
                self._retire(next(iter(self._idle)))

    async def close(self) -> None:
        self._closed = True
        reaped = [self._retire(worker) for worker in list(self._workers)]
        if reaped:
            await asyncio.to_thread(wait, reaped, LAST_CALL_SECONDS)

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable(SHUTTING_DOWN)

    def _take_idle(self, kind: str) -> Worker | None:
        # The latest comes first, so that spare workers grow old and end.
        for worker in [worker for worker in reversed(self._idle) if worker.kind == kind]:
            self._idle.pop(worker).cancel()
            if worker.usable:
                return worker
            self._retire(worker)
        return None

    async def _start(self, worker: Worker) -> Worker:
        self._workers.add(worker)
        try:
            await worker.start()
            self._check_open()
        except BaseException:
            self._retire(worker)
            raise
        return worker

    def _retire(self, worker: Worker) -> Future[None]:
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        self._workers.discard(worker)
        return worker.close()
