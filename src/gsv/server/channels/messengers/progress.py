"""Shows a chat that its agent works: typing, and a draft of a long answer that is edited as it grows.

A draft is always a chat's last message from the bot. The answer takes its place, and anything else removes it.
"""

import asyncio
import logging
import time
from collections import defaultdict
from functools import partial

from gsv.kernel.events import Announce
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol import signals
from gsv.runtime.process.state import inbox
from gsv.server.channels.adapters.parts import Part
from gsv.server.channels.messengers.connection import Connection, as_a_courtesy
from gsv.services.deliveries import channels
from gsv.services.deliveries.interface import Channel, Message, NotTaken

log = logging.getLogger(__name__)

_EDIT_SECONDS = 1.5  # each platform allows about one a second
_TYPING_TICKS = 3  # Telegram shows it for five seconds
_DRAFT_CHARS = 1500  # it fits one message everywhere; a longer draft shows its end
_WATCHED_SECONDS = 60  # an edit makes no sound, so a later answer comes as a new message


class Progress:
    def __init__(self, kernel: Kernel, connection: Connection) -> None:
        self._kernel, self._connection = kernel, connection
        self._tasks: dict[str, asyncio.Task[None]] = {}  # this and the next three are by channel
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._drafted_at: dict[str, float] = {}
        self._again: set[str] = set()
        self._written: dict[str, tuple[str, str]] = {}  # by followed process: a run's id, and its text so far
        kernel.events.subscribe(Announce, self._hear)

    def follow(self, channel: Channel, pid: str) -> None:
        """It goes on until the process has nothing to do for the chat, or waits for an approval."""
        self._again.add(channel.id)
        if channel.id not in self._tasks:
            self._tasks[channel.id] = asyncio.create_task(self._follow(channel, pid))

    def expect(self, pid: str) -> None:
        """Collects the process's text from now on, since its run may begin before `follow` is called."""
        self._written.setdefault(pid, ("", ""))

    async def stop(self) -> None:
        for task in (tasks := list(self._tasks.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def send(self, channel: Channel, part: Part) -> None:
        async with self._locks[channel.id]:
            draft_id = await self._kernel.db.read(partial(_draft_of, channel=channel))
            is_watched = time.monotonic() < self._drafted_at.get(channel.id, -_WATCHED_SECONDS) + _WATCHED_SECONDS
            if draft_id and part.starts_answer and is_watched:
                try:
                    await self._connection.call(object, "edit", channel.address, draft_id, part)
                    await self._kernel.db.write(partial(_set_draft, channel=channel, message_id=None))
                    return
                except NotTaken as error:
                    if not error.is_final:
                        raise
            await self._remove(channel, draft_id)
            await self._connection.call(str, "send", channel.address, part)

    async def remove_draft(self, channel: Channel) -> None:
        async with self._locks[channel.id]:
            await self._remove(channel, await self._kernel.db.read(partial(_draft_of, channel=channel)))

    async def _remove(self, channel: Channel, draft_id: str | None) -> None:
        if draft_id:
            await as_a_courtesy(self._connection.call(object, "delete", channel.address, draft_id))
            await self._kernel.db.write(partial(_set_draft, channel=channel, message_id=None))

    def _hear(self, event: Announce) -> None:
        if not isinstance(signal := event.signal, signals.RunSignal) or signal.pid not in self._written:
            return
        run_id, text = self._written[signal.pid]
        if isinstance(signal, signals.Stream) and signal.event.type == "text_delta":
            text = (text if run_id == signal.run_id else "") + signal.event.delta
            self._written[signal.pid] = signal.run_id, text[-_DRAFT_CHARS - 1 :]
        elif isinstance(signal, signals.Retrying | signals.Output | signals.Finished):
            self._written[signal.pid] = "", ""

    async def _follow(self, channel: Channel, pid: str) -> None:
        try:
            with self._kernel.events.watching(pid):
                while channel.id in self._again:
                    self._again.remove(channel.id)
                    await self._show_work(channel, pid)
        except NotTaken as error:  # the answer itself is sent from the queue
            log.info("A chat's display was not updated: %s", error.message)
        finally:
            del self._tasks[channel.id]

    async def _show_work(self, channel: Channel, pid: str) -> None:
        shown, ticks, can_type = "", 0, True
        while True:
            await asyncio.sleep(_EDIT_SECONDS)
            async with self._locks[channel.id]:
                if not (runs := await self._kernel.db.read(partial(_runs_for, channel=channel, pid=pid))):
                    return
                if ticks % _TYPING_TICKS == 0:
                    can_type = await self._connection.call(bool, "show_typing", channel.address)
                run_id, text = self._written[pid]
                text = text if run_id in runs else ""  # the run of another client is not this chat's to show
                draft = f"{'…' * (len(text) > _DRAFT_CHARS)}{text[-_DRAFT_CHARS:]} …".strip()
                if draft != shown and (text.strip() or not (can_type or shown)):
                    await self._show_draft(channel, shown := draft)
            ticks += 1

    async def _show_draft(self, channel: Channel, text: str) -> None:
        part = (await self._connection.call(list[Part], "parts_of", Message(text, is_markdown=True), None))[0]
        if draft_id := await self._kernel.db.read(partial(_draft_of, channel=channel)):
            await self._connection.call(object, "edit", channel.address, draft_id, part)
        else:
            draft_id = await self._connection.call(str, "send", channel.address, part)
            self._drafted_at[channel.id] = time.monotonic()
            await self._kernel.db.write(partial(_set_draft, channel=channel, message_id=draft_id))


def _runs_for(tx: Tx, channel: Channel, pid: str) -> list[str]:
    current = channels.by_id(tx, channel.id)
    is_waiting = tx.value("SELECT state FROM processes WHERE pid = ?", pid) == "waiting_hil"
    if current is None or current.retry_at or is_waiting:
        return []
    return [run.id for run in inbox.open_runs(tx, pid) if channel.id in run.origin.reply_to]


def _draft_of(tx: Tx, channel: Channel) -> str | None:
    found: str | None = tx.value("SELECT draft_id FROM channels WHERE id = ?", channel.id)
    return found


def _set_draft(tx: Tx, channel: Channel, message_id: str | None) -> None:
    tx.run("UPDATE channels SET draft_id = ? WHERE id = ?", message_id, channel.id)
