"""Requests from outside agents. They come with a person's credential, but must get none of a person's trust."""

from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.gate import call_action
from gsv.kernel.limits import storage
from gsv.kernel.store.columns import dump, new_id
from gsv.kernel.table import Table
from gsv.models.messages import AssistantMessage, ToolCall
from gsv.protocol import proc
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.relay import Relay
from gsv.runtime.process.state import conversations, inbox, journal, spawning, wording
from gsv.runtime.process.state.inbox import Origin
from gsv.runtime.process.state.journal import Entry
from gsv.server.api import one_offs

table = Table()

_SENDER = "an agent outside gsv"
_EXPLAINED = "It is not the person. Your final answer goes back to it."


@table.write()
def relay(ctx: Context, args: Relay) -> proc.SendResult:
    tx, caller = ctx.tx, ctx.caller
    if caller.process or not caller.can(proc.Spawn.syscall):
        raise Forbidden("Only a client that may start processes can relay a request.")
    if not args.text.strip():
        raise Invalid("The message is empty. Give some text.")
    spawn = proc.Spawn(args.run_as, "app", "Request over MCP")
    ctx.declare(call_action(caller, spawn, spawn.label, "mutating"))  # a rule about new processes must hold here too
    process = spawning.spawn(ctx, spawn, [])
    if accounts.get(tx, process.uid).kind != "agent":  # a process with a person's rights has no policy
        raise Forbidden("An outside agent can ask only an agent account.")
    one_offs.register(tx, process)
    if args.is_script:
        note = wording.event(tx.now, f"This script runs for {_SENDER}, without a model.")
        journal.append(tx, process, conversations.get(tx, process.pid).log, note)
        call = ToolCall(new_id("call"), "Shell", dump({"input": args.text}))
        entry = Entry(AssistantMessage(calls=(call,)), tx.now)
    else:
        entry = wording.mail(tx.now, _SENDER, args.text, _EXPLAINED)
    origin = Origin(hops=1, purpose="script" if args.is_script else "call")
    run_id = inbox.accept(tx, process, proc.DEFAULT_CONVERSATION, entry, origin, f"a request from {_SENDER}")
    storage.require_room(tx, process.owner_uid)
    return proc.SendResult(process.pid, run_id, queued=False)
