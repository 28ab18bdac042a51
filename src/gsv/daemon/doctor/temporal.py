"""Whether Temporal takes up what is due."""

from gsv.kernel.store.transaction import Tx
from gsv.protocol.doctor import Check

_LATE_MS = 20_000  # a failover takes less than this


def temporal(tx: Tx) -> Check:
    waiting = "SELECT MIN(due_at) AS since FROM timers UNION ALL SELECT MIN(woken_at) FROM wakeups"
    oldest = tx.value(f"SELECT MIN(since) FROM ({waiting}) AS waiting")
    if oldest is None or oldest > tx.now - _LATE_MS:
        return Check("temporal", "ok", "No wake-up or timer is kept waiting.")
    return Check(
        "temporal",
        "problem",
        f"Work has waited for {(tx.now - oldest) // 1000} s.",
        "Check that Temporal runs at GSV_TEMPORAL_ADDRESS, and see `gsv kernel logs`.",
    )
