"""A restore brings back every credential of the backup's day, also those that were revoked or changed since."""

import asyncio

from gsv.base.clock import Clock
from gsv.base.home import Home
from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.store.database import Database
from gsv.kernel.store.transaction import Tx
from gsv.protocol.accounts import Credential
from gsv.protocol.errors import Conflict
from gsv.runtime.accounts import passwords
from gsv.services.people import credentials


def _people(tx: Tx) -> list[Account]:
    return [account for account in accounts.everyone(tx) if account.kind == "human"]


def revived(tx: Tx) -> list[Credential]:
    found = []
    for person in _people(tx):
        if passwords.stored_hash(tx, person.uid):
            found.append(Credential(person.username, "password", "", ""))
        if tx.value("SELECT 1 FROM invites WHERE uid = ? AND expires_at > ?", person.uid, tx.now):
            found.append(Credential(person.username, "invitation", "", ""))
        found += credentials.live(tx, person)
    return found


def end_all(home: Home, url: str | None) -> None:
    """Ends the credentials before any kernel runs. The first one makes a new token for this machine's commands."""

    def end(tx: Tx) -> None:
        for person in _people(tx):
            credentials.end_all(tx, person)
            passwords.store_hash(tx, person.uid, None)

    async def commit() -> None:
        database = Database(url or home.database, Clock(), lambda event: None)
        try:
            await database.write(end)
        finally:
            await database.close()

    if not home.take_lock():
        raise Conflict(
            "The backup is restored, but a kernel has started on it meanwhile, so no credential was ended. "
            "Run `gsv account reset NAME --revoke` for each person."
        )
    asyncio.run(commit())
    if (settings := home.read_settings()).logins.pop("local", None):
        home.write_settings(settings)
