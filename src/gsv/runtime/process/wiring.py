from contextlib import AsyncExitStack

from gsv.kernel.background import after_each
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.models.client import ModelClient
from gsv.models.local.runner import LocalModels
from gsv.runtime.process import procfs
from gsv.runtime.process.state import approvals as stored_approvals
from gsv.runtime.process.state import calls, erasure, outcomes
from gsv.runtime.process.syscalls import (
    approvals,
    audit,
    conversations_archives,
    diff,
    grants,
    history_message,
    policy,
    proc,
    search,
    storage,
    transcripts,
    wait,
)

_PROC_CALLS = proc, conversations_archives, diff, history_message, search, wait


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    after_each(erasure.ErasureBegun, erasure.finish_all, "Deleting erased history", kernel, stack)
    stack.push_async_callback(kernel.provide(ModelClient()).close)
    stack.push_async_callback(kernel.provide(LocalModels(kernel.home.models)).close)


SUBSYSTEM = Subsystem(
    tables=[part.table for part in (*_PROC_CALLS, approvals, audit, grants, policy, storage, transcripts)],
    extensions=(procfs.PROC,),
    timers={stored_approvals.EXPIRY_TIMER: stored_approvals.expire, calls.TIMEOUT_TIMER: calls.time_out},
    pruners=(stored_approvals.prune, outcomes.prune),
    hourly_tasks=(erasure.finish_all, search.catch_up_index),
    start=_start,
)
