"""How an entry looks. Only its first line starts at the margin, so no text inside it can pose as another entry."""

import logging
import re

from gsv.base.logs.redaction import redacted

_LONGEST_CHARS = 16_000
_CONTINUED = "\n    | "


class EntryFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return _CONTINUED.join(map(_printable, redacted(_shortened(super().format(record))).split("\n")))


def _shortened(text: str) -> str:
    """A word that a cut goes through is dropped whole, since half a secret would not be recognised."""
    if len(text) <= _LONGEST_CHARS:
        return text
    half = _LONGEST_CHARS // 2
    head, tail = text[:half].rsplit(maxsplit=1)[0], re.sub(r"^\S*", "", text[-half:])
    return f"{head} [{len(text) - len(head) - len(tail)} characters left out] {tail}"


def _printable(line: str) -> str:
    return line if line.isprintable() else "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
