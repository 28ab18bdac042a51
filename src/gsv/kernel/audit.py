"""Who did what, where, and under which rule or approval."""

import re
from collections.abc import Sequence

from gsv.kernel import accounts
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.judge import ApprovalNeeded, Judged
from gsv.kernel.caller import Caller
from gsv.kernel.retention import days_ago
from gsv.kernel.store.transaction import Row, Tx, marks
from gsv.protocol.accounts import RemoveResult
from gsv.protocol.errors import Forbidden
from gsv.protocol.fs import is_within
from gsv.protocol.shell import Exec

_KEPT_DAYS = 180
_ROWS_FOR_ONE_CALL = 200
_SUBJECT_CHARS = 500
_TAKES_A_SECRET = re.compile(
    r"key|token|secret|password|authorization|bearer|mcp\s+(add|import)|mail\s+add|add-source"
    r"|channel|telegram|discord|slack",
    re.I,
)
_BEYOND_ANY_ID = 2**62
_INSERT = (
    "INSERT INTO audit (at, actor, as_root, pid, syscall, target, subject, outcome, rule, owner_uid)"
    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


def record(tx: Tx, caller: Caller, judged: list[Judged], outcome: object) -> None:
    tx.run_many(_INSERT, _rows(tx, caller, judged, outcome, outcome_word(outcome)))


def begin(tx: Tx, caller: Caller, judged: list[Judged]) -> list[int]:
    """Records effects that are about to happen elsewhere. Returns the ids to `settle`."""
    return [tx.value(f"{_INSERT} RETURNING id", *row) for row in _rows(tx, caller, judged, None, "started")]


def begun_before_restart(tx: Tx, caller: Caller) -> list[int]:
    """Returns what `begin` returned for a call that is now resumed. Those are the process's newest entries."""
    if not (caller.process and caller.process.is_resumed):
        return []
    own = (caller.owner.uid, caller.process.pid)
    newest = tx.one("SELECT id, at FROM audit WHERE owner_uid = ? AND pid = ? ORDER BY id DESC LIMIT 1", *own)
    sql = "SELECT id FROM audit WHERE owner_uid = ? AND pid = ? AND id >= ? AND at = ? AND outcome = 'started'"
    return tx.column(sql, *own, newest[0] - _ROWS_FOR_ONE_CALL, newest[1]) if newest else []


def settle(tx: Tx, ids: list[int], outcome: object) -> None:
    tx.run(f"UPDATE audit SET outcome = ? WHERE id IN ({marks(ids)})", outcome_word(outcome), *ids)


def settle_stopped(tx: Tx, owner_uid: int, pid: str) -> None:
    """Settles the entries of a run that ends before the outcome of its outside call is known."""
    newest = "SELECT id FROM audit WHERE owner_uid = ? ORDER BY id DESC LIMIT 10000"
    sql = f"UPDATE audit SET outcome = 'stopped' WHERE id IN ({newest}) AND pid = ? AND outcome = 'started'"
    tx.run(sql, owner_uid, pid)


def settle_interrupted(tx: Tx) -> None:
    """Settles people's calls that ended with the last kernel. A process settles its own when it resumes."""
    newest = "SELECT id FROM audit ORDER BY id DESC LIMIT 1000"
    tx.run(f"UPDATE audit SET outcome = 'stopped' WHERE id IN ({newest}) AND pid IS NULL AND outcome = 'started'")


def outcome_word(outcome: object) -> str:
    if isinstance(outcome, Forbidden):
        return "asked" if isinstance(outcome, ApprovalNeeded) else "denied"
    return "ok" if getattr(outcome, "ok", False) else "failed"


def _rows(tx: Tx, caller: Caller, judged: list[Judged], outcome: object, word: str) -> Sequence[Row]:
    if word in ("asked", "denied"):
        judged = [each for each in judged if each.verdict != "auto"] or judged[-1:]
    actor = caller.sudo_by or caller.account
    rows = []
    named = judged[:_ROWS_FOR_ONE_CALL]
    if word == "ok":  # no loss goes unnamed
        named += [each for each in judged[_ROWS_FOR_ONE_CALL:] if "destructive" in each.action.tags]
    for each in named:
        action = each.action
        rule = outcome.message if isinstance(outcome, Forbidden) and each.verdict == "auto" else each.rule
        as_root = caller.is_root or (caller.admin and _is_administration(tx, caller, action, outcome))
        what = (action.syscall, action.target, _subject(caller, action), word, rule[:_SUBJECT_CHARS])
        rows.append((tx.now, actor.username, as_root, caller.process and caller.process.pid, *what, actor.owner_uid))
    if more := len(judged) - len(rows):
        rows.append((*rows[-1][:6], f"and {more} more actions of the same call", *rows[-1][7:]))
    return rows


def _subject(caller: Caller, action: Action) -> str:
    if caller.is_person and action.syscall == Exec.syscall and _TAKES_A_SECRET.search(action.subject):
        return "(a script that may hold a key)"
    return action.subject[:_SUBJECT_CHARS]


def _is_administration(tx: Tx, caller: Caller, action: Action, outcome: object) -> bool:
    """Says whether the action reaches past the caller's own accounts, to the system or to another person."""
    syscall, subject, owner = action.syscall, action.subject, caller.owner
    whose: str | int | None
    if syscall.startswith("sys.config.") or subject.startswith("/sys/"):
        top, _, rest = subject.removeprefix("/sys/").strip("/ ").partition("/")
        whose = rest.partition("/")[0] if top == "users" else None
    elif syscall == "sys.token.revoke":
        whose = tx.value("SELECT uid FROM tokens WHERE token_id = ?", subject.partition(" ")[0])
    elif syscall.startswith("sys.token."):
        whose = named[1] if (named := re.search(r" for uid (\d+)", subject)) else owner.uid
    elif syscall == "account.create":
        return subject.startswith("human ")
    elif isinstance(outcome, RemoveResult):  # the account is gone, and an agent's files went to its owner
        return not is_within(outcome.kept_at or "/", owner.home)
    elif syscall.startswith("account."):
        whose = subject or owner.uid
    else:
        return syscall in ("sys.setup", "sys.backup")
    account = None if whose is None else accounts.find(tx, whose)
    return account is None or account.owner_uid != owner.uid


def prune(tx: Tx) -> None:
    # Ids rise with time, so this stops at the first young row instead of reading the table.
    # One that a wrong clock dated in the future stays, and does not hold up those after it.
    oldest_kept = days_ago(tx, _KEPT_DAYS)
    first_kept = tx.value("SELECT id FROM audit WHERE at BETWEEN ? AND ? ORDER BY id LIMIT 1", oldest_kept, tx.now)
    tx.run("DELETE FROM audit WHERE id < ? AND at < ?", first_kept or _BEYOND_ANY_ID, oldest_kept)
