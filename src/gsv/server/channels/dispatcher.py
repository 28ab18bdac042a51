"""Sends what is queued: one task for each channel that has something due."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from gsv.kernel.events import Missed
from gsv.kernel.kernel import Kernel
from gsv.protocol.channels import ChannelKind
from gsv.runtime.process.state import approvals
from gsv.server.channels.channel_queues import ChannelQueues
from gsv.services.deliveries import queue
from gsv.services.deliveries.interface import Channel, Message, NotTaken, Sender
from gsv.services.deliveries.queue import Delivery, Due

log = logging.getLogger(__name__)

_PARTING_SECONDS = 3


class Dispatcher:
    def __init__(self, kernel: Kernel, senders: Mapping[ChannelKind, Sender[Any]]) -> None:
        self._db, self._senders = kernel.db, senders
        self._queues: ChannelQueues | None = None  # it is set while this node sends
        self._missed = asyncio.Event()
        kernel.events.subscribe(Due, self._on_due)
        kernel.events.subscribe(Missed, lambda _: self._missed.set())

    async def serve(self) -> None:
        queues = self._queues = ChannelQueues(self._send_next)
        try:
            while True:
                self._missed.clear()
                for channel_id in await self._db.read(queue.waiting_channels):
                    queues.wake(channel_id)
                await self._missed.wait()
        finally:
            self._queues = None
            # A part that is on its way gets a moment to be recorded, or the next start would send it again.
            await queues.close(_PARTING_SECONDS)

    async def send_now(self, channel: Channel, message: Message) -> None:
        sender = self._senders[channel.kind]
        for part in await sender.split(message):
            await sender.send(channel, part)

    def _on_due(self, event: Due) -> None:
        if self._queues:
            self._queues.wake(event.channel_id)

    async def _send_next(self, channel_id: str) -> bool:
        # Through the writer, where a node that has lost this singleton is stopped.
        if (delivery := await self._db.write(partial(queue.next_due, channel_id=channel_id))) is None:
            return False
        try:
            await self._deliver(delivery)
        except NotTaken as error:
            await self._db.write(partial(queue.not_taken, delivery=delivery, error=error))
        except Exception as error:  # with a pause that grows, since the part may have been sent
            log.exception("A delivery to %s failed", delivery.channel.id)
            failed = NotTaken(f"gsv failed with {type(error).__name__}. See `gsv kernel logs`.")
            await self._db.write(partial(queue.not_taken, delivery=delivery, error=failed))
        return True

    async def _deliver(self, delivery: Delivery) -> None:
        sender, asked = self._senders[delivery.channel.kind], delivery.message.approval_id
        is_moot = asked and not await self._db.read(lambda tx: approvals.pending(tx, "request_id = ?", asked))
        parts = [] if is_moot else (await sender.split(delivery.message))[delivery.parts_sent :]
        if not parts:
            await self._db.write(partial(queue.drop, delivery=delivery))
        for number, part in enumerate(parts, 1):
            await sender.send(delivery.channel, part)
            taken = partial(queue.part_taken, delivery=delivery, is_last=number == len(parts))
            if not await self._db.write(taken) or self._queues is None:
                return
