"""Stored accounts. A password is only ever written together with its server's address, so it reaches no other."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from gsv.base.scrubbing import remember
from gsv.kernel.caller import Caller
from gsv.kernel.store.columns import dump, new_id
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Conflict, Invalid, LimitReached, NotFound
from gsv.protocol.remedies import Remedy

Kind = Literal["mail", "calendar"]

_MOST_OF_A_KIND = 20  # with the limits on their fields, too little to count in a quota


class RemoteAccount(Struct, frozen=True):
    id: str
    owner_uid: int
    kind: Kind
    name: str
    user: str
    password: str
    settings: str  # JSON
    by_admin: bool  # an administrator chose the server, so it may be at a private address
    created_at: int

    def __repr__(self) -> str:
        return f"<the {self.kind} account {self.name}>"


def of_owner(tx: Tx, owner_uid: int, kind: Kind) -> list[RemoteAccount]:
    """Returns the oldest first."""
    sql = "SELECT * FROM remote_accounts WHERE owner_uid = ? AND kind = ? ORDER BY created_at, name"
    return [RemoteAccount(*row) for row in tx.all(sql, owner_uid, kind)]


def by_id(tx: Tx, account_id: str) -> RemoteAccount | None:
    row = tx.one("SELECT * FROM remote_accounts WHERE id = ?", account_id)
    return RemoteAccount(*row) if row else None


def named(accounts: list[RemoteAccount], name: str, remedy: Remedy) -> RemoteAccount:
    for account in accounts:
        if account.name == name.strip().lower():
            return account
    raise NotFound(f"There is no account {name[:100]!r}.{nearest(name, (it.name for it in accounts))}", remedy=remedy)


def draft(
    tx: Tx, caller: Caller, kind: Kind, name: str, user: str, password: str, settings: Struct, *, replace: bool
) -> RemoteAccount:
    """Returns an account to try out and then `save`. One that replaces another keeps that one's id."""
    remember(password)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,31}", name := name.strip().lower()):
        raise Invalid("An account's name is up to 32 letters, digits, `_` and `-`, such as home or work.")
    if not (user + password).isprintable():
        raise Invalid("The user name and the password must each be one line.")
    old = _holder(tx, caller.owner.uid, kind, name)
    if old and not replace:
        remedy = Remedy("Choose another name, or add --replace.", "Replace it", option="replace")
        raise Conflict(f"You already have a {kind} account {name}.", remedy=remedy)
    account_id, created_at = (old.id, old.created_at) if old else (new_id(kind), tx.now)
    login = (user, password, dump(settings), caller.admin)
    return RemoteAccount(account_id, caller.owner.uid, kind, name, *login, created_at)


def save(tx: Tx, account: RemoteAccount) -> None:
    if (holder := _holder(tx, account.owner_uid, account.kind, account.name)) and holder.id != account.id:
        raise Conflict(f"Another {account.kind} account was called {account.name} meanwhile. Choose another name.")
    tx.run(
        f"INSERT INTO remote_accounts VALUES ({marks(astuple(account))}) ON CONFLICT (id) DO UPDATE SET"
        " user_name = excluded.user_name, password = excluded.password, settings = excluded.settings,"
        " by_admin = excluded.by_admin",
        *astuple(account),
    )


def remove(tx: Tx, account: RemoteAccount) -> None:
    tx.run("DELETE FROM remote_accounts WHERE id = ?", account.id)


def _holder(tx: Tx, owner_uid: int, kind: Kind, name: str) -> RemoteAccount | None:
    """Returns the account that has the name. Raises if there is none, and no room for one."""
    own = {account.name: account for account in of_owner(tx, owner_uid, kind)}
    if name not in own and len(own) >= _MOST_OF_A_KIND:
        raise LimitReached(f"One person can have {_MOST_OF_A_KIND} {kind} accounts. Remove one first.")
    return own.get(name)
