"""Events as NOTIFY payloads, which must be text, under 8,000 bytes, and distinct within a transaction."""

import base64
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import msgspec
from msgspec import Struct

from gsv.kernel.events import Announce, Shared
from gsv.protocol.signals import SIGNALS

EVERYONE = "gsv"  # a channel. Each node also has one, named by its id.
Routed = tuple[str, Shared]  # an event with its channel

_PIECE_BYTES = 5850  # 7,800 in base64
_numbers = itertools.count()


class _Packed(Struct, array_like=True):
    kind: str  # the event's class, or an announcement's signal
    body: bytes  # a signal is JSON, as for clients, and the rest MessagePack, which keeps bytes small
    owner_uid: int | None = None  # only an announcement has one


def pack(node_id: str, events: Iterable[Routed]) -> Iterator[tuple[str, str]]:
    """Channels and payloads. Sent in one transaction, they arrive together, and for each node in order."""
    for channel, group in _by_channel(events):
        data = msgspec.msgpack.encode([_packed(event) for event in group])
        for at in range(0, len(data), _PIECE_BYTES):
            piece, is_last = base64.b64encode(data[at : at + _PIECE_BYTES]).decode(), at + _PIECE_BYTES >= len(data)
            yield channel, f"{node_id} {next(_numbers)} {is_last:d} {piece}"


class Unpacker:
    """Each connection needs one of its own."""

    def __init__(self, own_node_id: str) -> None:
        self._own_node_id = own_node_id
        self._data = bytearray()

    def add(self, payload: str, channel: str = EVERYONE) -> tuple[str, list[Shared]] | None:
        """The sender and its events, once a batch is whole. It leaves out what this node has sent to the others."""
        node_id, _, is_last, piece = payload.split(" ")
        if node_id == self._own_node_id and channel != node_id:
            return None
        self._data += base64.b64decode(piece)
        if is_last == "0":
            return None
        data, self._data = self._data, bytearray()
        return node_id, [_unpacked(each) for each in msgspec.msgpack.decode(data, type=list[_Packed])]


def shared_kinds(base: type[Shared] = Shared) -> Iterator[type[Shared]]:
    for kind in base.__subclasses__():
        yield kind
        yield from shared_kinds(kind)


def _by_channel(events: Iterable[Routed]) -> Iterator[tuple[str, list[Shared]]]:
    for _, stretch in itertools.groupby(events, lambda routed: routed[0] == EVERYONE):
        groups = defaultdict(list)
        for channel, event in stretch:
            groups[channel].append(event)
        yield from groups.items()


def _packed(event: Shared) -> _Packed:
    if isinstance(event, Announce):
        return _Packed(event.signal.signal, msgspec.json.encode(event.signal), event.owner_uid)
    return _Packed(type(event).__name__, msgspec.msgpack.encode(event))


def _unpacked(packed: _Packed) -> Shared:
    if packed.owner_uid is not None:
        return Announce(packed.owner_uid, msgspec.json.decode(packed.body, type=SIGNALS[packed.kind]))
    return msgspec.msgpack.decode(packed.body, type=_kind_called(packed.kind))


@cache
def _kind_called(name: str) -> type[Shared]:
    return {kind.__name__: kind for kind in shared_kinds()}[name]
