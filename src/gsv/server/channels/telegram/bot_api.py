"""The Bot API through aiogram. Import this module off the event loop: that takes seconds."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, ClassVar
from urllib.request import getproxies_environment

import aiohttp
import msgspec
from aiogram import Bot, exceptions, methods, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from yarl import URL

from gsv.base.scrubbing import Scrubber
from gsv.models.routes import proxy_for
from gsv.protocol.bodies import gathered
from gsv.protocol.errors import TooLarge
from gsv.protocol.proc import FileInfo
from gsv.server.channels.telegram.parts import Part
from gsv.server.channels.telegram.updates import File
from gsv.services.deliveries.interface import NotTaken

_POLL_SECONDS = 50
_REQUEST_SECONDS = 30
_DOWNLOAD_SECONDS = 120
_MAX_DOWNLOAD_BYTES = 20 * 2**20  # the Bot API's own limit
_UPLOAD_SECONDS = 300
_MAX_PHOTO_BYTES = 10 * 10**6


class _Unparsed(methods.TelegramMethod[Any]):
    """aiogram would fail a whole batch of updates over one that it cannot parse, and builds parsers on first use."""

    __returning__: ClassVar[Any] = Any


class _GetUpdates(_Unparsed):
    __api_method__ = "getUpdates"


class _SendMessage(_Unparsed):
    __api_method__ = "sendMessage"


class _SendPhoto(_Unparsed):
    __api_method__ = "sendPhoto"


class _SendDocument(_Unparsed):
    __api_method__ = "sendDocument"


class _EditMarkup(_Unparsed):
    __api_method__ = "editMessageReplyMarkup"


class _Session(AiohttpSession):
    """Goes through the proxy that the kernel's other requests use."""

    def __init__(self, endpoint: str) -> None:
        super().__init__(api=TelegramAPIServer.from_base(endpoint), timeout=_REQUEST_SECONDS)
        self._proxy_url = proxy_for(URL(endpoint), getproxies_environment())

    async def create_session(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(proxy=self._proxy_url)
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()


class BotApi:
    """Its methods raise `NotTaken`. Creating one reads certificates, so do that off the event loop too."""

    def __init__(self, token: str, endpoint: str) -> None:
        self._bot = Bot(token, _Session(endpoint))
        self._scrubber = Scrubber([token, token.partition(":")[2]])

    async def aclose(self) -> None:
        await self._bot.session.close()

    async def identity(self) -> tuple[int, str]:
        with self._explained():
            me = await self._bot.get_me()
        return me.id, me.username or ""

    async def updates(self, offset: int | None) -> list[dict[str, Any]]:
        """Waits for some. Telegram forgets all that come before `offset`."""
        wanted = _GetUpdates.model_validate(
            {"offset": offset, "timeout": _POLL_SECONDS, "allowed_updates": ["message", "callback_query"]}
        )
        with self._explained():
            found: list[dict[str, Any]] = await self._bot(wanted, _POLL_SECONDS + _REQUEST_SECONDS)
        return found

    async def send(self, chat_id: int, part: Part) -> None:
        fields = {
            "chat_id": chat_id,
            "text": part.text,
            # For a preview Telegram would fetch any URL that a model wrote, with whatever it put there.
            "link_preview_options": {"is_disabled": True},
            "reply_markup": _buttons(part.approval_id) if part.approval_id else None,
        }
        with self._explained():
            try:
                await self._bot(_SendMessage.model_validate(fields | {"entities": msgspec.to_builtins(part.entities)}))
            except exceptions.TelegramBadRequest:  # perhaps over a link, and the words matter more
                if not part.entities:
                    raise
                await self._bot(_SendMessage.model_validate(fields | {"text": part.unformatted()}))

    async def send_file(self, chat_id: int, file: FileInfo, data: bytes) -> None:
        upload = types.BufferedInputFile(data, file.name)
        with self._explained():
            if file.is_picture and len(data) <= _MAX_PHOTO_BYTES:
                with suppress(exceptions.TelegramBadRequest):  # a very long or wide picture passes only as a document
                    await self._bot(_SendPhoto.model_validate({"chat_id": chat_id, "photo": upload}), _UPLOAD_SECONDS)
                    return
            await self._bot(_SendDocument.model_validate({"chat_id": chat_id, "document": upload}), _UPLOAD_SECONDS)

    async def show_typing(self, chat_id: int) -> None:
        with self._explained():
            await self._bot.send_chat_action(chat_id, "typing")

    async def end_press(self, press_id: str, chat_id: int, message_id: int) -> None:
        """Takes the buttons away, and stops the spinner on the one that was pressed."""
        with self._explained():
            await self._bot(_EditMarkup.model_validate({"chat_id": chat_id, "message_id": message_id}))
            await self._bot.answer_callback_query(press_id)

    async def download(self, file: File) -> bytes:
        refusal = "Telegram gives bots no file above 20 MB. Send a smaller one."
        if file.file_size > _MAX_DOWNLOAD_BYTES:
            raise TooLarge(refusal)
        session = self._bot.session
        with self._explained():
            url = session.api.file_url(self._bot.token, (await self._bot.get_file(file.file_id)).file_path or "")
            async with aclosing(session.stream_content(url, timeout=_DOWNLOAD_SECONDS)) as chunks:
                return await gathered(chunks, _MAX_DOWNLOAD_BYTES, refusal)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The original errors are dropped, since they may quote a URL, and every URL holds the token."""
        try:
            yield
        except exceptions.TelegramRetryAfter as error:
            raise NotTaken("Telegram asked for a pause.", wait_seconds=error.retry_after) from None
        except (exceptions.TelegramUnauthorizedError, exceptions.TelegramNotFound):
            remedy = "Get it from @BotFather, and set the bot up again."
            raise NotTaken(f"Telegram does not know the bot's token. {remedy}") from None
        except exceptions.TelegramConflictError:
            raise NotTaken("Another program takes this bot's messages. Stop it, or use another bot.") from None
        except (exceptions.TelegramNetworkError, exceptions.ClientDecodeError, aiohttp.ClientError, TimeoutError):
            raise NotTaken("Telegram could not be reached, or its answer was unreadable. Check the network.") from None
        except exceptions.TelegramAPIError as error:
            is_final = isinstance(error, exceptions.TelegramBadRequest | exceptions.TelegramForbiddenError)
            raise NotTaken(
                f"Telegram said: {self._scrubber.text(str(error.message))[:300]}.", is_final=is_final
            ) from None


def _buttons(approval_id: str) -> types.InlineKeyboardMarkup:
    row = [
        types.InlineKeyboardButton(text=decision.title(), callback_data=f"{decision} {approval_id}")
        for decision in ("approve", "deny")
    ]
    return types.InlineKeyboardMarkup(inline_keyboard=[row])
