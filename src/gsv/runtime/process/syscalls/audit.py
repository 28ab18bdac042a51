"""sys.audit, which is here because its filter names a process that may have been killed."""

from msgspec.structs import replace

from gsv.kernel import audit_search
from gsv.kernel.config.settings import person_zone
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import oversight
from gsv.runtime.process.state import archives

table = Table()


@table.read(who="people")
def get_audit(ctx: Context, args: oversight.GetAudit) -> oversight.AuditResult:
    caller = ctx.caller
    owner_uid = None if caller.is_root and args.uid is None else caller.subject_uid(args.uid, "audit log")
    if args.pid:
        args = replace(args, pid=archives.pid_of(ctx.tx, caller, args.pid))
    return oversight.AuditResult(audit_search.entries(ctx.tx, owner_uid, args, person_zone(ctx.tx, caller.owner)))
