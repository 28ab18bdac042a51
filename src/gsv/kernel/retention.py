"""The time by which old rows are deleted. A deletion is for good, so a jump ahead counts only once it has lasted.

A wrong clock looks just like a machine that was asleep. Either is believed after twelve more hours of running.
"""

from gsv.base.clock import DAY_MS
from gsv.kernel.store.transaction import Tx

_HOUR_MS = 3_600_000
_DOUBTED_HOURS = 12


def note_clock(tx: Tx) -> None:
    """Readings are an hour apart, however often the kernel restarts."""
    latest, at = tx.one("SELECT position, at FROM clock_readings ORDER BY position DESC LIMIT 1") or (0, 0)
    if abs(tx.now - at) >= _HOUR_MS:
        tx.run("INSERT INTO clock_readings VALUES (?, ?)", latest + 1, tx.now)
        tx.run("DELETE FROM clock_readings WHERE position <= ?", latest - _DOUBTED_HOURS)


def days_ago(tx: Tx, days: int) -> int:
    """Returns a time that is never later than that moment really was, if one of the readings was right."""
    readings = tx.column("SELECT at FROM clock_readings ORDER BY position DESC")
    if len(readings) <= _DOUBTED_HOURS:
        return 0
    surely_now: int = min(tx.now, *(at + hours * _HOUR_MS for hours, at in enumerate(readings)))
    return surely_now - days * DAY_MS
