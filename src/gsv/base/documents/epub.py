"""Mends an EPUB's chapters for anydoc, which passes over a bad one, or the rest of it, in silence."""

import html
import posixpath
import re
import zipfile
import zlib
from urllib.parse import unquote
from xml.etree.ElementTree import fromstring

from gsv.base.documents import raised
from gsv.base.tools import text

_PAGE = '<html xmlns="http://www.w3.org/1999/xhtml"><body><p>{}</p></body></html>'
_DECLARATIONS = re.compile(r"<\?xml[^<>]*>|<!DOCTYPE[^<>\[]*(?:\[[^\]]*\]\s*)?>", re.IGNORECASE)
_END = re.compile(r"</(?:\w+:)?(?:body|html|svg)\s*>", re.IGNORECASE)


def mended(book: zipfile.ZipFile) -> tuple[dict[str, bytes], list[str]]:
    """Returns the members that can be read, with each chapter as sound XML or a note, and notes for the top."""
    members = {name: data for name in book.namelist() if (data := _member(book, name)) is not None}
    root = next(fromstring(members["META-INF/container.xml"]).iterfind(".//{*}rootfile")).attrib["full-path"]
    contents = fromstring(members[root].strip())
    places = {item.get("id"): item.get("href", "") for item in contents.iterfind(".//{*}item")}
    styles = "\n".join(text.readable(data) for name, data in members.items() if name.lower().endswith(".css"))
    classes, notes = raised.classes_in(styles), []
    for number, reference in enumerate(contents.iterfind(".//{*}itemref"), 1):
        if not (place := places.get(reference.get("idref"))):
            notes.append(f"[Part {number} of the book is missing.]")
            continue
        name = posixpath.normpath(posixpath.join(posixpath.dirname(root), unquote(place.partition("#")[0]))).lstrip("/")
        label = f"Part {number} of the book, {place},"
        if name not in book.NameToInfo:
            members[name] = _note(f"{label} is missing.")
        else:
            members[name] = _chapter(members.get(name, b""), label, classes)
    return members, notes


def _member(book: zipfile.ZipFile, name: str) -> bytes | None:
    try:
        return book.read(name)
    except (zipfile.BadZipFile, zlib.error, EOFError):  # if it is a chapter, a note takes its place
        return None


def _note(sentence: str) -> bytes:
    return _PAGE.format(html.escape(f"({sentence})")).encode()


def _chapter(data: bytes, label: str, classes: set[str]) -> bytes:
    from lxml import etree

    if text.is_binary(data) or not (source := text.readable(data).strip()).startswith("<"):
        return _note(f"{label} is damaged, and left out.")
    marked = raised.in_html(_DECLARATIONS.sub("", source), classes).strip().encode()
    try:
        etree.fromstring(marked, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        page = etree.fromstring(marked + b"<p>", parser := etree.HTMLParser(encoding="utf-8", huge_tree=True))
        if not _END.search(source) or parser.error_log.filter_from_fatals():
            etree.SubElement(page[-1], "p").text = f"({label} is damaged, and its end may be missing.)"
        return etree.tostring(page, encoding="utf-8")
    return marked
