"""What each payer has spent today, and what calls under way may still cost."""

import math
from zoneinfo import ZoneInfo

from msgspec import Struct

from gsv.clock import moment
from gsv.kernel.accounts import Account
from gsv.kernel.budget.prices import NANO, ModelFacts
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.measures import Spent
from gsv.models.messages import Usage
from gsv.protocol.errors import LimitReached
from gsv.store.columns import dump, load
from gsv.store.transaction import Tx


class Budget(Struct, frozen=True):
    payer: str  # account:UID, or the pid of a process
    name: str  # for people
    usd: float | None
    tokens: float | None
    remedy: str = ""


class Bill(Struct, frozen=True):
    """Whose usage a model call is."""

    pid: str
    origin_pid: str
    owner_uid: int
    account: str
    model: str


class Charge(Struct, frozen=True):
    nano_usd: int
    tokens: int  # only where there is no price

    @classmethod
    def of(cls, facts: ModelFacts, usage: Usage) -> "Charge":
        cost = facts.nano_usd(usage)
        return cls(0, usage.input_tokens + usage.output_tokens) if cost is None else cls(cost, 0)

    def __sub__(self, other: "Charge") -> "Charge":
        return Charge(self.nano_usd - other.nano_usd, self.tokens - other.tokens)


FREE = Charge(0, 0)


class Hold(Struct, frozen=True):
    holder: str
    day: str
    payers: list[str]
    most: Charge  # the prompt and the longest reply
    least: Charge  # the prompt alone
    prompt_tokens: int
    bill: Bill


class Crowded(Exception):
    """The budget has room only if calls under way cost less than they might. Wait for them."""


def account_budget(tx: Tx, account: Account) -> Budget:
    """A person's is always limited. An agent's counts always, but limits only where it is set for that agent."""
    settings = Settings(tx, account)
    usd, tokens = (
        settings[key] if (account.kind == "human" or settings.own(key)) and settings[key] < math.inf else None
        for key in (keys.DAILY_USD, keys.DAILY_TOKENS)
    )
    remedy = f", or raise users/{account.uid}/ai/budget/{{key}}"
    return Budget(f"account:{account.uid}", account.username, usd, tokens, remedy)


def today(tx: Tx, zone: ZoneInfo) -> str:
    return moment(tx.now, zone).date().isoformat()


def reserve(tx: Tx, hold: Hold, budgets: list[Budget]) -> None:
    """Raises before changing anything, unless every budget has room for the prompt."""
    limited = _limiting(hold, budgets)
    standing = {budget.payer: spent(tx, hold.day, budget.payer) for budget in limited}
    for budget in limited:
        if reason := _shortfall(budget, standing[budget.payer][0], hold.least):
            raise LimitReached(reason, {"reason": "budget", "payer": budget.payer})
    if any(_shortfall(budget, standing[budget.payer][1], hold.least) for budget in limited):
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
    rows = tx.all(f"{sql} RETURNING payer, nano_usd + held_nano_usd, tokens + held_tokens", *values)
    taken = {payer: Charge(nano_usd, tokens) - following.most for payer, nano_usd, tokens in rows}
    if any(_shortfall(budget, taken[budget.payer], following.least) for budget in limited):
        settle(tx, following, None, FREE)
        return False
    return True


def settle_interrupted(tx: Tx, holder: str | None = None) -> None:
    """A call cut short by an abort or a crash may have been billed, so its prompt is charged. None settles all."""
    every = "SELECT hold FROM holds"
    stored = tx.column(every) if holder is None else tx.column(f"{every} WHERE holder = ?", holder)
    for hold in (load(text, Hold) for text in stored):
        settle(tx, hold, Usage(hold.prompt_tokens), hold.least)


def spent(tx: Tx, day: str, payer: str) -> tuple[Charge, Charge]:
    """Without and with what is held."""
    row = tx.one(
        "SELECT nano_usd, tokens, held_nano_usd, held_tokens FROM spending WHERE day = ? AND payer = ?", day, payer
    )
    nano_usd, tokens, held_nano_usd, held_tokens = row or (0, 0, 0, 0)
    return Charge(nano_usd, tokens), Charge(nano_usd + held_nano_usd, tokens + held_tokens)


def _shortfall(budget: Budget, used: Charge, needed: Charge) -> str | None:
    if needed.nano_usd and budget.usd is not None and used.nano_usd + needed.nano_usd > budget.usd * NANO:
        state, key = f"${used.nano_usd / NANO:.4f} of ${budget.usd:g} is used", "daily_usd"
    elif needed.tokens and budget.tokens is not None and used.tokens + needed.tokens > budget.tokens:
        state, key = f"{used.tokens} of {budget.tokens:.0f} tokens are used (the price is unknown)", "daily_tokens"
    else:
        return None
    return (
        f"The daily budget of {budget.name} has no room for another model call: {state}."
        f" Wait until tomorrow{budget.remedy.format(key=key)}."
    )


def _limiting(hold: Hold, budgets: list[Budget]) -> list[Budget]:
    return [] if hold.most == FREE else [each for each in budgets if each.usd is not None or each.tokens is not None]


def _adding(hold: Hold, charge: Charge, held: Charge) -> tuple[str, *tuple[object, ...]]:
    """A statement and its values."""
    values: list[object] = []
    for payer in hold.payers:
        values += hold.day, payer, charge.nano_usd, charge.tokens, held.nano_usd, held.tokens
    rows = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(hold.payers))
    return f"INSERT INTO spending VALUES {rows} ON CONFLICT (day, payer) DO UPDATE SET {_SPENDING_SUMS}", *values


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


_SPENDING_SUMS = _sums("spending", "nano_usd tokens held_nano_usd held_tokens")
_ADD_USAGE = (
    "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?)"
    " ON CONFLICT (pid, day, model, origin_pid) DO UPDATE SET "
    + _sums("usage", "calls input_tokens output_tokens cache_read_tokens cache_write_tokens nano_usd unpriced_tokens")
)
