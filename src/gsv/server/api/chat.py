import asyncio
from contextlib import aclosing
from typing import cast

from aiohttp import web

from gsv.base.tools.errors import outcome_of
from gsv.kernel.caller import Caller
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.sockets import ClientSocket
from gsv.kernel.offload import offload
from gsv.protocol import accounts
from gsv.protocol.errors import NotFound, SyscallError, Unauthenticated
from gsv.protocol.proc import personal_pid
from gsv.runtime.accounts import login
from gsv.server.api import chat_request, chores, completions, one_offs
from gsv.server.api.exchange import bearer_token, endpoint, json_response, read_body
from gsv.server.api.following import follow

_PERSONAL = "personal"
_MAX_BODY_BYTES = 50 * 2**20
_PARSE_INLINE_BYTES = 256 * 1024
_PARSE_IN_THREAD_BYTES = 8 * 2**20


async def _parsed(body: bytes) -> chat_request.ChatRequest:
    if len(body) <= _PARSE_INLINE_BYTES:
        return chat_request.parse(body)
    if len(body) <= _PARSE_IN_THREAD_BYTES:
        return await asyncio.to_thread(chat_request.parse, body)
    if isinstance(outcome := await offload(outcome_of, chat_request.parse, body), SyscallError):
        raise outcome
    return cast(chat_request.ChatRequest, outcome)


class ChatApi:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._gate = kernel, kernel.service(Gate)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/models", endpoint(self._kernel, self._list_models)),
            web.get("/v1/models/{name}", endpoint(self._kernel, self._get_model)),
            web.post("/v1/chat/completions", endpoint(self._kernel, self._complete)),
            web.route("*", "/v1/{rest:.*}", endpoint(self._kernel, self._unknown)),
        ]

    async def _caller(self, request: web.Request) -> Caller:
        caller, token = await login.log_in(self._kernel, accounts.Credentials(token=bearer_token(request)))
        if token is None or token.kind != "user":
            raise Unauthenticated("That is a device's token. Make one with `gsv auth token create --kind user`.")
        ClientSocket.of(request).admit(caller)
        return caller

    async def _models(self, request: web.Request) -> dict[str, dict[str, object]]:
        caller = await self._caller(request)
        names = [caller.account.username]  # an agent's token starts only that agent
        if caller.is_person:
            listed = await self._gate.call(caller, accounts.ListAccounts())
            assert isinstance(listed, accounts.AccountsResult)
            own = (each for each in listed.accounts if each.kind == "agent" and each.owner_uid == caller.owner.uid)
            names = [_PERSONAL, *(each.username for each in own)]
        owner = caller.owner.username
        return {name: {"id": name, "object": "model", "created": 0, "owned_by": owner} for name in names}

    async def _list_models(self, request: web.Request) -> web.Response:
        return json_response({"object": "list", "data": list((await self._models(request)).values())})

    async def _get_model(self, request: web.Request) -> web.Response:
        name = request.match_info["name"][:200]
        if model := (await self._models(request)).get(name):
            return json_response(model)
        raise one_offs.no_such_model(name)

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        caller = await self._caller(request)
        chat = await _parsed(await read_body(request, _MAX_BODY_BYTES))
        created = self._kernel.clock.now_ms() // 1000
        async with aclosing(await self._answer(request, caller, chat)) as events:
            if chat.streams:
                return await completions.Streamer(request, chat.model, created, chat.wants_usage).stream(events)
            return await completions.whole(events, chat.model, created)

    async def _answer(self, request: web.Request, caller: Caller, chat: chat_request.ChatRequest) -> completions.Events:
        is_personal = chat.model == _PERSONAL and caller.is_person
        if chores.is_chore(chat):
            if chat.model not in await self._models(request):
                raise one_offs.no_such_model(chat.model)
            return chores.answer(self._kernel, caller, None if is_personal else chat.model, chat)
        # The personal process has its own history, so only the last message is news.
        pid = personal_pid(caller.owner.uid) if is_personal else await one_offs.spawn(self._gate, caller, chat)
        return follow(self._kernel, caller, pid, chat.last, lambda: request.transport is None)

    async def _unknown(self, request: web.Request) -> web.Response:
        raise NotFound("gsv serves GET /v1/models and POST /v1/chat/completions.", {"code": "unknown_url"})
