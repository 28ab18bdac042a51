"""Listening to what happens to one process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gsv.kernel.events import Announce, CredentialsEnded, Events, Missed
from gsv.protocol.signals import Signal

News = Signal | CredentialsEnded | Missed


class ProcessEvents:
    def __init__(self, events: Events) -> None:
        self._by_pid: dict[str, dict[asyncio.Queue[News], tuple[type, ...]]] = defaultdict(dict)
        events.subscribe(Announce, lambda event: self._tell(event.signal.pid, event.signal))
        events.subscribe(CredentialsEnded, self._tell_all)
        events.subscribe(Missed, self._tell_all)

    @contextmanager
    def news_of(self, pid: str, *kinds: type) -> Iterator[asyncio.Queue[News]]:
        news: asyncio.Queue[News] = asyncio.Queue()
        self._by_pid[pid][news] = kinds or (object,)
        try:
            yield news
        finally:
            del self._by_pid[pid][news]
            if not self._by_pid[pid]:
                del self._by_pid[pid]

    def _tell(self, pid: str, item: News) -> None:
        if listeners := self._by_pid.get(pid):
            for news, kinds in listeners.items():
                if isinstance(item, kinds):
                    news.put_nowait(item)

    def _tell_all(self, event: CredentialsEnded | Missed) -> None:
        for pid in self._by_pid:
            self._tell(pid, event)
