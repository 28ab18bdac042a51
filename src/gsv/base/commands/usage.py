"""`usage`: what the models were asked, and what it cost."""

from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import DAYS, UID
from gsv.base.commands.text import dollars
from gsv.base.commands.values import positive
from gsv.protocol.oversight import BudgetState, GetUsage, UsageRow


def _row(row: UsageRow) -> tuple[object, ...]:
    cost = dollars(row.cost_usd) + (" + unknown" if row.cost_usd is not None and row.unpriced_tokens else "")
    return row.key, row.calls, row.input_tokens, row.output_tokens, row.cache_read_tokens, row.cache_write_tokens, cost


def _budget(budget: BudgetState) -> tuple[object, ...]:
    limit_usd = "off" if budget.limit_usd is None else dollars(budget.limit_usd)
    limit_tokens = "off" if budget.limit_tokens is None else budget.limit_tokens
    return budget.scope, dollars(budget.spent_usd), limit_usd, budget.unpriced_tokens, limit_tokens


@action(
    Option("--days", type=positive, default=7, metavar="N", help="how far back to look; 1 is today (default: 7)"),
    *DAYS,
    Option("--by", choices=("day", "account", "process", "origin", "model"), help="show only this table"),
    UID,
)
def usage(invocation: Invocation, args: Namespace) -> None:
    """Show tokens, cache hits and cost, and today's budgets.

    An origin is the process that began a chain of children and messages.
    """
    result = invocation.call(GetUsage(args.days, args.uid, args.first_day, args.last_day))
    groups = {
        "day": result.days,
        "account": result.accounts,
        "process": result.processes,
        "origin": result.origins,
        "model": result.models,
    }
    tables = [
        invocation.table(f"{name.upper()} CALLS INPUT OUTPUT CACHE-READ CACHE-WRITE COST", map(_row, groups[name]))
        for name in ([args.by] if args.by else ["day", "account", "process", "model"])
    ]
    if not args.by:
        header = "BUDGET SPENT-TODAY LIMIT COUNTED-TOKENS TOKEN-LIMIT"
        tables.append(invocation.table(header, map(_budget, result.budgets)))
    invocation.report(result, "\n\n".join(tables))
