"""slack-sdk keeps the socket. Slack repeats an event only for minutes, so history is read after each connection."""

import asyncio
import html
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from gsv.server.channels.adapters import parts
from gsv.server.channels.adapters.fetching import fetch
from gsv.server.channels.adapters.interface import (
    COMMANDS,
    Adapter,
    Batch,
    Credentials,
    File,
    Identity,
    Incoming,
    Press,
    User,
)
from gsv.server.channels.adapters.parts import Part, Styled
from gsv.server.channels.adapters.slack import blocks
from gsv.services.deliveries.interface import NotTaken

_QUIET_SECONDS = 50
_MAX_UNITS = 3000
_CUT_CHARS = 3000  # Slack cuts what is longer than 4,000 characters
_FILES = URL("https://files.slack.com")
_WRITTEN = (None, "file_share", "thread_broadcast", "me_message")  # subtypes of a message
_BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
_PASSING = ("internal_error", "fatal_error", "service_unavailable", "request_timeout")


class Slack(Adapter):
    def __init__(self, credentials: Credentials, proxy: str | None) -> None:
        self._credentials, self._proxy = credentials, proxy
        self._web = AsyncWebClient(credentials.token, credentials.endpoint, 120, proxy=proxy, retry_handlers=[])
        self._socket: SocketModeClient | None = None
        self._events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._has_gap = False
        self._channels: dict[str, str] = {}  # by person
        self._pressed: dict[str, dict[str, Any]] = {}  # each person's last pressed message

    async def identify(self) -> Identity:
        with _explained():
            me = await self._web.auth_test()
            await self._web.apps_connections_open(app_token=self._credentials.app_token)
        url = f"https://slack.com/app_redirect?team={me['team_id']}&channel={me['user_id']}"
        return Identity(str(me["user_id"]), str(me["user"]), url)

    async def receive(self, offset: int | None, positions: dict[str, int]) -> Batch:
        with _explained():
            await self._keep_connected()
            if not self._has_gap:
                with suppress(TimeoutError):
                    incoming = await self._read(await asyncio.wait_for(self._events.get(), _QUIET_SECONDS))
                    return Batch([incoming] if incoming else [])
                return Batch([])
            missed = [each for chat, after in positions.items() for each in await self._history(chat, after)]
        self._has_gap = False
        return Batch(missed)

    def split(self, pieces: list[Styled]) -> list[Part]:
        return parts.split(pieces, _MAX_UNITS)

    async def send(self, chat: str, part: Part) -> str:
        with _explained():
            sent = await self._web.chat_postMessage(
                channel=await self._channel(chat), unfurl_links=False, unfurl_media=False, **blocks.fields(part, True)
            )
        return str(sent["ts"])

    async def edit(self, chat: str, message_id: str, part: Part) -> None:
        """An edit cannot turn previews off. So it holds no link, and an answer with one is sent anew."""
        if part.starts_answer and blocks.has_links(part):
            raise NotTaken("An edit cannot hold a link.", is_final=True)
        with _explained():
            await self._web.chat_update(channel=await self._channel(chat), ts=message_id, **blocks.fields(part, False))

    async def delete(self, chat: str, message_id: str) -> None:
        with _explained():
            await self._web.chat_delete(channel=await self._channel(chat), ts=message_id)

    async def upload(self, chat: str, name: str, data: bytes, is_picture: bool) -> None:
        with _explained():
            await self._web.files_upload_v2(channel=await self._channel(chat), filename=name, file=data)

    async def download(self, file: File) -> bytes:
        if file.handle.split("/")[:3] not in (str(it).split("/")[:3] for it in (_FILES, self._credentials.endpoint)):
            raise NotTaken("That file is not kept by Slack. Upload it instead.", is_final=True)  # it gets no token
        with _explained():
            return await fetch(file.handle, self._proxy, {"Authorization": f"Bearer {self._credentials.token}"})

    async def show_typing(self, chat: str) -> bool:
        return False

    async def end_press(self, chat: str, press: Press) -> None:
        if (message := self._pressed.get(chat)) and message["ts"] == press.message_id:
            kept = [blocks.unlinked(block) for block in message["blocks"] if block["type"] != "actions"]
            with _explained():
                channel = await self._channel(chat)
                await self._web.chat_update(channel=channel, ts=message["ts"], blocks=kept, text="Done", parse="none")

    async def _keep_connected(self) -> None:
        """The library would hide a refused token behind endless tries, so the address is asked for here."""
        self._socket = self._socket or SocketModeClient(
            self._credentials.app_token, web_client=self._web, proxy=self._proxy
        )
        self._socket.message_listeners = [self._on_envelope]
        if not await self._socket.is_connected():
            await asyncio.wait_for(self._socket.connect_to_new_endpoint(), _QUIET_SECONDS)

    async def _on_envelope(self, socket: Any, envelope: dict[str, Any], raw: str | None) -> None:
        self._events.put_nowait(envelope)
        if "envelope_id" in envelope:  # Slack waits three seconds for this
            await socket.send_socket_mode_response({"envelope_id": envelope["envelope_id"]})

    async def _read(self, envelope: dict[str, Any]) -> Incoming | None:
        match envelope:
            case {"type": "hello"}:
                self._has_gap = True
            case {"payload": {"event": {"type": "message", "channel_type": "im"} as message}}:
                return await self._incoming(message, message["channel"])
            case {"type": "slash_commands", "payload": {"user_id": user, "text": text}}:  # answered only in private
                return Incoming(User(user), f"/{word if (word := text.strip().lower()) in COMMANDS else 'help'}")
            case {"payload": {"type": "block_actions", "user": {"id": user}, "actions": [action], "message": message}}:
                self._pressed[user] = message
                return Incoming(User(user), press=Press(action["action_id"], message["ts"]))
        return None

    async def _history(self, chat: str, after: int) -> list[Incoming]:
        found: list[dict[str, Any]] = []
        try:
            with _explained():
                channel, oldest = await self._channel(chat), f"{after // 10**6}.{after % 10**6:06}"
                async for page in await self._web.conversations_history(channel=channel, oldest=oldest, limit=200):
                    found += page["messages"]
        except NotTaken as error:
            if not error.is_final:  # one closed chat must not hold up the others
                raise
        return [it for message in reversed(found) if (it := await self._incoming(message, channel))]

    async def _incoming(self, message: dict[str, Any], channel: str) -> Incoming | None:
        if message.get("bot_id") or message.get("subtype") not in _WRITTEN:
            return None
        earlier = ""
        if message.get("thread_ts", message["ts"]) != message["ts"]:
            with suppress(NotTaken), _explained():  # the message matters more than its context
                thread: Any = await self._web.conversations_replies(channel=channel, ts=message["thread_ts"], limit=1)
                earlier = _plain(thread["messages"][0].get("text", "")).replace("\u200b", "")
        shared = [each for each in message.get("attachments", ()) if each.get("is_share")]
        may_be_cut = len(text := _plain(message.get("text", ""))) >= _CUT_CHARS
        return Incoming(
            User(message["user"]),
            text,
            [_file(file) for each in (message, *shared) for file in each.get("files", ())],
            "\n\n".join(_plain(each.get("text", "")) for each in shared) if shared else None,
            earlier,
            position=int(message["ts"].replace(".", "")),
            sent_at=float(message["ts"]),
            may_be_cut=may_be_cut,
            wait_seconds=1 if may_be_cut else 0,
        )

    async def _channel(self, chat: str) -> str:
        if chat not in self._channels:
            opened: Any = await self._web.conversations_open(users=chat)
            self._channels[chat] = opened["channel"]["id"]
        return self._channels[chat]


def _plain(text: str) -> str:
    """Slack writes a link as <address|label>, and escapes three characters."""

    def link(found: re.Match[str]) -> str:
        target, _, label = found[1].partition("|")
        return f"{label} ({target})" if label and not target.endswith(label) else label or target

    return re.sub(r"&(amp|lt|gt);", lambda found: html.unescape(found[0]), re.sub(r"<([^<>]+)>", link, text))


def _file(fields: dict[str, Any]) -> File:
    mime_type = fields.get("mimetype", "")
    kind: Any = "voice" if fields.get("subtype") == "slack_audio" else "audio" if "audio/" in mime_type else "file"
    return File(fields.get("url_private", ""), fields.get("name") or "file", mime_type, fields.get("size", 0), kind)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        answer = error.response
        status = getattr(answer, "status_code", 500)  # an answer that is not JSON comes as aiohttp's
        if status == 429:
            asked = int(answer.headers.get("Retry-After", 30))
            raise NotTaken("Slack asked for a pause.", wait_seconds=asked) from None
        code = answer.get("error") if status == 200 else "service_unavailable"
        if code in _BAD_TOKEN:
            raise NotTaken("Slack does not know the bot's token, or its app token. Set the bot up again.") from None
        raise NotTaken(f"Slack said: {code}.", is_final=code not in _PASSING) from None
    except (SlackRequestError, aiohttp.ClientError, OSError):
        raise NotTaken("Slack could not be reached. Check the network.") from None
