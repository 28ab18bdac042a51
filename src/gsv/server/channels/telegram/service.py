import asyncio
import gc
import re
from contextlib import aclosing
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING

from gsv.base.commands.give import how_to_save
from gsv.kernel.events import Missed
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.kernel.restartable import Restartable
from gsv.protocol import fs
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.proc import FileInfo
from gsv.runtime.process.state import approvals
from gsv.server.channels.telegram import bots, linking
from gsv.server.channels.telegram.bots import Bot, BotChanged
from gsv.server.channels.telegram.parts import Part
from gsv.services.deliveries.interface import Channel, Message, NotTaken

if TYPE_CHECKING:
    from gsv.server.channels.telegram.bot_api import BotApi

_TOKEN = re.compile(r"[0-9]{1,18}:[A-Za-z0-9_-]{20,}")
_INLINE_CHARS = 20_000
_MAX_UPLOAD_BYTES = 50 * 10**6  # the Bot API's own limit


@cache
def _load_aiogram() -> None:
    """Its objects live for good, and each full collection that scanned them would hold the event loop for 50 ms."""
    gc.disable()
    try:
        import_module("gsv.server.channels.telegram.bot_api")
        gc.freeze()
    finally:
        gc.enable()


def _connect(token: str, endpoint: str) -> "BotApi":
    try:
        _load_aiogram()
        from gsv.server.channels.telegram.bot_api import BotApi
    except ImportError as error:
        raise NotTaken(
            f"Telegram needs {error.name}. Install the extra `telegram` (Python 3.14 or older), and restart the kernel."
        ) from error
    return BotApi(token, endpoint)


class Telegram:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._api: BotApi | None = None  # it is set while this node polls
        self._polling = Restartable()
        kernel.events.subscribe(BotChanged, self._restart)
        kernel.events.subscribe(Missed, self._restart)

    async def poll(self) -> None:
        await self._polling.run(self._poll_current_bot)

    async def identify(self, token: str, endpoint: str) -> Bot:
        if not _TOKEN.fullmatch(token):
            raise Invalid("That is not a bot token. @BotFather gives one as digits, a colon and about 35 characters.")
        async with aclosing(await asyncio.to_thread(_connect, token, endpoint)) as api:
            return Bot(*await api.identity(), token, endpoint)

    async def split(self, message: Message) -> list[Part | FileInfo]:
        asked = []
        if message.approval_id:
            asked = await self._kernel.db.read(lambda tx: approvals.pending(tx, "request_id = ?", message.approval_id))
        # The import is late because the Markdown parser is slow to load.
        formatting = await asyncio.to_thread(import_module, "gsv.server.channels.telegram.formatting")
        apart = asyncio.to_thread if len(message.text) <= _INLINE_CHARS else offload
        parts: list[Part] = await apart(formatting.parts_of, message, asked[0] if asked else None)
        return [*parts, *message.files]

    async def send(self, channel: Channel, part: Part | FileInfo) -> None:
        if self._api:
            return await self._send(self._api, channel, part)
        if (bot := await self._kernel.db.read(bots.current)) is None:
            raise NotTaken("The Telegram bot is not running. The list of channels says why.")
        async with aclosing(await asyncio.to_thread(_connect, bot.token, bot.endpoint)) as api:
            return await self._send(api, channel, part)

    async def _send(self, api: "BotApi", channel: Channel, part: Part | FileInfo) -> None:
        chat_id = int(channel.address)
        if isinstance(part, Part):
            return await api.send(chat_id, part)
        caller = await self._kernel.db.read(lambda tx: linking.caller_of(tx, channel))
        try:
            found = await self._kernel.service(Gate).call(caller, fs.Get([part.path]))
        except (NotFound, Forbidden, Invalid) as error:
            return await api.send(chat_id, Part(f"{part.name} could not be sent. {error.message}"))
        assert isinstance(found, fs.GetResult)
        if not 0 < len(data := found.files[0].data) <= _MAX_UPLOAD_BYTES:
            return await api.send(
                chat_id, Part(f"Telegram takes no empty file, and none above 50 MB. {how_to_save(part)}")
            )
        return await api.send_file(chat_id, part, data)

    def _restart(self, event: BotChanged | Missed) -> None:
        self._api = None
        self._polling.restart()

    async def _poll_current_bot(self) -> None:
        if bot := await self._kernel.db.read(bots.current):
            try:
                api = self._api = await asyncio.to_thread(_connect, bot.token, bot.endpoint)
            except NotTaken as error:
                await self._kernel.db.write(partial(bots.set_error, error=error.message, tell=True))
            else:
                from gsv.server.channels.telegram.polling import Poller  # late: most kernels have no bot

                try:
                    await Poller(self._kernel, api, bot).run()
                finally:
                    self._api = None
                    await api.aclose()
        await asyncio.Event().wait()  # this waits until the bot changes
