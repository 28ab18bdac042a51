"""tr, on bytes as GNU's is. bashkit's own takes some bytes for characters."""

import getopt
import re
import string

from bashkit import CommandContext

from gsv.runtime.shell.interpreter.allowed import unknown_option
from gsv.runtime.shell.interpreter.refusals import Refused

_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, [*range(32), 127])),
    "digit": string.digits,
    "lower": string.ascii_lowercase,
    "print": "".join(map(chr, range(32, 127))),
    "punct": string.punctuation,
    "space": string.whitespace,
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_BYTE = rb"\\[0-3]?[0-7]{1,2}|\\?."
_PART = re.compile(rb"\[:(\w+):\]|(%b)(?:-(%b))?" % (_BYTE, _BYTE), re.DOTALL)


async def tr(context: CommandContext) -> int:
    try:
        found, operands = getopt.getopt(context.argv, "cdst")
    except getopt.GetoptError as error:
        raise unknown_option("tr", error, "cdst") from error
    options, sets = {option[1] for option, _ in found}, [_members(operand) for operand in operands]
    counts = (1 + ("s" in options),) if "d" in options else (1, 2) if "s" in options else (2,)
    if len(sets) not in counts or (len(sets) == 2 and not sets[1]):
        raise Refused(f"`tr` with the sets {operands}", "`tr FROM TO`, `tr -d SET` or `tr -s SET`")
    if "c" in options:
        sets[0] = bytes(byte for byte in range(256) if byte not in sets[0])
    table = None
    if len(sets) == 2 and "d" not in options:
        old = sets[0][: len(sets[1])] if "t" in options else sets[0]
        table = bytes.maketrans(old, sets[1].ljust(len(old), sets[1][-1:])[: len(old)])
    runs = re.compile(rb"([%b])\1+" % re.escape(sets[-1])) if "s" in options and sets[-1] else None
    last = b""  # a run may go on in the next chunk
    async for chunk in context.stdin:
        data = chunk.translate(table, sets[0] if "d" in options else b"")
        if runs:
            data = runs.sub(rb"\1", last + data)[len(last) :]
            last = data[-1:] or last
        await context.stdout.write(data)
    return 0


def _members(operand: str) -> bytes:
    if re.search(r"\[.+\*\d*\]|\[=.=\]", operand):
        raise Refused(f"the set {operand} in `tr`", "its characters one by one")
    members = bytearray()
    for name, first, last in _PART.findall(operand.encode()):
        if name.decode() in _CLASSES:
            members.extend(sorted(_CLASSES[name.decode()].encode()))
        elif name or _byte(last or first) < _byte(first):
            raise Refused(f"the set {operand} in `tr`", "its characters one by one")
        else:
            members.extend(range(_byte(first), _byte(last or first) + 1))
    return bytes(members)


def _byte(written: bytes) -> int:
    if len(written) == 1:
        return written[0]
    return int(written[1:], 8) if written[1] in b"01234567" else _ESCAPES.get(written[1], written[1])
