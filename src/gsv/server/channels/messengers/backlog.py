"""What linked chats have sent, from its arrival until it is acted on."""

from msgspec import Struct

from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.channels import Messenger
from gsv.protocol.proc import MAX_ATTACHMENTS
from gsv.server.channels.adapters.interface import Incoming
from gsv.server.channels.adapters.telegram.updates import Update
from gsv.services.deliveries import channels, queue
from gsv.services.deliveries.interface import Channel, Message

_MOST_PARTS = 100  # as many messages as Telegram forwards at once
_APART_SECONDS = 2
_POSITIONS_KEPT = 200


class Waiting(Struct, frozen=True):
    """What a person sent as one thing."""

    channel: Channel
    ids: list[int]
    parts: list[Incoming]
    is_whole: bool  # something else has come after it


class Gone(Exception):
    """Its chat was unlinked meanwhile, or it has been dealt with."""


def add(tx: Tx, channel: Channel, incoming: Incoming) -> None:
    tx.run("INSERT INTO backlog (channel_id, received, is_update) VALUES (?, ?, 0)", channel.id, dump(incoming))


def note_position(tx: Tx, channel: Channel, position: int | None) -> bool:
    """Returns False for a message that has come before. Messages may come out of order."""
    if position is None:
        return True
    known = tx.column("SELECT position FROM chat_positions WHERE channel_id = ? ORDER BY position", channel.id)
    if position in known:
        return False
    if len(known) >= _POSITIONS_KEPT:
        tx.run("DELETE FROM chat_positions WHERE channel_id = ? AND position = ?", channel.id, known[0])
    tx.run("INSERT INTO chat_positions VALUES (?, ?)", channel.id, position)
    return True


def positions(tx: Tx, kind: Messenger) -> dict[str, int]:
    sql = "SELECT address, MAX(position) FROM chat_positions JOIN channels ON id = channel_id WHERE kind = ?"
    return dict(tx.all(f"{sql} GROUP BY address", kind))


def waiting_channels(tx: Tx, kind: Messenger) -> list[str]:
    sql = "SELECT DISTINCT channel_id FROM backlog JOIN channels ON channels.id = channel_id WHERE kind = ?"
    return tx.column(sql, kind)


def oldest(tx: Tx, channel_id: str) -> Waiting | None:
    sql = "SELECT id, received, is_update FROM backlog WHERE channel_id = ? ORDER BY id LIMIT ?"
    rows, channel = tx.all(sql, channel_id, _MOST_PARTS + 1), channels.by_id(tx, channel_id)
    if not rows or channel is None:
        return None
    parts: list[Incoming] = []
    for _, received, is_update in rows[:_MOST_PARTS]:
        part = load(received, Update).incoming() if is_update else load(received, Incoming)
        assert part is not None  # only private chats were ever stored
        if parts and not _continues(parts, part):
            break
        parts.append(part)
    return Waiting(channel, [row[0] for row in rows[: len(parts)]], parts, len(parts) < len(rows))


def _continues(parts: list[Incoming], part: Incoming) -> bool:
    """An album, a text that an app has cut, and forwarded messages with their comment are each one thing."""
    last = parts[-1]
    if part.press or parts[0].press or parts[0].command or not last.wait_seconds:
        return False
    if sum(len(each.files) for each in (*parts, part)) > MAX_ATTACHMENTS:
        return False
    if part.album and part.album == last.album:
        return True
    is_rest = (last.may_be_cut or last.comment_follows) and not part.command
    return part.sent_at - last.sent_at <= _APART_SECONDS and (is_rest or part.forwarded is not None)


def conclude(tx: Tx, waiting: Waiting, reply: str | None) -> None:
    """Raises `Gone`, which takes back all that the transaction did."""
    if not tx.run(f"DELETE FROM backlog WHERE id IN ({marks(waiting.ids)})", *waiting.ids):
        raise Gone
    if reply:
        queue.queue(tx, waiting.channel, Message(reply))
