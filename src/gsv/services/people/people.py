"""Adding, renaming and removing accounts together with all that belongs to them."""

import getpass
import re

from gsv.kernel import accounts
from gsv.kernel.accounts import FIRST_PERSON_UID, ROOT_UID, Account
from gsv.kernel.config import keys
from gsv.kernel.store.transaction import Tx
from gsv.protocol.accounts import RemoveResult
from gsv.protocol.errors import Forbidden
from gsv.runtime.accounts import creation
from gsv.runtime.fs import homes, versions
from gsv.runtime.process.state import erasure, retirement, spawning


def first_person_name() -> str:
    try:
        name = re.sub(r"[^a-z0-9_-]", "-", getpass.getuser().lower())[:32]
    except (KeyError, OSError):  # a container may run under a uid with no name
        return "user"
    return name if creation.NAME.fullmatch(name) and name not in ("root", "agent", "users") else "user"


def found_installation(tx: Tx, username: str) -> None:
    """Does nothing after the first start."""
    if accounts.find(tx, ROOT_UID) is None:
        homes.create_top_folders(tx)
        spawning.create_personal(tx, creation.create_root(tx))
        add_person(tx, username, admin=True)


def add_person(tx: Tx, username: str, gecos: str = "", admin: bool = False) -> Account:
    person = creation.create_person(tx, username, gecos, admin)
    spawning.create_personal(tx, person)
    return person


def rename(tx: Tx, account: Account, username: str) -> None:
    creation.check_name(tx, username)
    homes.move_home(tx, account.home, home := f"/home/{username}")
    tx.run("UPDATE accounts SET username = ?, home = ? WHERE uid = ?", username, home, account.uid)
    # Policies and grants are compared with real paths, so they would no longer guard or allow anything there.
    for ending in '/"':
        old, new = f'"{account.home}{ending}', f'"{home}{ending}'
        tx.run("UPDATE config SET value = replace(value, ?, ?) WHERE name = ?", old, new, keys.APPROVAL.name)
        tx.run("UPDATE grants SET scope = replace(scope, ?, ?)", old, new)


def remove(tx: Tx, account: Account, purge: bool) -> RemoveResult:
    """An agent's files go to its owner, and a person's to root. History stays in the archives unless purged."""
    owner = accounts.get(tx, account.owner_uid)
    if account.uid in (ROOT_UID, FIRST_PERSON_UID, owner.personal_agent_uid):
        raise Forbidden(
            f"{account.username} cannot be removed: root, the first person and personal agents are permanent."
        )
    leaving = accounts.household(tx, account.uid) if account.kind == "human" else [account]
    heir = None if purge else accounts.get(tx, ROOT_UID) if account.kind == "human" else owner
    kept_at = None
    for each in leaving:
        kept_at = retirement.retire(tx, each, heir, archive=not purge)
    if account.kind == "human":
        versions.forget_owner(tx, account.uid)
        if purge:
            erasure.erase_owner(tx, account.uid)
    tx.run_many("DELETE FROM accounts WHERE uid = ?", [(each.uid,) for each in leaving])
    blocked = tx.column("SELECT name FROM schedules WHERE uid = ? AND finished_at IS NULL ORDER BY name", account.uid)
    return RemoveResult([each.username for each in leaving], kept_at, blocked)
