"""The writes that wait. A lane is served by one writer at a time, in order, and the lanes take turns."""

import queue
import threading
from collections.abc import Iterator
from typing import Generic

from gsv.kernel.store.transaction import T


class Backlog(Generic[T]):
    def __init__(self, max_batch: int) -> None:
        self._max_batch = max_batch
        self._lock = threading.Lock()
        self._waiting: dict[int, list[T]] = {}  # a lane is here while it has a turn coming or is being served
        self._turns: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._closed = False

    def put(self, lane: int, job: T) -> None:
        with self._lock:
            if lane in self._waiting:
                self._waiting[lane].append(job)
            else:
                self._waiting[lane] = [job]
                self._turns.put(lane)

    def length(self) -> int:
        with self._lock:
            return sum(map(len, self._waiting.values()))

    def batches(self) -> Iterator[tuple[int, list[T]]]:
        """Yields batches to one writer's thread. The lane is that writer's until it asks for the next batch."""
        while (lane := self._turns.get()) is not None:
            with self._lock:
                waiting = self._waiting[lane]
                batch = waiting[: self._max_batch]
                del waiting[: self._max_batch]
            yield lane, batch
            with self._lock:
                if waiting:
                    self._turns.put(lane)
                else:
                    del self._waiting[lane]
                    self._end_if_done()
        self._turns.put(None)  # for the next writer

    def close(self) -> None:
        """`batches` ends once all that was put has been served."""
        with self._lock:
            self._closed = True
            self._end_if_done()

    def _end_if_done(self) -> None:
        if self._closed and not self._waiting:
            self._turns.put(None)
