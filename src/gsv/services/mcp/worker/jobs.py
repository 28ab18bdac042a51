"""Does what the kernel asks of one server, and scrubs the answers."""

from collections.abc import Callable

import msgspec
from mcp.client.oauth import AuthorizationRequiredError, Challenge

from gsv.base.scrubbing import Scrubber
from gsv.protocol.errors import TooLarge, Unavailable
from gsv.services.mcp import messages
from gsv.services.mcp.messages import MAX_RESULT_BYTES, Done, Failed, Job, Launch, Saved
from gsv.services.mcp.spec import Remote, secrets_of
from gsv.services.mcp.worker import oauth
from gsv.services.mcp.worker.connection import Connection
from gsv.services.mcp.worker.failures import explain, innermost
from gsv.services.mcp.worker.http import Web

_MOST_PAGES = 100
_ERROR_CHARS = 4000
_TOO_LARGE = f"answered with more than {MAX_RESULT_BYTES >> 20} MiB, which was dropped. Ask it for less."


class Jobs:
    def __init__(self, launch: Launch, report: Callable[[Saved], None]) -> None:
        spec = self._spec = launch.spec
        self._web = Web(launch.allowed_private)
        store = oauth.Store(launch.saved, report)
        self._auth = oauth.auth_for(spec, store, self._web) if isinstance(spec, Remote) else None
        self.connection = Connection(spec, self._web, self._auth)

    async def answer(self, request_id: int, job: Job) -> Done | Failed:
        if self.connection.was_made and self.connection.is_lost:
            return Failed(request_id, Unavailable.code, "has stopped.", broken=True, not_run=True, started=False)
        try:
            result = await self._do(job)
            if not isinstance(job, messages.BeginLogin):  # that URL is for the owner, and names the server's own
                result = self._scrubber().value(result)
            if len(encoded := msgspec.json.encode(result)) > MAX_RESULT_BYTES:
                raise TooLarge(_TOO_LARGE)
        except Exception as error:  # noqa: BLE001 - the kernel tells the caller
            failed = explain(request_id, error, self._web, self.connection.was_made)
            failed.message = self._scrubber().text(failed.message)[:_ERROR_CHARS]
            return failed
        return Done(request_id, msgspec.Raw(encoded))

    def _scrubber(self) -> Scrubber:
        return Scrubber([*secrets_of(self._spec), *self._web.tokens])

    async def _do(self, job: Job) -> object:
        match job:
            case messages.ListTools():
                return await self._tools()
            case messages.CallTool():
                result = await (await self.connection.client()).call_tool(job.name, job.arguments)
                return result.model_dump(mode="json", by_alias=True, exclude_none=True)
            case messages.BeginLogin():
                assert self._auth
                request = await self._auth.start_authorization(
                    await self._challenge(),
                    session_id=oauth.SESSION,
                    redirect_uri=job.redirect_uri,
                    additional_scopes=job.scopes,
                )
                return request.url
            case messages.FinishLogin():
                assert self._auth
                await self._auth.finish_authorization(job.callback_url, session_id=oauth.SESSION)
                return None

    async def _tools(self) -> list[object]:
        client, cursor = await self.connection.client(), None
        tools: list[object] = []
        if client.server_capabilities.tools is None:
            return tools
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                return tools
        raise TooLarge(f"lists more than {_MOST_PAGES} pages of tools.")

    async def _challenge(self) -> Challenge | None:
        """A refusal says where to log in."""
        try:
            await self.connection.client()
        except Exception as raised:
            if not isinstance(error := innermost(raised), AuthorizationRequiredError):
                raise
            return error.challenge
        return None
