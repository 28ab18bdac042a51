import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from aiohttp import web

from gsv.protocol.backup import BackUp
from gsv.protocol.errors import Invalid, NotFound
from gsv.server.console.page_request import PageRequest, shown
from gsv.server.console.routing import Pages, Tab, link

pages = Pages(tabs=[Tab(30, "Backup", "/settings/backup", "Administration")])

_WAIT_SECONDS = 600
# By session and name. Each is open and already deleted, so that no crash leaves one on the disk.
_downloads: dict[tuple[str | None, str], BinaryIO] = {}


@pages.get("/settings/backup")
async def form(request: PageRequest) -> web.Response:
    request.caller.require_admin("make a backup")
    return await request.page("settings/backup.html")


def _passphrase(request: PageRequest) -> str:
    if request["passphrase"] != request["again"]:
        raise Invalid("The two passphrases differ. Type them again.")
    return request["passphrase"]


@pages.post("/settings/backup")
async def save(request: PageRequest) -> web.Response:
    saved = await request.call(BackUp(request.trimmed("folder"), _passphrase(request) or None))
    return await shown("outputs/backup.html", saved=saved, is_encrypted=bool(request["passphrase"]), url="")


@pages.post("/settings/backup/download")
async def prepare_download(request: PageRequest) -> web.Response:
    if not (passphrase := _passphrase(request)):
        raise Invalid("A download is always encrypted. Choose a passphrase.")
    with TemporaryDirectory(prefix="gsv-backup-") as folder:
        saved = await request.call(BackUp(folder, passphrase))
        file = await asyncio.to_thread(lambda: Path(saved.place).open("rb"))  # noqa: SIM115 - the download closes it
    key = request.caller.token_id, Path(saved.place).name
    _downloads[key] = file
    asyncio.get_running_loop().call_later(_WAIT_SECONDS, _forget, key)
    return await shown("outputs/backup.html", saved=saved, is_encrypted=True, url=link("/settings/backup", key[1]))


def _forget(key: tuple[str | None, str]) -> None:
    if file := _downloads.pop(key, None):
        file.close()


@pages.get("/settings/backup/{name}")
async def download(request: PageRequest) -> web.Response:
    if (file := _downloads.pop((request.caller.token_id, request["name"]), None)) is None:
        raise NotFound("That backup was fetched already, or waited over ten minutes. Make another.")
    headers = {"Content-Disposition": f'attachment; filename="{request["name"]}"'}
    return web.Response(body=file, headers=headers, content_type="application/octet-stream")
