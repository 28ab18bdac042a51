"""What the tables of an XLSX file do not tell: which sheets are damaged, where each begins, and its comments."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree.ElementTree import fromstring
from xml.parsers import expat

_BOOK = "xl/workbook.xml"
_CELL = re.compile(rb'<c (?=[^<>]*?\br="([A-Z]+\d+)")([^<>]*)(?<!/)>(.*?)</c>', re.DOTALL)
_VALUE = re.compile(rb"<[vt](?: [^<>]*)?(?<!/)>([^<]+)<")
_SHARED = re.compile(rb"<si ?/>|<si>.*?</si>", re.DOTALL)


def notes(parts: dict[str, bytes]) -> Iterator[str]:
    shared = _SHARED.findall(parts.get("xl/sharedStrings.xml", b""))
    for name, path in _sheets(parts):
        if not _is_well_formed(parts.get(path, b"")):
            yield f"[The sheet {name} is damaged, so some or all of it is left out.]"
        elif (cell := _first_value(parts[path], shared)) != "A1":
            yield f"[The first value of the sheet {name} is in {cell}.]"


def comments(parts: dict[str, bytes]) -> Iterator[str]:
    for name, path in _sheets(parts):
        for kind, target in _links(parts, path).values():
            if kind != "comments":
                continue
            if not _is_well_formed(parts.get(target, b"")):
                yield f"[Those of the sheet {name} are damaged, and are left out.]"
                continue
            for comment in fromstring(parts[target]).iterfind(".//{*}comment"):
                text = "".join(piece.text or "" for piece in comment.iterfind(".//{*}t"))
                yield f"{name}!{comment.get('ref')}: {' '.join(text.split())}"


def _sheets(parts: dict[str, bytes]) -> Iterator[tuple[str, str]]:
    """The name and the path of each sheet."""
    if _BOOK not in parts:
        return
    paths = {key: path for key, (_, path) in _links(parts, _BOOK).items()}
    for sheet in fromstring(parts[_BOOK]).iterfind("{*}sheets/{*}sheet"):
        key = next((value for attribute, value in sheet.items() if attribute.endswith("}id")), "")
        if key:  # a module of macros is listed as a sheet, with no part
            yield sheet.get("name", ""), paths.get(key, "")


def _links(parts: dict[str, bytes], path: str) -> dict[str, tuple[str, str]]:
    """The kind and the path of each part that this one refers to, by its id."""
    folder, name = posixpath.split(path)
    links = {}
    for link in fromstring(parts.get(f"{folder}/_rels/{name}.rels", b"<none/>")):
        target = posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/")
        links[link.get("Id", "")] = posixpath.basename(link.get("Type", "")), target
    return links


def _is_well_formed(part: bytes) -> bool:
    try:
        expat.ParserCreate().Parse(part, True)
    except expat.ExpatError:
        return False
    return True


def _first_value(sheet: bytes, shared: list[bytes]) -> str:
    """The address from which a reader can count to every other cell."""
    for cell in _CELL.finditer(sheet):
        value = _VALUE.search(cell[3])
        if value and b't="s"' in cell[2] and int(value[1]) < len(shared):
            value = _VALUE.search(shared[int(value[1])])
        if value and value[1].strip():
            return cell[1].decode()
    return "A1"
