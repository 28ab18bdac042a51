"""Limits on the shape of JSON, checked before it is parsed: `[],` takes three bytes as text and sixty as a value."""

from itertools import accumulate

from gsv.protocol.errors import Invalid, TooLarge

MAX_DEPTH = 100
MAX_VALUES = 200_000

_NOT_MARKS = bytes(set(range(256)) - set(b"[{,"))
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEP = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)


def require_modest(text: bytes) -> None:
    """Each step is one pass in C. Text that is not JSON may pass, and is the parser's to refuse."""
    openings = text.count(b"[") + text.count(b"{")
    if openings <= MAX_DEPTH and (len(text) < MAX_VALUES or text.count(b",") < MAX_VALUES - MAX_DEPTH):
        return
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in text else text
    if unescaped.count(b'"') > 4 * MAX_VALUES:  # a value has two at most, and so has its name
        raise _too_many()
    skeleton = b"".join(unescaped.split(b'"')[::2])
    brackets = skeleton.translate(None, _NOT_BRACKETS)
    if max(accumulate(map(_STEP.__getitem__, brackets[: 2 * MAX_VALUES])), default=0) > MAX_DEPTH:
        raise too_deep()
    if len(brackets) // 2 + skeleton.count(b",") > MAX_VALUES:
        raise _too_many()


def marks_in(text: bytes) -> int:
    """Overestimates how many values the JSON holds, since it also counts commas and brackets in strings."""
    return min(len(text.translate(None, _NOT_MARKS)), 2 * MAX_VALUES)


def too_deep() -> Invalid:
    return Invalid(f"JSON may be nested {MAX_DEPTH} levels deep. Flatten it, or send it as text or in a file.")


def _too_many() -> TooLarge:
    return TooLarge(f"One request may hold {MAX_VALUES} JSON values. Send it in parts, or as text or in a file.")
