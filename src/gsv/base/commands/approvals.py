"""`approvals`: calls that wait for a person's answer."""

from argparse import Namespace
from textwrap import indent

from gsv.base.commands.declare import EXIT_NEEDS_APPROVAL, Option, UsageError, action, subcommands
from gsv.base.commands.grants import FOR, describe_scope
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import ONLY_PID
from gsv.base.commands.text import age, one_line
from gsv.protocol.errors import NotFound
from gsv.protocol.oversight import Answer, Approval, ListApprovals

_ID = Option("id", metavar="ID", help="from `approvals list`")


def describe_approval(approval: Approval) -> str:
    lines = [
        approval.question,
        indent(approval.preview.rstrip(), "    ", lambda line: True),
        approval.why,
    ]
    if approval.remembers:
        lines.append(f"If you have it remembered, it may {'; '.join(map(describe_scope, approval.remembers))}.")
    return "\n".join(lines)


def leave_pending(invocation: Invocation, approval: Approval, result: object) -> int:
    """Say what waits and how to answer it. Returns the exit status for that."""
    request_id = approval.request_id
    invocation.note(describe_approval(approval))
    invocation.note(f"Answer with `gsv approvals approve {request_id}` or `gsv approvals deny {request_id}`,")
    invocation.note(f"then follow the run with `gsv proc wait {approval.pid}`.")
    invocation.report_fields(result, requestId=request_id)
    return EXIT_NEEDS_APPROVAL


@action(ONLY_PID)
def list_approvals(invocation: Invocation, args: Namespace) -> None:
    """List the calls that wait for you."""
    result = invocation.call(ListApprovals(pid=args.pid))
    rows = ((a.request_id, a.pid, age(a.created_at), a.question) for a in result.approvals)
    invocation.report_table(result, "ID PID AGE QUESTION", rows)


@action(_ID)
def show(invocation: Invocation, args: Namespace) -> None:
    """Show a request in full: its command or diff, and the rule that asked."""
    for approval in invocation.call(ListApprovals()).approvals:
        if approval.request_id == args.id:
            return invocation.report(approval, f"{describe_approval(approval)}\nAsked by {one_line(approval.rule)}.")
    raise NotFound(f"No approval {args.id} is waiting. See `{invocation.prefix}approvals list`.")


@action(
    _ID,
    Option(
        "--remember",
        nargs="?",
        const="conversation",
        default=False,
        choices=("conversation", "always"),
        help="do not ask for the same again, in this conversation or until revoked",
    ),
    FOR,
)
def approve(invocation: Invocation, args: Namespace) -> None:
    """Let a call run."""
    if args.for_ms is not None and not args.remember:
        raise UsageError("--for limits what --remember grants. Give both.")
    answer = Answer(request_id=args.id, decision="approve", remember=args.remember, remember_for_ms=args.for_ms)
    result = invocation.call(answer)
    grants = ",".join(grant.grant_id for grant in result.grants)
    invocation.report_fields(
        result, decision=result.decision, pid=result.pid, grants=grants, released=",".join(result.released)
    )


@action(_ID)
def deny(invocation: Invocation, args: Namespace) -> None:
    """Refuse a call. The agent is told, and its run goes on."""
    result = invocation.call(Answer(request_id=args.id, decision="deny"))
    invocation.report_fields(result, decision=result.decision, pid=result.pid)


APPROVALS = subcommands({"list": list_approvals, "show": show, "approve": approve, "deny": deny}, default="list")
