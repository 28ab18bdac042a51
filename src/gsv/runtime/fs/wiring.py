from contextlib import AsyncExitStack

from gsv.kernel.background import after_each
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.runtime.fs import blobs, chunk_upkeep, large_files, temporary, versions
from gsv.runtime.fs.live import etc, sys
from gsv.runtime.fs.syscalls import list_get_put, read_search, shares_unshare, versions_restore_purge, write_edit_delete

_HANDLERS = read_search, write_edit_delete, list_get_put, shares_unshare, versions_restore_purge


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(large_files.WorkerSlots())
    after_each(blobs.ChunksLoose, chunk_upkeep.sweep_all, "Freeing the space of large files", kernel, stack)


SUBSYSTEM = Subsystem(
    tables=[each.table for each in _HANDLERS],
    extensions=(etc.ETC, sys.SYS),
    pruners=(versions.prune,),
    hourly_tasks=(temporary.empty, chunk_upkeep.sweep),
    start=_start,
)
