"""A long note is indexed and read a part at a time, since one call on all of it would stop every thread."""

from typing import NamedTuple

from gsv.base.tools import text
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs import blobs

PART_BYTES = 2**14
_SLACK_BYTES = 2**12  # a part ends at the best break within this much of its nominal end
_BREAKS = ("\n\n", "\n\r\n", "\n", ". ", "。", " ")


class Part(NamedTuple):
    text: str

    @property
    def line_ends(self) -> int:
        return self.text.count("\n")


def count(size: int) -> int:
    return max(1, -(-(size - _SLACK_BYTES) // PART_BYTES))


def read(tx: Tx, ref: str, size: int, number: int) -> Part:
    data = blobs.read_range(tx, ref, number * PART_BYTES, PART_BYTES + _SLACK_BYTES)
    return _part(data, blobs.read_range(tx, ref, 0, _SLACK_BYTES) if number else data, size, number)


def cut(content: bytes, number: int) -> Part:
    data = content[number * PART_BYTES : (number + 1) * PART_BYTES + _SLACK_BYTES]
    return _part(data, content[:_SLACK_BYTES], len(content), number)


def _part(data: bytes, head: bytes, size: int, number: int) -> Part:
    if text.is_binary(head):
        return Part("")
    mark = head[:2] if text.is_utf16(head) else b""
    start = _break_in(data[:_SLACK_BYTES], mark) if number else len(mark)
    end = PART_BYTES + _break_in(data[PART_BYTES:], mark) if number + 1 < count(size) else len(data)
    return Part(text.readable(mark + data[start:end]).replace("\0", " "))


def _break_in(slack: bytes, mark: bytes) -> int:
    """Both of the parts that meet here find the same break."""
    codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(mark, "utf-8")
    for each in _BREAKS:
        at = slack.find(encoded := each.encode(codec))
        if at >= 0 and not (mark and at % 2):
            return at + len(encoded)
    return 0 if mark else next((at for at, byte in enumerate(slack) if byte & 0xC0 != 0x80), 0)
