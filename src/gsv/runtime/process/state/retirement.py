"""Ending what an account is doing, and clearing the way for its removal."""

from gsv.kernel.accounts import Account
from gsv.kernel.events import CredentialsEnded
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs import homes
from gsv.runtime.process.state import lifecycle, processes


def kill_processes(tx: Tx, account: Account, archive: bool) -> None:
    while found := processes.select(tx, "owner_uid = ? AND uid = ? LIMIT 1", account.owner_uid, account.uid):
        lifecycle.kill(tx, found[0], archive, spare_personal=False)


def retire(tx: Tx, account: Account, heir: Account | None, archive: bool) -> str | None:
    """Leaves only the account's row. Returns the heir's folder that now holds its files."""
    kill_processes(tx, account, archive)
    kept_at = homes.retire_home(tx, account, heir)
    tx.run("DELETE FROM config WHERE scope = ?", account.uid)
    tx.emit(CredentialsEnded(uid=account.uid))
    return kept_at
