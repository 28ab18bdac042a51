"""The app's conversations, each an `app` process, and the numbered slots that keep them."""

from gsv.base.clock import DAY_MS
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.apps import Conversation, Open, Runtimes
from gsv.protocol.errors import Conflict, NotFound
from gsv.runtime.process.state import lifecycle, processes
from gsv.runtime.process.state.processes import Process

PROFILE, KIND = "app", "app:agent"


def is_conversation(process: Process) -> bool:
    """A conversation's children do not count, nor does a process that merely names the app's profile."""
    setup = process.setup
    return setup.profile == PROFILE and setup.depth == 0 and setup.bounds[-1].profile == KIND


def select(tx: Tx, condition: str, *parameters: object) -> list[Conversation]:
    """Returns the most recently updated first."""
    rows = tx.all(
        "SELECT pid, slot, title, turns, model, folder, updated_at,"
        " (SELECT connection_id FROM devices WHERE devices.pid = app_conversations.pid)"
        f" FROM app_conversations WHERE {condition} ORDER BY updated_at DESC, slot DESC",
        *parameters,
    )
    return [
        Conversation(pid, slot, title, turns, model, folder, updated_at, bool(link))
        for pid, slot, title, turns, model, folder, updated_at, link in rows
    ]


def of_process(tx: Tx, pid: str) -> Conversation:
    return select(tx, "pid = ?", pid)[0]


def filled(tx: Tx, owner_uid: int) -> list[Conversation]:
    return select(tx, "owner_uid = ? AND slot IS NOT NULL", owner_uid)


def closed_in(tx: Tx, owner_uid: int, slot: int) -> Conversation:
    if not (found := select(tx, "owner_uid = ? AND slot = ?", owner_uid, slot)):
        raise NotFound(f"Slot {slot} is empty. See `agent list`.")
    if found[0].is_open:
        raise Conflict(f"Slot {slot} is open in another terminal. Leave it there first.")
    return found[0]


def add(tx: Tx, process: Process, args: Open) -> Conversation:
    tx.run(
        "INSERT INTO app_conversations VALUES (?, ?, ?, NULL, '', 0, '', ?, ?, ?, NULL)",
        *(process.pid, process.owner_uid, args.saved, args.folder, dump(args.runtimes), tx.now),
    )
    return of_process(tx, process.pid)


def move(tx: Tx, pid: str, args: Open) -> None:
    tx.run("UPDATE app_conversations SET folder = ?, runtimes = ? WHERE pid = ?", args.folder, dump(args.runtimes), pid)


def runtimes(tx: Tx, pid: str) -> Runtimes:
    return load(tx.value("SELECT runtimes FROM app_conversations WHERE pid = ?", pid), Runtimes)


def preset(tx: Tx, pid: str) -> str | None:
    chosen: str | None = tx.value("SELECT preset FROM app_conversations WHERE pid = ?", pid)
    return chosen


def set_preset(tx: Tx, pid: str, name: str | None) -> None:
    tx.run("UPDATE app_conversations SET preset = ? WHERE pid = ?", name, pid)


def is_saved(tx: Tx, pid: str) -> bool:
    return bool(tx.value("SELECT is_saved FROM app_conversations WHERE pid = ?", pid))


def record_turn(tx: Tx, process: Process, title: str, model: str, slot_count: int) -> None:
    known = of_process(tx, process.pid)
    slot = known.slot or _vacate(tx, process.owner_uid, slot_count)
    tx.run(
        "UPDATE app_conversations SET slot = ?, title = ?, turns = turns + 1, model = ?, updated_at = ? WHERE pid = ?",
        *(slot, known.title or title, model, tx.now, process.pid),
    )


def _vacate(tx: Tx, owner_uid: int, slot_count: int) -> int:
    """Returns the lowest free slot, or else frees that of the conversation least recently updated."""
    taken = {each.slot: each for each in reversed(filled(tx, owner_uid)) if each.slot and each.slot <= slot_count}
    if len(taken) < slot_count:
        return next(slot for slot in range(1, slot_count + 1) if slot not in taken)
    slot = min(taken, key=lambda slot: taken[slot].is_open)
    if taken[slot].is_open:  # it goes on, and takes a slot again with its next turn
        tx.run("UPDATE app_conversations SET slot = NULL WHERE pid = ?", taken[slot].pid)
    else:
        remove(tx, taken[slot].pid, archive=True)
    return slot


def remove(tx: Tx, pid: str, *, archive: bool) -> None:
    if process := processes.by_pid(tx, pid):
        lifecycle.kill(tx, process, archive)
    if not archive:  # an approval's notice quotes the call
        tx.run("DELETE FROM notices WHERE source = ?", pid)


def prune(tx: Tx) -> None:
    """Removes the conversations whose app was killed before it could close them."""
    for each in select(tx, "slot IS NULL AND updated_at < ?", tx.now - DAY_MS):
        if not each.is_open:
            remove(tx, each.pid, archive=is_saved(tx, each.pid))
