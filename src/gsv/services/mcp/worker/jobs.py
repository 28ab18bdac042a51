"""Does what the kernel asks of one server, and scrubs the answers."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec
from mcp.client.oauth import AuthorizationRequiredError, Challenge
from mcp.shared.exceptions import MCPError
from mcp.types import METHOD_NOT_FOUND, PromptReference, ResourceTemplateReference
from pydantic import BaseModel

from gsv.base.scrubbing import Scrubber
from gsv.protocol.errors import Invalid, TooLarge, Unavailable
from gsv.protocol.mcp import Completion
from gsv.services.mcp import messages
from gsv.services.mcp.messages import MAX_RESULT_BYTES, Done, Failed, Job, Launch, Progressed, Report
from gsv.services.mcp.spec import Remote, secrets_of
from gsv.services.mcp.worker import oauth
from gsv.services.mcp.worker.calls import CURRENT, OnProgress
from gsv.services.mcp.worker.connection import Connection
from gsv.services.mcp.worker.failures import explain, innermost
from gsv.services.mcp.worker.http import Web

_MOST_PAGES = 100
_ERROR_CHARS = 4000
_TOO_LARGE = f"answered with more than {MAX_RESULT_BYTES >> 20} MiB, which was dropped. Ask it for less."


def _plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _text(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}]}


async def _every(list_page: Callable[..., Awaitable[Any]], field: str) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        try:
            page = await list_page(cursor=cursor)
        except MCPError as error:
            if error.code != METHOD_NOT_FOUND:  # many servers announce a list that they do not have
                raise
            return items
        items += map(_plain, getattr(page, field))
        if not (cursor := page.next_cursor):
            return items
    raise TooLarge(f"lists more than {_MOST_PAGES} pages.")


class Jobs:
    def __init__(self, launch: Launch, report: Callable[[Report], None]) -> None:
        self._report = report
        spec = self._spec = launch.spec
        self._web = Web(launch.allowed_private)
        store = oauth.Store(launch.saved, report)
        self._auth = oauth.auth_for(spec, store, self._web) if isinstance(spec, Remote) else None
        self.connection = Connection(spec, self._web, self._auth)

    async def answer(self, request_id: int, job: Job) -> Done | Failed:
        if self.connection.was_made and self.connection.is_lost:
            return Failed(request_id, Unavailable.code, "has stopped.", broken=True, not_run=True, started=False)
        try:
            result = msgspec.to_builtins(await self._do(job, partial(self._progress, request_id)))
            if not isinstance(job, messages.BeginLogin):  # that URL is for the owner, and names the server's own
                result = self._scrubber().value(result)
            if len(encoded := msgspec.json.encode(result)) > MAX_RESULT_BYTES:
                raise TooLarge(_TOO_LARGE)
        except Exception as error:  # noqa: BLE001 - the kernel tells the caller
            failed = explain(request_id, error, self._web, self.connection.was_made)
            failed.message = self._scrubber().text(failed.message)[:_ERROR_CHARS]
            return failed
        return Done(request_id, msgspec.Raw(encoded))

    def _progress(self, request_id: int, message: str, percent: int | None) -> None:
        self._report(Progressed(request_id, self._scrubber().text(message)[:_ERROR_CHARS], percent))

    def _scrubber(self) -> Scrubber:
        return Scrubber([*secrets_of(self._spec), *self._web.tokens])

    async def _do(self, job: Job, on_progress: OnProgress) -> object:
        calls = self.connection.calls
        match job:
            case messages.ListTools():
                return await self._tools()
            case messages.ListOffers():
                return await (self._resources() if job.kind == "resource" else self._prompts())
            case messages.ListLogs():
                return list(self.connection.news.logs)
            case messages.WatchResource():
                if not await self.connection.news.changes_within(await self.connection.client(), job.uri, job.seconds):
                    return _text(f"It did not change in {job.seconds:g} s.") | {"isError": True}
                return await self._do(messages.CallTool("read", {"uri": job.uri}, "resource"), on_progress)
            case messages.CheckAnswer():
                return calls.checked(job.question_id, job.content)
            case messages.CallTool(kind="answer" | "decline"):
                return await calls.answer(job.name, job.arguments if job.kind == "answer" else None, on_progress)
            case messages.CallTool():
                return await calls.begin(partial(self._call, job), on_progress)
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

    async def _call(self, job: messages.CallTool) -> dict[str, Any]:
        """Gives a resource or a prompt the shape of a tool's result."""
        client = await self.connection.client()
        if job.kind == "resource":
            contents = (await client.read_resource(job.arguments["uri"])).contents
            return {"content": [{"type": "resource", "resource": _plain(each)} for each in contents]}
        if job.kind == "completion":
            return await self._complete(msgspec.convert(job.arguments, Completion))
        if job.kind == "prompt":
            texts = {k: v if isinstance(v, str) else msgspec.json.encode(v).decode() for k, v in job.arguments.items()}
            said = (await client.get_prompt(job.name, texts)).messages
            is_dialogue, content = any(each.role != "user" for each in said), []
            for each in said:
                content += [{"type": "text", "text": f"[{each.role}]"}] * is_dialogue + [_plain(each.content)]
            return {"content": content}
        if client.server_capabilities.tasks and not self.connection.tasks.has_seen_tools:
            await self._tools()
        return _plain(await client.call_tool(job.name, job.arguments, progress_callback=CURRENT.get().progress))

    async def _complete(self, wanted: Completion) -> dict[str, Any]:
        client = await self.connection.client()
        if not client.server_capabilities.completions:
            raise Invalid("suggests no values.")
        reference = ResourceTemplateReference(uri=wanted.of) if "{" in wanted.of else PromptReference(name=wanted.of)
        result = await client.complete(reference, {"name": wanted.argument, "value": wanted.begun}, wanted.others)
        return _text("\n".join(result.completion.values))

    async def _tools(self) -> list[dict[str, Any]]:
        client = await self.connection.client()
        tools = await _every(client.list_tools, "tools") if client.server_capabilities.tools else []
        self.connection.tasks.note(tools)
        return tools

    async def _prompts(self) -> list[dict[str, Any]]:
        client = await self.connection.client()
        return await _every(client.list_prompts, "prompts") if client.server_capabilities.prompts else []

    async def _resources(self) -> list[dict[str, Any]]:
        client = await self.connection.client()
        if not client.server_capabilities.resources:
            return []
        templates = await _every(client.list_resource_templates, "resource_templates")
        return await _every(client.list_resources, "resources") + [
            each | {"uri": each["uriTemplate"]} for each in templates
        ]

    async def _challenge(self) -> Challenge | None:
        """A refusal says where to log in."""
        try:
            await self.connection.client()
        except Exception as raised:
            if not isinstance(error := innermost(raised), AuthorizationRequiredError):
                raise
            return error.challenge
        return None
