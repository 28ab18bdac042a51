"""Makes a response readable: HTML, documents and feeds as Markdown, and other text as it is."""

import asyncio
import re
from urllib.parse import urlsplit

from gsv.base.documents import converter
from gsv.base.documents.kinds import Kind, kind_of
from gsv.base.documents.outcome import SCAN_NOTE
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.offload import offload
from gsv.kernel.store import lanes
from gsv.protocol.errors import Invalid
from gsv.protocol.net import Response
from gsv.services.net import feeds
from gsv.services.net.deadline import within
from gsv.services.net.readable import media_type, to_markdown

_CONVERSION_MS = 60_000
_AT_ONCE = 8
_SAVE_IT = "Save it with `curl -o FILE`."
_SCRIPT = re.compile(rb"<script\b", re.IGNORECASE)
_LITTLE_CHARS = 200


def is_page(response: Response) -> bool:
    kind, _ = media_type(response.header("content-type"))
    start = response.body.removeprefix(b"\xef\xbb\xbf").lstrip()[:1]
    return kind in ("text/html", "application/xhtml+xml") and start == b"<"


def needs_scripts(response: Response, markdown: str) -> bool:
    """A page that its scripts build comes with no more than a title and a plea to turn them on."""
    return len(markdown) < _LITTLE_CHARS and is_page(response) and bool(_SCRIPT.search(response.body))


class Pages:
    def __init__(self) -> None:
        self._converting = FairQueue(_AT_ONCE)

    async def text_of(self, response: Response) -> str:
        declared = response.header("content-type")
        kind, charset = media_type(declared)
        name = "page.eml" if kind == "message/rfc822" else urlsplit(response.url).path
        if response.status < 300 and not is_page(response) and (document := kind_of(name, response.body)):
            return await self._document(response, document)
        is_html = kind in ("text/html", "application/xhtml+xml") if declared else response.body.lstrip()[:1] == b"<"
        claims_text = bool(declared) and (kind.startswith("text/") or kind.endswith(("/xml", "+xml")))
        if kind == "application/pdf" or not (response.text is not None or is_html or charset or claims_text):
            raise Invalid(f"That is {kind if declared else 'binary data'}, not a page of text. {_SAVE_IT}")
        text = await asyncio.to_thread(_decoded, response)
        is_feed = feeds.is_feed(text)
        if not (is_html or is_feed):
            return text
        async with self._converting.taken(lanes.current()), within(_CONVERSION_MS, "Converting the page", _SAVE_IT):
            return await offload(feeds.to_markdown if is_feed else to_markdown, text, response.url)

    async def _document(self, response: Response, kind: Kind) -> str:
        async with self._converting.taken(lanes.current()):
            markdown = await asyncio.to_thread(converter.markdown, "The document", response.body, kind)
        return SCAN_NOTE.sub(r"[Page \1 is a scan. Save the file with `curl -o FILE`, and Read it.]", markdown.decode())


def _decoded(response: Response) -> str:
    """Decodes by mark, header or declaration, as a browser would. Valid UTF-8 is no accident, so that wins."""
    from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding, read_bom

    if response.text is not None and not response.text.isascii():
        return response.text.removeprefix("\ufeff")
    body = response.body
    marked, mark = read_bom(body)
    named = marked or http_content_type_encoding(response.header("content-type")) or html_body_declared_encoding(body)
    try:
        return body.removeprefix(mark or b"").decode(named or "cp1252", "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):  # Python also has codecs that are not for text
        raise Invalid(f"The page's encoding, {named}, is unknown. {_SAVE_IT}") from None
