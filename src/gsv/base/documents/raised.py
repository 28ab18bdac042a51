"""Writes raised digits as characters of their own, so that 10³ does not come as 103."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import fromstring

RAISED = str.maketrans("0123456789-+\N{MINUS SIGN}", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺⁻")
_WORD_RUN = re.compile(rb'(<w:vertAlign w:val="superscript"/>(?:<[^<>]*/>)*</w:rPr><w:t(?: [^<>]*)?>)([-+\d, ]+)(?=<)')
_RTF_SAME_RUN = rb"[\r\n]|\\(?!(?:nosupersub|plain|sub|par|cell|super)(?![a-z]))[a-z]+(?:-?\d+)? ?"
_RTF_RUN = re.compile(rb"((?<!\\)(?:\\\\)*\\super(?![a-z\d]) ?+(?:%b)*+)([-+\d, ]+)" % _RTF_SAME_RUN)
_SLIDE_RUN = re.compile(
    rb'(<a:rPr [^<>]*baseline="[1-9][^<>]*(?:/>|>(?:<(?!/?a:rPr)[^<>]*>)*+</a:rPr>)<a:t>)([-+\d, ]+)(?=<)'
)
_CELL_RUN = re.compile(rb'(<vertAlign val="superscript" ?/>(?:<[^<>]*/>)*</rPr><t(?: [^<>]*)?>)([-+\d, ]+)(?=<)')
_HTML_RUN = re.compile(r"(?:<[a-zA-Z][^<>]*+>\s*+){1,4}+(?P<digits>[-+\N{MINUS SIGN}\d, ]++)(?=\s*</)")
_HTML_TAG = re.compile(r"<(\w+)([^<>]*)>")
_CLASSES = re.compile(r"""\bclass\s*=\s*(?:"([^"]*)|'([^']*)|(\S+))""", re.IGNORECASE)
_CSS_RAISED = re.compile(r"vertical-align\s*:\s*(?:super|top|text-top)", re.IGNORECASE)
_CSS_CLASS = re.compile(r"\.([\w-]+)\s*(?:,|$)")
_INLINE = ("span", "small", "font", "a", "b", "i", "em", "strong")
_ABOVE_THE_LINE = re.compile(r"super|0*[1-9]")


def in_docx(part: bytes) -> bytes:
    return _WORD_RUN.sub(_raised, part) if b"superscript" in part else part


def in_pptx(part: bytes) -> bytes:
    return _SLIDE_RUN.sub(_raised, part) if b"baseline" in part else part


def in_xlsx(part: bytes) -> bytes:
    return _CELL_RUN.sub(_raised, part) if b"superscript" in part else part


def classes_in(css: str) -> set[str]:
    """Returns the classes that raise their text. A whole page will do for `css`."""
    rules = (rule.rpartition("{") for rule in css.split("}")[:-1])
    return {name for names, _, body in rules if _CSS_RAISED.search(body) for name in _CSS_CLASS.findall(names[-500:])}


def in_html(source: str, more_classes: Iterable[str] = ()) -> str:
    classes = {*classes_in(source), *more_classes}

    def raises(name: str, attributes: str) -> bool:
        named = " ".join(map("".join, _CLASSES.findall(attributes))).split()
        return name == "sup" or (
            name in _INLINE and bool(_CSS_RAISED.search(attributes) or classes.intersection(named))
        )

    def marked(run: re.Match[str]) -> str:
        tags = run[0].removesuffix(run["digits"])
        is_raised = any(raises(name.lower(), attributes) for name, attributes in _HTML_TAG.findall(tags))
        return tags + run["digits"].translate(RAISED) if is_raised else run[0]

    return _HTML_RUN.sub(marked, source)


def in_open_document(part: bytes, styles: bytes) -> bytes:
    """A part's own styles come before the shared ones of the same name."""
    if b"text-position" not in part + styles:
        return part
    is_raised = _raised_styles(styles) | _raised_styles(part)
    names = b"|".join(re.escape(name.encode()) for name in is_raised if is_raised[name])
    return re.sub(rb'(<\w+:span \w+:style-name="(?:%b)">)([-+\d, ]+)(?=<)' % names, _raised, part)


def in_rtf(data: bytes) -> bytes:
    def escaped(run: re.Match[bytes]) -> bytes:
        return run[1] + rb"{\uc1%b}" % b"".join(rb"\u%d?" % ord(it) for it in run[2].decode().translate(RAISED))

    return _RTF_RUN.sub(escaped, data)


def _raised(run: re.Match[bytes]) -> bytes:
    return run[1] + run[2].decode().translate(RAISED).encode()


def _raised_styles(part: bytes) -> dict[str, bool]:
    found = {}
    for style in fromstring(part or b"<none/>").iterfind(".//{*}style"):
        values = {key.rpartition("}")[2]: value for each in style.iter() for key, value in each.items()}
        found[values.get("name", "")] = bool(_ABOVE_THE_LINE.match(values.get("text-position", "")))
    return found


def without_carets(markdown: str) -> str:
    """A converter puts carets around all raised text, and digits that are raised already need none."""
    return re.sub(r"\^([⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺][⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺, ]*)\^", r"\1", markdown)
