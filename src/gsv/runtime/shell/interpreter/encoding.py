"""bashkit's variables and text tools put U+FFFD in place of bytes that are not UTF-8, and say nothing."""

from gsv.runtime.shell.interpreter.refusals import Refused

MARK = "\N{REPLACEMENT CHARACTER}".encode()


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def not_utf8(where: str) -> Refused:
    return Refused(f"bytes that are not UTF-8 in {where}", "`iconv -f ENCODING -t utf-8 FILE` first")


class Damage:
    """Tells the marks that bashkit made from those that a script's input already had."""

    def __init__(self) -> None:
        self._read_other_bytes = self._read_mark = False

    def note(self, data: bytes) -> None:
        if not is_utf8(data):
            self._read_other_bytes = True
        elif MARK in data:
            self._read_mark = True

    def may_be_in(self, text: bytes) -> bool:
        return MARK in text and (self._read_other_bytes or not self._read_mark)

    def check(self, output: bytes) -> None:
        if self._read_other_bytes and not self._read_mark and MARK in output and is_utf8(output):
            raise not_utf8("a variable")
