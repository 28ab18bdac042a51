"""What waits for each channel, in order, and what comes of each try."""

from msgspec import Struct

from gsv.base.clock import DAY_MS
from gsv.kernel import notices
from gsv.kernel.events import Shared
from gsv.kernel.retention import days_ago
from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.protocol.notices import Delivery as State
from gsv.runtime.engine.wakeups import cancel_timer, set_timer
from gsv.services.deliveries import channels
from gsv.services.deliveries.interface import Channel, Message, NotTaken

RETRY_TIMER = "delivery"
GIVE_UP_MS = 3 * DAY_MS
_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 900
_LONGEST_ASKED_PAUSE_SECONDS = 86_400
_TELL_AFTER_FAILURES = 6  # about two and a half minutes
_KEPT_DAYS = 30


class Due(Shared):
    """The channel may have something to send."""

    channel_id: str


class Delivery(Struct, frozen=True):
    id: int
    channel: Channel
    message: Message
    parts_sent: int


def queue(tx: Tx, channel: Channel, message: Message) -> None:
    tx.run(
        "INSERT INTO deliveries (channel_id, notice_id, message, queued_at, parts_sent, given_up, error)"
        " SELECT id, ?, ?, ?, 0, 0, CASE WHEN retry_at IS NOT NULL THEN error END FROM channels WHERE id = ?",
        *(message.notice_id, dump(message), tx.now, channel.id),
    )
    _show_on_notices(tx, [message.notice_id], None)
    tx.emit(Due(channel.id))


def waiting_channels(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT channel_id FROM deliveries WHERE given_up = 0")


def count(tx: Tx, channel: Channel, given_up: bool) -> int:
    return int(tx.value("SELECT COUNT(*) FROM deliveries WHERE channel_id = ? AND given_up = ?", channel.id, given_up))


def next_due(tx: Tx, channel_id: str) -> Delivery | None:
    channel = channels.by_id(tx, channel_id)
    if channel is None or channel.retry_at is not None:
        return None
    sql = "SELECT id, message, parts_sent FROM deliveries WHERE channel_id = ? AND given_up = 0 ORDER BY id LIMIT 1"
    row = tx.one(sql, channel_id)
    return Delivery(row[0], channel, load(row[1], Message), row[2]) if row else None


def part_taken(tx: Tx, delivery: Delivery, is_last: bool) -> bool:
    """Returns False if the rest of the message is no longer wanted."""
    channel = delivery.channel
    tx.run("UPDATE channels SET failures = 0, error = NULL WHERE id = ? AND error IS NOT NULL", channel.id)
    notices.end_streak(tx, channel.owner_uid, channel.id)
    if is_last:
        drop(tx, delivery, "delivered")
    return bool(tx.run("UPDATE deliveries SET parts_sent = parts_sent + 1 WHERE id = ?", delivery.id))


def drop(tx: Tx, delivery: Delivery, state: State | None = None) -> None:
    tx.run("DELETE FROM deliveries WHERE id = ?", delivery.id)
    _show_on_notices(tx, [delivery.message.notice_id], state)


def not_taken(tx: Tx, delivery: Delivery, error: NotTaken) -> None:
    """After a final refusal the next message gets its turn. Otherwise the whole channel pauses."""
    if (channel := channels.by_id(tx, delivery.channel.id)) is None:
        return
    pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(channel.failures, 10), _LONGEST_PAUSE_SECONDS)
    pause = min(error.wait_seconds, _LONGEST_ASKED_PAUSE_SECONDS) or pause
    retry_at = None if error.is_final else tx.now + pause * 1000
    tx.run(
        "UPDATE channels SET failures = failures + 1, retry_at = ?, error = ? WHERE id = ?",
        *(retry_at, error.message, channel.id),
    )
    if retry_at is None:
        sql = "UPDATE deliveries SET given_up = 1, error = ? WHERE id = ? RETURNING notice_id, given_up"
        affected = tx.all(sql, error.message, delivery.id)
    else:
        set_timer(tx, RETRY_TIMER, channel.id, retry_at)
        affected = tx.all(
            "UPDATE deliveries SET given_up = CAST(queued_at < ? AS INTEGER), error = ? WHERE channel_id = ?"
            " AND given_up = 0 AND (queued_at < ? OR COALESCE(error, '') != ?) RETURNING notice_id, given_up",
            *(tx.now - GIVE_UP_MS, error.message, channel.id, tx.now - GIVE_UP_MS, error.message),
        )
    _show_on_notices(tx, [notice_id for notice_id, _ in affected], None)
    gave_up = any(given_up for _, given_up in affected)
    if gave_up or channel.failures + 1 >= _TELL_AFTER_FAILURES:
        _tell_owner(tx, channel, error, gave_up)


def resume(tx: Tx, channel_id: str) -> None:
    cancel_timer(tx, RETRY_TIMER, channel_id)
    tx.run("UPDATE channels SET retry_at = NULL WHERE id = ?", channel_id)
    tx.emit(Due(channel_id))


def revive(tx: Tx, channel: Channel) -> None:
    sql = "UPDATE deliveries SET given_up = 0, queued_at = ? WHERE channel_id = ? AND given_up = 1 RETURNING notice_id"
    _show_on_notices(tx, tx.column(sql, tx.now, channel.id), None)
    resume(tx, channel.id)


def remove_channel(tx: Tx, channel: Channel) -> None:
    _show_on_notices(tx, tx.column("DELETE FROM deliveries WHERE channel_id = ? RETURNING notice_id", channel.id), None)
    notices.settle(tx, channel.owner_uid, channel.id)
    cancel_timer(tx, RETRY_TIMER, channel.id)
    tx.run("DELETE FROM channels WHERE id = ?", channel.id)


def prune(tx: Tx) -> None:
    """A notice's deliveries go with the notice."""
    old = days_ago(tx, _KEPT_DAYS)
    tx.run("DELETE FROM deliveries WHERE given_up = 1 AND notice_id IS NULL AND queued_at < ?", old)


def resume_after_clock_correction(tx: Tx) -> None:
    latest = tx.now + _LONGEST_ASKED_PAUSE_SECONDS * 1000
    for channel_id in tx.column("SELECT id FROM channels WHERE retry_at > ?", latest):
        resume(tx, channel_id)


def _show_on_notices(tx: Tx, notice_ids: list[int | None], when_none_is_left: State | None) -> None:
    """A notice shows the worst state of its deliveries."""
    for notice_id in filter(None, notice_ids):
        worst = tx.one(
            "SELECT given_up, name || ': ' || deliveries.error"
            " FROM deliveries JOIN channels ON channels.id = channel_id"
            " WHERE notice_id = ? ORDER BY given_up DESC, deliveries.error IS NULL LIMIT 1",
            notice_id,
        )
        state: State | None = when_none_is_left if worst is None else "failed" if worst[0] else "pending"
        notices.set_delivery(tx, notice_id, state, worst[1] if worst else None)


def _tell_owner(tx: Tx, channel: Channel, error: NotTaken, gave_up: bool) -> None:
    retry = f"`gsv channel retry {channel.name}`"
    outlook = f"When that is mended, {retry} sends it again." if gave_up else "gsv keeps trying for three days."
    title = f"A message did not reach {channel.name}"
    notices.post(tx, channel.owner_uid, "failure", title, f"{error.message}\n{outlook}", channel.id, streak=channel.id)
