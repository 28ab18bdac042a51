"""`git clone` and `git fetch` over HTTP, with a token as the password."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import BasicAuth, hdrs, web

from gsv.kernel.caller import Caller
from gsv.kernel.gate import Gate
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.limits.sockets import ClientSocket
from gsv.kernel.store.transaction import Tx
from gsv.protocol import repos
from gsv.protocol.accounts import Credentials
from gsv.protocol.errors import Forbidden, SyscallError, Unauthenticated
from gsv.runtime.accounts.login import log_in
from gsv.services.packages.git import worker
from gsv.services.packages.repos import records

_SERVICE = "git-upload-pack"
_AT_ONCE = 8
_CHUNK_BYTES = 2**20


def routes(kernel: Kernel) -> list[web.AbstractRouteDef]:
    serve = partial(_serve, kernel, FairQueue(_AT_ONCE))
    return [web.get("/git/{repo:.+}/info/refs", serve), web.post(f"/git/{{repo:.+}}/{_SERVICE}", serve)]


async def _serve(kernel: Kernel, places: FairQueue, request: web.Request) -> web.StreamResponse:
    try:
        caller = await _caller(kernel, request.headers.get(hdrs.AUTHORIZATION, ""))
        ClientSocket.of(request).admit(caller)
        info = await kernel.service(Gate).call(caller, repos.Clone(request.match_info["repo"].removesuffix(".git")))
        assert isinstance(info, repos.RepoInfo)
        body = await request.read() if request.method == hdrs.METH_POST else None
        if body is None and request.query.get("service") != _SERVICE:
            raise Forbidden("This repository can be fetched, not pushed to. Use `gsv fs put` and `gsv repo commit`.")
        async with _scratch() as scratch:
            async with places.taken(caller.owner.uid):
                await kernel.db.read(partial(_export, info=info, folder=scratch / "loose", only_head=body is None))
                answer = await worker.run("serving:upload_pack", scratch, info.head, body)
            return await _send(request, answer, "advertisement" if body is None else "result")
    except ConnectionError:  # git has gone, so nobody reads this
        return web.Response(status=499)
    except SyscallError as error:
        challenge = {hdrs.WWW_AUTHENTICATE: 'Basic realm="gsv"'} if isinstance(error, Unauthenticated) else {}
        return web.Response(status=error.code, text=f"{error.message}\n", headers=challenge)


async def _caller(kernel: Kernel, header: str) -> Caller:
    scheme, _, secret = header.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):  # it then fails as a wrong token
            given = BasicAuth.decode(header)
            secret = given.password or given.login
    if not secret or not secret.isascii():
        raise Unauthenticated("Give a token as the password. See `gsv auth token create`.")
    caller, token = await log_in(kernel, Credentials(token=secret))
    if token is None or token.kind != "user":
        raise Forbidden("Only a user token can read a repository. See `gsv auth token create --kind user`.")
    return caller


@asynccontextmanager
async def _scratch() -> AsyncIterator[Path]:
    folder = TemporaryDirectory(prefix="gsv-git-")
    try:
        yield Path(folder.name)
    finally:
        await asyncio.to_thread(folder.cleanup)


def _export(tx: Tx, info: repos.RepoInfo, folder: Path, only_head: bool) -> None:
    for repo in records.select(tx, "username = ? AND name = ?", info.owner, info.name):
        sql = "SELECT sha, data FROM git_objects WHERE repo_id = ?"
        for sha, data in tx.each(f"{sql} AND sha = ?", repo.id, info.head) if only_head else tx.each(sql, repo.id):
            (folder / sha[:2]).mkdir(parents=True, exist_ok=True)
            (folder / sha[:2] / sha[2:]).write_bytes(data)


async def _send(request: web.Request, answer: Path, kind: str) -> web.StreamResponse:
    headers = {hdrs.CONTENT_TYPE: f"application/x-{_SERVICE}-{kind}", hdrs.CACHE_CONTROL: "no-store"}
    response = web.StreamResponse(headers=headers)
    with await asyncio.to_thread(answer.open, "rb") as file, suppress(ConnectionError):  # git may hang up
        await response.prepare(request)
        while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
            await response.write(chunk)
        await response.write_eof()
    return response
