import asyncio
import posixpath
import unicodedata
from collections.abc import AsyncIterator
from dataclasses import dataclass
from urllib.parse import quote

from aiohttp import web

from gsv.base.tools.hashing import chunks_of, hash_of
from gsv.base.tools.read import image_type
from gsv.kernel.limits.sockets import ClientSocket
from gsv.protocol import fs, knowledge
from gsv.protocol.errors import Conflict, Invalid
from gsv.protocol.proc import SHOWN_PICTURES
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(30, "files", icon="M3 6h6l2 2h10v11H3z"))

UPLOAD_BYTES = fs.MAX_FILE_BYTES + 2**20  # with room for the form around it
EDITOR_BYTES = 2**20
_PER_PAGE = 100


@dataclass
class Editable:
    path: str
    version: str
    text: str
    is_crlf: bool


def editable(file: fs.Content) -> Editable | None:
    """Returns None for a file that a text area would alter, such as a binary or one with mixed line ends."""
    try:
        stored = file.data.decode()
    except UnicodeDecodeError:
        return None
    text = stored.replace("\r\n", "\n")
    if "\0" in text or "\r" in text or stored not in (text, text.replace("\n", "\r\n")):
        return None
    return Editable(file.path, file.version, text, text != stored)


def file_name(typed: str) -> str:
    name = typed.strip()
    # Spaces of other widths count as text: macOS puts one in the name of each screenshot.
    is_text = all(each.isprintable() or unicodedata.category(each) == "Zs" for each in name)
    if name in ("", ".", "..") or "/" in name or not is_text:
        raise Invalid(f"{typed[:200]!r} cannot name a file. Use one line of text with no slash.")
    return name


async def create(request: PageRequest, uploads: list[fs.Upload]) -> None:
    try:
        await request.call(fs.Put(uploads))
    except Conflict as error:
        raise Conflict("That name is taken, so nothing was changed. Choose another, or replace the file.") from error


@pages.get("/files")
async def browse(request: PageRequest) -> web.Response:
    listing = await request.call(fs.List(request["path"] or ".", after=request["after"], limit=_PER_PAGE))
    entry = listing.entry
    parts = entry.path.strip("/").split("/")
    crumbs = [(part, "/" + "/".join(parts[: at + 1])) for at, part in enumerate(parts) if part]
    if entry.kind == "dir":
        shares, others = (await request.call(fs.Shares())).shares, await request.others()
        return await request.page("folder.html", listing=listing, crumbs=crumbs, shares=shares, others=others)
    file = editable((await request.call(fs.Get([entry.path]))).files[0]) if entry.size <= EDITOR_BYTES else None
    return await request.page("file.html", entry=entry, crumbs=crumbs, file=file)


@pages.get("/files/notes")
async def search_notes(request: PageRequest) -> web.Response:
    found = await request.call(knowledge.Search(request["q"], limit=30)) if request.trimmed("q") else None
    return await request.page("notes.html", query=request["q"], found=found)


@pages.get("/files/download")
async def download(request: PageRequest) -> web.Response:
    path, version = request["path"], request.number("version")
    [file] = (await request.call(fs.GetVersion(path, version) if version else fs.Get([path]))).files
    return _served(request, file, "attachment", "application/octet-stream")


@pages.get("/files/picture")
async def picture(request: PageRequest) -> web.Response:
    """The content decides, never the name, so that no HTML or SVG is ever shown as a page of this site."""
    [file] = (await request.call(fs.Get([request["path"]]))).files
    if (mime_type := image_type(file.data)) is None or mime_type not in SHOWN_PICTURES:
        raise Invalid("That is not a PNG, JPEG, GIF or WebP picture. Download it instead.")
    return _served(request, file, "inline", mime_type)


def _served(request: PageRequest, file: fs.Content, disposition: str, mime_type: str) -> web.Response:
    ClientSocket.of(request.http).hold_answer(len(file.data))
    headers = {
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(posixpath.basename(file.path), safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox allow-downloads",
        "Content-Length": str(len(file.data)),
    }
    return web.Response(body=_in_pieces(file.data), content_type=mime_type, headers=headers)


async def _in_pieces(data: bytes) -> AsyncIterator[memoryview]:
    for chunk in chunks_of(data):
        yield chunk
        await asyncio.sleep(0)


@pages.post("/files/save")
async def save(request: PageRequest) -> web.Response:
    data = (request["text"].replace("\n", "\r\n") if request["crlf"] else request["text"]).encode()
    try:
        await request.call(fs.Put([fs.Upload(request["path"], data=data, if_version=request["version"])]))
    except Conflict as error:
        raise Conflict(
            "The file changed since you opened it, so it was not saved. Copy your text, and reload."
        ) from error
    return done("Saved", fields={"version": hash_of(data)})


@pages.post("/files/upload", max_bytes=UPLOAD_BYTES)
async def upload(request: PageRequest) -> web.Response:
    version = None if request["replace"] else ""
    uploads = [
        fs.Upload(posixpath.join(request["folder"], file_name(name)), data=data, if_version=version)
        for name, data in await request.uploads()
    ]
    if not uploads:
        raise Invalid("Choose a file first.")
    await create(request, uploads)
    return done("Uploaded")


@pages.post("/files/new")
async def new(request: PageRequest) -> web.Response:
    path = posixpath.join(request["folder"], file_name(request["name"]))
    await create(request, [fs.Upload(path, "dir" if request["kind"] == "dir" else "file", if_version="")])
    return done(go=link("/files", path=path))


@pages.post("/files/delete")
async def delete(request: PageRequest) -> web.Response:
    deleted = await request.call(fs.Delete(request["path"]))
    return done("Deleted", go=link("/files", path=posixpath.dirname(deleted.path)) if request["leave"] else "")


@pages.post("/files/purge")
async def purge(request: PageRequest) -> web.Response:
    gone = await request.call(fs.Purge(request["path"]))
    return done("Deleted for good", go=link("/files", path=posixpath.dirname(gone.path)))


@pages.get("/files/versions")
async def old_versions(request: PageRequest) -> web.Response:
    found = await request.call(fs.Versions(request["path"] or ".", request.number("before") or None, _PER_PAGE))
    return await request.page("versions.html", found=found)


@pages.post("/files/restore")
async def restore(request: PageRequest) -> web.Response:
    await request.call(fs.Restore(request["path"], request.number("version") or None))
    return done("Restored", go=link("/files", path=request["path"]))


@pages.post("/files/erase")
async def erase(request: PageRequest) -> web.Response:
    erased = await request.call(fs.EraseVersions(request["path"]))
    return done("Erased", go=link("/files/versions", path=erased.path))


@pages.post("/files/share")
async def share(request: PageRequest) -> web.Response:
    await request.call(fs.Share(request["path"], request["account"], bool(request["writable"])))
    return done("Shared")


@pages.post("/files/unshare")
async def unshare(request: PageRequest) -> web.Response:
    await request.call(fs.Unshare(request["path"], request["account"]))
    return done("No longer shared")
