"""A long note is indexed and quoted a part at a time, since one call on all of it would stop every thread."""

import re
from typing import NamedTuple

from gsv.base.tools import text
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs import blobs

PART_BYTES = 2**17
_OVERLAP_BYTES = 2**13  # so that a word or a phrase at a cut is whole in one part
_CUT_WORD = re.compile(r"\S{0,200}")


class Part(NamedTuple):
    text: str
    line_ends: int  # up to the start of the next part


def count(size: int) -> int:
    return max(1, -(-size // PART_BYTES))


def read(tx: Tx, ref: str, size: int, number: int) -> Part:
    data = blobs.read_range(tx, ref, number * PART_BYTES, PART_BYTES + _OVERLAP_BYTES)
    return _part(data, blobs.read_range(tx, ref, 0, _OVERLAP_BYTES) if number else data, size, number)


def cut(content: bytes, number: int) -> Part:
    data = content[number * PART_BYTES : (number + 1) * PART_BYTES + _OVERLAP_BYTES]
    return _part(data, content[:_OVERLAP_BYTES], len(content), number)


def _part(data: bytes, head: bytes, size: int, number: int) -> Part:
    if text.is_binary(head):
        return Part("", 0)
    mark = head[:2] if number and text.is_utf16(head) else b""
    content = text.readable(mark + data).replace("\0", " ")
    if number:
        content = _without_first_word(content)
    if (number + 1) * PART_BYTES + _OVERLAP_BYTES < size:
        content = _without_first_word(content[::-1])[::-1]
    return Part(content, text.readable(mark + data[:PART_BYTES]).count("\n") if size > PART_BYTES else 0)


def _without_first_word(content: str) -> str:
    return _CUT_WORD.sub("…", content, count=1)
