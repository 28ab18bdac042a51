"""`hook`: URLs through which other programs send events to a process."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action, flag, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.names import NEW_NAME
from gsv.base.commands.options import CONVERSATION, PID
from gsv.base.commands.text import moment, one_line
from gsv.base.commands.values import positive
from gsv.protocol import hooks
from gsv.protocol.proc import DEFAULT_CONVERSATION

_NAME = Option("name", metavar="NAME", help="from `hook list`")


@action()
def list_hooks(invocation: Invocation, args: Namespace) -> None:
    """List your hooks."""
    result = invocation.call(hooks.List())
    rows = (
        (it.name, it.path, it.pid, it.per_hour, moment(it.last_fired_at), one_line(it.instruction, 80))
        for it in result.hooks
    )
    invocation.report_table(result, "NAME PATH PID PER_HOUR LAST INSTRUCTION", rows)


@action(
    NEW_NAME,
    Option("instruction", nargs="?", default="", metavar="INSTRUCTION", help="what to do with each event"),
    PID,
    CONVERSATION,
    Option(
        "--per-hour",
        type=positive,
        default=hooks.DEFAULT_PER_HOUR,
        metavar="N",
        help=f"refuse events beyond this (default: {hooks.DEFAULT_PER_HOUR})",
    ),
    flag("--quiet", help="do not put the answers in the inbox"),
)
def add(invocation: Invocation, args: Namespace) -> None:
    """Create a hook, and print its path and its token."""
    conversation_id = args.conversation or DEFAULT_CONVERSATION
    result = invocation.call(
        hooks.Add(args.name, args.pid, conversation_id, args.instruction, args.quiet, args.per_hour)
    )
    invocation.report_fields(result, path=result.hook.path, token=result.token)
    if not invocation.json:
        invocation.note("POST to that path on the kernel, with `Authorization: Bearer TOKEN`. It is not shown again.")


@action(_NAME, Option("body", nargs="?", default="", metavar="BODY", help="`-` reads standard input"))
def fire(invocation: Invocation, args: Namespace) -> None:
    """Send an event, as a request to the hook would."""
    result = invocation.call(hooks.Fire(args.name, invocation.text_or_stdin(args.body)))
    invocation.report_fields(result, runId=result.run_id)


@action(_NAME)
def remove(invocation: Invocation, args: Namespace) -> None:
    """Remove a hook, which ends its token."""
    invocation.report_fields(invocation.call(hooks.Remove(args.name)), removed=args.name)


HOOK = subcommands({"list": list_hooks, "add": add, "fire": fire, "remove": remove}, default="list")
