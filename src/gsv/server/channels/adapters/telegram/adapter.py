"""The Bot API through aiogram. Telegram keeps an update until a later poll names an offset past it."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, ClassVar

import aiohttp
import msgspec
from aiogram import Bot, exceptions, methods, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer

from gsv.protocol.bodies import gathered
from gsv.server.channels.adapters import interface, parts
from gsv.server.channels.adapters.interface import Adapter, Batch, Credentials, File, Identity, Incoming, Press
from gsv.server.channels.adapters.parts import Part, Styled
from gsv.server.channels.adapters.telegram.updates import Update
from gsv.services.deliveries.interface import NotTaken

_POLL_SECONDS = 50
_REQUEST_SECONDS = 30
_DOWNLOAD_SECONDS = 120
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


class _EditText(_Unparsed):
    __api_method__ = "editMessageText"


class _EditMarkup(_Unparsed):
    __api_method__ = "editMessageReplyMarkup"


class _Session(AiohttpSession):
    """Goes through the proxy that the kernel's other requests use."""

    def __init__(self, endpoint: str, proxy: str | None) -> None:
        super().__init__(api=TelegramAPIServer.from_base(endpoint), timeout=_REQUEST_SECONDS)
        self._proxy_url = proxy

    async def create_session(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(proxy=self._proxy_url)
        return self._session


class Telegram(Adapter):
    def __init__(self, credentials: Credentials, proxy: str | None) -> None:
        self._bot = Bot(credentials.token, _Session(credentials.endpoint, proxy))

    async def identify(self) -> Identity:
        menu = [types.BotCommand(command=name, description=text) for name, text in interface.COMMANDS.items()]
        with self._explained():
            me = await self._bot.get_me()
            await self._bot.set_my_commands(menu)
        return Identity(str(me.id), me.username or "", f"https://t.me/{me.username}")

    async def receive(self, offset: int | None, positions: dict[str, int]) -> Batch:
        wanted = _GetUpdates.model_validate(
            {"offset": offset, "timeout": _POLL_SECONDS, "allowed_updates": ["message", "callback_query"]}
        )
        with self._explained():
            found = await self._bot(wanted, _POLL_SECONDS + _REQUEST_SECONDS)
        return Batch(list(filter(None, map(_incoming, found))), found[-1]["update_id"] + 1 if found else None)

    def split(self, pieces: list[Styled]) -> list[Part]:
        return parts.split(pieces)

    async def send(self, chat: str, part: Part) -> str:
        fields = _fields(chat, part)
        with self._explained():
            try:
                sent = await self._bot(_SendMessage.model_validate(fields))
            except exceptions.TelegramBadRequest:  # perhaps over a link, and the words matter more
                if not part.entities:
                    raise
                plain = fields | {"text": part.unformatted(), "entities": None}
                sent = await self._bot(_SendMessage.model_validate(plain))
        return str(sent["message_id"])

    async def edit(self, chat: str, message_id: str, part: Part) -> None:
        with self._explained():
            await self._bot(_EditText.model_validate(_fields(chat, part) | {"message_id": int(message_id)}))

    async def delete(self, chat: str, message_id: str) -> None:
        with self._explained():
            await self._bot.delete_message(int(chat), int(message_id))

    async def upload(self, chat: str, name: str, data: bytes, is_picture: bool) -> None:
        upload = types.BufferedInputFile(data, name)
        with self._explained():
            if is_picture and len(data) <= _MAX_PHOTO_BYTES:
                with suppress(exceptions.TelegramBadRequest):  # a very long or wide picture passes only as a document
                    await self._bot(_SendPhoto.model_validate({"chat_id": chat, "photo": upload}), _UPLOAD_SECONDS)
                    return
            await self._bot(_SendDocument.model_validate({"chat_id": chat, "document": upload}), _UPLOAD_SECONDS)

    async def download(self, file: File) -> bytes:
        session = self._bot.session
        with self._explained():
            url = session.api.file_url(self._bot.token, (await self._bot.get_file(file.handle)).file_path or "")
            async with aclosing(session.stream_content(url, timeout=_DOWNLOAD_SECONDS)) as chunks:
                return await gathered(chunks, interface.MAX_DOWNLOAD_BYTES, interface.TOO_LARGE)

    async def show_typing(self, chat: str) -> bool:
        with self._explained():
            return await self._bot.send_chat_action(int(chat), "typing")

    async def end_press(self, chat: str, press: Press) -> None:
        with self._explained():
            await self._bot(_EditMarkup.model_validate({"chat_id": chat, "message_id": press.message_id}))
            await self._bot.answer_callback_query(press.id)  # this stops the button's spinner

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
            raise NotTaken(f"Telegram said: {error.message[:300]}.", is_final=is_final) from None


def _incoming(fields: dict[str, Any]) -> Incoming | None:
    """A message that cannot be read is passed on empty, so that its sender is told."""
    message = fields.get("message") or {}
    bare = {name: message.get(name) for name in ("message_id", "chat", "from")}
    for update in (fields, fields | {"message": bare}):
        with suppress(msgspec.ValidationError, LookupError, TypeError, AttributeError):
            return msgspec.convert(update, Update).incoming()
    return None


def _fields(chat: str, part: Part) -> dict[str, Any]:
    row = [{"text": button.label, "callback_data": button.data} for button in part.buttons]
    return {
        "chat_id": chat,
        "text": part.text,
        "entities": msgspec.to_builtins(part.entities),
        # For a preview Telegram would fetch any URL that a model wrote, with whatever it put there.
        "link_preview_options": {"is_disabled": True},
        "reply_markup": {"inline_keyboard": [row]} if row else None,
    }
