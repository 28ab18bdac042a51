"""What linked chats have sent, from its arrival until it is acted on."""

from msgspec import Struct

from gsv.kernel.store.columns import dump, load
from gsv.kernel.store.transaction import Tx
from gsv.server.channels.telegram.updates import Update
from gsv.services.deliveries import channels, queue
from gsv.services.deliveries.interface import Channel, Message


class Waiting(Struct, frozen=True):
    id: int
    channel: Channel
    update: Update


class Gone(Exception):
    """Its chat was unlinked meanwhile, or it has been dealt with."""


def add(tx: Tx, channel: Channel, update: Update) -> None:
    tx.run("INSERT INTO telegram_backlog (channel_id, received) VALUES (?, ?)", channel.id, dump(update))


def waiting_channels(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT channel_id FROM telegram_backlog")


def oldest(tx: Tx, channel_id: str) -> Waiting | None:
    row = tx.one("SELECT id, received FROM telegram_backlog WHERE channel_id = ? ORDER BY id LIMIT 1", channel_id)
    channel = channels.by_id(tx, channel_id)
    return Waiting(row[0], channel, load(row[1], Update)) if row and channel else None


def conclude(tx: Tx, waiting: Waiting, reply: str | None) -> None:
    """Raises `Gone`, which takes back all that the transaction did."""
    if not tx.run("DELETE FROM telegram_backlog WHERE id = ?", waiting.id):
        raise Gone
    if reply:
        queue.queue(tx, waiting.channel, Message(reply))
