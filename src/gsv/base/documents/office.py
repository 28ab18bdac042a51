"""Word, Excel, PowerPoint, OpenDocument, EPUB and RTF files, through anydoc.

It drops hidden cells, formulas that were never calculated, a sign that only a colour shows, and the breaks between
slides, so it is given a copy in which these show. It also drops a page's header and footer, which are read apart.
It runs raised digits, and in DOC and RTF a tracked deletion, into the text beside them, so the copy marks these too.
What still cannot be shown is named in a note at the top.
"""

import html
import io
import re
import zipfile
from collections.abc import Iterable
from itertools import count
from xml.etree.ElementTree import Element, fromstring

import anydoc

from gsv.base.documents import epub, raised, sheets, signs
from gsv.base.documents.outcome import DAMAGED, ENCRYPTED, OVERSIZED, Unreadable

_MAX_UNPACKED_BYTES = 2**29
_MENDED_IN_XLSX = re.compile(r"xl/(workbook|styles|sharedStrings|worksheets/[^/]+)\.xml")
_HIDDEN = re.compile(rb'(<(?:row|col|sheet) [^<>]*?)(?:hidden="(?:1|true)"|state="(?:hidden|veryHidden)")')
_UNCALCULATED = re.compile(rb'<c ([^<>]*?)(?: t="\w+")?><f\b[^<>/]*>([^<]+)</f>(?:<v ?/>|<v></v>)?</c>')
_SHEET_NAME = re.compile(rb'<sheet [^<>]*?\bname="([^"]*)"')
_SHOWN_DATE = re.compile(rb'(:date-value="([^"]+)"%b)[^<]*' % signs.UP_TO_ODS_TEXT, re.DOTALL)
_RTF_MARGIN = re.compile(rb"\{\s*\\(?:header|footer)[lrf]?(?![a-z])")
_RTF_DELETED = re.compile(rb"(?<!\\)((?:\\\\)*)\\deleted(?![a-z])")
# The property "deleted" is known by those that follow it: who deleted the text, and when.
_DOC_DELETED = re.compile(rb"\x00\x08(?=[\x01\x81].{0,60}?\x63\x48..\x64\x68)", re.DOTALL)
_DOC_STRUCK = b"\x37\x08"
_FIRST_SHAPE = re.compile(rb"</p:grpSpPr>|<p:grpSpPr ?/>")
_WORD_TEXT = ("}t", "}tab", "}br")
_OPEN_MARGINS = ("header", "footer")
_OPEN_SPACES = ("}s", "}tab", "}line-break")
_LEFT_OUT = {
    "doc": "[Reading a DOC file leaves out headers and footers, and shows raised digits as plain ones: 10³ as 103.]",
    "ppt": "[Reading a PPT file leaves out charts, and shows tables as lines and raised digits as plain ones.]",
    "xlsx": "[Reading an XLS file leaves out hidden rows, columns and sheets, comments, charts, "
    "and the empty rows and columns before the data.]",
}
_BREAK = "GSVSLIDEBREAK"
_BREAK_SHAPE = (
    '<p:sp><p:nvSpPr><p:cNvPr id="0" name=""/><p:cNvSpPr/><p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr><p:spPr/>'
    f"<p:txBody><a:bodyPr/><a:p><a:r><a:t>{_BREAK}</a:t></a:r></a:p></p:txBody></p:sp>"
).encode()


def markdown(data: bytes) -> str:
    try:
        kind = anydoc.format_from_bytes(data)
        if not data.startswith(b"PK"):
            return _noted(_older_notes(kind, data), _converted(_mended_older(kind, data)))
        mended = {"xlsx": _workbook, "ods": _open_workbook, "pptx": _slides, "docx": _word}
        mended |= {"odt": _open_text, "odp": _open_text, "epub": _book}
        return mended.get(kind or "", _converted)(data)
    except anydoc.EncryptedError as error:
        raise Unreadable(ENCRYPTED) from error
    except anydoc.ResourceLimitError as error:
        raise Unreadable(OVERSIZED) from error
    except (anydoc.ConvertError, zipfile.BadZipFile) as error:
        raise Unreadable(ENCRYPTED if "EncryptedPackage".encode("utf-16-le") in data else DAMAGED) from error


def _converted(data: bytes) -> str:
    return anydoc.to_markdown_bytes(data, ocr="reject")


def _noted(notes: Iterable[str], content: str) -> str:
    return "\n\n".join([*notes, content])


def _appendix(title: str, lines: Iterable[str]) -> str:
    text = "\n".join(dict.fromkeys(filter(None, lines)))
    return f"\n[{title}:]\n{text}" if text else ""


def _older_notes(kind: str | None, data: bytes) -> list[str]:
    if kind == "rtf" and _RTF_MARGIN.search(data):
        return ["[The headers and footers of this RTF file are left out.]"]
    return [_LEFT_OUT[kind]] if kind in _LEFT_OUT else []


def _mended_older(kind: str | None, data: bytes) -> bytes:
    match kind:
        case "xlsx":  # anydoc's name for XLS too
            return signs.in_xls(data)
        case "doc":
            return _DOC_DELETED.sub(_DOC_STRUCK, data)
        case "rtf":
            if _is_cut_short(data):
                raise Unreadable(DAMAGED)
            return _RTF_DELETED.sub(rb"\1\\strike", raised.in_rtf(data))
    return data


def _is_cut_short(rich_text: bytes) -> bool:
    """anydoc would give the first part as if it were the whole."""
    if rb"\bin" in rich_text:  # its raw bytes may hold braces, so only the end tells
        return not rich_text.rstrip(b"\0\r\n ").endswith(b"}")
    unescaped = re.sub(rb"\\[\\{}]", b"", rich_text)
    return unescaped.count(b"{") > unescaped.count(b"}")


def _workbook(data: bytes) -> str:
    parts = _parts(data, r"xl/.+\.(xml|rels)")
    changed, notes = {}, set()
    for name, part in parts.items():
        if not _MENDED_IN_XLSX.fullmatch(name):
            continue
        hidden = uncalculated = 0
        if name == "xl/styles.xml":
            part = signs.in_xlsx_styles(part)
        part = raised.in_xlsx(part)
        if b"idden" in part:
            part, hidden = _HIDDEN.subn(rb"\1", part)
        if b"</f>" in part:
            part, uncalculated = _UNCALCULATED.subn(_formula_as_text, part)
        if hidden:
            notes.add("[Some of these rows, columns or sheets are hidden in the workbook.]")
        if uncalculated:
            notes.add("[Formulas that have no saved result are shown as written.]")
        if part != parts[name]:
            changed[name] = part
    content = _converted(_with_parts(data, changed))
    if len(names := _SHEET_NAME.findall(parts.get("xl/workbook.xml", b""))) == 1:
        content = f"## {html.unescape(names[0].decode())}\n\n{content}"
    content += _appendix("Comments on cells", sheets.comments(parts))
    return _noted([*sorted(notes), *sheets.notes(parts | changed)], content)


def _formula_as_text(cell: re.Match[bytes]) -> bytes:
    if b't="str"' in cell[0]:  # its result is the empty text
        return cell[0]
    return b'<c %b t="inlineStr"><is><t>=%b</t></is></c>' % (re.sub(rb' t="\w+"', b"", cell[1]), cell[2])


def _open_workbook(data: bytes) -> str:
    """A date as it is shown, such as 02/01/26, is ambiguous."""
    parts = _parts(data, r"content\.xml")
    mended = {name: signs.in_ods_content(_SHOWN_DATE.sub(rb"\1\2", part)) for name, part in parts.items()}
    has_comments = b"<office:annotation" in parts.get("content.xml", b"")
    return _noted(["[Comments on cells are left out.]"] if has_comments else [], _converted(_with_parts(data, mended)))


def _open_text(data: bytes) -> str:
    parts = _parts(data, r"(content|styles)\.xml")
    mended = {name: raised.in_open_document(part, parts.get("styles.xml", b"")) for name, part in parts.items()}
    areas = fromstring(mended.get("styles.xml", b"<none/>")).iterfind(".//{*}master-page/*")
    margins = (area for area in areas if area.tag.rpartition("}")[2].startswith(_OPEN_MARGINS))
    lines = (_open_line(it).strip() for area in margins for it in area.iter() if it.tag.endswith(("}p", "}h")))
    has_objects = re.search(rb"<draw:object\b", parts.get("content.xml", b""))
    notes = ["[Charts and other embedded objects are left out.]"] if has_objects else []
    return _noted(notes, _converted(_with_parts(data, mended)) + _appendix("In headers and footers", lines))


def _open_line(element: Element) -> str:
    if element.tag.endswith(_OPEN_SPACES):
        return " "
    return (element.text or "") + "".join(_open_line(child) + (child.tail or "") for child in element)


def _word(data: bytes) -> str:
    margins = _parts(data, r"word/(header|footer)\d*\.xml").values()
    paragraphs = (each for part in margins for each in fromstring(part).iterfind(".//{*}p"))
    pieces = ([it for it in each.iterfind(".//{*}r/*") if it.tag.endswith(_WORD_TEXT)] for each in paragraphs)
    lines = ("".join(piece.text or " " for piece in line).strip() for line in pieces)
    bodies = _parts(data, r"word/(document|footnotes|endnotes)\.xml")
    mended = {name: raised.in_docx(part) for name, part in bodies.items()}
    return _converted(_with_parts(data, mended)) + _appendix("In headers and footers", lines)


def _slides(data: bytes) -> str:
    slides, numbers = _parts(data, r"ppt/slides/[^/]+\.xml"), count(1)
    marked = {name: _FIRST_SHAPE.sub(rb"\g<0>" + _BREAK_SHAPE, part, count=1) for name, part in slides.items()}
    marked = {name: raised.in_pptx(part) for name, part in marked.items()}
    content = _converted(_with_parts(data, marked))
    return re.sub(rf"(?m)^.*{_BREAK}.*$", lambda _: f"# Slide {next(numbers)}", content)


def _book(data: bytes) -> str:
    with _opened(data) as book:
        members, notes = epub.mended(book)
    return _noted(notes, _converted(_zipped(members.items())))


def _opened(data: bytes) -> zipfile.ZipFile:
    package = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in package.infolist()) > _MAX_UNPACKED_BYTES:
        raise Unreadable(OVERSIZED)
    return package


def _parts(data: bytes, pattern: str) -> dict[str, bytes]:
    with _opened(data) as package:
        return {name: package.read(name) for name in package.namelist() if re.fullmatch(pattern, name)}


def _with_parts(data: bytes, changed: dict[str, bytes]) -> bytes:
    if not changed:
        return data
    with _opened(data) as package:
        return _zipped((name, changed.get(name) or package.read(name)) for name in package.namelist())


def _zipped(members: Iterable[tuple[str, bytes]]) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as package:
        for name, data in members:
            package.writestr(name, data)
    return saved.getvalue()
