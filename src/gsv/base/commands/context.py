"""`context show`: what the model is told."""

from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import CONVERSATION, PID
from gsv.protocol.proc import Context

_RECALL = (
    "\nRecall is on (ai/recall). Passages of your notes and earlier chats are put before a message that they clearly"
    " bear on, and are then listed here."
)


@action(
    PID,
    CONVERSATION,
    Option("--as", dest="run_as", metavar="ACCOUNT", help="a new process of this account instead"),
    Option("--profile", default="task", metavar="NAME", help="with --as, that process's profile (default: task)"),
)
def show(invocation: Invocation, args: Namespace) -> None:
    """Print the system prompt, each part's source and size, what was left out, and what was recalled."""
    if args.pid and args.run_as:
        raise UsageError("Give --pid or --as, not both.")
    result = invocation.call(Context(args.pid, args.run_as, args.profile, args.conversation))
    if invocation.json:
        return invocation.write_json(result)
    rows = [(p.layer, p.size, p.source, f"left out: {p.omitted}" if p.omitted else "included") for p in result.parts]
    prompt = result.prompt.encode()
    invocation.write(prompt + b"\n\n")
    invocation.say(invocation.table("LAYER BYTES SOURCE STATUS", rows))
    invocation.say(f"The prompt has {len(prompt)} bytes. max_context_bytes is {result.max_context_bytes}.")
    for preface in result.prefaces:
        invocation.say(f"\nBefore {f'message {preface.before}' if preface.before else 'the next message'}:")
        invocation.say(preface.text)
    return invocation.say(_RECALL if result.recall else "\nRecall is off: see the setting ai/recall.")


CONTEXT = subcommands({"show": show}, default="show")
