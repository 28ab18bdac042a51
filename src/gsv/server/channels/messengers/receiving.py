"""Takes in what an adapter receives. The adapter confirms a batch to its platform only once that is stored."""

import asyncio
import logging
from functools import partial

from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import SyscallError
from gsv.server.channels.adapters.interface import Batch, Incoming, User
from gsv.server.channels.channel_queues import ChannelQueues
from gsv.server.channels.messengers import backlog, bots, linking
from gsv.server.channels.messengers.bots import Bot
from gsv.server.channels.messengers.connection import Connection
from gsv.server.channels.messengers.handler import Handler
from gsv.server.channels.messengers.progress import Progress
from gsv.services.deliveries import queue
from gsv.services.deliveries.interface import Message, NotTaken

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 60
_TELL_AFTER_FAILURES = 8  # about three minutes
_LINKED_ALREADY = "This chat is linked already. To link it to someone else, first use `gsv channel remove`."


class Receiver:
    def __init__(self, kernel: Kernel, connection: Connection, progress: Progress, bot: Bot) -> None:
        self._kernel, self._connection, self._progress, self._bot = kernel, connection, progress, bot
        self._guesses = linking.Guesses()
        self._queues = ChannelQueues(self._handle_next)
        self._unstored: Batch | None = None
        self._error = bot.error
        self._failures = 0  # failures of any kind count, while they come in a row

    async def run(self) -> None:
        try:
            while True:
                try:
                    await self._poll()
                    self._failures = 0
                except Exception as error:  # noqa: BLE001 - the bot must outlive a network that is down, or a full disk
                    await self._pause(error)
        finally:
            await self._queues.close()
            self._connection.retire(self._bot.credentials)

    async def _poll(self) -> None:
        batch = self._unstored = self._unstored or await self._fetch()
        guessers = await self._kernel.db.write(partial(self._store, batch=batch))
        self._unstored = None
        for guesser in guessers:
            self._guesses.count(guesser, self._kernel.clock.now_ms())
        await self._note(None)

    async def _fetch(self) -> Batch:
        def progress(tx: Tx) -> tuple[int | None, dict[str, int], list[str]]:
            kind = self._bot.kind
            return bots.offset(tx, self._bot), backlog.positions(tx, kind), backlog.waiting_channels(tx, kind)

        # Through the writer, so that it comes after anything that a cancelled receiver left in its queue.
        offset, positions, waiting = await self._kernel.db.write(progress)
        for channel_id in waiting:
            self._queues.wake(channel_id)
        try:
            bridge = self._connection.bridge(self._bot.credentials)
            bridge.keep()
            return await bridge.call(Batch, "receive", offset, positions)
        except NotTaken as error:
            await self._note(error.message)
            raise

    def _store(self, tx: Tx, batch: Batch) -> list[User]:
        """Returns those who guessed at a code. Nothing slow happens here, since every chat waits for it."""
        if batch.offset is not None:
            bots.set_offset(tx, self._bot, batch.offset)
        guessers: list[User] = []
        for incoming in batch.received:
            self._take_in(tx, incoming, guessers)
        return guessers

    def _take_in(self, tx: Tx, incoming: Incoming, guessers: list[User]) -> None:
        kind, user, code = self._bot.kind, incoming.user, linking.code_in(incoming.text)
        if (channel := linking.channel_of(tx, kind, user)) is None:
            if code:
                may_try = self._guesses.may_try(user, tx.now, sum(each.id == user.id for each in guessers))
                guessers.append(user)
                if may_try and (channel := linking.redeem(tx, kind, code, user)):
                    backlog.note_position(tx, channel, incoming.position)
        elif backlog.note_position(tx, channel, incoming.position):
            if code and linking.is_issued(tx, code):  # a secret, and not for the model
                queue.queue(tx, channel, Message(_LINKED_ALREADY))
            else:
                backlog.add(tx, channel, incoming)

    async def _handle_next(self, channel_id: str) -> bool:
        if (waiting := await self._whole(channel_id)) is None:
            return False
        try:
            await Handler(self._kernel, self._connection, self._progress, waiting).handle()
        except backlog.Gone:
            log.info("A message from %s no longer waits, and is dropped", channel_id)
        return True

    async def _whole(self, channel_id: str) -> backlog.Waiting | None:
        """Returns the oldest message, once its parts have stopped coming."""
        seen = 0
        while waiting := await self._kernel.db.read(partial(backlog.oldest, channel_id=channel_id)):
            last = waiting.parts[-1]
            if waiting.is_whole or len(waiting.parts) == seen or last.command or not last.wait_seconds:
                break
            seen = len(waiting.parts)
            await asyncio.sleep(last.wait_seconds)
        return waiting

    async def _note(self, error: str | None) -> None:
        tell = self._failures + 1 == _TELL_AFTER_FAILURES
        if error != self._error or tell:
            await self._kernel.db.write(partial(bots.set_error, kind=self._bot.kind, error=error, tell=tell))
            self._error = error

    async def _pause(self, error: Exception) -> None:
        if not isinstance(error, SyscallError):
            log.error("Polling %s failed", self._bot.kind.title(), exc_info=error)
        elif self._failures == 0:
            log.warning("Polling %s failed: %s", self._bot.kind.title(), error.message)
        asked = error.wait_seconds if isinstance(error, NotTaken) else 0
        self._failures += 1
        await self._kernel.clock.sleep(asked or min(2 ** min(self._failures - 1, 10), _LONGEST_PAUSE_SECONDS))
