import posixpath

from gsv.base.tools.errors import file_errors
from gsv.kernel.addresses import web_url
from gsv.kernel.approval import grants, links
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import oversight
from gsv.protocol.calls import Result
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.mail_addresses import bare_address
from gsv.protocol.oversight import GrantScope
from gsv.protocol.proc import Spawn
from gsv.protocol.remedies import see
from gsv.protocol.shell import Exec
from gsv.runtime.fs.view import View
from gsv.runtime.process.prompt.targets import Targets
from gsv.runtime.process.state import processes, spawning
from gsv.runtime.process.syscalls.approvals import release, waiting_for

table = Table()

_FOLDER_ACTIONS = ("fs.read", "fs.search", "fs.write", "fs.delete")


@table.read()
def list_grants(ctx: Context, args: oversight.ListGrants) -> oversight.GrantsResult:
    caller = ctx.caller
    return oversight.GrantsResult(
        grants.of_owner(ctx.tx, caller.owner.uid) if caller.is_person else grants.in_force(ctx.tx, caller)
    )


@table.write(who="people", subject=lambda args: f"{args.kind} {args.value}")
def add_grant(ctx: Context, args: oversight.AddGrant) -> oversight.GrantsResult:
    uid, scopes = spawning.run_as(ctx, args.account).uid, scopes_of(ctx, args)
    release(ctx.tx, waiting_for(ctx.tx, uid, scopes))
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
            if args.value.endswith("/*"):
                folder += "/*"
            return [
                GrantScope("folder", action, folder) for action in ([args.action] if args.action else _FOLDER_ACTIONS)
            ]
        case "command":
            return [GrantScope("command", "*", args.value)]
        case "program":
            raise Invalid("A grant for a program is for a device, as in `gsv grants add program@laptop 'git fetch'`.")
        case "account":
            return [GrantScope("account", Spawn.syscall, spawning.run_as(ctx, args.value).username)]
        case "mcp":
            return [GrantScope("mcp", "sys.mcp.call", args.value)]
        case "mail":
            return [GrantScope("mail", "mail.send", _recipient(args.value))]
        case "process":
            return [GrantScope("process", "proc.*", processes.find(ctx.tx, ctx.caller, args.value).pid)]
        case "web" | "search":
            return [GrantScope(args.kind, "net.fetch", "")]
        case "host" | "read" | "send":
            return [GrantScope(args.kind, "net.fetch", _site(args.kind, args.value))]


def _recipient(typed: str) -> str:
    """`@example.com` stands for everyone there."""
    local, at, domain = typed.strip().rpartition("@")
    return bare_address(f"x@{domain}")[1:] if at and local in ("", "*") else bare_address(typed)


def _site(kind: str, typed: str) -> str:
    """People paste a whole address as readily as they type a name."""
    url = web_url(typed if "://" in typed else f"https://{typed}")
    if kind == "host":
        return url.raw_host or ""
    return f"{links.site_of(url)}{url.raw_path}?" if kind == "read" and "?" in typed else links.site_of(url)


def _scopes_on_device(ctx: Context, args: oversight.AddGrant) -> list[GrantScope]:
    if all(device.device_id != args.target for device in Targets(ctx.tx, ctx.caller.owner.uid, None).devices):
        raise NotFound(f"There is no device {args.target[:100]!r}.", remedy=see("gsv device list", "devices"))
    if args.kind == "command":
        return [GrantScope("command", "*", args.value.strip(), target=args.target)]
    if args.kind == "program":
        return [GrantScope("program", Exec.syscall, " ".join(args.value.split()), target=args.target)]
    if args.kind != "folder" or not args.value.startswith("/"):
        raise Invalid("On a device, a grant is for a command, a program, or a folder's absolute path without links.")
    actions = [args.action] if args.action else _FOLDER_ACTIONS
    return [GrantScope("folder", action, posixpath.normpath(args.value), target=args.target) for action in actions]


@table.write(who="people", subject=lambda args: args.grant_id)
def revoke_grant(ctx: Context, args: oversight.RevokeGrant) -> Result:
    if all(grant.grant_id != args.grant_id for grant in grants.of_owner(ctx.tx, ctx.caller.owner.uid)):
        raise NotFound(f"There is no grant {args.grant_id[:100]!r}.", remedy=see("gsv grants list", "grants"))
    grants.revoke(ctx.tx, args.grant_id)
    return Result()
