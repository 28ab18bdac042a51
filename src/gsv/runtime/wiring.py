from contextlib import AsyncExitStack

from gsv.kernel.background import after_each
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.models.client import ModelClient
from gsv.models.local.runner import LocalModels
from gsv.runtime.fs import blobs, chunk_upkeep, large_files, temporary, versions
from gsv.runtime.fs.live import etc, sys
from gsv.runtime.fs.overlay import Allowance
from gsv.runtime.fs.syscalls import (
    browse_find,
    list_get_put,
    move_duplicate_remove_hide,
    read_search,
    shares_unshare,
    versions_restore_purge,
    write_edit_delete,
)
from gsv.runtime.process import procfs
from gsv.runtime.process.prompt import pictures
from gsv.runtime.process.run.abilities import Abilities
from gsv.runtime.process.run.fallback import Outages
from gsv.runtime.process.state import approvals as stored_approvals
from gsv.runtime.process.state import calls, erasure, outcomes, unpolled
from gsv.runtime.process.syscalls import (
    approvals,
    audit,
    chat_erase,
    chat_list,
    chat_resend,
    chat_work,
    context,
    conversations_archives,
    diff,
    give,
    grants,
    history_message,
    policy,
    proc,
    storage,
    summaries,
    transcripts,
    wait,
)
from gsv.runtime.shell import status as shell_status
from gsv.runtime.shell import syscalls as shell_calls
from gsv.runtime.shell.pool import ShellPool
from gsv.runtime.shell.real.mirrors import Mirrors
from gsv.runtime.shell.real.sessions import Sessions

_FS_CALLS = (
    *(read_search, write_edit_delete, list_get_put, shares_unshare, versions_restore_purge),
    *(browse_find, move_duplicate_remove_hide),
)
_CHAT_CALLS = chat_list, chat_work, chat_resend, chat_erase
_PROC_CALLS = proc, context, conversations_archives, diff, give, history_message, summaries, wait


def _start_fs(kernel: Kernel, stack: AsyncExitStack) -> None:
    kernel.provide(large_files.WorkerSlots())
    kernel.provide(pictures.Copies())
    after_each(blobs.ChunksLoose, chunk_upkeep.sweep_all, "Freeing the space of large files", kernel, stack)


def _start_shell(kernel: Kernel, stack: AsyncExitStack) -> None:
    shell_status.try_sandbox_early()
    kernel.provide(Allowance(shell_calls.STAGED_BYTES_IN_KERNEL))
    stack.push_async_callback(kernel.provide(ShellPool()).close)
    stack.callback(kernel.provide(Mirrors(kernel)).close)
    stack.push_async_callback(kernel.provide(Sessions(kernel, unpolled.remind)).close)


def _start_process(kernel: Kernel, stack: AsyncExitStack) -> None:
    after_each(erasure.ErasureBegun, erasure.finish_all, "Deleting erased history", kernel, stack)
    stack.push_async_callback(kernel.provide(ModelClient()).close)
    kernel.provide(Abilities(kernel))
    kernel.provide(Outages())
    stack.push_async_callback(kernel.provide(LocalModels(kernel.home.models)).close)


FS = Subsystem(
    tables=[part.table for part in _FS_CALLS],
    extensions=(etc.ETC, sys.SYS),
    pruners=(versions.prune,),
    hourly_tasks=(temporary.empty, chunk_upkeep.sweep),
    start=_start_fs,
)
SHELL = Subsystem(
    tables=(shell_calls.table, shell_status.table),
    hourly_tasks=(lambda kernel: kernel.service(Mirrors).remove_unused(),),
    start=_start_shell,
)
PROCESS = Subsystem(
    tables=[
        part.table for part in (*_PROC_CALLS, *_CHAT_CALLS, approvals, audit, grants, policy, storage, transcripts)
    ],
    extensions=(procfs.PROC,),
    timers={stored_approvals.EXPIRY_TIMER: stored_approvals.expire, calls.TIMEOUT_TIMER: calls.time_out},
    pruners=(stored_approvals.prune, outcomes.prune),
    hourly_tasks=(erasure.finish_all,),
    start=_start_process,
)
