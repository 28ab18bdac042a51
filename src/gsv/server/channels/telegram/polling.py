"""Long polling. Telegram keeps an update until a later poll names an offset past it, so none is lost."""

import logging
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import SyscallError
from gsv.server.channels.channel_queues import ChannelQueues
from gsv.server.channels.telegram import backlog, bots, linking
from gsv.server.channels.telegram.bots import Bot
from gsv.server.channels.telegram.update_handler import UpdateHandler
from gsv.server.channels.telegram.updates import Update, User
from gsv.services.deliveries import queue
from gsv.services.deliveries.interface import Message, NotTaken

if TYPE_CHECKING:
    from gsv.server.channels.telegram.bot_api import BotApi

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 60
_TELL_AFTER_FAILURES = 8  # about three minutes
_LINKED_ALREADY = "This chat is linked already. To link it to someone else, first use `gsv channel remove`."


class Poller:
    def __init__(self, kernel: Kernel, api: "BotApi", bot: Bot) -> None:
        self._kernel, self._api, self._bot = kernel, api, bot
        self._guesses = linking.Guesses()
        self._queues = ChannelQueues(self._handle_next)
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

    async def _poll(self) -> None:
        # Through the writer, so that it comes after anything that a cancelled poller left in its queue.
        offset = await self._kernel.db.write(partial(bots.offset, bot=self._bot))
        for channel_id in await self._kernel.db.read(backlog.waiting_channels):
            self._queues.wake(channel_id)
        try:
            found = await self._api.updates(offset)
        except NotTaken as error:
            await self._note(error.message)
            raise
        await self._note(None)
        for fields in found:
            if guesser := await self._kernel.db.write(partial(self._take_in, update=_parsed(fields))):
                self._guesses.count(guesser, self._kernel.clock.now_ms())

    def _take_in(self, tx: Tx, update: Update) -> User | None:
        """Returns the sender if they guessed at a code. Nothing slow happens here, since every chat waits for it."""
        bots.mark_handled(tx, self._bot, update.update_id)
        if (user := update.private_sender) is None:
            return None
        code = linking.code_in(update.message.text) if update.message else None
        if (channel := linking.channel_of(tx, user)) is None:
            if code and self._guesses.may_try(user, tx.now):
                linking.redeem(tx, code, user)
            return user if code else None
        if code and linking.is_issued(tx, code):  # a secret, and not for the model
            queue.queue(tx, channel, Message(_LINKED_ALREADY))
        else:
            backlog.add(tx, channel, update)
        return None

    async def _handle_next(self, channel_id: str) -> bool:
        if (waiting := await self._kernel.db.read(partial(backlog.oldest, channel_id=channel_id))) is None:
            return False
        try:
            await UpdateHandler(self._kernel, self._api, waiting).handle()
        except backlog.Gone:
            log.info("A message from %s no longer waits, and is dropped", channel_id)
        return True

    async def _note(self, error: str | None) -> None:
        tell = self._failures + 1 == _TELL_AFTER_FAILURES
        if error != self._error or tell:
            await self._kernel.db.write(partial(bots.set_error, error=error, tell=tell))
            self._error = error

    async def _pause(self, error: Exception) -> None:
        if not isinstance(error, SyscallError):
            log.error("Polling Telegram failed", exc_info=error)
        elif self._failures == 0:
            log.warning("Polling Telegram failed: %s", error.message)
        asked = error.wait_seconds if isinstance(error, NotTaken) else 0
        self._failures += 1
        await self._kernel.clock.sleep(asked or min(2 ** min(self._failures - 1, 10), _LONGEST_PAUSE_SECONDS))


def _parsed(fields: dict[str, Any]) -> Update:
    try:
        return msgspec.convert(fields, Update)
    except msgspec.ValidationError as error:
        log.warning("A Telegram update was unreadable, and is skipped: %s", error)
        return Update(fields["update_id"])
