"""Long values travel beside a message, not in it, since one call that encodes or copies 50 MB stops every thread.

A class names the fields that may be long, or that lead to such, in `bulk`. Their values are counted in that order.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from msgspec import Raw
from msgspec.structs import replace

from gsv.protocol import text_blocks
from gsv.protocol.errors import Invalid, TooLarge

SUBPROTOCOL = "gsv.pieces"
PIECE_BYTES = 2**20
MAX_CALL_BYTES = 96 * 2**20  # the largest recording, in base64, with room to spare
_MAX_PIECES = 10_000

T = TypeVar("T")
Value = bytes | str | Raw
Values = Sequence[Sequence[bytes]]
"""For each value of a message, its pieces. One with none is in the message itself."""


def _values(holder: Any) -> Iterator[Value]:
    if isinstance(holder, Value):
        yield holder
    elif isinstance(holder, list):
        for each in holder:
            yield from _values(each)
    else:
        for name in getattr(holder, "bulk", ()):
            yield from _values(getattr(holder, name))


def _changed(holder: Any, change: Callable[[Value], Value]) -> Any:
    if isinstance(holder, Value):
        return change(holder)
    if isinstance(holder, list):
        return [_changed(each, change) for each in holder]
    names = getattr(holder, "bulk", ())
    return replace(holder, **{name: _changed(getattr(holder, name), change) for name in names}) if names else holder


def is_long(message: object) -> bool:
    return bool(getattr(message, "bulk", ())) and sum(map(len, _values(message))) > PIECE_BYTES


def detach(message: T) -> tuple[T, list[bytes | Raw]]:
    """A short message stays as it is. A long one comes back with its values empty, and they beside it."""
    if not is_long(message):
        return message, []
    values = [text_blocks.encode(each) if isinstance(each, str) else each for each in _values(message)]
    return _changed(message, lambda value: Raw(b"null") if isinstance(value, Raw) else type(value)()), values


def cut(values: list[bytes | Raw]) -> tuple[tuple[int, ...], list[memoryview]]:
    """Returns how many pieces each value has, and all the pieces."""
    if not values:
        return (), []
    if sum(map(len, values)) > MAX_CALL_BYTES:
        raise too_much()
    views = [memoryview(value) for value in values]
    each = [[view[start : start + PIECE_BYTES] for start in range(0, len(view), PIECE_BYTES)] for view in views]
    return tuple(map(len, each)), [piece for pieces in each for piece in pieces]


def attach(message: T, values: Values) -> T:
    """Call this in a thread. It takes long, but never keeps the GIL for long."""
    if not values:
        return message
    if len(values) != (count := sum(1 for _ in _values(message))):
        raise Invalid(f"`pieces` has {len(values)} counts, but the message has {count} values that may come in pieces.")
    coming = iter(values)

    def filled(value: Value) -> Value:
        if not (pieces := next(coming)):
            return value
        whole = b"".join(pieces)
        return text_blocks.decode(whole) if isinstance(value, str) else Raw(whole) if isinstance(value, Raw) else whole

    try:
        whole: T = _changed(message, filled)
    except UnicodeDecodeError as error:
        raise Invalid(f"The pieces of a text are not UTF-8: {error.reason}. Convert it first.") from error
    return whole


def too_much() -> TooLarge:
    return TooLarge(
        f"One call may carry {MAX_CALL_BYTES // 2**20} MiB, in {_MAX_PIECES} pieces at most. Send less at a time."
    )


class Arrivals:
    """The binary frames since the last text frame."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._bytes = self._count = 0

    def add(self, piece: bytes) -> None:
        self._bytes, self._count = self._bytes + len(piece), self._count + 1
        if self._is_over():
            self._pieces.clear()
        else:
            self._pieces.append(piece)

    def take(self, counts: Sequence[int]) -> Values:
        """Pieces before these are dropped: they belong to a message whose sender was interrupted."""
        if not counts and not self._count:
            return ()
        pieces, was_over = self._pieces, self._is_over()
        self._pieces, self._bytes, self._count = [], 0, 0
        if counts and was_over:
            raise too_much()
        if (start := len(pieces) - sum(counts)) < 0:
            raise Invalid(f"`pieces` counts {sum(counts)} binary frames, but {len(pieces)} came before this frame.")
        return [pieces[start : (start := start + count)] for count in counts]

    def _is_over(self) -> bool:
        return self._bytes > MAX_CALL_BYTES or self._count > _MAX_PIECES
