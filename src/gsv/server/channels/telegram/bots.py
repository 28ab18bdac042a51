"""The installation's one bot, and how far its updates have been handled."""

from msgspec import Struct

from gsv.base.clock import DAY_MS
from gsv.kernel import notices
from gsv.kernel.events import Shared
from gsv.kernel.store.transaction import Tx

_STREAK = "telegram"
# Telegram keeps an update for a day. After a quiet week it starts ids at random, perhaps below the offset.
_OFFSET_LIFETIME_MS = 3 * DAY_MS


class Bot(Struct, frozen=True):
    id: int
    username: str
    token: str
    endpoint: str
    error: str | None = None


class BotChanged(Shared):
    pass


def current(tx: Tx) -> Bot | None:
    row = tx.one("SELECT id, username, token, endpoint, error FROM telegram_bot")
    return Bot(*row) if row else None


def store(tx: Tx, bot: Bot, set_by_uid: int) -> None:
    """A new token for the same bot keeps the offset."""
    set_error(tx, None)
    tx.run("DELETE FROM telegram_bot WHERE id != ?", bot.id)
    tx.run(
        "INSERT INTO telegram_bot (id, username, token, endpoint, set_by_uid) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET username = excluded.username, token = excluded.token,"
        " endpoint = excluded.endpoint, set_by_uid = excluded.set_by_uid",
        *(bot.id, bot.username, bot.token, bot.endpoint, set_by_uid),
    )
    tx.emit(BotChanged())


def forget(tx: Tx) -> None:
    set_error(tx, None)
    tx.run("DELETE FROM telegram_bot")
    tx.emit(BotChanged())


def offset(tx: Tx, bot: Bot) -> int | None:
    sql = "SELECT next_update_id FROM telegram_bot WHERE id = ? AND handled_at > ?"
    found: int | None = tx.value(sql, bot.id, tx.now - _OFFSET_LIFETIME_MS)
    return found


def mark_handled(tx: Tx, bot: Bot, update_id: int) -> None:
    tx.run("UPDATE telegram_bot SET next_update_id = ?, handled_at = ? WHERE id = ?", update_id + 1, tx.now, bot.id)


def set_error(tx: Tx, error: str | None, tell: bool = False) -> None:
    """Whoever set the bot up is told, once until it works again."""
    tx.run("UPDATE telegram_bot SET error = ?", error)
    if (uid := tx.value("SELECT set_by_uid FROM telegram_bot")) is None:
        return
    if error is None:
        notices.end_streak(tx, uid, _STREAK)
    elif tell:
        notices.post(tx, uid, "failure", "The Telegram bot cannot fetch messages", error, _STREAK, streak=_STREAK)
