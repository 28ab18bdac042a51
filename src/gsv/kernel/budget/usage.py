from datetime import date

from gsv.base.clock import iso
from gsv.kernel import accounts
from gsv.kernel.budget import ledger
from gsv.kernel.budget.budgets import account_budget
from gsv.kernel.budget.prices import NANO
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.retention import days_ago
from gsv.kernel.store.transaction import Tx, marks
from gsv.kernel.table import Table
from gsv.protocol.errors import Invalid
from gsv.protocol.oversight import BudgetState, GetUsage, UsageResult, UsageRow

table = Table()

_ROWS = 1000
_KEPT_DAYS = 400
_COST = (
    "CASE WHEN SUM(unpriced_tokens) > 0 AND SUM(unpriced_tokens) = SUM(input_tokens + output_tokens) THEN NULL"
    f" ELSE SUM(nano_usd) / {NANO}.0 END"
)


@table.read()
def get_usage(ctx: Context, args: GetUsage) -> UsageResult:
    tx = ctx.tx
    owner_uid = ctx.caller.subject_uid(args.uid, "usage")
    zone = Settings(tx).server_zone()
    today = ledger.today(tx, zone)
    last = args.last_day or date.fromisoformat(today)
    first = args.first_day or date.fromordinal(max(1, last.toordinal() - args.days + 1))
    if first > last:
        raise Invalid(f"The first day, {first}, is after the last, {last}. Swap them.")

    def by(column: str, order: str = "SUM(nano_usd) DESC, SUM(input_tokens) DESC") -> list[UsageRow]:
        rows = tx.all(
            f"SELECT {column}, SUM(calls), SUM(input_tokens), SUM(output_tokens), SUM(cache_read_tokens),"
            f" SUM(cache_write_tokens), {_COST}, SUM(unpriced_tokens) FROM usage"
            f" WHERE owner_uid = ? AND day BETWEEN ? AND ? GROUP BY {column} ORDER BY {order} LIMIT {_ROWS}",
            owner_uid,
            first.isoformat(),
            last.isoformat(),
        )
        return [UsageRow(*row) for row in rows]

    budgets = []
    for account in accounts.household(tx, owner_uid):
        budget = account_budget(tx, account)
        used, _ = ledger.spent(tx, today, budget.payer)
        if account.kind == "human" or budget.is_limited:
            tokens = None if budget.tokens is None else int(budget.tokens)
            counted = budget.counted_tokens(used)
            budgets.append(BudgetState(budget.name, used.nano_usd / NANO, budget.usd, counted, tokens))
    return UsageResult(
        by("day", "day"), by("account"), by("pid"), by("origin_pid"), by("model"), budgets, today, zone.key
    )


def of_processes(tx: Tx, pids: list[str]) -> dict[str, tuple[float | None, int]]:
    """Returns cost and tokens over each one's whole life."""
    rows = tx.all(
        f"SELECT pid, {_COST}, SUM(input_tokens + output_tokens) FROM usage WHERE pid IN ({marks(pids)}) GROUP BY pid",
        *pids,
    )
    return {pid: (cost, tokens) for pid, cost, tokens in rows}


def begun_by(tx: Tx, pid: str) -> tuple[float | None, int]:
    """Returns the cost and tokens of a process, and of all the work that it began."""
    sql = f"SELECT {_COST}, SUM(input_tokens + output_tokens) FROM usage WHERE pid = ? OR origin_pid = ?"
    [(cost, tokens)] = tx.all(sql, pid, pid)
    return (cost, tokens) if tokens else (0.0, 0)


def prune(tx: Tx) -> None:
    tx.run("DELETE FROM spending WHERE day < ?", iso(days_ago(tx, 7)))
    tx.run("DELETE FROM usage WHERE day < ?", iso(days_ago(tx, _KEPT_DAYS)))


def has_used(tx: Tx, owner_uid: int, model: str) -> bool:
    return bool(tx.value("SELECT 1 FROM usage WHERE owner_uid = ? AND model = ? LIMIT 1", owner_uid, model))
