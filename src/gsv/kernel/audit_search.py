"""Reading the audit log: by file, person and day, with each question's rule and answer beside what it was about."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from gsv.kernel.store.transaction import Tx, containing, marks
from gsv.protocol.errors import Invalid
from gsv.protocol.oversight import Answer, AuditEntry, GetAudit, Question

_APPROVED = "approval "  # begins the rule of what went ahead on one
_MOST_WORDS = 10
_NEARBY_ROWS = 50_000  # between a question and its answer
_STORED_WITHIN_MS = 5000  # a request is stored just after its entry


def entries(tx: Tx, owner_uid: int | None, query: GetAudit, zone: ZoneInfo) -> list[AuditEntry]:
    if query.first_day and query.last_day and query.first_day > query.last_day:
        raise Invalid(f"The first day, {query.first_day}, is after the last, {query.last_day}. Swap them.")
    filters: list[tuple[str, object]] = [
        ("owner_uid = ?", owner_uid),
        ("id < ?", query.before_id),
        ("pid = ?", query.pid),
        ("actor = ?", query.actor and query.actor.strip().lower()),
        ("at >= ?", _ms(query.first_day, time.min, zone)),
        ("at <= ?", _ms(query.last_day, time.max, zone)),
    ]
    words = (query.text or "").replace("\0", " ").split()[:_MOST_WORDS]
    filters += [("subject LIKE ? ESCAPE '!'", containing(word)) for word in words]
    given = [(condition, value) for condition, value in filters if value is not None]
    calls = query.call.split(",")[:_MOST_WORDS] if query.call else []
    conditions = [condition for condition, _ in given]
    if calls:
        conditions.append(f"syscall IN ({marks(calls)})")
    rows = tx.all(
        "SELECT owner_uid, id, at, actor, as_root, pid, syscall, target, subject, outcome, rule FROM audit"
        f" WHERE {' AND '.join(conditions) or 'TRUE'} ORDER BY id DESC LIMIT ?",
        *(value for _, value in given),
        *calls,
        query.limit,
    )
    found = []
    for owner, id_, at, actor, as_root, *rest in reversed(rows):
        found.append(entry := AuditEntry(id_, at, actor, bool(as_root), *rest))
        if entry.outcome == "asked":
            entry.question = _answer_to(tx, entry)
        elif entry.rule.startswith(_APPROVED):
            entry.question = _question_before(tx, owner, entry)
    return found


def _ms(day: date | None, of_day: time, zone: ZoneInfo) -> int | None:
    return int(datetime.combine(day, of_day, zone).timestamp() * 1000) if day else None


def _answer_to(tx: Tx, entry: AuditEntry) -> Question:
    sql = "SELECT request_id, status FROM approvals WHERE pid = ? AND created_at BETWEEN ? AND ?"
    request_id, status = tx.one(
        f"{sql} ORDER BY created_at LIMIT 1", entry.pid, entry.at, entry.at + _STORED_WITHIN_MS
    ) or ("", "")
    if status not in ("approved", "denied"):
        return Question(request_id or None, entry.rule, None, None)
    subject = f"{'approve' if status == 'approved' else 'deny'} {request_id}"
    return Question(request_id, entry.rule, status, _answerer(tx, subject, entry.id, entry.id + _NEARBY_ROWS, "ASC"))


def _question_before(tx: Tx, owner_uid: int, entry: AuditEntry) -> Question:
    rule = tx.value(
        "SELECT rule FROM audit WHERE owner_uid = ? AND id BETWEEN ? AND ? AND pid = ? AND outcome = 'asked'"
        " AND subject = ? ORDER BY id DESC LIMIT 1",
        owner_uid,
        entry.id - _NEARBY_ROWS,
        entry.id,
        entry.pid,
        entry.subject,
    )
    request_id = entry.rule.removeprefix(_APPROVED)
    answerer = _answerer(tx, f"approve {request_id}", entry.id - _NEARBY_ROWS, entry.id, "DESC")
    return Question(request_id, rule or "", "approved", answerer)


def _answerer(tx: Tx, subject: str, low: int, high: int, order: str) -> str | None:
    """It looks among everyone's entries, since an administrator may have answered as root."""
    actor: str | None = tx.value(
        f"SELECT actor FROM audit WHERE id BETWEEN ? AND ? AND syscall = ? AND subject = ? AND outcome = 'ok'"
        f" ORDER BY id {order} LIMIT 1",
        low,
        high,
        Answer.syscall,
        subject,
    )
    return actor
