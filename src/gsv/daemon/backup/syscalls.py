"""sys.backup, for those who have no terminal on the kernel's machine. The child of `gsv backup` does the work."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from gsv.base import children
from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol.backup import BackUp, Copied, Lock, Save
from gsv.protocol.errors import NotFound, Unavailable
from gsv.protocol.frames import Response

table = Table()


@table.task(who="administrators", subject=lambda args: args.folder)
async def back_up(kernel: Kernel, caller: Caller, args: BackUp) -> Finish:
    folder = args.folder
    if not Path(folder).is_absolute() or not await asyncio.to_thread(os.path.isdir, folder):
        raise NotFound(f"The kernel's machine has no folder {folder[:200]!r}. Give a whole path, or mount its disk.")
    lock = None if args.passphrase is None else Lock(args.passphrase.encode())
    place = kernel.db.place
    places = {"GSV_HOME": str(kernel.home.directory), "GSV_DATABASE_URL": "" if isinstance(place, Path) else place}
    worker = await children.start_async([*children.PYTHON, "-m", "gsv.daemon.backup"], env=os.environ | places)
    try:
        answer, _ = await worker.communicate(msgspec.json.encode(Save(folder, False, lock)))
    finally:
        with suppress(ProcessLookupError):  # it has ended, unless this call was cancelled
            worker.terminate()
    if worker.returncode:
        raise Unavailable(f"The backup ended with status {worker.returncode} before it was done. Try again.")
    response = msgspec.json.decode(answer, type=Response)
    if response.error:
        raise response.error.as_error()
    return lambda ctx: msgspec.json.decode(response.data, type=Copied)
