"""How much each person has stored. A count changes in the transaction that stores or deletes what it counts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from gsv.kernel import accounts
from gsv.kernel.config import keys
from gsv.kernel.config.settings import SYSTEM, Settings
from gsv.kernel.notices import Runaway
from gsv.kernel.store.transaction import Row, Tx
from gsv.protocol.remedies import Remedy
from gsv.protocol.sizes import size_text

Kind = Literal["files", "versions", "history", "repos", "installed"]

ROW_BYTES = 1024  # for each file, folder, link, old version and process, so that empty ones are not free


_DEFAULT_BYTES = keys.QUOTA.parse(str(keys.QUOTA.default))


def count(tx: Tx, uid: int, kind: Kind, change_bytes: int) -> None:
    """Counts against the account's owner, also once the account is gone."""
    if change_bytes:
        tx.run(
            "INSERT INTO storage VALUES (?, ?, COALESCE((SELECT owner_uid FROM accounts WHERE uid = ?), 0), ?)"
            " ON CONFLICT (uid, kind) DO UPDATE SET bytes = storage.bytes + excluded.bytes",
            *(uid, kind, uid, change_bytes),
        )


def counted(tx: Tx, uid: int, kind: Kind) -> int:
    return int(tx.value("SELECT bytes FROM storage WHERE uid = ? AND kind = ?", uid, kind) or 0)


def room(tx: Tx, uid: int) -> float:
    _, total, most = _standing(tx, uid)
    return most - total


def uncount(tx: Tx, kind: Kind, deleted: Iterable[Row]) -> None:
    """Each row is a uid and a size."""
    freed: Counter[int] = Counter()
    for uid, size in deleted:
        freed[uid] += size
    for uid, size in freed.items():
        count(tx, uid, kind, -size)


def uncount_all(tx: Tx, owner_uid: int, kind: Kind) -> None:
    tx.run("UPDATE storage SET bytes = 0 WHERE owner_uid = ? AND kind = ?", owner_uid, kind)


def used(tx: Tx, owner_uid: int) -> dict[Kind, int]:
    rows = tx.all("SELECT kind, SUM(bytes) FROM storage WHERE owner_uid = ? GROUP BY kind", owner_uid)
    return {kind: int(total) for kind, total in rows}


def quota(tx: Tx, owner_uid: int) -> float:
    return Settings(tx, accounts.find(tx, owner_uid))[keys.QUOTA]


def require_room(tx: Tx, uid: int, more_bytes: int = 0) -> None:
    """Checks the owner's quota. Only what adds to their storage asks, so deleting works however full it is."""
    owner_uid, total, most = _standing(tx, uid)
    if total + more_bytes > most:
        raise Runaway(
            keys.QUOTA.name,
            f"Storage is full: this needs {size_text(total + more_bytes)} of a quota of {size_text(most)}.",
            remedy=Remedy(
                "`gsv storage` shows what takes the room, and `gsv fs purge PATH` deletes files for good."
                f" Or an administrator can raise users/{owner_uid}/{keys.QUOTA.name}.",
                "Make room, or have it raised.",
                "storage",
            ),
        )


def require_room_for_all(tx: Tx, growth: Mapping[int, int]) -> None:
    """`growth` is by account. What only moves between one person's accounts needs no room."""
    if len(growth) > 1:
        by_owner: Counter[int] = Counter()
        for uid, more_bytes in growth.items():
            by_owner[_standing(tx, uid)[0]] += more_bytes
        growth = by_owner
    for uid, more_bytes in growth.items():
        if more_bytes > 0:
            require_room(tx, uid, more_bytes)


def has_room(tx: Tx, uid: int, more_bytes: int) -> bool:
    _, total, most = _standing(tx, uid)
    return total + more_bytes <= most


def _standing(tx: Tx, uid: int) -> tuple[int, int, float]:
    """Returns the owner, what they use, and their quota. It is one statement unless a quota has been set."""
    row = tx.one(
        "SELECT owner_uid, (SELECT SUM(bytes) FROM storage WHERE owner_uid = counted.owner_uid),"
        " (SELECT COUNT(*) FROM config WHERE scope IN (counted.owner_uid, ?) AND name = ?)"
        " FROM (SELECT owner_uid FROM storage WHERE uid = ? LIMIT 1) AS counted",
        *(SYSTEM, keys.QUOTA.name, uid),
    )
    owner_uid, total, is_set = row or (uid, 0, True)
    return owner_uid, int(total), quota(tx, owner_uid) if is_set else _DEFAULT_BYTES
