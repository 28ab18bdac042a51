"""account.spending: the totals that whoever pays needs in order to set budgets."""

from datetime import date, timedelta

from gsv.kernel import accounts
from gsv.kernel.budget import ledger
from gsv.kernel.budget.budgets import account_budget
from gsv.kernel.budget.prices import NANO
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol.accounts import GetSpending, Spending, SpendingResult

table = Table()

_MONTH = (
    "SELECT COALESCE(SUM(nano_usd), 0), COALESCE(SUM(input_tokens + output_tokens), 0)"
    " FROM usage WHERE owner_uid = ? AND day >= ?"
)


@table.read(who="administrators")
def get_spending(ctx: Context, args: GetSpending) -> SpendingResult:
    tx, people = ctx.tx, []
    today = ledger.today(tx, Settings(tx).server_zone())
    since = (date.fromisoformat(today) - timedelta(days=29)).isoformat()
    for person in accounts.everyone(tx):
        if person.kind == "human" and person.uid != accounts.ROOT_UID:
            budget = account_budget(tx, person)
            used, _ = ledger.spent(tx, today, budget.payer)
            ((nano_usd, tokens),) = tx.all(_MONTH, person.uid, since)
            people.append(Spending(person.username, used.nano_usd / NANO, budget.usd, nano_usd / NANO, tokens))
    return SpendingResult(people)
