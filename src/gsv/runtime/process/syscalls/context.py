"""`proc.context`: what the model is told besides the conversation, made by the code that makes a run's prompt."""

from msgspec.structs import replace

from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.models.messages import UserMessage
from gsv.protocol import proc
from gsv.protocol.errors import Invalid
from gsv.runtime.process.prompt import extensions, profiles, system
from gsv.runtime.process.prompt.extensions import Reader
from gsv.runtime.process.run.rights import caller_for
from gsv.runtime.process.state import conversations, journal, processes, spawning
from gsv.runtime.process.state.journal import END, Entry
from gsv.runtime.process.state.supervisors import Supervisor

table = Table()

_OPENING_MESSAGES = 500  # the prompt depends only on the first that began a run, which is nearly always among them


@table.task(changes=False, subject=lambda args: args.pid or args.run_as or "")
async def context(kernel: Kernel, caller: Caller, args: proc.Context) -> Finish:
    if args.run_as and args.pid:
        raise Invalid("Give a process or an account, not both.")
    next_message = await kernel.db.write(lambda tx: _prepare(Context(tx, caller), args))
    result = await kernel.db.read(lambda tx: _assemble(Context(tx, caller), args, next_message))
    return lambda ctx: result


def _is_of_new_task(args: proc.Context) -> bool:
    return bool(args.run_as) or args.profile != "task"


def _prepare(ctx: Context, args: proc.Context) -> Entry:
    """Stores what the next run would store before it makes its prompt, and returns that run's message."""
    next_message = Entry(UserMessage(""), ctx.tx.now)
    if _is_of_new_task(args):
        _require_visible(ctx, spawning.run_as(ctx, args.run_as))  # it may create a template's account
    else:
        process = processes.find(ctx.tx, ctx.caller, args.pid)
        for supervisor in ctx.tx.extensions.of(Supervisor):
            supervisor.run_starting(ctx.tx, process, next_message)
    return next_message


def _require_visible(ctx: Context, account: Account) -> None:
    if not ctx.caller.is_person and account.uid != ctx.caller.account.uid:
        raise accounts.no_such_account(account.username)


def _assemble(ctx: Context, args: proc.Context, next_message: Entry) -> proc.ContextResult:
    tx = ctx.tx
    reader, entries = _of_new_task(ctx, args) if _is_of_new_task(args) else _of_process(ctx, args)
    _require_visible(ctx, reader.account)
    if not ctx.caller.is_person:  # it learns nothing here that its own rights hide
        is_confined = reader.is_confined or ctx.caller.mounts is not None
        reader = replace(reader, caller=replace(ctx.caller, cwd=reader.caller.cwd), is_confined=is_confined)
    settings, profile = Settings(tx, reader.account), reader.process.setup.profile if reader.process else args.profile
    if reader.memory_version is not None:
        entries.append(next_message)
    result = system.assemble(tx, settings, profiles.load(tx, profile, reader.account, reader.owner), reader)
    found = extensions.prefaces(tx, reader, entries) if args.prefaces else {}
    prefaces = [proc.Preface(entry.id or None, text) for entry in entries for text in found.get(entry.id, ())]
    return replace(result, prefaces=prefaces, recall=settings[keys.RECALL] == "on")


def _of_new_task(ctx: Context, args: proc.Context) -> tuple[Reader, list[Entry]]:
    account = spawning.run_as(ctx, args.run_as)
    owner = accounts.get(ctx.tx, account.owner_uid)
    policy = Settings(ctx.tx, account).policy((account.home, owner.home))
    caller = Caller(account, owner, account.home, (account.capabilities,), (policy,))
    return Reader(caller, None, spawning.confinement(ctx.tx, account) is not None), []


def _of_process(ctx: Context, args: proc.Context) -> tuple[Reader, list[Entry]]:
    process = processes.find(ctx.tx, ctx.caller, args.pid)
    conversation = conversations.meant(ctx.tx, ctx.caller, process.pid, args.conversation_id)
    entries = journal.read(ctx.tx, conversation.live, END if args.prefaces else _OPENING_MESSAGES)
    if not args.prefaces and all(entry.memory_version is None for entry in entries):
        entries = journal.read(ctx.tx, conversation.live)
    return Reader.of(caller_for(ctx.tx, process, "", conversation.id), process, entries), entries
