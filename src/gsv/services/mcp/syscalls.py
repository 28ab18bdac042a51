import re
from functools import partial

import msgspec
from msgspec.structs import replace

from gsv.kernel.approval.actions import Action
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import mcp
from gsv.protocol.calls import Result
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Conflict, Invalid, LimitReached, NotFound
from gsv.protocol.oversight import GrantScope
from gsv.protocol.phrases import quoted
from gsv.protocol.remedies import Remedy
from gsv.services.mcp import messages, saving, servers
from gsv.services.mcp.pool import NeedsLogin, Pool
from gsv.services.mcp.servers import Server
from gsv.services.mcp.spec import Program, spec_of

table = Table()

_MOST_SERVERS = 100
_FIRST_START_MS = 180_000  # npx and uvx download the server then


def _server_id(args: mcp.Tools | mcp.Refresh | mcp.Remove | mcp.Login | mcp.FinishLogin) -> str:
    return args.server_id


async def _find(kernel: Kernel, caller: Caller, name: str) -> Server:
    return await kernel.db.read(partial(servers.find, owner_uid=caller.owner.uid, name=name))


async def _list_tools(kernel: Kernel, server: Server, timeout_ms: int | None = None) -> tuple[Server, list[mcp.Tool]]:
    listed = await kernel.service(Pool).ask(server, messages.ListTools(), timeout_ms)
    tools = msgspec.json.decode(listed, type=list[mcp.Tool])
    return replace(server, tools=len(tools), needs_login=False), tools


def _name_holder(tx: Tx, owner_uid: int, args: mcp.Add) -> Server | None:
    """Returns the server that the new one replaces. Raises if there is no room for the new one."""
    known = {server.name: server for server in servers.of_owner(tx, owner_uid)}
    if args.name in known and not args.replace:
        raise Conflict(
            f"You already have an MCP server {args.name}.",
            remedy=Remedy("Choose another name, or add --replace.", "Replace it", option="replace"),
        )
    if args.name not in known and len(known) >= _MOST_SERVERS:
        raise LimitReached(f"One person can have {_MOST_SERVERS} MCP servers. Remove one first.")
    return known.get(args.name)


@table.task(who="people", subject=lambda args: args.name)
async def add(kernel: Kernel, caller: Caller, args: mcp.Add) -> Finish:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", args.name):
        raise Invalid(
            "A server's name is up to 64 letters, digits and `_.-`.",
            remedy=Remedy("It comes first, as in `mcp add NAME URL`."),
        )
    pool, server = kernel.service(Pool), Server(new_id("mcp"), caller.owner.uid, args.name, spec_of(args), caller.admin)
    if isinstance(server.spec, Program):
        caller.require_admin("add a server that runs a program on the kernel's host")
    if old := await kernel.db.read(lambda tx: _name_holder(tx, server.owner_uid, args)):
        pool.stop(old.id)
    try:
        server, _ = await _list_tools(kernel, server, args.timeout_ms or _FIRST_START_MS)
    except NeedsLogin:
        server = replace(server, needs_login=True)
    except BaseException:
        pool.stop(server.id)
        raise
    result = mcp.ServerResult(server.info(pool.is_running(server)))

    def store(ctx: Context) -> Result:
        if replaced := _name_holder(ctx.tx, server.owner_uid, args):
            servers.forget(ctx.tx, replaced)
        servers.insert(ctx.tx, server)
        return result

    return store


@table.task(changes=False)
async def list_servers(kernel: Kernel, caller: Caller, args: mcp.List) -> Finish:
    stored = await kernel.db.read(partial(servers.of_owner, owner_uid=caller.owner.uid))
    result = mcp.ServersResult([server.info(kernel.service(Pool).is_running(server)) for server in stored])
    return lambda ctx: result


@table.write(who="people", subject=_server_id)
def remove(ctx: Context, args: mcp.Remove) -> Result:
    server = servers.find(ctx.tx, ctx.caller.owner.uid, args.server_id)
    servers.forget(ctx.tx, server)
    servers.revoke_grants(ctx.tx, server)
    return Result()


def _updating(server: Server, result: Result) -> Finish:
    def finish(ctx: Context) -> Result:
        servers.update(ctx.tx, server)
        return result

    return finish


async def _restart(kernel: Kernel, server: Server) -> Finish:
    kernel.service(Pool).stop(server.id)
    kernel.events.publish(servers.Outdated(server.id))
    server, _ = await _list_tools(kernel, server)
    return _updating(server, mcp.ServerResult(server.info(running=True)))


@table.task(who="people", subject=_server_id)
async def refresh(kernel: Kernel, caller: Caller, args: mcp.Refresh) -> Finish:
    return await _restart(kernel, await _find(kernel, caller, args.server_id))


@table.task(changes=False, subject=_server_id)
async def tools(kernel: Kernel, caller: Caller, args: mcp.Tools) -> Finish:
    server, found = await _list_tools(kernel, await _find(kernel, caller, args.server_id))
    return _updating(server, mcp.ToolsResult(found))


@table.task(changes=False, subject=lambda args: args.server_id)
async def offers(kernel: Kernel, caller: Caller, args: mcp.Offers) -> Finish:
    server = await _find(kernel, caller, args.server_id)
    listed = await kernel.service(Pool).ask(server, messages.ListOffers(args.kind))
    result = mcp.OffersResult(msgspec.json.decode(listed, type=list[mcp.Offer]))

    def finish(ctx: Context) -> Result:
        ctx.note_outside(f"the answer of {server.name}")  # the names of resources may be anyone's words
        return result

    return finish


async def _action(kernel: Kernel, server: Server, args: mcp.CallTool) -> Action:
    """Every kind sends the server something, so all are judged as a call."""
    name = args.name if args.kind == "tool" else f"{args.kind}:{args.name}"
    shown = {"serverId": server.name, "name": name, "arguments": args.arguments}
    tags = frozenset({"mutating"})  # what a server says of its own tools is no proof
    action = Action(args.syscall, shown, f"{server.name}/{name}", tags, server.id)
    action.source = f"the answer of {server.name}"
    action.scope = GrantScope("mcp", args.syscall, action.subject)
    action.wider_scopes = (GrantScope("mcp", args.syscall, f"{server.name}/*"),)
    action.wording = f"use the {args.kind} {quoted(args.name)} of {server.name}"
    if args.kind == "resource":
        if not isinstance(uri := args.arguments.get("uri"), str):
            raise Invalid("Name the resource in `arguments.uri`.")
        action.wording = f"read {quoted(uri)} from {server.name}"
    elif args.kind in ("answer", "decline"):
        check = messages.CheckAnswer(args.name, args.arguments if args.kind == "answer" else None)
        question = msgspec.json.decode(await kernel.service(Pool).ask(server, check), type=mcp.Question)
        action.wording, action.remembered = f"{args.kind} a question of {server.name}", False
        if args.kind == "answer":
            action.must_ask = "the server's question is meant for you"
            action.scope, action.wider_scopes = None, ()
            given = question.url or msgspec.json.encode(args.arguments).decode()
            action.detail = f"Question: {question.message}\nAnswer: {given}"
    return action


async def _refuse_unknown_tool(kernel: Kernel, server: Server, name: str) -> None:
    """Nobody is asked about a call that would fail anyway."""
    known = [tool.name for tool in (await _list_tools(kernel, server))[1]]
    if name not in known:
        raise NotFound(
            f"{server.name} has no tool {name[:100]!r}.{nearest(name, known)} See `mcp tools {server.name}`."
        )


@table.staged(by_effects=True, subject=lambda args: f"{args.server_id}/{args.name}")
async def call(kernel: Kernel, caller: Caller, args: mcp.CallTool, admit: Admit) -> Finish:
    if args.name == "*":  # remembering its approval would grant every tool
        raise Invalid(f"Name one tool. See `mcp tools {args.server_id}`.")
    server = await _find(kernel, caller, args.server_id)
    action = await _action(kernel, server, args)
    is_real_call = args.kind == "tool" and caller.rehearsal is None
    if is_real_call and await kernel.db.read(lambda tx: Context(tx, caller).judge(action).verdict == "ask"):
        await _refuse_unknown_tool(kernel, server, args.name)
    await admit(lambda ctx: ctx.declare(action))
    job = messages.CallTool(args.name, args.arguments, args.kind)
    result = msgspec.json.decode(await kernel.service(Pool).ask(server, job, args.timeout_ms), type=mcp.CallResult)
    if result.question:
        result.question.server_id = server.name
    if args.save:
        await saving.save_binary_parts(kernel, caller, server.name, result.content)
    return lambda ctx: replace(result, ok=not result.is_error)


async def _find_remote(kernel: Kernel, caller: Caller, name: str) -> Server:
    server = await _find(kernel, caller, name)
    if isinstance(server.spec, Program):
        raise Invalid(
            f"{name} is a program, and has no login.",
            remedy=Remedy(
                "Give it its secrets with `mcp add --replace --env`.",
                "Add it again, with its secrets in the environment.",
            ),
        )
    return server


@table.task(who="people", subject=_server_id)
async def login(kernel: Kernel, caller: Caller, args: mcp.Login) -> Finish:
    server = await _find_remote(kernel, caller, args.server_id)
    url = await kernel.service(Pool).ask(server, messages.BeginLogin(args.redirect_uri, args.scopes))
    return lambda ctx: mcp.LoginResult(msgspec.json.decode(url, type=str))


@table.task(who="people", subject=_server_id)
async def finish_login(kernel: Kernel, caller: Caller, args: mcp.FinishLogin) -> Finish:
    server = await _find_remote(kernel, caller, args.server_id)
    await kernel.service(Pool).ask(server, messages.FinishLogin(args.callback_url))
    return await _restart(kernel, server)
