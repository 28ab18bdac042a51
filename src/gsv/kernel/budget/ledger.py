"""What each payer has spent today, and what calls under way may still cost."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import astuple

from gsv.base.clock import moment
from gsv.kernel.budget.budgets import FREE, Budget, Charge
from gsv.kernel.measures import Spent
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import Usage
from gsv.protocol.errors import LimitReached


class Bill(Struct, frozen=True):
    """Whose usage a model call is."""

    pid: str
    origin_pid: str
    owner_uid: int
    account: str
    model: str


class Hold(Struct, frozen=True):
    holder: str
    day: str
    payers: list[str]
    most: Charge  # the prompt and the longest reply
    least: Charge  # the prompt, and the reply so far
    prompt_tokens: int
    bill: Bill
    output_tokens: int = 0  # so far


UNDER_WAY: dict[str, Callable[[], Hold]] = {}
"""By holder, the calls on this node as they stand this instant. Their rows are a moment behind."""


class Crowded(Exception):
    """The budget has room only if calls under way cost less than they might. Wait for them."""


def today(tx: Tx, zone: ZoneInfo) -> str:
    return moment(tx.now, zone).date().isoformat()


def reserve(tx: Tx, hold: Hold, budgets: list[Budget]) -> None:
    """Raises before changing anything, unless every budget has room for the prompt."""
    limited = _limiting(hold, budgets)
    standing = {budget.payer: spent(tx, hold.day, budget.payer) for budget in limited}
    for budget in limited:
        if short := budget.shortfall(standing[budget.payer][0], hold.least):
            raise LimitReached(short.cause, {"reason": "budget", "payer": budget.payer}, remedy=short.remedy)
    if any(budget.shortfall(standing[budget.payer][1], hold.least) for budget in limited):
        raise Crowded
    tx.run(*_adding(hold, FREE, hold.most))
    tx.run("INSERT INTO holds VALUES (?, ?)", hold.holder, dump(hold))


def settle(tx: Tx, hold: Hold, usage: Usage | None, charge: Charge) -> None:
    """`usage` is None for a call that the provider refused, which costs nothing."""
    if tx.run("DELETE FROM holds WHERE holder = ?", hold.holder):
        tx.run(*_adding(hold, charge, FREE - hold.most))
        if usage:
            _record(tx, hold, usage, charge)


def renew(tx: Tx, hold: Hold, usage: Usage, charge: Charge, following: Hold, budgets: list[Budget]) -> bool:
    """Settles a call and reserves its holder's next, in half the statements. False if only the first was done."""
    replace_it = "UPDATE holds SET hold = ? WHERE holder = ?"
    if following.day != hold.day or not tx.run(replace_it, dump(following), hold.holder):
        settle(tx, hold, usage, charge)
        return False
    _record(tx, hold, usage, charge)
    sql, *values = _adding(hold, charge, following.most - hold.most)
    if not (limited := _limiting(following, budgets)):
        tx.run(sql, *values)
        return True
    rows = tx.all(f"{sql} RETURNING payer, {_SPENT}, {_HELD}", *values)
    taken = {row[0]: Charge(*row[1:4]) + Charge(*row[4:]) - following.most for row in rows}
    if any(budget.shortfall(taken[budget.payer], following.least) for budget in limited):
        settle(tx, following, None, FREE)
        return False
    return True


def note_progress(tx: Tx, hold: Hold) -> None:
    tx.run("UPDATE holds SET hold = ? WHERE holder = ?", dump(hold), hold.holder)


def settle_interrupted(tx: Tx, holder: str | None = None) -> None:
    """A call cut short by an abort or a crash is charged for its prompt and its output so far. None settles all."""
    every = "SELECT hold FROM holds"
    stored = tx.column(every) if holder is None else tx.column(f"{every} WHERE holder = ?", holder)
    for hold in (load(text, Hold) for text in stored):
        so_far = live() if (live := UNDER_WAY.get(hold.holder)) else hold
        settle(tx, hold, Usage(so_far.prompt_tokens, so_far.output_tokens), so_far.least)


def spent(tx: Tx, day: str, payer: str) -> tuple[Charge, Charge]:
    """Returns the spending without and with what is held."""
    row = tx.one(f"SELECT {_SPENT}, {_HELD} FROM spending WHERE day = ? AND payer = ?", day, payer)
    return (Charge(*row[:3]), Charge(*row[:3]) + Charge(*row[3:])) if row else (FREE, FREE)


def _limiting(hold: Hold, budgets: list[Budget]) -> list[Budget]:
    return [] if hold.most == FREE else [each for each in budgets if each.is_limited]


def _adding(hold: Hold, charge: Charge, held: Charge) -> tuple[str, *tuple[object, ...]]:
    """Returns a statement and its values."""
    values: list[object] = []
    for payer in hold.payers:
        values += hold.day, payer, *astuple(charge), *astuple(held)
    rows = ", ".join(["(?, ?, ?, ?, ?, ?, ?, ?)"] * len(hold.payers))
    into = f"INSERT INTO spending (day, payer, {_SPENT}, {_HELD})"
    return f"{into} VALUES {rows} ON CONFLICT (day, payer) DO UPDATE SET {_SPENDING_SUMS}", *values


def _record(tx: Tx, hold: Hold, usage: Usage, charge: Charge) -> None:
    tx.emit(Spent(usage, charge.nano_usd))
    bill = hold.bill
    tx.run(
        _ADD_USAGE,
        *(bill.pid, hold.day, bill.model, bill.origin_pid, bill.owner_uid, bill.account),
        *(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens),
        *(charge.nano_usd, charge.tokens),
    )


def _sums(table: str, columns: str) -> str:
    return ", ".join(f"{column} = {table}.{column} + excluded.{column}" for column in columns.split())


_SPENT, _HELD = "nano_usd, tokens, priced_tokens", "held_nano_usd, held_tokens, held_priced_tokens"
_SPENDING_SUMS = _sums("spending", f"{_SPENT} {_HELD}".replace(",", ""))
_ADD_USAGE = (
    "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?)"
    " ON CONFLICT (pid, day, model, origin_pid) DO UPDATE SET "
    + _sums("usage", "calls input_tokens output_tokens cache_read_tokens cache_write_tokens nano_usd unpriced_tokens")
)
