"""`context show`: what the model is told."""

from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import PID
from gsv.protocol.proc import Context


@action(
    PID,
    Option("--as", dest="run_as", metavar="ACCOUNT", help="a new process of this account instead"),
    Option("--profile", default="task", metavar="NAME", help="with --as, that process's profile (default: task)"),
)
def show(invocation: Invocation, args: Namespace) -> None:
    """Print the system prompt, then each part's source and size, and what was left out."""
    if args.pid and args.run_as:
        raise UsageError("Give --pid or --as, not both.")
    result = invocation.call(Context(pid=args.pid, run_as=args.run_as, profile=args.profile))
    if invocation.json:
        return invocation.write_json(result)
    rows = [(p.layer, p.size, p.source, f"left out: {p.omitted}" if p.omitted else "included") for p in result.parts]
    prompt = result.prompt.encode()
    invocation.write(prompt + b"\n\n")
    invocation.say(invocation.table("LAYER BYTES SOURCE STATUS", rows))
    return invocation.say(f"The prompt has {len(prompt)} bytes. max_context_bytes is {result.max_context_bytes}.")


CONTEXT = subcommands({"show": show}, default="show")
