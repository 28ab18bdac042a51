from contextlib import AsyncExitStack

from gsv.kernel.background import after_each
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.runtime.fs import (
    blobs,
    chunk_upkeep,
    large_files,
    old_versions,
    shares,
    temporary,
    tool_calls,
    transfer,
    versions,
)
from gsv.runtime.fs.live import etc, sys


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(large_files.Children())
    after_each(blobs.ChunksLoose, chunk_upkeep.sweep_all, "Freeing the space of large files", kernel, stack)


SUBSYSTEM = Subsystem(
    tables=(tool_calls.table, transfer.table, shares.table, old_versions.table),
    extensions=(
        etc.ETC,
        sys.SYS,
    ),
    pruners=(versions.prune,),
    hourly_tasks=(temporary.empty, chunk_upkeep.sweep),
    start=_start,
)
