"""A queue for a few places. Each person's work keeps its order, and whoever holds the fewest places goes next."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from gsv.kernel.limits.capacity import Capacity

T = TypeVar("T")
_Waiters = OrderedDict[asyncio.Future[Any], Callable[[], object]]  # what each waits on, and how it begins


class FairQueue:
    def __init__(self, places: int, most_each: int | None = None) -> None:
        self._places = Capacity(places, most_each)
        self._queues: dict[Hashable, _Waiters] = {}  # whoever was served longest ago comes first

    @asynccontextmanager
    async def taken(self, holder: Hashable) -> AsyncIterator[None]:
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ask(holder, granted, partial(granted.set_result, None))
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._give_back(holder)

    def run(self, holder: Hashable, start: Callable[[], asyncio.Future[T]]) -> asyncio.Future[T]:
        """Runs work that cannot be stopped. Cancelled in the queue, it never starts; later, it keeps its place."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._ask(holder, outcome, partial(copy_context().run, self._begin, holder, start, outcome))
        return outcome

    def _begin(self, holder: Hashable, start: Callable[[], asyncio.Future[T]], outcome: asyncio.Future[T]) -> None:
        try:
            work = start()
        except Exception as error:  # noqa: BLE001 - the one who waits gets it
            work = outcome.get_loop().create_future()
            work.set_exception(error)
        work.add_done_callback(partial(self._end, holder, outcome))

    def _end(self, holder: Hashable, outcome: asyncio.Future[T], work: asyncio.Future[T]) -> None:
        if work.cancelled():
            outcome.cancel()
        elif (error := work.exception()) and not outcome.cancelled():
            outcome.set_exception(error)
        elif not outcome.cancelled():
            outcome.set_result(work.result())
        self._give_back(holder)

    def _ask(self, holder: Hashable, waiter: asyncio.Future[Any], begin: Callable[[], object]) -> None:
        if holder not in self._queues and self._places.take(holder):
            begin()
        else:
            self._queues.setdefault(holder, OrderedDict())[waiter] = begin
            waiter.add_done_callback(partial(self._leave, holder))

    def _leave(self, holder: Hashable, waiter: asyncio.Future[Any]) -> None:
        if (queue := self._queues.get(holder)) and queue.pop(waiter, None) and not queue:
            del self._queues[holder]

    def _give_back(self, returning: Hashable) -> None:
        self._places.give_back(returning)
        while self._queues and self._places.take(holder := min(self._queues, key=self._places.held_by)):
            queue = self._queues.pop(holder)
            waiter, begin = queue.popitem(last=False)
            if queue:
                self._queues[holder] = queue
            if waiter.cancelled():
                self._places.give_back(holder)
            else:
                begin()
