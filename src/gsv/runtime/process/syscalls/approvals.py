from itertools import product

from gsv.kernel.approval import grants
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol import oversight
from gsv.protocol.errors import Conflict, NotFound
from gsv.protocol.oversight import GrantScope
from gsv.protocol.remedies import see
from gsv.runtime.process.state import approvals, processes

table = Table()

_TOO_LATE = {
    "approved": "was already approved",
    "denied": "was already denied, and the call did not run",
    "expired": "expired unanswered after seven days, and the call did not run",
    "withdrawn": "was withdrawn when its run ended, and the call did not run",
}


@table.read(who="people")
def list_approvals(ctx: Context, args: oversight.ListApprovals) -> oversight.ApprovalsResult:
    if args.pid:
        return oversight.ApprovalsResult(
            approvals.pending(ctx.tx, "pid = ?", processes.find(ctx.tx, ctx.caller, args.pid).pid)
        )
    return oversight.ApprovalsResult(
        approvals.pending(ctx.tx, "(owner_uid = ? OR ?)", ctx.caller.owner.uid, ctx.caller.is_root)
    )


@table.write(who="people", subject=lambda args: f"{args.decision} {args.request_id}")
def answer(ctx: Context, args: oversight.Answer) -> oversight.AnswerResult:
    tx, caller = ctx.tx, ctx.caller
    request_id = args.request_id.strip()
    status = tx.value(
        "SELECT status FROM approvals WHERE request_id = ? AND (owner_uid = ? OR ?)",
        request_id,
        caller.owner.uid,
        caller.is_root,
    )
    if status is None:
        raise NotFound(f"There is no approval {request_id[:100]!r}.", remedy=see("gsv approvals list", "inbox"))
    approval = next(iter(approvals.pending(tx, "request_id = ?", request_id)), None)
    if approval is None or approval.expires_at <= tx.now:
        raise Conflict(
            f"{request_id} {_TOO_LATE.get(status, _TOO_LATE['expired'])}. Ask the agent again if you need to."
        )
    approvals.close(tx, request_id, "approved" if args.decision == "approve" else "denied")
    result = oversight.AnswerResult(request_id, approval.pid, args.decision, [])
    if args.decision == "approve" and args.remember:
        process = processes.find(tx, caller, approval.pid)
        alike = waiting_for(
            tx, process.uid, approval.remembers, None if args.remember == "always" else process.root_pid
        )
        places = [None] if args.remember == "always" else [(it.pid, it.conversation_id) for it in (approval, *alike)]
        for place, scope in product(places, approval.remembers):
            result.grants.append(grants.add(tx, process.uid, scope, place, args.remember_for_ms))
        result.released = release(tx, alike)
    return result


def waiting_for(tx: Tx, uid: int, scopes: list[GrantScope], root_pid: str | None = None) -> list[oversight.Approval]:
    """Returns the account's requests that these grants would answer, within the tree of `root_pid` if given."""
    own = "EXISTS (SELECT 1 FROM processes WHERE pid = approvals.pid AND uid = ? AND root_pid = COALESCE(?, root_pid))"
    waiting = approvals.pending(tx, own, uid, root_pid)
    return [it for it in waiting if it.remembers and all(grants.include(scopes, scope) for scope in it.remembers)]


def release(tx: Tx, waiting: list[oversight.Approval]) -> list[str]:
    for approval in waiting:
        approvals.release(tx, approval.request_id)
    return [approval.request_id for approval in waiting]
