"""Answering approvals, keeping grants, and explaining policy."""

import posixpath
from itertools import product

from gsv.base.tools.errors import file_errors
from gsv.kernel.addresses import web_url
from gsv.kernel.approval import grants, links
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import oversight
from gsv.protocol.calls import Result
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.oversight import GrantScope
from gsv.protocol.proc import Spawn
from gsv.runtime.fs.view import View
from gsv.runtime.process.prompt.targets import Targets
from gsv.runtime.process.run import rehearsal
from gsv.runtime.process.state import approvals, processes, spawning

table = Table()

_FOLDER_ACTIONS = ("fs.read", "fs.search", "fs.write", "fs.delete")
_ALWAYS_ASK = [
    "changing context.d or skills.d",
    "a file mode that lets other accounts in",
    "a child that runs as another agent, or a message to a process that runs as you",
    "giving a schedule a standing permission",
    "your own command using your rights after it has read what an agent can change",
]
_TOO_LATE = {
    "approved": "was already approved",
    "denied": "was already denied, and the call did not run",
    "expired": "expired unanswered after seven days, and the call did not run",
    "withdrawn": "was withdrawn when its run ended, and the call did not run",
}


@table.read(who="people")
def list_approvals(ctx: Context, args: oversight.ListApprovals) -> oversight.ApprovalsResult:
    if args.pid:
        return oversight.ApprovalsResult(
            approvals.pending(ctx.tx, "pid = ?", processes.find(ctx.tx, ctx.caller, args.pid).pid)
        )
    return oversight.ApprovalsResult(
        approvals.pending(ctx.tx, "(owner_uid = ? OR ?)", ctx.caller.owner.uid, ctx.caller.is_root)
    )


@table.write(who="people", subject=lambda args: f"{args.decision} {args.request_id}")
def answer(ctx: Context, args: oversight.Answer) -> oversight.AnswerResult:
    tx, caller = ctx.tx, ctx.caller
    request_id = args.request_id.strip()
    status = tx.value(
        "SELECT status FROM approvals WHERE request_id = ? AND (owner_uid = ? OR ?)",
        request_id,
        caller.owner.uid,
        caller.is_root,
    )
    if status is None:
        raise NotFound(f"There is no approval {request_id[:100]!r}. See `gsv approvals list`.")
    approval = next(iter(approvals.pending(tx, "request_id = ?", request_id)), None)
    if approval is None or approval.expires_at <= tx.now:
        raise Conflict(
            f"{request_id} {_TOO_LATE.get(status, _TOO_LATE['expired'])}. Ask the agent again if you need to."
        )
    approvals.close(tx, request_id, "approved" if args.decision == "approve" else "denied")
    result = oversight.AnswerResult(request_id, approval.pid, args.decision, [])
    if args.decision == "approve" and args.remember:
        process = processes.find(tx, caller, approval.pid)
        alike = _waiting_for(
            tx, process.uid, approval.remembers, None if args.remember == "always" else process.root_pid
        )
        places = [None] if args.remember == "always" else [(it.pid, it.conversation_id) for it in (approval, *alike)]
        for place, scope in product(places, approval.remembers):
            result.grants.append(grants.add(tx, process.uid, scope, place, args.remember_for_ms))
        result.released = _release(tx, alike)
    return result


def _waiting_for(tx: Tx, uid: int, scopes: list[GrantScope], root_pid: str | None = None) -> list[oversight.Approval]:
    """The account's requests that these grants would answer. With `root_pid`, only those in that tree of processes."""
    own = "EXISTS (SELECT 1 FROM processes WHERE pid = approvals.pid AND uid = ? AND root_pid = COALESCE(?, root_pid))"
    waiting = approvals.pending(tx, own, uid, root_pid)
    return [it for it in waiting if it.remembers and all(grants.include(scopes, scope) for scope in it.remembers)]


def _release(tx: Tx, waiting: list[oversight.Approval]) -> list[str]:
    for approval in waiting:
        approvals.release(tx, approval.request_id)
    return [approval.request_id for approval in waiting]


@table.read()
def list_grants(ctx: Context, args: oversight.ListGrants) -> oversight.GrantsResult:
    caller = ctx.caller
    return oversight.GrantsResult(
        grants.of_owner(ctx.tx, caller.owner.uid) if caller.is_person else grants.in_force(ctx.tx, caller)
    )


@table.write(who="people", subject=lambda args: f"{args.kind} {args.value}")
def add_grant(ctx: Context, args: oversight.AddGrant) -> oversight.GrantsResult:
    uid, scopes = spawning.run_as(ctx, args.account).uid, scopes_of(ctx, args)
    _release(ctx.tx, _waiting_for(ctx.tx, uid, scopes))
    return oversight.GrantsResult([grants.add(ctx.tx, uid, scope, None, args.for_ms) for scope in scopes])


def scopes_of(ctx: Context, args: oversight.AddGrant) -> list[GrantScope]:
    if not args.value and args.kind not in ("web", "search"):
        raise Invalid(f"Say which {'site' if args.kind in ('read', 'send') else args.kind} the grant is for.")
    if args.value and args.kind in ("web", "search"):
        raise Invalid(f"A {args.kind} grant covers every site, so it takes no value. For one site, use a read grant.")
    if args.action and (args.kind != "folder" or args.action not in _FOLDER_ACTIONS):
        raise Invalid(f"Only a folder's grant has an action, which is one of {', '.join(_FOLDER_ACTIONS)}.")
    if args.target != NATIVE_TARGET:
        return _scopes_on_device(ctx, args)
    match args.kind:
        case "folder":
            files = View(ctx)
            with file_errors():
                folder = files.directory(files.absolute(args.value.removesuffix("/*"))).path
            folder += "/*" * args.value.endswith("/*")
            return [
                GrantScope("folder", action, folder) for action in ([args.action] if args.action else _FOLDER_ACTIONS)
            ]
        case "command":
            return [GrantScope("command", "*", args.value)]
        case "account":
            return [GrantScope("account", Spawn.syscall, spawning.run_as(ctx, args.value).username)]
        case "mcp":
            return [GrantScope("mcp", "sys.mcp.call", args.value)]
        case "process":
            return [GrantScope("process", "proc.*", processes.find(ctx.tx, ctx.caller, args.value).pid)]
        case "web" | "search":
            return [GrantScope(args.kind, "net.fetch", "")]
        case "host" | "read" | "send":
            return [GrantScope(args.kind, "net.fetch", _site(args.kind, args.value))]


def _site(kind: str, typed: str) -> str:
    """People paste a whole address as readily as they type a name."""
    url = web_url(typed if "://" in typed else f"https://{typed}")
    if kind == "host":
        return url.raw_host or ""
    return f"{links.site_of(url)}{url.raw_path}?" if kind == "read" and "?" in typed else links.site_of(url)


def _scopes_on_device(ctx: Context, args: oversight.AddGrant) -> list[GrantScope]:
    if all(device.device_id != args.target for device in Targets(ctx.tx, ctx.caller.owner.uid, None).devices):
        raise NotFound(f"There is no device {args.target[:100]!r}. See `gsv device list`.")
    if args.kind == "command":
        return [GrantScope("command", "*", args.value.strip(), target=args.target)]
    if args.kind != "folder" or not args.value.startswith("/"):
        raise Invalid("On a device, a grant is for a command, or for a folder by its absolute path without links.")
    actions = [args.action] if args.action else _FOLDER_ACTIONS
    return [GrantScope("folder", action, posixpath.normpath(args.value), target=args.target) for action in actions]


@table.write(who="people", subject=lambda args: args.grant_id)
def revoke_grant(ctx: Context, args: oversight.RevokeGrant) -> Result:
    if all(grant.grant_id != args.grant_id for grant in grants.of_owner(ctx.tx, ctx.caller.owner.uid)):
        raise NotFound(f"There is no grant {args.grant_id[:100]!r}. See `gsv grants list`.")
    grants.revoke(ctx.tx, args.grant_id)
    return Result()


@table.write(who="people", changes=False)  # it may create a template's account
def show_policy(ctx: Context, args: oversight.ShowPolicy) -> oversight.RulesResult:
    actor = rehearsal.actor_for(ctx, args.run_as, args.pid)
    policies = [rules for policy in actor.policies if (rules := list(policy.listed()))]
    return oversight.RulesResult(actor.account.username, policies, _ALWAYS_ASK)


@table.task(who="people", changes=False, subject=lambda args: args.call)
async def explain_policy(kernel: Kernel, caller: Caller, args: oversight.ExplainPolicy) -> Finish:
    result = await rehearsal.explain(kernel, caller, args)
    return lambda ctx: result
