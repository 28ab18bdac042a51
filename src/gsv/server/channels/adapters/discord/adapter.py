"""discord.py keeps the gateway and the rate limits. Discord holds no events for an absent bot, so history is read."""

import asyncio
import io
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route, handle_message_parameters
from yarl import URL

from gsv.server.channels.adapters.discord import markup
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
from gsv.services.deliveries.interface import NotTaken

_QUIET_SECONDS = 50
_PAGE = 100
_NO_EMBEDS, _EPHEMERAL, _VOICE = 1 << 2, 1 << 6, 1 << 13  # flags of a message
_WRITTEN = (0, 19)  # types of message: a plain one and a reply
_COMMAND, _COMPONENT = 2, 3  # types of interaction
_BOT_DM = 1  # the context of an interaction
_REPLY, _NO_REPLY = 4, 6  # types of answer to one


class Discord(Adapter):
    def __init__(self, credentials: Credentials, proxy: str | None) -> None:
        Route.BASE = credentials.endpoint
        self._token, self._proxy = credentials.token, proxy
        self._logging_in = asyncio.Lock()
        self._make_client()
        self._gateway: asyncio.Task[None] | None = None
        self._events: asyncio.Queue[Incoming | None] = asyncio.Queue()  # None only wakes `receive`
        self._has_gap = False
        self._channels: dict[str, str] = {}  # by person

    async def identify(self) -> Identity:
        menu = [{"name": name, "description": text, "contexts": [_BOT_DM]} for name, text in COMMANDS.items()]
        with _explained():
            await self._log_in()
            app = self._client.application_id
            await self._http.request(Route("PUT", "/applications/{app}/commands", app=app), json=menu)
        assert self._client.user
        invitation = f"https://discord.com/oauth2/authorize?client_id={app}&scope=bot&permissions=0"
        return Identity(str(self._client.user.id), self._client.user.name, invitation)

    async def receive(self, offset: int | None, positions: dict[str, int]) -> Batch:
        with _explained():
            await self._keep_connected()
            if not self._has_gap:
                with suppress(TimeoutError):
                    event = await asyncio.wait_for(self._events.get(), _QUIET_SECONDS)
                    return Batch([event] if event else [])
                return Batch([])
            missed = [each for chat, after in positions.items() for each in await self._history(chat, after)]
        self._has_gap = False
        return Batch(missed)

    async def on_socket_raw_receive(self, text: str) -> None:
        event = json.loads(text)
        if event.get("t") == "READY":
            self._has_gap = True
            self._events.put_nowait(None)
        elif event.get("t") == "MESSAGE_CREATE" and (incoming := _incoming(event["d"])):
            self._events.put_nowait(incoming)
        elif event.get("t") == "INTERACTION_CREATE" and event["d"].get("context") == _BOT_DM:
            await self._on_interaction(event["d"])

    def split(self, pieces: list[Styled]) -> list[Part]:
        return markup.split(pieces)

    async def send(self, chat: str, part: Part) -> str:
        # The library repeats a request after a 5xx, which Discord may have carried out. By the nonce it posts once.
        fields = _fields(part) | {"nonce": secrets.token_hex(12), "enforce_nonce": True}
        return str((await self._request("POST", chat, "/messages", json=fields))["id"])

    async def edit(self, chat: str, message_id: str, part: Part) -> None:
        await self._request("PATCH", chat, "/messages/{message}", message_id, json=_fields(part))

    async def delete(self, chat: str, message_id: str) -> None:
        await self._request("DELETE", chat, "/messages/{message}", message_id)

    async def upload(self, chat: str, name: str, data: bytes, is_picture: bool) -> None:
        with handle_message_parameters(file=discord.File(io.BytesIO(data), name)) as form:
            await self._request("POST", chat, "/messages", files=form.files, form=form.multipart)

    async def download(self, file: File) -> bytes:
        with _explained():
            return await fetch(file.handle, self._proxy, {})

    async def show_typing(self, chat: str) -> bool:
        await self._request("POST", chat, "/typing")
        return True

    async def end_press(self, chat: str, press: Press) -> None:
        fields = {"components": [], "allowed_mentions": {"parse": []}, "flags": _NO_EMBEDS}
        await self._request("PATCH", chat, "/messages/{message}", press.message_id, json=fields)

    def _make_client(self) -> None:
        self._client = discord.Client(
            intents=discord.Intents(dm_messages=True),  # so that no server's messages are even sent here
            proxy=self._proxy,
            max_messages=None,
            max_ratelimit_timeout=30,
            enable_debug_events=True,  # events come as they were sent, in the same form as history
        )
        self._client.event(self.on_socket_raw_receive)
        self._http = self._client.http

    async def _log_in(self) -> None:
        async with self._logging_in:
            if self._client.application_id is None:
                await self._client.login(self._token)

    async def _keep_connected(self) -> None:
        """The library reconnects by itself, and gives up only when Discord refuses the bot."""
        if self._gateway and self._gateway.done():
            ended, self._gateway = self._gateway, None
            await self._client.close()
            self._make_client()  # a closed one cannot be used again
            ended.result()
        if self._gateway is None:
            await self._log_in()
            DiscordWebSocket.DEFAULT_GATEWAY = URL((await self._http.request(Route("GET", "/gateway/bot")))["url"])
            self._gateway = asyncio.create_task(self._client.connect())
            self._gateway.add_done_callback(lambda _: self._events.put_nowait(None))

    async def _history(self, chat: str, after: int) -> list[Incoming]:
        found: list[Incoming] = []
        while True:
            try:
                page = await self._request("GET", chat, "/messages", params={"after": after, "limit": _PAGE})
            except NotTaken as error:
                if error.is_final:  # one closed chat must not hold up the others
                    return found
                raise
            page.sort(key=lambda message: int(message["id"]))
            found += filter(None, map(_incoming, page))
            if len(page) < _PAGE:
                return found
            after = int(page[-1]["id"])

    async def _on_interaction(self, event: dict[str, Any]) -> None:
        """Discord wants an answer within three seconds. It only repeats what the person did."""
        user, answer = _user(event["user"]), dict[str, Any](type=_NO_REPLY)
        if event["type"] == _COMPONENT:
            self._events.put_nowait(Incoming(user, press=Press(event["data"]["custom_id"], event["message"]["id"])))
        elif event["type"] == _COMMAND:
            self._events.put_nowait(Incoming(user, typed := f"/{event['data']['name']}"))
            answer = {"type": _REPLY, "data": {"content": typed, "flags": _EPHEMERAL}}
        route = Route("POST", "/interactions/{id}/{token}/callback", id=event["id"], token=event["token"])
        await self._http.request(route, json=answer)

    async def _request(self, verb: str, chat: str, path: str, message_id: str = "", **options: Any) -> Any:
        with _explained():
            await self._log_in()
            if chat not in self._channels:
                self._channels[chat] = str((await self._http.start_private_message(chat))["id"])
            route = Route(verb, "/channels/{channel_id}" + path, channel_id=self._channels[chat], message=message_id)
            return await self._http.request(route, **options)


def _user(fields: dict[str, Any]) -> User:
    return User(fields["id"], fields["username"])


def _incoming(message: dict[str, Any]) -> Incoming | None:
    if message.get("guild_id") or message["author"].get("bot") or message["type"] not in _WRITTEN:
        return None
    forwards = [snapshot["message"] for snapshot in message.get("message_snapshots", ())]
    return Incoming(
        _user(message["author"]),
        message["content"],
        [file for each in (message, *forwards) for file in _files(each)],
        "\n\n".join(each.get("content", "") for each in forwards) if forwards else None,
        (message.get("referenced_message") or {}).get("content", ""),
        position=int(message["id"]),
        sent_at=discord.utils.snowflake_time(int(message["id"])).timestamp(),
        wait_seconds=1 if forwards else 0,
        comment_follows=bool(forwards),
    )


def _files(message: dict[str, Any]) -> Iterator[File]:
    for each in message.get("attachments", ()):
        mime_type = each.get("content_type", "").partition(";")[0]
        kind: Any = "voice" if message.get("flags", 0) & _VOICE else "audio" if "audio/" in mime_type else "file"
        yield File(each["url"], each["filename"], mime_type, each["size"], kind)


def _fields(part: Part) -> dict[str, Any]:
    row = [{"type": 2, "style": 2, "label": button.label, "custom_id": button.data} for button in part.buttons]
    return {
        "content": markup.content(part),
        "allowed_mentions": {"parse": []},
        "flags": _NO_EMBEDS,  # for an embed Discord would fetch any URL that a model wrote
        "components": [{"type": 1, "components": row}] if row else [],
    }


@contextmanager
def _explained() -> Iterator[None]:
    unknown = "Discord does not know the bot's token. Reset it in the Developer Portal, and set the bot up again."
    try:
        yield
    except discord.RateLimited as error:
        raise NotTaken("Discord asked for a pause.", wait_seconds=int(error.retry_after) + 1) from None
    except discord.LoginFailure:
        raise NotTaken(unknown) from None
    except discord.HTTPException as error:
        if error.status == 429:  # from Discord's edge, which blocks for longer whoever keeps trying
            asked = int(float(error.response.headers.get("Retry-After", 60)))
            raise NotTaken("Discord asked for a pause.", wait_seconds=asked + 1) from None
        said = unknown if error.status == 401 else f"Discord said: {error.text[:300] or error.status}."
        raise NotTaken(said, is_final=error.status in (400, 403, 404, 413)) from None
    except discord.ConnectionClosed as error:
        raise NotTaken(f"Discord closed the connection with the code {error.code}.") from None
    except (aiohttp.ClientError, OSError):
        raise NotTaken("Discord could not be reached. Check the network.") from None
