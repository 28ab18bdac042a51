"""The static files, compressed once, with the style sheets of every page joined into one request."""

import gzip
import mimetypes
import zlib
from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).with_name("static")
_COMMON_SHEETS = ("tokens", "frame", "controls", "content", "chat")
_TYPES = mimetypes.MimeTypes()  # the standard table, not the machine's


class Asset:
    def __init__(self, name: str, body: bytes) -> None:
        self._body, self._compressed = body, gzip.compress(body)
        self._type, self._tag = _TYPES.guess_type(name)[0], f'W/"{zlib.crc32(body):x}"'

    def response(self, request: web.Request) -> web.Response:
        headers = {"Cache-Control": "no-cache", "ETag": self._tag, "Vary": "Accept-Encoding"}
        if request.headers.get("If-None-Match") == self._tag:
            return web.Response(status=304, headers=headers)
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            return web.Response(body=self._body, content_type=self._type, headers=headers)
        headers["Content-Encoding"] = "gzip"
        return web.Response(body=self._compressed, content_type=self._type, headers=headers)


def by_path() -> dict[str, Asset]:
    files = {file.name: file.read_bytes() for file in _FOLDER.iterdir()}
    files["console.css"] = b"".join(files.pop(f"{name}.css") for name in _COMMON_SHEETS)
    return {f"/static/{name}": Asset(name, body) for name, body in files.items()}
