"""Which files are documents."""

from typing import Literal

Kind = Literal["pdf", "office", "mail", "notebook"]

HEAD_BYTES = 1024
_OFFICE = (
    *(".docx", ".docm", ".doc", ".xlsx", ".xlsm", ".xlsb", ".xls", ".pptx", ".pptm", ".ppsx", ".ppt"),
    *(".odt", ".ods", ".odp", ".epub", ".rtf"),
)
KNOWN_BY_NAME = (".pdf", ".eml", ".ipynb")
SUFFIXES = (*KNOWN_BY_NAME, *_OFFICE)
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FIRST_MEMBERS = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"word/", b"xl/", b"ppt/", b"mimetype")
_FIRST_NAME_AT = 30
FIRST_TWO_BYTES = (b"%P", b"{\\", _ZIP[:2], _OLE[:2])


def has_document_name(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def kind_of(path: str, data: bytes) -> Kind | None:
    """Goes by the first bytes where they tell, since downloads are often misnamed."""
    name, head = path.lower(), data[:HEAD_BYTES]
    if head.startswith(b"%PDF-") or (name.endswith(".pdf") and b"%PDF-" in head):
        return "pdf"
    if head.startswith(b"{\\rtf") or (head.startswith((_ZIP, _OLE)) and has_document_name(name)):
        return "office"
    if head.startswith(_ZIP) and head.startswith(_FIRST_MEMBERS, _FIRST_NAME_AT):
        return "office"
    if head and name.endswith(".eml"):
        return "mail"
    return "notebook" if head and name.endswith(".ipynb") else None
