from msgspec.structs import astuple

from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Conflict, LimitReached, NotFound
from gsv.protocol.remedies import Remedy, see
from gsv.services.deliveries.interface import Channel

_MOST_CHANNELS = 20


def select(tx: Tx, condition: str, *parameters: object) -> list[Channel]:
    return [Channel(*row) for row in tx.all(f"SELECT * FROM channels WHERE {condition} ORDER BY name", *parameters)]


def of_owner(tx: Tx, owner_uid: int) -> list[Channel]:
    return select(tx, "owner_uid = ?", owner_uid)


def by_id(tx: Tx, channel_id: str) -> Channel | None:
    return next(iter(select(tx, "id = ?", channel_id)), None)


def named(tx: Tx, owner_uid: int, name: str) -> Channel:
    channels = of_owner(tx, owner_uid)
    for channel in channels:
        if name.strip().lower() in (channel.name, channel.id):
            return channel
    hint = nearest(name, (channel.name for channel in channels))
    raise NotFound(f"You have no channel of that name.{hint}", remedy=see("gsv channel list", "channels"))


def require_room(tx: Tx, owner_uid: int) -> None:
    if len(of_owner(tx, owner_uid)) >= _MOST_CHANNELS:
        raise LimitReached(
            f"One person can have {_MOST_CHANNELS} channels.",
            remedy=Remedy("Remove one with `gsv channel remove`.", "Remove one first."),
        )


def add(tx: Tx, channel: Channel) -> None:
    if select(tx, "owner_uid = ? AND name = ?", channel.owner_uid, channel.name):
        raise Conflict(f"You have a channel called {channel.name}. Choose another name, or remove it first.")
    row = astuple(channel)
    tx.run(f"INSERT INTO channels VALUES ({marks(row)})", *row)
