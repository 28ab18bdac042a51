"""New accounts, with their homes."""

import re

from gsv.kernel import accounts
from gsv.kernel.accounts import ROOT_UID, Account
from gsv.kernel.config.keys import DEFAULTS
from gsv.kernel.store.columns import dump
from gsv.kernel.store.transaction import Tx
from gsv.protocol.accounts import AccountKind
from gsv.protocol.catalog import check_pattern
from gsv.protocol.errors import Conflict, Invalid
from gsv.runtime.fs import homes

NAME = re.compile(r"[a-z_][a-z0-9_-]{0,31}")
_RESERVED = ("users",)

TEMPLATES = {
    folder.name: {file.name: file.read_text("utf-8") for file in folder.glob("context.d/*.md")}
    for folder in (DEFAULTS / "templates").iterdir()
}


def check_name(tx: Tx, username: str) -> None:
    if not NAME.fullmatch(username):
        raise Invalid(
            f"{username[:100]!r} cannot be an account's name. Use up to 32 lower-case letters, digits, - and _,"
            " starting with a letter."
        )
    if username in _RESERVED or accounts.find(tx, username):
        raise Conflict(f"The name {username} is taken. Choose another.")


def create_root(tx: Tx) -> Account:
    return _create(tx, ROOT_UID, "root", "human", ROOT_UID, admin=True)


def create_person(tx: Tx, username: str, gecos: str = "", admin: bool = False) -> Account:
    uid = _next_uid(tx)
    person = _create(tx, uid, username, "human", uid, gecos, admin=admin)
    agent = create_agent(tx, person, _free_name(tx, "agent", person), "Personal agent")
    tx.run("UPDATE accounts SET personal_agent_uid = ? WHERE uid = ?", agent.uid, uid)
    return accounts.get(tx, uid)


def create_agent(
    tx: Tx,
    owner: Account,
    username: str,
    gecos: str = "",
    context: dict[str, str] | None = None,
    capabilities: list[str] | None = None,
) -> Account:
    try:
        for pattern in set(capabilities or ()) - {"*"}:
            check_pattern(pattern)
    except ValueError as error:
        raise Invalid(f"Bad capability: {error}") from error
    context = context or TEMPLATES.get(username)
    return _create(tx, _next_uid(tx), username, "agent", owner.uid, gecos, context=context, capabilities=capabilities)


def agent_from_template(tx: Tx, owner: Account, name: str) -> Account | None:
    """Returns the owner's agent of a shipped template, made on first use, or None if `name` is no template."""
    if name not in TEMPLATES:
        return None
    mine = (agent for agent in accounts.household(tx, owner.uid) if agent.username in _candidates(name, owner))
    return next(mine, None) or create_agent(tx, owner, _free_name(tx, name, owner), context=TEMPLATES[name])


def _candidates(name: str, owner: Account) -> list[str]:
    """Names are unique across people, so only the first to use one gets it plain."""
    return [each for each in (name, f"{owner.username}-{name}", f"{name}-{owner.uid}") if NAME.fullmatch(each)]


def _free_name(tx: Tx, name: str, owner: Account) -> str:
    return next((candidate for candidate in _candidates(name, owner) if not accounts.find(tx, candidate)), name)


def _next_uid(tx: Tx) -> int:
    uid: int = tx.value("UPDATE counters SET value = value + 1 WHERE name = 'uid' RETURNING value")
    return uid


def _create(
    tx: Tx,
    uid: int,
    username: str,
    kind: AccountKind,
    owner_uid: int,
    gecos: str = "",
    *,
    admin: bool = False,
    context: dict[str, str] | None = None,
    capabilities: list[str] | None = None,
) -> Account:
    check_name(tx, username)
    if not gecos.isprintable():
        raise Invalid("A description must be one line of text.")
    home = "/root" if uid == ROOT_UID else f"/home/{username}"
    tx.run(
        "INSERT INTO accounts (uid, username, kind, owner_uid, home, gecos, admin, capabilities)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(uid, username, kind, owner_uid, home, gecos, admin, None if capabilities is None else dump(capabilities)),
    )
    account = accounts.get(tx, uid)
    homes.create_home(tx, account, context or {})
    return account
