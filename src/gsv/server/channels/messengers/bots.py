"""The installation's one bot on each messenger, and how far its updates have been handled."""

from msgspec import Struct
from msgspec.structs import astuple

from gsv.base.clock import DAY_MS
from gsv.kernel import notices
from gsv.kernel.events import Shared
from gsv.kernel.store.transaction import Tx
from gsv.protocol.channels import Messenger
from gsv.server.channels.adapters.interface import Credentials, Identity

# Telegram keeps an update for a day. After a quiet week it starts ids at random, perhaps below the offset.
_OFFSET_LIFETIME_MS = 3 * DAY_MS


class Bot(Struct, frozen=True):
    kind: Messenger
    identity: Identity
    credentials: Credentials
    error: str | None = None


class BotChanged(Shared):
    kind: Messenger


def current(tx: Tx, kind: Messenger) -> Bot | None:
    row = tx.one("SELECT id, username, url, token, app_token, endpoint, error FROM bots WHERE kind = ?", kind)
    return Bot(kind, Identity(*row[:3]), Credentials(*row[3:6]), row[6]) if row else None


def store(tx: Tx, bot: Bot, set_by_uid: int) -> None:
    """A new token for the same bot keeps the offset."""
    set_error(tx, bot.kind, None)
    tx.run("DELETE FROM bots WHERE kind = ? AND id != ?", bot.kind, bot.identity.id)
    tx.run(
        "INSERT INTO bots (kind, id, username, url, token, app_token, endpoint, set_by_uid)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (kind) DO UPDATE SET username = excluded.username,"
        " url = excluded.url, token = excluded.token, app_token = excluded.app_token, endpoint = excluded.endpoint,"
        " set_by_uid = excluded.set_by_uid",
        bot.kind,
        *astuple(bot.identity),
        *astuple(bot.credentials),
        set_by_uid,
    )
    tx.emit(BotChanged(bot.kind))


def forget(tx: Tx, kind: Messenger) -> None:
    set_error(tx, kind, None)
    tx.run("DELETE FROM bots WHERE kind = ?", kind)
    tx.emit(BotChanged(kind))


def offset(tx: Tx, bot: Bot) -> int | None:
    sql = "SELECT next_update_id FROM bots WHERE kind = ? AND id = ? AND handled_at > ?"
    found: int | None = tx.value(sql, bot.kind, bot.identity.id, tx.now - _OFFSET_LIFETIME_MS)
    return found


def set_offset(tx: Tx, bot: Bot, next_update_id: int) -> None:
    sql = "UPDATE bots SET next_update_id = ?, handled_at = ? WHERE kind = ? AND id = ?"
    tx.run(sql, next_update_id, tx.now, bot.kind, bot.identity.id)


def set_error(tx: Tx, kind: Messenger, error: str | None, tell: bool = False) -> None:
    """Whoever set the bot up is told, once until it works again."""
    if (uid := tx.value("UPDATE bots SET error = ? WHERE kind = ? RETURNING set_by_uid", error, kind)) is None:
        return
    if error is None:
        notices.end_streak(tx, uid, kind)
    elif tell:
        notices.post(tx, uid, "failure", f"The {kind.title()} bot cannot fetch messages", error, kind, streak=kind)
