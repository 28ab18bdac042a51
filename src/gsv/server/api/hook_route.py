from functools import partial

from aiohttp import web

from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Invalid, Unauthenticated
from gsv.protocol.hooks import MAX_BODY_BYTES, Fire
from gsv.server.api.exchange import bearer_token, endpoint, json_response, read_body
from gsv.services.hooks import syscalls


def route(kernel: Kernel) -> web.RouteDef:
    return web.post(syscalls.PATH + "{id:[a-z0-9-]+}", endpoint(kernel, partial(_fire, kernel)))


async def _fire(kernel: Kernel, request: web.Request) -> web.Response:
    hook_id, token = request.match_info["id"], request.query.get("token") or bearer_token(request)
    caller = await kernel.db.read(partial(_admit, hook_id=hook_id, token=token))
    try:
        body = (await read_body(request, MAX_BODY_BYTES)).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Invalid(f"The body is not UTF-8 text (see byte {error.start}), so nothing was stored.") from error
    return json_response(await kernel.service(Gate).call(caller, Fire(hook_id, body)), 202)


def _admit(tx: Tx, hook_id: str, token: str) -> Caller:
    hook = syscalls.by_id(tx, hook_id)
    if hook is None or not hook.is_opened_by(token):
        raise Unauthenticated("The hook or its token is wrong. `gsv hook add` prints both.")
    syscalls.ready_target(tx, hook)  # here too, so that a flood of refused requests writes nothing
    owner = accounts.get(tx, hook.owner_uid)
    return Caller(owner, owner, owner.home, (owner.capabilities, (Fire.syscall,)))
