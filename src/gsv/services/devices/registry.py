"""The devices that the kernel knows, and who may use which."""

import hashlib

from gsv.kernel import targets
from gsv.kernel.approval import grants
from gsv.kernel.caller import Caller
from gsv.kernel.events import Announce, Shared
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.devices import DeviceInfo, checked_id
from gsv.protocol.driver import Hello
from gsv.protocol.errors import Forbidden, NotFound
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.signals import DeviceStatus
from gsv.runtime.fs import seen, versions


class Attachment(Shared):
    """A device's connection. As an event: it has just been made, and replaces any other."""

    device_id: str
    owner: str
    hello: Hello
    node_id: str
    connection_id: str


class Detached(Shared):
    device_id: str
    connection_id: str


def find(tx: Tx, caller: Caller, device_id: str) -> DeviceInfo:
    """Another person's device is as good as missing. A person can name what is attached to a process of theirs."""
    usable = targets.usable_by(tx, caller)
    found = [device for device in usable if device.device_id == device_id]
    if not found and caller.is_person:
        found = targets.select(tx, "device_id = ? AND devices.owner_uid = ?", device_id, caller.owner.uid)
    if not found:
        known = ", ".join([NATIVE_TARGET, *(device.device_id for device in usable)])
        raise NotFound(f"There is no target {device_id[:100]!r}. The targets are: {known}.")
    return found[0]


def register(tx: Tx, caller: Caller, node_id: str, name: str, platform: str, hello: Hello) -> Attachment:
    """Marks the device as online."""
    assert caller.connection_id
    owner_uid = caller.owner.uid
    device_id = _attached_id(tx, caller, name, hello.pid) if hello.pid else checked_id(name)
    known_owner = tx.value("SELECT owner_uid FROM devices WHERE device_id = ?", device_id)
    if known_owner not in (None, owner_uid):
        raise Forbidden(f"The device id {device_id} belongs to another person. Choose another with --id.")
    if known_owner is None and hello.pid is None:
        forget(tx, device_id)  # whatever an earlier device of this name has left
    tx.run(
        "INSERT INTO devices VALUES (?, ?, ?, '', '', ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (device_id) DO UPDATE SET"
        " platform = excluded.platform, workspace = excluded.workspace, confinement = excluded.confinement,"
        " connection_id = excluded.connection_id, last_seen_at = excluded.last_seen_at,"
        " node_id = excluded.node_id, hello = excluded.hello",
        *(device_id, owner_uid, hello.pid, platform, hello.workspace, hello.confinement, caller.connection_id, tx.now),
        *(node_id, dump(hello)),
    )
    made = Attachment(device_id, caller.owner.username, hello, node_id, caller.connection_id)
    tx.emit(made)
    _announce(tx, device_id, owner_uid)
    return made


def attachment_elsewhere(tx: Tx, device_id: str, own_node_id: str) -> Attachment | None:
    row = tx.one(
        "SELECT username, hello, node_id, connection_id FROM devices JOIN accounts ON accounts.uid = devices.owner_uid"
        " WHERE device_id = ? AND connection_id IS NOT NULL AND node_id != ?",
        *(device_id, own_node_id),
    )
    return Attachment(device_id, row[0], load(row[1], Hello), *row[2:]) if row else None


def _attached_id(tx: Tx, caller: Caller, name: str, pid: str) -> str:
    """The id is the same each time one machine attaches, so the prompt, grants and undo outlast the connection."""
    if not caller.is_person or tx.value("SELECT owner_uid FROM processes WHERE pid = ?", pid) != caller.owner.uid:
        raise NotFound(f"You have no process {pid!r} to attach a device to. See `gsv proc list`.")
    device_id = f"{checked_id(name.partition('~')[0])}~{hashlib.sha256(pid.encode()).hexdigest()[:10]}"
    tx.run("DELETE FROM devices WHERE pid = ? AND device_id != ?", pid, device_id)
    return device_id


def mark_offline(tx: Tx, device_id: str, connection_id: str, *, is_seen: bool = True) -> None:
    owner_uid = tx.value(
        "UPDATE devices SET connection_id = NULL, last_seen_at = COALESCE(?, last_seen_at)"
        " WHERE device_id = ? AND connection_id = ? RETURNING owner_uid",
        *(tx.now if is_seen else None, device_id, connection_id),
    )
    if owner_uid is not None:
        tx.emit(Detached(device_id, connection_id))
        _announce(tx, device_id, owner_uid)


def _announce(tx: Tx, device_id: str, owner_uid: int) -> None:
    for device in targets.select(tx, "device_id = ? AND pid IS NULL", device_id):
        tx.emit(Announce(owner_uid, DeviceStatus("connected" if device.online else "disconnected", device)))


def nodes_in_use(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT node_id FROM devices WHERE connection_id IS NOT NULL AND node_id IS NOT NULL")


def mark_offline_on(tx: Tx, node_id: str | None) -> None:
    """A node id of None stands for every node."""
    online = tx.all("SELECT device_id, connection_id, node_id FROM devices WHERE connection_id IS NOT NULL")
    for device_id, connection_id, its_node_id in online:
        if node_id in (None, its_node_id):
            mark_offline(tx, device_id, connection_id, is_seen=False)


def forget(tx: Tx, device_id: str) -> None:
    tx.run("DELETE FROM devices WHERE device_id = ?", device_id)
    grants.forget_target(tx, device_id)
    versions.forget_under(tx, f"{device_id}:")
    seen.forget_under(tx, f"{device_id}:")
