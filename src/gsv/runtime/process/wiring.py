from contextlib import AsyncExitStack

from gsv.kernel.background import after_each
from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.models.client import ModelClient
from gsv.models.local.runner import LocalModels
from gsv.runtime.process import procfs
from gsv.runtime.process.state import approvals, calls, erasure, outcomes
from gsv.runtime.process.syscalls import approvals as approval_calls
from gsv.runtime.process.syscalls import control, conversations, inspection, review, storage, transcripts, waiting


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    after_each(erasure.ErasureBegun, erasure.finish_all, "Deleting erased history", kernel, stack)
    stack.push_async_callback(kernel.provide(ModelClient()).close)
    stack.push_async_callback(kernel.provide(LocalModels(kernel.home.models)).close)


SUBSYSTEM = Subsystem(
    tables=[
        part.table
        for part in (control, inspection, waiting, conversations, approval_calls, review, storage, transcripts)
    ],
    extensions=(procfs.PROC,),
    timers={approvals.EXPIRY_TIMER: approvals.expire, calls.TIMEOUT_TIMER: calls.time_out},
    pruners=(approvals.prune, outcomes.prune),
    hourly_tasks=(
        erasure.finish_all,
        inspection.catch_up_index,
    ),
    start=_start,
)
