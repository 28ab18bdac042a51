from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import DAYS, ONLY_PID, UID, limit
from gsv.base.commands.text import moment, one_line
from gsv.base.commands.values import count
from gsv.protocol.oversight import AuditEntry, GetAudit


def _row(entry: AuditEntry) -> tuple[object, ...]:
    actor = f"{entry.actor} (as root)" if entry.as_root else entry.actor
    what = (entry.syscall, entry.target, one_line(entry.subject, 120))
    rule, asked = entry.rule, entry.question
    if asked and asked.answered_by:
        rule += f" ({asked.answer} by {asked.answered_by}{f'; asked by {asked.rule}' if asked.rule != rule else ''})"
    return entry.id, moment(entry.at), actor, entry.pid, *what, entry.outcome, rule


@action(
    Option("words", nargs="*", metavar="WORD", help="only entries whose subject has these, such as a file's name"),
    Option("--who", metavar="NAME", help="only what this person or agent did"),
    *DAYS,
    limit(50),
    Option("--before", type=count, metavar="ID", help="only entries older than this one"),
    ONLY_PID,
    Option("--call", metavar="SYSCALL", help="only this syscall"),
    UID,
)
def audit(invocation: Invocation, args: Namespace) -> None:
    """List the newest actions of you and your agents, oldest first."""
    wanted = (" ".join(args.words) or None, args.who, args.first_day, args.last_day)
    query = GetAudit(args.limit, args.before, args.pid, args.call, args.uid, *wanted)
    result = invocation.call(query)
    invocation.report_table(result, "ID TIME WHO PID SYSCALL TARGET SUBJECT OUTCOME RULE", map(_row, result.entries))
