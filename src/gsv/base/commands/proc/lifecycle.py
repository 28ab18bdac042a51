from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation, decode_text
from gsv.base.commands.options import CONVERSATION, PID, PID_WORD, RUN_AS, UID, limit
from gsv.base.commands.text import age, dollars
from gsv.base.commands.values import amount, count, json_of
from gsv.protocol import conversations, proc


def as_tree(processes: list[proc.ProcessInfo]) -> Iterator[tuple[int, proc.ProcessInfo]]:
    """Lists the processes depth first, with their depths. One whose parent is not listed is a root."""
    listed = {process.pid for process in processes}
    children = defaultdict(list)
    for process in processes:
        children[process.parent_pid if process.parent_pid in listed else None].append(process)

    def below(pid: str | None, depth: int) -> Iterator[tuple[int, proc.ProcessInfo]]:
        for child in children[pid]:
            yield depth, child
            yield from below(child.pid, depth + 1)

    return below(None, 0)


def _row(depth: int, process: proc.ProcessInfo) -> tuple[object, ...]:
    branch = "   " * (depth - 1) + "└─ " if depth else ""
    state = f"{process.state}+{process.queued_count}" if process.queued_count else process.state
    cost = dollars(process.cost_usd) if process.tokens else None
    spent = (age(process.created_at), process.tokens, cost)
    return process.pid, state, process.run_as, process.profile, *spent, branch + (process.label or "-")


def report_end(invocation: Invocation, result: proc.EndResult) -> None:
    invocation.report_fields(
        result, pid=result.pid, killed=",".join(result.killed), archives=",".join(result.archive_ids)
    )


@action()
def show_self(invocation: Invocation, args: Namespace) -> None:
    """Print your own pid. For a person, that is their personal process."""
    result = invocation.call(proc.Get())
    invocation.report(result, result.pid)


@action(UID, limit(500), Option("--offset", type=count, default=0, metavar="N", help="skip the newest N"))
def list_processes(invocation: Invocation, args: Namespace) -> None:
    """List processes as a tree, with state, age and cost.

    A state such as running+2 means that two more messages are queued.
    """
    result = invocation.call(proc.List(uid=args.uid, limit=args.limit, offset=args.offset))
    rows = (_row(depth, process) for depth, process in as_tree(result.processes))
    invocation.report_table(result, "PID STATE AS PROFILE AGE TOKENS COST LABEL", rows)
    if not invocation.json and result.total > (seen := args.offset + len(result.processes)):
        invocation.note(f"{result.total - seen} older processes are not shown. Continue with --offset {seen}.")


def _assignment(invocation: Invocation, args: Namespace) -> proc.Assignment | None:
    given: proc.Assignment | None = args.assignment_json
    if not args.assign:
        return given
    assignment = given or proc.Assignment()
    for path in args.assign:
        text = decode_text(invocation.read_file(path), path)
        assignment.context_files.append(proc.ContextFile(name=PurePath(path).name, text=text))
    return assignment


def _mounts(invocation: Invocation, args: Namespace) -> list[proc.Mount] | None:
    if args.mounts_json is None and not args.mount:
        return None
    mounts: list[proc.Mount] = args.mounts_json or []
    for typed in args.mount or []:
        path = typed[:-3] if typed.endswith((":rw", ":ro")) else typed
        mounts.append(proc.Mount(kind="folder", path=path, writable=typed.endswith(":rw")))
    for mount in mounts:
        mount.path = mount.path and invocation.native_path(mount.path)
    return mounts


@action(
    Option("words", nargs="*", default=[], metavar="PROMPT", help="the same as --prompt"),
    RUN_AS,
    Option("--profile", default="task", metavar="NAME", help="task, review, cron, app, personal or one in profiles.d"),
    Option("--label", default="", metavar="TEXT", help="a name to show in lists"),
    Option("--prompt", metavar="TEXT", help="the first message; `-` reads it from standard input"),
    Option("--cwd", metavar="PATH", help="the native folder to start in (default: the account's home)"),
    Option("--parent", metavar="PID", help="make it a child of this process"),
    flag("--non-interactive", help="refuse the calls that would ask for approval"),
    Option("--assign", action="append", metavar="FILE", help="put this file in its context; may be repeated"),
    Option("--assignment-json", type=json_of(proc.Assignment), metavar="JSON", help="{contextFiles, autoStart}"),
    Option("--mount", action="append", metavar="PATH[:rw]", help="limit it to these folders; may be repeated"),
    Option(
        "--mounts-json", type=json_of(list[proc.Mount]), metavar="JSON", help="[{kind, path or packageId, writable}]"
    ),
    Option("--budget-usd", type=amount, metavar="USD", help="the most that it may spend in a day"),
    Option("--budget-tokens", type=count, metavar="N", help="the same in tokens"),
)
def spawn(invocation: Invocation, args: Namespace) -> None:
    """Start a process.

    The profiles personal and init address your one personal process instead.
    """
    if args.words and args.prompt is not None:
        raise UsageError("The prompt is given twice. Put all of it in quotes after --prompt.")
    prompt = " ".join(args.words) if args.words else args.prompt
    request = proc.Spawn(
        run_as=args.run_as,
        profile=args.profile,
        label=args.label,
        prompt=prompt and invocation.text_or_stdin(prompt),
        cwd=args.cwd and invocation.native_path(args.cwd),
        parent_pid=args.parent,
        interactive=not args.non_interactive,
        assignment=_assignment(invocation, args),
        mounts=_mounts(invocation, args),
        budget_usd=args.budget_usd,
        budget_tokens=args.budget_tokens,
    )
    result = invocation.call(request)
    invocation.report_fields(result, pid=result.pid, label=result.label, cwd=result.cwd, runId=result.run_id)


@action(PID, PID_WORD, CONVERSATION, Option("--run", metavar="ID", help="only this run, which may still be queued"))
def abort(invocation: Invocation, args: Namespace) -> None:
    """End the current run. The conversation stays."""
    result = invocation.call(proc.Abort(pid=args.pid, run_id=args.run, conversation_id=args.conversation))
    invocation.report_fields(result, pid=result.pid, aborted=result.aborted, runId=result.run_id)


@action(PID, PID_WORD, Option("--conversation", metavar="NAME", help="only this conversation"))
def reset(invocation: Invocation, args: Namespace) -> None:
    """Archive a process's history and start it afresh, under the same pid."""
    if args.conversation is None:
        report_end(invocation, invocation.call(proc.Reset(pid=args.pid)))
    else:
        report_end(invocation, invocation.call(conversations.Reset(pid=args.pid, conversation_id=args.conversation)))


@action(Option("--pid", help="the process"), PID_WORD, flag("--no-archive", help="discard its history"))
def kill(invocation: Invocation, args: Namespace) -> None:
    """Archive and remove a process, and all that it spawned."""
    if not args.pid:
        raise UsageError("Name the process to kill, as in `proc kill PID`.")
    report_end(invocation, invocation.call(proc.Kill(pid=args.pid, archive=not args.no_archive)))
