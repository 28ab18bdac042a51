"""Writes raised digits as characters of their own, so that 10³ does not come as 103."""

import re
from xml.etree.ElementTree import fromstring

_RAISED = str.maketrans("0123456789-+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺")
_WORD_RUN = re.compile(rb'(<w:vertAlign w:val="superscript"/>(?:<[^<>]*/>)*</w:rPr><w:t(?: [^<>]*)?>)([-+\d, ]+)(?=<)')
_RTF_SAME_RUN = rb"[\r\n]|\\(?!(?:nosupersub|plain|sub|par|cell|super)(?![a-z]))[a-z]+(?:-?\d+)? ?"
_RTF_RUN = re.compile(rb"((?<!\\)(?:\\\\)*\\super(?![a-z\d]) ?+(?:%b)*+)([-+\d, ]+)" % _RTF_SAME_RUN)
_ABOVE_THE_LINE = re.compile(r"super|0*[1-9]")


def in_docx(part: bytes) -> bytes:
    return _WORD_RUN.sub(_raised, part) if b"superscript" in part else part


def in_open_document(part: bytes, styles: bytes) -> bytes:
    """A part's own styles come before the shared ones of the same name."""
    if b"text-position" not in part + styles:
        return part
    is_raised = _raised_styles(styles) | _raised_styles(part)
    names = b"|".join(re.escape(name.encode()) for name in is_raised if is_raised[name])
    return re.sub(rb'(<\w+:span \w+:style-name="(?:%b)">)([-+\d, ]+)(?=<)' % names, _raised, part)


def in_rtf(data: bytes) -> bytes:
    def escaped(run: re.Match[bytes]) -> bytes:
        return run[1] + rb"{\uc1%b}" % b"".join(rb"\u%d?" % ord(it) for it in run[2].decode().translate(_RAISED))

    return _RTF_RUN.sub(escaped, data)


def _raised(run: re.Match[bytes]) -> bytes:
    return run[1] + run[2].decode().translate(_RAISED).encode()


def _raised_styles(part: bytes) -> dict[str, bool]:
    found = {}
    for style in fromstring(part or b"<none/>").iterfind(".//{*}style"):
        values = {key.rpartition("}")[2]: value for each in style.iter() for key, value in each.items()}
        found[values.get("name", "")] = bool(_ABOVE_THE_LINE.match(values.get("text-position", "")))
    return found
