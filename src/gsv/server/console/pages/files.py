import asyncio
import posixpath
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import cast
from urllib.parse import quote

from aiohttp import web

from gsv.base.commands.text import harmless
from gsv.base.tools.hashing import chunks_of, hash_of
from gsv.base.tools.read import image_type
from gsv.kernel.limits.sockets import ClientSocket
from gsv.protocol import fs, knowledge
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.protocol.proc import SHOWN_PICTURES
from gsv.server.console import previews, process_names, rendering, zipping
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.routing import MenuEntry, Pages, link

pages = Pages(MenuEntry(30, "files", icon="M3 6h6l2 2h10v11H3z"))

UPLOAD_BYTES = fs.MAX_FILE_BYTES + 2**20  # with room for the form around it
EDITOR_BYTES = 2**20
_PER_PAGE = 100
_FOUND_AT_FIRST, _FOUND_PER_PAGE = 10, 30
_PAGES_COUNTED = 8  # of notes, since each one that is counted is ranked and read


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


def file_name(typed: str, *, exact: bool = False) -> str:
    """It refuses only what breaks a line or reorders text, so wide spaces and joined emoji stay."""
    name = typed if exact else typed.strip()
    if name.strip() in ("", ".", "..") or harmless(name) != name or any(each in name for each in "/\t\n"):
        raise Invalid(f"{typed[:200]!r} cannot name a file. Use one line of text with no slash.")
    return name


async def create(request: PageRequest, uploads: list[fs.Upload], advice: str = "Choose another name.") -> None:
    try:
        await request.call(fs.Put(uploads))
    except Conflict as error:
        if "path" not in (error.details or {}):
            raise
        raise Conflict(f"{error.message} {advice}") from error


def _crumbs(path: str) -> list[tuple[str, str]]:
    parts = path.strip("/").split("/")
    return [(part, "/" + "/".join(parts[: at + 1])) for at, part in enumerate(parts) if part]


@pages.get("/files")
async def browse(request: PageRequest) -> web.Response:
    offset, order = request.number("offset"), cast(fs.Order, request["order"] or "name")
    try:
        listing = await request.call(fs.Browse(request["path"] or ".", order, offset, _PER_PAGE))
    except NotFound:
        return await _missing(request)
    if listing.entry.kind != "dir":
        return await _file_page(request, listing.entry)
    if offset and not listing.entries:  # its last page was deleted
        offset = max(0, listing.total - 1) // _PER_PAGE * _PER_PAGE
        listing = await request.call(fs.Browse(listing.entry.path, order, offset, _PER_PAGE))
    return await request.page(
        "folder.html",
        listing=listing,
        order=order,
        paging=(offset, _PER_PAGE, offset + _PER_PAGE < listing.total),
        crumbs=_crumbs(listing.entry.path),
        shares=(await request.call(fs.Shares())).shares,
        others=await request.others(),
        agents=await request.agents(),
    )


async def _file_page(request: PageRequest, entry: fs.Entry) -> web.Response:
    file = preview = None
    if entry.size <= EDITOR_BYTES or previews.may_have_one(entry.path):
        [content] = (await request.call(fs.Get([entry.path]))).files
        file = editable(content) if entry.size <= EDITOR_BYTES else None
        preview = None if file and request["edit"] else await previews.of(content)
    return await request.page(
        "file.html",
        entry=entry,
        crumbs=_crumbs(entry.path),
        file=file,
        preview=preview,
        has_both=bool(file and (preview or request["edit"])),
    )


async def _missing(request: PageRequest) -> web.Response:
    found = await request.call(fs.Versions(request["path"], limit=1))
    response = await request.page("file_missing.html", found=found, crumbs=_crumbs(found.path)[:-1])
    response.set_status(404)
    return response


@pages.get("/files/folders")
async def folders(request: PageRequest) -> web.Response:
    """One step of the chooser in Move and Copy."""
    listing = await request.call(fs.Browse(request["path"] or ".", limit=500))
    return await rendering.response("outputs/folders.html", {"listing": listing, "crumbs": _crumbs(listing.entry.path)})


@pages.get("/files/search")
async def search(request: PageRequest) -> web.Response:
    query, offset, only = request.trimmed("q"), request.number("offset"), request["only"]
    size = _FOUND_PER_PAGE if only else _FOUND_AT_FIRST
    files = notes = problem = None
    try:
        if query and only != "notes":
            files = await request.call(fs.Find(query, offset, size))
        if query and only != "files" and (not files or any(map(str.isalnum, query))):
            notes = await request.call(knowledge.Search(query, limit=min(1000, offset + size * _PAGES_COUNTED)))
            best: dict[str, knowledge.NoteHit] = {}
            notes.hits = [hit for hit in notes.hits if best.setdefault(hit.path, hit) is hit]  # one passage of each
    except Invalid as error:
        problem = error.problem
    return await request.page(
        "file_search.html", query=query, only=only, offset=offset, size=size, files=files, notes=notes, problem=problem
    )


@pages.get("/files/download")
async def download(request: PageRequest) -> web.Response:
    path, version = request["path"], request.number("version")
    if version:
        return _served(request, (await request.call(fs.GetVersion(path, version))).files[0])
    return await _download(request, [path])


@pages.post("/files/download")
async def download_chosen(request: PageRequest) -> web.Response:
    """It is a POST only because a hundred paths do not fit in an address."""
    return await _download(request, _chosen(request))


async def _download(request: PageRequest, paths: list[str]) -> web.Response:
    first = (await request.call(fs.List(paths[0], limit=1))).entry
    if len(paths) == 1 and first.kind != "dir":
        return _served(request, (await request.call(fs.Get(paths))).files[0])
    name = posixpath.basename(first.path if len(paths) == 1 else posixpath.dirname(paths[0])) or "files"
    headers = _download_headers("attachment", f"{name}.zip")
    return web.Response(body=await zipping.zipped(request, paths), content_type="application/zip", headers=headers)


@pages.get("/files/picture")
async def picture(request: PageRequest) -> web.Response:
    """The content decides, never the name, so that no HTML or SVG is ever shown as a page of this site."""
    [file] = (await request.call(fs.Get([request["path"]]))).files
    if (mime_type := image_type(file.data)) is None or mime_type not in SHOWN_PICTURES:
        raise Invalid("That is not a PNG, JPEG, GIF or WebP picture. Download it instead.")
    return _served(request, file, "inline", mime_type)


def _download_headers(disposition: str, name: str) -> dict[str, str]:
    return {
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox allow-downloads",
    }


def _served(
    request: PageRequest, file: fs.Content, disposition: str = "attachment", mime_type: str = "application/octet-stream"
) -> web.Response:
    ClientSocket.of(request.http).hold_answer(len(file.data))
    headers = _download_headers(disposition, posixpath.basename(file.path)) | {"Content-Length": str(len(file.data))}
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
    """What comes from inside a folder is named by its path from there."""

    def path(name: str) -> str:
        return posixpath.join(request["folder"], *(file_name(part, exact=True) for part in name.split("/")))

    version = None if request["replace"] else ""
    uploads = [fs.Upload(path(name), "dir") for name in request.every("empty")]
    uploads += [fs.Upload(path(name), data=data, if_version=version) for name, data in await request.uploads()]
    if not uploads:
        raise Invalid("Choose a file first.")
    await create(request, uploads, "To replace it, tick the box and upload again.")
    return done("Uploaded")


@pages.post("/files/new")
async def new(request: PageRequest) -> web.Response:
    path = posixpath.join(request["folder"], file_name(request["name"]))
    await create(request, [fs.Upload(path, "dir" if request["kind"] == "dir" else "file", if_version="")])
    return done(go=link("/files", path=path, edit=request["kind"] != "dir" and previews.may_have_one(path) and 1))


def _chosen(request: PageRequest) -> list[str]:
    if not (paths := request.every("path")):
        raise Invalid("Select a file or a folder first.")
    return paths


def _told(request: PageRequest, verb: str, paths: list[str], then: str = "") -> web.Response:
    """A file's own page asks to `leave`, since its address may be gone."""
    what = f"“{harmless(posixpath.basename(paths[0]))}”" if len(paths) == 1 else f"{len(paths):,} items"
    return done(verb.format(what), go=link("/files", path=then) if request["leave"] and then else "")


@pages.post("/files/rename")
async def rename(request: PageRequest) -> web.Response:
    paths = _chosen(request)
    wanted = fs.Move(paths, posixpath.dirname(paths[0]), file_name(request["name"]), bool(request["replace"]))
    paths = (await request.call(wanted)).paths
    return _told(request, "Renamed to {}", paths, paths[0])


@pages.post("/files/{verb:move|copy}")
async def transfer(request: PageRequest) -> web.Response:
    call, verb = (fs.Move, "Moved {}") if request["verb"] == "move" else (fs.Duplicate, "Made a copy: {}")
    paths = (await request.call(call(_chosen(request), request["folder"], None, bool(request["replace"])))).paths
    return _told(request, verb, paths, paths[0])


@pages.post("/files/hide")
async def hide(request: PageRequest) -> web.Response:
    paths = (await request.call(fs.Hide(_chosen(request), not request["show"]))).paths
    return _told(request, "Agents can see {} again" if request["show"] else "Hid {} from agents", paths)


@pages.post("/files/delete")
async def delete(request: PageRequest) -> web.Response:
    paths = (await request.call(fs.Remove(_chosen(request)))).paths
    return _told(request, "Deleted {}. See Old versions to undo that.", paths, posixpath.dirname(paths[0]))


@pages.post("/files/purge")
async def purge(request: PageRequest) -> web.Response:
    gone = await request.call(fs.Purge(request["path"]))
    return done("Deleted for good", go=link("/files", path=posixpath.dirname(gone.path)))


@pages.get("/files/versions")
async def old_versions(request: PageRequest) -> web.Response:
    found = await request.call(fs.Versions(request["path"] or ".", request.number("before") or None, _PER_PAGE))
    return await request.page(
        "versions.html", found=found, names=await process_names.of(request, [each.by for each in found.versions])
    )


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
