"""`proc.context`: what the model is told besides the conversation, made by the code that makes a run's prompt."""

from msgspec.structs import replace

from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.models.messages import UserMessage
from gsv.protocol import proc
from gsv.protocol.errors import Invalid
from gsv.runtime.process.prompt import extensions, profiles, system
from gsv.runtime.process.prompt.extensions import Reader
from gsv.runtime.process.run.rights import caller_for
from gsv.runtime.process.state import conversations, journal, processes, spawning
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.supervisors import Supervisor

table = Table()


@table.write(changes=False, subject=lambda args: args.pid or args.run_as or "")  # it may create a template's account
def context(ctx: Context, args: proc.Context) -> proc.ContextResult:
    tx = ctx.tx
    if args.run_as and args.pid:
        raise Invalid("Give a process or an account, not both.")
    reader, entries = _of_new_task(ctx, args) if args.run_as or args.profile != "task" else _of_process(ctx, args)
    if not ctx.caller.is_person and reader.account.uid != ctx.caller.account.uid:
        raise accounts.no_such_account(reader.account.username)
    if not ctx.caller.is_person:  # it learns nothing here that its own rights hide
        is_confined = reader.is_confined or ctx.caller.mounts is not None
        reader = replace(reader, caller=replace(ctx.caller, cwd=reader.caller.cwd), is_confined=is_confined)
    settings, profile = Settings(tx, reader.account), reader.process.setup.profile if reader.process else args.profile
    if reader.process and reader.memory_version is not None:
        entries.append(next_message := Entry(UserMessage(""), tx.now))
        for supervisor in tx.extensions.of(Supervisor):
            supervisor.run_starting(tx, reader.process, next_message)
    result = system.assemble(tx, settings, profiles.load(tx, profile, reader.account, reader.owner), reader)
    found = extensions.prefaces(tx, reader, entries)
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
    entries = journal.read(ctx.tx, conversation.live)
    return Reader.of(caller_for(ctx.tx, process, "", conversation.id), process, entries), entries
