from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import ONLY_PID, UID, limit
from gsv.base.commands.text import moment, one_line
from gsv.base.commands.values import count
from gsv.protocol.oversight import AuditEntry, GetAudit


def _row(entry: AuditEntry) -> tuple[object, ...]:
    actor = f"{entry.actor} (as root)" if entry.as_root else entry.actor
    what = (entry.syscall, entry.target, one_line(entry.subject, 120))
    return entry.id, moment(entry.at), actor, entry.pid, *what, entry.outcome, entry.rule


@action(
    limit(50),
    Option("--before", type=count, metavar="ID", help="only entries older than this one"),
    ONLY_PID,
    Option("--call", metavar="SYSCALL", help="only this syscall"),
    UID,
)
def audit(invocation: Invocation, args: Namespace) -> None:
    """List the newest actions of you and your agents, oldest first."""
    query = GetAudit(limit=args.limit, before_id=args.before, pid=args.pid, call=args.call, uid=args.uid)
    result = invocation.call(query)
    invocation.report_table(result, "ID TIME WHO PID SYSCALL TARGET SUBJECT OUTCOME RULE", map(_row, result.entries))
