"""Argon2 passwords, and the throttle on guessing them."""

import asyncio
import math
import zlib
from collections.abc import Callable
from functools import partial

from gsv.kernel.caller import Caller
from gsv.kernel.events import CredentialsEnded
from gsv.kernel.limits.capacity import Capacity
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.store import lanes
from gsv.kernel.store.database import Database
from gsv.kernel.store.transaction import T, Tx
from gsv.protocol.errors import Invalid, LimitReached
from gsv.runtime.accounts import tokens

MIN_LENGTH = 8
_FREE_TRIES = 5
_LONGEST_WAIT_SECONDS = 900
_MOST_CHECKS, _MOST_CHECKS_A_NAME = 1000, 16
_STAND_INS = 2**16


def stored_hash(tx: Tx, uid: int) -> str | None:
    found: str | None = tx.value("SELECT password_hash FROM accounts WHERE uid = ?", uid)
    return found


def store_hash(tx: Tx, uid: int, password_hash: str | None, changer: Caller | None = None) -> None:
    """Ends the account's logins, and the connections made with the old password, except the changer's own."""
    tx.run("UPDATE accounts SET password_hash = ? WHERE uid = ?", password_hash, uid)
    tx.run("DELETE FROM invites WHERE uid = ?", uid)
    tx.run("DELETE FROM failed_logins WHERE name = (SELECT username FROM accounts WHERE uid = ?)", uid)
    tokens.end_logins(tx, uid, changer.token_id if changer else None)
    tx.emit(CredentialsEnded(password_of_uid=uid, except_connection_id=changer.connection_id if changer else None))


class Passwords:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._hashing = FairQueue(1)  # each hash takes 64 MiB
        self._under_way = Capacity(_MOST_CHECKS, _MOST_CHECKS_A_NAME)

    async def hash(self, password: str) -> str:
        if len(password) < MIN_LENGTH:
            raise Invalid(f"A password needs at least {MIN_LENGTH} characters.")
        return await self._hashing.run(("new", lanes.current()), partial(_in_thread, _hash, password))

    async def verify(self, name: str, password: str, password_hash: str | None) -> bool:
        """A name with no password takes as long to refuse, and is throttled alike.

        All such names stand in one line, so that a flood of them holds up a real login by one hash.
        """
        line = name if password_hash else None
        if not self._under_way.take(line):
            raise LimitReached("Too many logins are waiting to be checked. Try again in a few seconds.")
        counted_as = name if password_hash else _stand_in(name)
        try:
            await self._db.write(partial(_count_try, name=counted_as))
            matches = await self._hashing.run(line, partial(_in_thread, _matches, password_hash, password))
        finally:
            self._under_way.give_back(line)
        if matches:
            await self._db.write(lambda tx: tx.run("DELETE FROM failed_logins WHERE name = ?", counted_as))
        return matches


def _stand_in(name: str) -> str:
    """It keeps the table small, and a password that was typed as a name out of it."""
    return f"?{zlib.crc32(name.encode()) % _STAND_INS}"


def _count_try(tx: Tx, name: str) -> None:
    """A try is counted before the check, so that parallel guesses gain nothing."""
    failures, last_at = tx.one("SELECT failures, last_at FROM failed_logins WHERE name = ?", name) or (0, 0)
    if failures >= _FREE_TRIES and last_at <= tx.now:  # or a clock that is set back would lock them out
        pause = min(15 * 2 ** min(failures - _FREE_TRIES, 10), _LONGEST_WAIT_SECONDS)
        if (seconds := math.ceil(pause - (tx.now - last_at) / 1000)) > 0:
            raise LimitReached(f"Too many failed logins. Try again in {seconds} s.", {"retryAfterSeconds": seconds})
    tx.run(
        "INSERT INTO failed_logins VALUES (?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET failures = excluded.failures, last_at = excluded.last_at",
        *(name, failures + 1, tx.now),
    )


def _in_thread(function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(None, function, *arguments)


def _hash(password: str) -> str:
    import argon2  # late: most starts see no password

    return argon2.PasswordHasher().hash(password)


def _matches(password_hash: str | None, password: str) -> bool:
    import argon2

    try:
        return argon2.PasswordHasher().verify(password_hash, password) if password_hash else not _hash(password)
    except argon2.exceptions.VerifyMismatchError:
        return False
