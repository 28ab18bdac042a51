"""The protocol's methods, and the sessions that are open."""

import asyncio
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from gsv import __version__
from gsv.cli.agent.editor.conversation import Conversation
from gsv.cli.agent.editor.prompts import Block
from gsv.cli.host import Host
from gsv.protocol import apps
from gsv.protocol.errors import Invalid, SyscallError

_INVALID_PARAMS, _INTERNAL_ERROR = -32602, -32603
_NO_MCP = "The editor's MCP servers are not used here. Add one to gsv with `gsv mcp add`."


@contextmanager
def _worded() -> Iterator[None]:
    """An editor shows an error's message, and seldom its data."""
    try:
        yield
    except (SyscallError, OSError) as error:
        raise RequestError(_INVALID_PARAMS if isinstance(error, Invalid) else _INTERNAL_ERROR, str(error)) from error


class Server:
    """A session's id is the pid of its conversation."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._open: dict[str, Conversation] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        abilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        about = schema.Implementation(name="gsv", title="gsv agent", version=__version__)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=abilities, agent_info=about, auth_methods=[]
        )

    async def new_session(self, cwd: str, mcp_servers: object = None, **_: Any) -> schema.NewSessionResponse:
        begun = await self._begin(cwd, None, mcp_servers, replays=False)
        return schema.NewSessionResponse(session_id=begun.pid, modes=begun.modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: object = None, **_: Any
    ) -> schema.LoadSessionResponse:
        resumed = await self._begin(cwd, await self._slot_of(session_id), mcp_servers, replays=True)
        return schema.LoadSessionResponse(modes=resumed.modes)

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: object = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        resumed = await self._begin(cwd, await self._slot_of(session_id), mcp_servers, replays=False)
        return schema.ResumeSessionResponse(modes=resumed.modes)

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        found = [
            schema.SessionInfo(
                session_id=each.pid,
                cwd=each.folder,
                title=each.title,
                updated_at=datetime.fromtimestamp(each.updated_at / 1000, UTC).isoformat(),
            )
            for each in await asyncio.to_thread(self._saved, cwd)
        ]
        return schema.ListSessionsResponse(sessions=found)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if closing := self._open.pop(session_id, None):
            with _worded():
                await closing.close()
        return schema.CloseSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _worded():
            return await self._find(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        await self._find(session_id).cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        with _worded():
            await self._find(session_id).set_preset(mode_id)
        return schema.SetSessionModeResponse()

    def observe(self, event: StreamEvent) -> None:
        """An editor drops updates for a session that it has not been told of, so they wait for the response."""
        if event.direction == StreamDirection.OUTGOING and "result" in event.message:
            for each in self._open.values():
                each.introduce()

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._open)))

    def _find(self, session_id: str) -> Conversation:
        if session_id not in self._open:
            raise RequestError.session_not_found(session_id)
        return self._open[session_id]

    def _saved(self, folder: str | None = None) -> list[apps.Conversation]:
        with _worded(), Host(self._args) as host:
            saved = host.call(apps.List()).conversations
        return [each for each in saved if folder is None or Path(each.folder) == Path(folder).resolve()]

    async def _slot_of(self, session_id: str) -> int:
        await self.close_session(session_id)
        for each in await asyncio.to_thread(self._saved):
            if each.pid == session_id and each.slot:
                return each.slot
        raise RequestError.session_not_found(session_id)

    async def _begin(self, cwd: str, slot: int | None, mcp_servers: object, *, replays: bool) -> Conversation:
        with _worded():
            if not (Path(cwd).is_absolute() and await asyncio.to_thread(Path(cwd).is_dir)):
                raise Invalid(f"{cwd} is not the absolute path of a folder. Open a folder of this machine.")
            begun = await Conversation.open(self._editor, self._args, Path(cwd), slot, replays=replays)
        begun.notes += [_NO_MCP] if mcp_servers else []
        self._open[begun.pid] = begun
        return begun


def serve(args: Namespace) -> None:
    async def run() -> None:
        server = Server(args)
        try:
            await acp.run_agent(cast(acp.Agent, server), observers=[server.observe])  # the SDK refuses what it lacks
        finally:
            await server.close()

    asyncio.run(run())
