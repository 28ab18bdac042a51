"""The call behind a notice's Undo button. It is kept as long as the notice, and the button holds only its id."""

from typing import Any

from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol import catalog
from gsv.protocol.calls import Call


def offer(tx: Tx, notice_id: int, call: Call[Any]) -> None:
    tx.run("INSERT INTO undo_offers VALUES (?, ?, ?)", notice_id, call.syscall, dump(call))


def offered(tx: Tx, owner_uid: int, notice_id: int) -> Call[Any] | None:
    sql = "SELECT syscall, arguments FROM undo_offers JOIN notices ON id = notice_id WHERE id = ? AND owner_uid = ?"
    row = tx.one(sql, notice_id, owner_uid)
    return load(row[1], catalog.calls()[row[0]]) if row else None


def withdraw(tx: Tx, notice_id: int) -> None:
    tx.run("DELETE FROM undo_offers WHERE notice_id = ?", notice_id)
