"""Listing accounts. The commands that change them are the host's."""

from argparse import Namespace

from gsv.base.commands.declare import action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.protocol.accounts import AccountsResult, ListAccounts


def _report(invocation: Invocation, result: AccountsResult) -> None:
    rows = (
        (a.uid, a.username, a.kind, a.relation, a.owner_uid, a.admin, a.disabled, a.home, a.gecos)
        for a in result.accounts
    )
    invocation.report_table(result, "UID NAME KIND RELATION OWNER ADMIN DISABLED HOME DESCRIPTION", rows)


@action()
def list_accounts(invocation: Invocation, args: Namespace) -> None:
    """List your accounts and the other people."""
    _report(invocation, invocation.call(ListAccounts()))


@action()
def list_agents(invocation: Invocation, args: Namespace) -> None:
    """List the accounts that you can name in `spawn --as`."""
    accounts = invocation.call(ListAccounts()).accounts
    owners = {account.owner_uid for account in accounts if account.relation in ("self", "personal-agent")}
    is_root = any(account.uid == 0 and account.relation == "self" for account in accounts)
    _report(invocation, AccountsResult([account for account in accounts if is_root or account.owner_uid in owners]))


ACCOUNT = subcommands({"list": list_accounts}, default="list")
