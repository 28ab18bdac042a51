"""Sends what is queued: one task for each channel that has something due."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from gsv.channels import deliveries
from gsv.channels.deliveries import Delivery, Due
from gsv.channels.interface import Channel, Message, NotTaken, Sender
from gsv.channels.lanes import Lanes
from gsv.kernel.events import Missed
from gsv.kernel.kernel import Kernel
from gsv.process.state import approvals
from gsv.protocol.channels import ChannelKind

log = logging.getLogger(__name__)

_PARTING_SECONDS = 3


class Courier:
    def __init__(self, kernel: Kernel, senders: Mapping[ChannelKind, Sender[Any]]) -> None:
        self._db, self._senders = kernel.db, senders
        self._lanes: Lanes | None = None  # while this node is on duty
        self._missed = asyncio.Event()
        kernel.events.subscribe(Due, self._on_due)
        kernel.events.subscribe(Missed, lambda _: self._missed.set())

    async def serve(self) -> None:
        lanes = self._lanes = Lanes(self._send_next)
        try:
            while True:
                self._missed.clear()
                for channel_id in await self._db.read(deliveries.waiting_channels):
                    lanes.wake(channel_id)
                await self._missed.wait()
        finally:
            self._lanes = None
            # A part that is on its way gets a moment to be recorded, or the next start would send it again.
            await lanes.close(_PARTING_SECONDS)

    async def send_now(self, channel: Channel, message: Message) -> None:
        sender = self._senders[channel.kind]
        for part in await sender.split(message):
            await sender.send(channel, part)

    def _on_due(self, event: Due) -> None:
        if self._lanes:
            self._lanes.wake(event.channel_id)

    async def _send_next(self, channel_id: str) -> bool:
        # Through the writer, where a node that has lost this duty is stopped.
        if (delivery := await self._db.write(partial(deliveries.next_due, channel_id=channel_id))) is None:
            return False
        try:
            await self._deliver(delivery)
        except NotTaken as error:
            await self._db.write(partial(deliveries.not_taken, delivery=delivery, error=error))
        except Exception as error:  # with a pause that grows, since the part may have been sent
            log.exception("A delivery to %s failed", delivery.channel.id)
            failed = NotTaken(f"gsv failed with {type(error).__name__}. See `gsv kernel logs`.")
            await self._db.write(partial(deliveries.not_taken, delivery=delivery, error=failed))
        return True

    async def _deliver(self, delivery: Delivery) -> None:
        sender, asked = self._senders[delivery.channel.kind], delivery.message.approval_id
        is_moot = asked and not await self._db.read(lambda tx: approvals.pending(tx, "request_id = ?", asked))
        parts = [] if is_moot else (await sender.split(delivery.message))[delivery.parts_sent :]
        if not parts:
            await self._db.write(partial(deliveries.drop, delivery=delivery))
        for number, part in enumerate(parts, 1):
            await sender.send(delivery.channel, part)
            taken = partial(deliveries.part_taken, delivery=delivery, is_last=number == len(parts))
            if not await self._db.write(taken) or self._lanes is None:
                return
