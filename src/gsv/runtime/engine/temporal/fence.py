"""Keeps a node that Temporal has replaced from committing, however long it was frozen."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from gsv.kernel.store import guards
from gsv.kernel.store.transaction import T, Tx, Unit
from gsv.protocol.errors import Unavailable

SINGLETON = "duty:"  # begins the name of a singleton's attempts. Those of a process have its pid.


class Replaced(Unavailable):
    def __init__(self) -> None:
        super().__init__("Another node has taken over this work.")


class Attempt:
    def __init__(self, name: str, began_at: int) -> None:
        self._name, self._began_at = name, began_at
        self._is_under_way = False

    def take_over(self, tx: Tx) -> None:
        """Takes over from every earlier attempt. One that froze before it got here finds that it is too late."""
        if not tx.run(
            "INSERT INTO attempts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET began_at = excluded.began_at"
            " WHERE attempts.began_at <= excluded.began_at",
            *(self._name, self._began_at),
        ):
            raise Replaced

    @contextmanager
    def fencing(self) -> Iterator[None]:
        """Covers the writes of the block, and of the tasks that it starts for as long as it lasts."""
        token, self._is_under_way = guards.current.set(self._guard), True
        try:
            yield
        finally:
            self._is_under_way = False
            guards.current.reset(token)

    def _guard(self, unit: Unit[T]) -> Unit[T]:
        return partial(self._unless_replaced, unit) if self._is_under_way else unit

    def _unless_replaced(self, unit: Unit[T], tx: Tx) -> T:
        if tx.value("SELECT began_at FROM attempts WHERE name = ?", self._name) != self._began_at:
            raise Replaced
        return unit(tx)


def prune(tx: Tx) -> None:
    tx.run(
        "DELETE FROM attempts WHERE name NOT LIKE ? AND NOT EXISTS (SELECT 1 FROM processes WHERE pid = name)"
        " AND NOT EXISTS (SELECT 1 FROM holds WHERE holder = name)",
        f"{SINGLETON}%",
    )
