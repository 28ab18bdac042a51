"""The token in GSV_HOME. Whoever can read it has the database too, so a lost or revoked one is simply replaced."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gsv.base.home import write_private
from gsv.kernel.accounts import FIRST_PERSON_UID
from gsv.kernel.events import CredentialsEnded, Missed
from gsv.kernel.kernel import Kernel
from gsv.protocol.accounts import CreateToken
from gsv.protocol.errors import SyscallError
from gsv.runtime.accounts import tokens

log = logging.getLogger(__name__)


@asynccontextmanager
async def kept_valid(kernel: Kernel) -> AsyncIterator[None]:
    token_id, in_doubt = await _ensure(kernel), asyncio.Event()

    def notice(event: CredentialsEnded | Missed) -> None:
        if isinstance(event, Missed) or event.token_id == token_id:
            in_doubt.set()

    async def replace_when_ended() -> None:
        nonlocal token_id
        while await in_doubt.wait():
            in_doubt.clear()
            try:
                token_id = await _ensure(kernel)
            except (SyscallError, OSError) as error:
                log.error("Could not renew %s, which the next start will do: %s", kernel.home.token, error)

    kernel.events.subscribe(CredentialsEnded, notice)
    kernel.events.subscribe(Missed, notice)
    watcher = asyncio.create_task(replace_when_ended())
    try:
        yield
    finally:
        watcher.cancel()


async def _ensure(kernel: Kernel) -> str:
    path = kernel.home.token
    saved = await asyncio.to_thread(lambda: path.read_text("utf-8", "replace") if path.exists() else "")
    if valid := await kernel.db.read(lambda tx: tokens.find_valid(tx, saved)):
        return valid.token_id
    wanted = CreateToken(label="this machine's commands", admin=True)
    made = await kernel.db.write(lambda tx: tokens.create(tx, FIRST_PERSON_UID, wanted))
    await asyncio.to_thread(write_private, path, made.token.encode())
    return made.token_id
