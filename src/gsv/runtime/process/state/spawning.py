"""New processes. Nothing that a process starts has more rights, mounts or budget than it has."""

import re
import uuid
from itertools import product

from msgspec.structs import replace

from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.approval.actions import Action
from gsv.kernel.budget.budgets import Budget
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.limits import storage
from gsv.kernel.notices import Runaway
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.fs import is_within
from gsv.protocol.oversight import GrantScope
from gsv.protocol.proc import DEFAULT_CONVERSATION, PERSONAL, ContextFile, Mount, Spawn, personal_pid
from gsv.protocol.remedies import Remedy
from gsv.runtime.accounts.creation import agent_from_template
from gsv.runtime.fs.permissions import PACKAGES, WRITE, Place
from gsv.runtime.fs.view import View
from gsv.runtime.process.state import conversations, processes
from gsv.runtime.process.state.processes import Bound, Process, Setup
from gsv.runtime.process.state.supervisors import Supervisor

_YOUNG_MS = 3_600_000
_MAX_ASSIGNMENT_CHARS = 1_000_000


def create_personal(tx: Tx, owner: Account) -> None:
    agent = accounts.default_agent(tx, owner)
    setup = Setup(PERSONAL, "personal", agent.home, True, 0, None, [Bound(agent.uid, PERSONAL)], [])
    insert(tx, personal_pid(owner.uid), agent, None, setup, [])


def run_as(ctx: Context, name: str | None) -> Account:
    """Returns one of the owner's accounts, by name. A shipped template's is created on first use."""
    finders = [agent_from_template, *(each.account_named for each in ctx.tx.extensions.of(Supervisor))]
    found = (find(ctx.tx, ctx.caller.owner, name.strip().lower()) for find in finders if name)
    return next(filter(None, found), None) or ctx.caller.own_account(ctx.tx, name)


def confinement(tx: Tx, account: Account) -> list[Mount] | None:
    return next(filter(None, (each.mounts_of(tx, account) for each in tx.extensions.of(Supervisor))), None)


def draft(ctx: Context, args: Spawn, pid: str) -> tuple[Account, Process | None, Setup]:
    tx, caller = ctx.tx, ctx.caller
    parent = _parent(ctx, args)
    if args.run_as:
        account = run_as(ctx, args.run_as)
    else:
        inherited = parent.uid if parent else None if caller.is_person else caller.account.uid
        account = run_as(ctx, None) if inherited is None else accounts.get(tx, inherited)
    if parent and parent.owner_uid != account.owner_uid:
        raise Invalid("A child must have the same owner as its parent. Leave out --as or --parent.")
    if not caller.is_person and account.uid != caller.account.uid:
        _ask_to_run_as(ctx, account)

    files = View(Context(tx, Caller(account, accounts.get(tx, account.owner_uid), account.home, ())))
    confined = confinement(tx, account)
    with file_errors():
        mounts = _mounts(ctx, files, args.mounts, parent, confined)
        cwd = _cwd(ctx, files, args.cwd, mounts) or account.home
    own_budget = Budget(pid, f"the process {pid}", args.budget_usd, args.budget_tokens)
    above = parent.setup if parent else Setup("", "", "", True, -1, None, [], [])
    setup = Setup(
        profile=args.profile,
        label=args.label,
        cwd=cwd,
        interactive=args.interactive and above.interactive and args.profile != "cron",
        depth=above.depth + 1,
        mounts=mounts,
        bounds=list(dict.fromkeys([*above.bounds, Bound(account.uid, args.profile)])),
        budgets=above.budgets + ([] if args.budget_usd is None and args.budget_tokens is None else [own_budget]),
    )
    return account, parent, setup


def spawn(ctx: Context, args: Spawn, budgets: list[Budget], kind: str | None = None) -> Process:
    """`budgets` are those that pay for the spawning run. `kind` is the name of a `ProcessKind`."""
    pid = f"proc:{uuid.uuid4()}"
    account, parent, setup = draft(ctx, args, pid)
    if parent and not ctx.caller.is_person:
        _check_growth(ctx.tx, parent)
    files = args.assignment.context_files if args.assignment else []
    if sum(len(file.text) for file in files) > _MAX_ASSIGNMENT_CHARS:
        raise Invalid(
            f"An assignment may hold {_MAX_ASSIGNMENT_CHARS} characters. Put the rest in files, and name them."
        )
    setup = replace(setup, budgets=list(dict.fromkeys([*setup.budgets, *budgets])))
    if kind:
        setup = replace(setup, bounds=[*setup.bounds, Bound(account.uid, kind)])
    storage.require_room(ctx.tx, account.owner_uid, sum(len(file.text) for file in files))
    return insert(ctx.tx, pid, account, parent, setup, files)


def insert(
    tx: Tx, pid: str, account: Account, parent: Process | None, setup: Setup, files: list[ContextFile]
) -> Process:
    process = processes.insert(tx, pid, account.owner_uid, account.uid, parent, setup, files)
    conversations.create(tx, pid, DEFAULT_CONVERSATION)
    return process


def _parent(ctx: Context, args: Spawn) -> Process | None:
    caller = ctx.caller
    if caller.process is None and args.parent_pid is None:
        return None
    parent = processes.find(ctx.tx, caller, args.parent_pid)
    if not caller.is_person and (caller.process is None or parent.pid != caller.process.pid):
        raise Forbidden("A process can only spawn children of its own. Leave out --parent.")
    return parent


def _ask_to_run_as(ctx: Context, account: Account) -> None:
    """The child would have another home, which is more than its parent has."""
    if account.kind != "agent" or ctx.caller.process is None:
        raise Forbidden(f"Only a person can start a process as {account.username}.", remedy=Remedy("Leave out --as."))
    action = Action(Spawn.syscall, {"runAs": account.username}, f"as {account.username}")
    action.must_ask = f"a child that runs as another account, {account.username}"
    action.wording = f"hand work to your agent {account.username}"
    action.scope = GrantScope("account", Spawn.syscall, account.username)
    ctx.declare(action)


def _mounts(
    ctx: Context, files: View, wanted: list[Mount] | None, parent: Process | None, confined: list[Mount] | None
) -> list[Mount] | None:
    inherited = parent.setup.mounts if parent else None
    if wanted is not None:
        mounts = [_resolved(ctx, files, mount) for mount in wanted]
    elif confined and not (parent and parent.uid == files.ctx.caller.account.uid):
        mounts = confined
    else:
        return inherited
    limits = [limit for limit in (inherited, confined) if limit is not None]
    for mount, limit in product(mounts, limits):
        if not any(is_within(mount.path, each.path) and each.writable >= mount.writable for each in limit):
            raise _too_wide(mount.path)
    return mounts


def _resolved(ctx: Context, files: View, mount: Mount) -> Mount:
    if mount.kind == "folder":
        if not mount.path or mount.package_id or mount.mount_path:
            raise Invalid("A folder's mount takes a path, and neither packageId nor mountPath.")
        path = mount.path
    else:
        path = f"{PACKAGES}/{mount.package_id}"
        if not re.fullmatch(r"[\w-]+", mount.package_id) or {mount.path, mount.mount_path} - {"", path}:
            raise Invalid(f"A package's mount takes its name as packageId, and is always at {PACKAGES}/NAME.")
    place = _folder(ctx, files, View(ctx).absolute(path))
    if mount.writable and not files.permissions.allows(place, WRITE):
        raise _too_wide(place.path)
    return Mount("folder", place.path, mount.writable)


def _too_wide(path: str) -> Forbidden:
    return Forbidden(
        f"{path} cannot be mounted that way: it is more than the parent or the account has."
        " Its owner can widen that with `gsv fs share`."
    )


def _cwd(ctx: Context, files: View, wanted: str | None, mounts: list[Mount] | None) -> str | None:
    if not wanted:
        return None if mounts is None else mounts[0].path if mounts else "/"
    path = _folder(ctx, files, files.absolute(wanted)).path
    if mounts is not None and path != "/" and not any(is_within(path, mount.path) for mount in mounts):
        raise Invalid(
            f"{path} is outside the mounts, so the process could not work there.",
            remedy=Remedy("Choose another --cwd.", "Choose another folder."),
        )
    return path


def _folder(ctx: Context, files: View, path: str) -> Place:
    """Resolves it as the child would. A spawner that is limited by mounts learns nothing of what lies outside them."""
    if ctx.caller.mounts is not None:
        View(ctx).directory(path)
    return files.directory(path)


def _check_growth(tx: Tx, parent: Process) -> None:
    settings = Settings(tx)
    if parent.setup.depth >= (deepest := settings[keys.MAX_DEPTH]):
        raise Runaway(
            keys.MAX_DEPTH.name,
            f"Processes may be nested {deepest} deep (config/proc/max_depth). Do this work yourself.",
        )
    live = tx.value(
        "SELECT COUNT(*) FROM processes WHERE root_pid = ? AND pid != root_pid AND (state != 'idle' OR created_at > ?)",
        *(parent.root_pid, tx.now - _YOUNG_MS),
    )
    if live >= (most := settings[keys.MAX_CHILDREN]):
        raise Runaway(
            keys.MAX_CHILDREN.name,
            f"This tree has {most} live children (config/proc/max_children). Reuse some, or `proc kill` them.",
        )
