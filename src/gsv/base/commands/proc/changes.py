from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import CONVERSATION, PID, PID_WORD
from gsv.protocol.oversight import Diff, FileChange, Undo
from gsv.protocol.phrases import plain_path

_RUN = Option("--run", metavar="ID", help="the run (default: the last one that changed files)")


@action(PID, PID_WORD, CONVERSATION, _RUN)
def diff(invocation: Invocation, args: Namespace) -> None:
    """Show what a run changed in files."""
    result = invocation.call(Diff(pid=args.pid, run_id=args.run, conversation_id=args.conversation))
    if invocation.json:
        invocation.write_json(result)
    elif result.changes:
        invocation.say("".join(map(_line, result.changes)))
        invocation.write(result.diff.encode())
    else:
        invocation.note("No files were changed.")


@action(
    PID,
    PID_WORD,
    CONVERSATION,
    _RUN,
    Option("--skip", action="append", metavar="PATH", help="leave this file as it is"),
)
def undo(invocation: Invocation, args: Namespace) -> None:
    """Revert a run's file changes, all or none.

    A file that has changed since stops it, unless you skip that file.
    """
    skip = [invocation.native_path(path) for path in args.skip or []]
    result = invocation.call(Undo(pid=args.pid, run_id=args.run, skip=skip, conversation_id=args.conversation))
    done = {"created": "removed", "modified": "reverted", "deleted": "restored", "renamed": "restored"}
    invocation.report_table(result, "NOW PATH", ((done[change.change], change.path) for change in result.changes))


def _line(change: FileChange) -> str:
    goal = f" to {plain_path(change.renamed_to)}" if change.renamed_to else ""
    return f"{change.change} {plain_path(change.path)}{goal}\n"
