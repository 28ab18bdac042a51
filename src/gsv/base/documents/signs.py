"""Puts a minus into a workbook where only a colour shows that a number is negative."""

import re
import struct

_COLOURED_NEGATIVE = re.compile(rb'(formatCode="(?:&quot;|[^";])*;\[[A-Za-z]+\d*\])((?:&quot;|[^";])*)')
_NOT_SHOWN = re.compile(r"\[[^\]]*\]|_\\?.")  # a locale, or a space as wide as some character
_SIGN = re.compile("[-(\N{MINUS SIGN}]")
_TAG = re.compile(r"<[^<>]*>")
# From inside a cell's tag, past its comment, to its text.
UP_TO_ODS_TEXT = rb"[^<>]*(?<!/)>\s*(?:(?><office:annotation\b.*?</office:annotation>)\s*)?<\w+:p>"
_NEGATIVE_CELL = re.compile(rb'(:value="-%b)(.*?</\w+:p>)' % UP_TO_ODS_TEXT, re.DOTALL)
_FORMAT_RECORD = re.compile(rb"\x1e\x04(?=(.{6}[\0\1]))", re.DOTALL)
_FORMAT_HEAD = struct.Struct("<H2xH?")  # the record's size, the code's length, and whether the code is UTF-16
_COLOURED_CODE = re.compile(r"([^;]*;)(\[[A-Za-z]+\d*\])([^;]*)(.*)", re.DOTALL)


def in_xlsx_styles(part: bytes) -> bytes:
    def signed(style: re.Match[bytes]) -> bytes:
        return style[0] if _has_sign(style[2].decode()) else style[1] + b"-" + style[2]

    return _COLOURED_NEGATIVE.sub(signed, part)


def in_ods_content(part: bytes) -> bytes:
    def signed(cell: re.Match[bytes]) -> bytes:
        shown = _TAG.sub("", cell[2].decode())
        return cell[1] + b"-" + cell[2] if re.search("[1-9]", shown) and not _SIGN.search(shown) else cell[0]

    return _NEGATIVE_CELL.sub(signed, part)


def in_xls(data: bytes) -> bytes:
    """The file holds offsets, so a minus and empty quotations take exactly the place of the colour's name."""
    mended = bytearray(data)
    for record in _FORMAT_RECORD.finditer(data):
        size, length, is_wide = _FORMAT_HEAD.unpack(record[1])
        encoding, length = ("utf-16-le", length * 2) if is_wide else ("latin-1", length)
        if size != length + 5:  # other data that begins like such a record
            continue
        place = slice(record.end(1), record.end(1) + length)
        code = _COLOURED_CODE.fullmatch(data[place].decode(encoding, errors="replace"))
        if code and not _has_sign(code[3]):
            minus = ("-" if len(code[2]) % 2 else "\\-").ljust(len(code[2]), '"')
            mended[place] = (code[1] + minus + code[3] + code[4]).encode(encoding)
    return bytes(mended)


def _has_sign(code: str) -> bool:
    return bool(_SIGN.search(_NOT_SHOWN.sub("", code)))
