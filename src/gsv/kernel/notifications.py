"""`notification.*`, a view of the inbox. It is for people: agents use `inbox.*`, which policies name."""

from gsv.kernel import notices
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import notifications as calls
from gsv.protocol.notifications import Level, Notification, NotificationResult, Source

table = Table()

_LEVELS: dict[str, Level] = {
    "failure": "error",
    "approval": "warning",
    "blocked": "warning",
    "budget": "warning",
    "limit": "warning",
}


def _select(ctx: Context, condition: str, *parameters: object) -> list[Notification]:
    rows = ctx.tx.all(
        "SELECT id, title, text, level, kind, pid, created_at,"
        " CASE WHEN read = 1 THEN COALESCE(read_at, created_at) END, dismissed_at"
        f" FROM notices WHERE owner_uid = ? AND {condition}",
        *(ctx.caller.owner.uid, *parameters),
    )
    return [
        Notification(str(id_), title, text, level or _LEVELS.get(kind, "info"), at, read_at, dismissed_at, _source(pid))
        for id_, title, text, level, kind, pid, at, read_at, dismissed_at in rows
    ]


def _source(pid: str | None) -> Source:
    return Source("process", pid) if pid else Source("user")


def _changed(ctx: Context, notification_id: str, assignments: str, *values: object) -> NotificationResult:
    if not (notification_id.isdecimal() and int(notification_id) < 2**53):
        return NotificationResult(None)
    sql = f"UPDATE notices SET {assignments} WHERE owner_uid = ? AND id = ?"
    ctx.tx.run(sql, *values, ctx.caller.owner.uid, int(notification_id))
    return NotificationResult(next(iter(_select(ctx, "id = ?", int(notification_id))), None))


@table.write(who="people", subject=lambda args: args.title)
def create(ctx: Context, args: calls.Create) -> NotificationResult:
    caller = ctx.caller
    posted = notices.post(
        ctx.tx, caller.owner.uid, "message", args.title.strip(), args.body.strip(), caller.account.username
    )
    return _changed(ctx, str(posted), "level = ?", args.level)


@table.read(who="people")
def list_notifications(ctx: Context, args: calls.List) -> calls.NotificationsResult:
    read = "read IN (0, 1)" if args.include_read else "read = 0"
    dismissed = "" if args.include_dismissed else " AND dismissed_at IS NULL"
    return calls.NotificationsResult(_select(ctx, f"{read}{dismissed} ORDER BY id DESC LIMIT ?", args.limit))


@table.write(who="people", changes=False)
def mark_read(ctx: Context, args: calls.MarkRead) -> NotificationResult:
    return _changed(ctx, args.notification_id, "read = 1, read_at = COALESCE(read_at, ?)", ctx.tx.now)


@table.write(who="people", changes=False)
def dismiss(ctx: Context, args: calls.Dismiss) -> NotificationResult:
    assignments = "read = 1, read_at = COALESCE(read_at, ?), dismissed_at = ?"
    return _changed(ctx, args.notification_id, assignments, ctx.tx.now, ctx.tx.now)
