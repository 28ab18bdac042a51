"""The single-machine engine: one asyncio task for each busy process and each singleton, and one for all timers."""

import asyncio
from functools import partial

from gsv.kernel.kernel import Kernel
from gsv.kernel.store import lanes
from gsv.runtime.engine.wakeups import Interrupt, TimerSet, Wake
from gsv.runtime.engine.work import Work, keep_trying

_LONGEST_SLEEP_MS = 30_000  # sleeps use a monotonic clock, which misses a suspend or a clock change


class EmbeddedEngine:
    def __init__(self, kernel: Kernel, work: Work) -> None:
        self._kernel, self._work = kernel, work
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._woken_again: set[str] = set()
        self._stopping = False
        self._timers_changed = asyncio.Event()
        self._next_due_at: int | None = None

    async def __aenter__(self) -> None:
        events = self._kernel.events
        events.subscribe(Wake, self._wake)
        events.subscribe(Interrupt, self._interrupt)
        events.subscribe(TimerSet, self._on_timer_set)
        for wake in await self._kernel.db.write(self._work.awake):
            self._wake(wake)
        standing = {"timers": self._fire_timers, **self._work.singletons}
        self._standing = [asyncio.create_task(keep_trying(name, singleton)) for name, singleton in standing.items()]

    async def __aexit__(self, *_: object) -> None:
        """Runs stop where they are, exactly as in a crash, and go on at the next start."""
        self._stopping = True
        tasks = [*self._standing, *self._tasks.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def _wake(self, wake: Wake) -> None:
        pid = wake.pid
        if pid in self._tasks:
            self._woken_again.add(pid)
        elif not self._stopping:
            with lanes.within(wake.owner_uid):
                task = self._tasks[pid] = asyncio.create_task(keep_trying(pid, partial(self._work.advance, pid)))
            task.add_done_callback(lambda _: self._on_done(wake))

    def _on_done(self, wake: Wake) -> None:
        del self._tasks[wake.pid]
        if wake.pid in self._woken_again:
            self._woken_again.remove(wake.pid)
            self._wake(wake)

    def _interrupt(self, event: Interrupt) -> None:
        if task := self._tasks.get(event.pid):
            task.cancel()

    def _on_timer_set(self, event: TimerSet) -> None:
        if self._next_due_at is None or event.due_at < self._next_due_at:
            self._timers_changed.set()

    async def _fire_timers(self) -> None:
        db, clock = self._kernel.db, self._kernel.clock
        while True:
            self._next_due_at = None
            self._timers_changed.clear()
            self._next_due_at = due_at = await db.write(self._work.fire_due)
            while not self._timers_changed.is_set() and (due_at is None or clock.now_ms() < due_at):
                latest = clock.now_ms() + _LONGEST_SLEEP_MS
                await self._sleep_unless_changed(min(latest, due_at or latest))

    async def _sleep_unless_changed(self, until: int) -> None:
        waits = [asyncio.ensure_future(w) for w in (self._kernel.clock.sleep_until(until), self._timers_changed.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
