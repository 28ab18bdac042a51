"""Each person's durable inbox: results, failures, approvals and stops."""

from collections.abc import Sequence
from typing import Any

from gsv.base.clock import DAY_MS
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.events import Announce
from gsv.kernel.retention import days_ago
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol import notices as calls
from gsv.protocol.calls import Call
from gsv.protocol.errors import LimitReached
from gsv.protocol.notices import Delivery, NoticeInfo, NoticeKind
from gsv.protocol.proc import FileInfo, personal_pid
from gsv.protocol.remedies import Remedy
from gsv.protocol.signals import NoticePosted

table = Table()

_COLUMNS = (
    "id, kind, title, text, source, created_at, read, delivery, delivery_error, outside, files, pid, conversation_id"
)
_TEXT_CHARS = 100_000
_KEPT_PER_SOURCE = 200
_KEPT_DAYS = 90
_NOTIFIES_AN_HOUR = 120


Undo = Call[Any] | None  # it takes back what a notice tells of; the text's last line has it as a command


class NoticeListener:
    """An extension that gets every new notice, in the transaction that posts it."""

    def notice_posted(self, tx: Tx, owner_uid: int, notice: NoticeInfo, streak: str | None, undo: Undo) -> None: ...


class Runaway(LimitReached):
    """A limit has stopped a process. The gate tells its owner, once a day for each limit."""

    def __init__(self, limit: str, cause: str, remedy: Remedy | None = None) -> None:
        super().__init__(cause, {"reason": "runaway", "limit": limit}, remedy=remedy)
        self._limit = limit

    def tell_owner(self, tx: Tx, caller: Caller) -> None:
        source = caller.process.pid if caller.process else caller.account.username
        streak = f"limit:{self._limit}:{tx.now // DAY_MS}"
        post(
            tx,
            caller.owner.uid,
            "limit",
            f"A limit stopped {source}",
            self.message,
            source,
            streak=streak,
            chat=caller.chat,
        )


def post(
    tx: Tx,
    owner_uid: int,
    kind: NoticeKind,
    title: str,
    text: str,
    source: str,
    *,
    streak: str | None = None,
    tell_agent: bool = False,
    outside: str | None = None,
    files: Sequence[FileInfo] = (),
    chat: tuple[str, str] | None = None,
    undo: Undo = None,
) -> int | None:
    """Does nothing, and returns None, while the streak already has its notice. `chat` is a pid and a conversation."""
    if streak and tx.value("SELECT 1 FROM notices WHERE owner_uid = ? AND streak = ?", owner_uid, streak):
        return None
    notice_id: int = tx.value(
        "INSERT INTO notices (kind, title, text, source, created_at, read, owner_uid, streak, untold, outside, files,"
        " pid, conversation_id) VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        *(kind, title, text[:_TEXT_CHARS], source, tx.now, owner_uid, streak, tell_agent, outside),
        dump(list(files)) if files else None,
        *(chat or (None, None)),
    )
    notice = _select(tx, "id = ?", notice_id)[0]
    tx.emit(Announce(owner_uid, NoticePosted(source, notice)))
    for listener in tx.extensions.of(NoticeListener):
        listener.notice_posted(tx, owner_uid, notice, streak, undo)
    return notice_id


def has_just_posted(tx: Tx, owner_uid: int, files: list[FileInfo]) -> bool:
    sql = "SELECT 1 FROM notices WHERE owner_uid = ? AND created_at = ? AND files = ?"
    return bool(tx.value(sql, owner_uid, tx.now, dump(files)))


def set_delivery(tx: Tx, notice_id: int, delivery: Delivery | None, error: str | None) -> None:
    tx.run("UPDATE notices SET delivery = ?, delivery_error = ? WHERE id = ?", delivery, error, notice_id)


def end_streak(tx: Tx, owner_uid: int, streak: str) -> None:
    tx.run("UPDATE notices SET streak = NULL WHERE owner_uid = ? AND streak = ?", owner_uid, streak)


def withdraw(tx: Tx, owner_uid: int, streak: str) -> None:
    """Removes a notice that is no longer true, or that a newer one replaces."""
    tx.run("DELETE FROM notices WHERE owner_uid = ? AND streak = ?", owner_uid, streak)


def erase_from(tx: Tx, owner_uid: int, pid: str, conversation_id: str | None = None) -> None:
    """Removes the notices that may quote an erased chat. A schedule's results are its own, and stay."""
    sql = "DELETE FROM notices WHERE owner_uid = ? AND source = ? AND (? IS NULL OR conversation_id = ?)"
    tx.run(sql, owner_uid, pid, conversation_id, conversation_id)


def settle(tx: Tx, owner_uid: int, streak: str) -> None:
    tx.run("UPDATE notices SET streak = NULL, read = 1 WHERE owner_uid = ? AND streak = ?", owner_uid, streak)


def take_untold(tx: Tx, owner_uid: int, most: int) -> tuple[list[NoticeInfo], int]:
    """Returns the newest that the personal agent has not seen, and how many there were in all."""
    newest = _select(tx, "owner_uid = ? AND untold = 1 ORDER BY id DESC LIMIT ?", owner_uid, most)
    return newest[::-1], tx.run(
        "UPDATE notices SET untold = 0 WHERE owner_uid = ? AND untold = 1", owner_uid
    ) if newest else 0


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM notices WHERE read = 1 AND created_at < ?", days_ago(tx, _KEPT_DAYS))
    tx.run(
        "DELETE FROM notices WHERE id IN (SELECT id FROM (SELECT id, streak,"
        " ROW_NUMBER() OVER (PARTITION BY source ORDER BY id DESC) AS age FROM notices) AS aged"
        " WHERE age > ? AND streak IS NULL)",
        _KEPT_PER_SOURCE,
    )


def _select(tx: Tx, condition: str, *parameters: object) -> list[NoticeInfo]:
    rows = tx.all(f"SELECT {_COLUMNS} FROM notices WHERE {condition}", *parameters)
    return [
        NoticeInfo(id_, kind, title, text, source, at, bool(read), delivery, error, outside, _files(files), *chat)
        for id_, kind, title, text, source, at, read, delivery, error, outside, files, *chat in rows
    ]


def _files(stored: str | None) -> list[FileInfo]:
    return load(stored, list[FileInfo]) if stored else []


def _result(ctx: Context, found: list[NoticeInfo]) -> calls.NoticesResult:
    unread = ctx.tx.value("SELECT COUNT(*) FROM notices WHERE owner_uid = ? AND read = 0", ctx.caller.owner.uid)
    return calls.NoticesResult(found, unread)


@table.read()
def list_notices(ctx: Context, args: calls.List) -> calls.NoticesResult:
    if ctx.caller.mounts is not None:  # its mounts are all that it may know of
        return calls.NoticesResult([], 0)
    conditions = ["owner_uid = ?", "id = ?" if args.id is not None else "? IS NULL"]
    if args.unread_only:
        conditions.append("read = 0")
    found = _select(
        ctx.tx, f"{' AND '.join(conditions)} ORDER BY id DESC LIMIT ?", ctx.caller.owner.uid, args.id, args.limit
    )
    ctx.note_outside(next(filter(None, (notice.outside for notice in found)), None))
    return _result(ctx, found[::-1])


@table.write(changes=False)
def mark_read(ctx: Context, args: calls.MarkRead) -> calls.NoticesResult:
    if not ctx.caller.is_person:  # an agent that reads a notice does not hide it from its person
        return calls.NoticesResult([], 0)
    sql = "UPDATE notices SET read = 1, read_at = ? WHERE owner_uid = ? AND read = 0 AND id = COALESCE(?, id)"
    ids = [None] if args.ids is None else args.ids
    ctx.tx.run_many(sql, [(ctx.tx.now, ctx.caller.owner.uid, each) for each in ids])
    return _result(ctx, [])


@table.write(subject=lambda args: args.title)
def notify(ctx: Context, args: calls.Notify) -> calls.NotifyResult:
    return calls.NotifyResult(post_message(ctx, args.title, args.text))


def post_message(ctx: Context, title: str, text: str, files: Sequence[FileInfo] = ()) -> int:
    tx, caller = ctx.tx, ctx.caller
    recent = tx.value(
        "SELECT COUNT(*) FROM (SELECT created_at FROM notices WHERE owner_uid = ? AND kind = 'message'"
        " ORDER BY id DESC LIMIT ?) AS newest WHERE created_at BETWEEN ? AND ?",
        *(caller.owner.uid, _NOTIFIES_AN_HOUR, tx.now - 3_600_000, tx.now),
    )
    if recent >= _NOTIFIES_AN_HOUR and not caller.is_person:
        raise LimitReached(f"Agents may send {_NOTIFIES_AN_HOUR} notices an hour. Gather the rest into one, later.")
    acting = caller.process
    source = (acting.schedule_id or acting.pid) if acting else caller.account.username
    title = f"{caller.account.username}: {title}" if title else f"From {caller.account.username}"
    is_news = source != personal_pid(caller.owner.uid)
    notice_id = post(
        tx,
        caller.owner.uid,
        "message",
        title,
        text,
        source,
        tell_agent=is_news,
        outside=ctx.mark(),
        files=files,
        chat=caller.chat,
    )
    assert notice_id is not None
    return notice_id
