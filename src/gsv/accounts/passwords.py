"""Argon2 passwords, and the throttle on guessing them."""

import asyncio
import math
from collections import OrderedDict

from gsv.accounts import tokens
from gsv.clock import Clock
from gsv.kernel.caller import Caller
from gsv.kernel.events import CredentialsEnded
from gsv.protocol.errors import Invalid, LimitReached
from gsv.store.transaction import Tx

MIN_LENGTH = 8
_FREE_TRIES = 5
_LONGEST_WAIT_SECONDS = 900
_MOST_TRACKED = 10_000


def stored_hash(tx: Tx, uid: int) -> str | None:
    found: str | None = tx.value("SELECT password_hash FROM accounts WHERE uid = ?", uid)
    return found


def store_hash(tx: Tx, uid: int, password_hash: str, changer: Caller | None = None) -> None:
    """Ends the account's logins, and the connections made with the old password, except the changer's own."""
    tx.run("UPDATE accounts SET password_hash = ? WHERE uid = ?", password_hash, uid)
    tx.run("DELETE FROM invites WHERE uid = ?", uid)
    tokens.end_logins(tx, uid, changer.token_id if changer else None)
    tx.emit(CredentialsEnded(password_of_uid=uid, except_connection_id=changer.connection_id if changer else None))


class Passwords:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._one_at_a_time = asyncio.Lock()  # each hash takes 64 MiB
        self._tries: OrderedDict[str, tuple[int, int]] = OrderedDict()  # by name: failures, and the time of the last

    async def hash(self, password: str) -> str:
        if len(password) < MIN_LENGTH:
            raise Invalid(f"A password needs at least {MIN_LENGTH} characters.")
        async with self._one_at_a_time:
            return await asyncio.to_thread(_hash, password)

    async def verify(self, name: str, password: str, password_hash: str | None) -> bool:
        """A name with no password takes as long to refuse, and is throttled alike."""
        self._count_try(name)
        async with self._one_at_a_time:
            matches = await asyncio.to_thread(_matches, password_hash, password)
        if matches:
            self._tries.pop(name, None)
        return matches

    def _count_try(self, name: str) -> None:
        """Counted before the check, so that parallel guesses gain nothing."""
        failures, last_at = self._tries.get(name, (0, 0))
        now = self._clock.now_ms()
        if failures >= _FREE_TRIES and last_at <= now:  # or a clock that is set back would lock them out
            pause = min(15 * 2 ** min(failures - _FREE_TRIES, 10), _LONGEST_WAIT_SECONDS)
            if (seconds := math.ceil(pause - (now - last_at) / 1000)) > 0:
                raise LimitReached(f"Too many failed logins. Try again in {seconds} s.")
        self._tries[name] = failures + 1, now
        self._tries.move_to_end(name)
        if len(self._tries) > _MOST_TRACKED:
            self._tries.popitem(last=False)


def _hash(password: str) -> str:
    import argon2  # late: most starts see no password

    return argon2.PasswordHasher().hash(password)


def _matches(password_hash: str | None, password: str) -> bool:
    import argon2

    try:
        return argon2.PasswordHasher().verify(password_hash, password) if password_hash else not _hash(password)
    except argon2.exceptions.VerifyMismatchError:
        return False
