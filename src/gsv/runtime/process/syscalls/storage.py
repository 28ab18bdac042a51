"""Showing what a person has stored, and deleting the parts that no other syscall reaches."""

import asyncio
import math
from functools import partial
from pathlib import Path

from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits import storage
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol.storage import DropStorage, GetStorage, StorageResult
from gsv.runtime.fs import versions
from gsv.runtime.process.state import erasure
from gsv.runtime.shell.real.mirror import remove_tree

table = Table()


@table.read()
def get_storage(ctx: Context, args: GetStorage) -> StorageResult:
    owner_uid = ctx.caller.owner.uid
    if args.uid not in (None, owner_uid):
        ctx.caller.require_admin("see another person's storage")
        owner_uid = accounts.get(ctx.tx, int(args.uid or 0)).owner_uid
    used, most = storage.used(ctx.tx, owner_uid), storage.quota(ctx.tx, owner_uid)
    return StorageResult(
        files_bytes=used.get("files", 0),
        versions_bytes=used.get("versions", 0),
        history_bytes=used.get("history", 0),
        repos_bytes=used.get("repos", 0),
        installed_bytes=used.get("installed", 0),
        used_bytes=sum(used.values()),
        limit_bytes=None if math.isinf(most) else int(most),
    )


@table.task(who="people", subject=lambda args: args.what)
async def drop(kernel: Kernel, caller: Caller, args: DropStorage) -> Finish:
    """Deletes a run or a process at a time, so that other people's writes get in between."""
    db, owner_uid = kernel.db, caller.owner.uid
    if args.what == "versions":
        for run_id in await db.read(partial(versions.ended_runs, owner_uid=owner_uid)):
            await db.write(partial(versions.forget_run, run_id=run_id))
    elif args.what == "installed":
        for account in await db.read(partial(accounts.household, owner_uid=owner_uid)):
            await asyncio.to_thread(_empty, kernel.home.installed / str(account.uid))
        await db.write(partial(storage.uncount_all, owner_uid=owner_uid, kind="installed"))
    else:
        for pid in await db.read(partial(_killed, owner_uid=owner_uid)):
            await db.write(partial(erasure.erase_process, pid=pid))
        await erasure.finish_all(kernel)
    return lambda ctx: get_storage(ctx, GetStorage())


def _empty(folder: Path) -> None:
    """The folder itself stays, since a runner may have it mounted."""
    for entry in list(folder.glob("*")):
        remove_tree(entry)


def _killed(tx: Tx, owner_uid: int) -> list[str]:
    return tx.column(
        "SELECT DISTINCT pid FROM archives WHERE owner_uid = ?"
        " AND NOT EXISTS (SELECT 1 FROM processes WHERE processes.pid = archives.pid)",
        owner_uid,
    )
