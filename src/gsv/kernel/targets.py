"""The devices that an account or a process can aim its tools at."""

from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx
from gsv.protocol.devices import DeviceInfo

_USABLE = (
    "(pid = ? OR (pid IS NULL AND (devices.owner_uid = ?"
    " OR device_id IN (SELECT device_id FROM device_shares WHERE uid = ?))))"
)


def select(tx: Tx, condition: str, *parameters: object) -> list[DeviceInfo]:
    rows = tx.all(
        "SELECT device_id, username, connection_id, label, description, platform, workspace, confinement,"
        f" last_seen_at, pid FROM devices JOIN accounts ON accounts.uid = devices.owner_uid WHERE {condition}"
        " ORDER BY device_id",
        *parameters,
    )
    return [
        DeviceInfo(device_id, owner, bool(link), label, note, platform, workspace, confinement, [], seen_at, pid)
        for device_id, owner, link, label, note, platform, workspace, confinement, seen_at, pid in rows
    ]


def usable(tx: Tx, owner_uid: int, pid: str | None, is_limited: bool) -> list[DeviceInfo]:
    """Includes offline devices. A process that is limited by mounts has only what is attached to it."""
    uid = None if is_limited else owner_uid
    return select(tx, _USABLE, pid, uid, uid)


def usable_by(tx: Tx, caller: Caller) -> list[DeviceInfo]:
    if caller.is_root:
        return select(tx, "pid IS NULL")
    return usable(tx, caller.owner.uid, caller.process.pid if caller.process else None, caller.mounts is not None)
