"""The worker process: confine itself, then run scripts one after another."""

import os
import resource
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import uvloop

from gsv.runtime.shell.interpreter.kernel_client import KernelClient, end_worker
from gsv.runtime.shell.interpreter.script import run_script
from gsv.runtime.shell.messages import Channel, Disconnected, Ready, Script

MAX_MEMORY_BYTES = 2**30
_NICENESS = 5  # busy scripts give way to the kernel
_MAX_GROWTH_BYTES = 128 * 2**20  # allocators keep what they once had, so a worker that grew more is replaced


def main(socket_fd: int) -> None:
    _confine()
    os.set_inheritable(socket_fd, False)
    threading.Thread(target=_die_with_kernel, daemon=True).start()
    try:
        uvloop.run(_serve(Channel(socket.socket(fileno=socket_fd))))
    except Disconnected:
        end_worker()


async def _serve(channel: Channel) -> None:
    largest_reusable = _peak_memory_bytes() + _MAX_GROWTH_BYTES
    channel.send(Ready())
    while True:
        script: Script = channel.receive(Script)  # between scripts the loop has nothing else to do
        kernel = KernelClient(channel, script.cwd)
        finished = await run_script(script, kernel)
        kernel.close()
        finished.reusable = _peak_memory_bytes() <= largest_reusable
        channel.send(finished)


def _confine() -> None:
    os.environ["TOKIO_WORKER_THREADS"] = "1"  # bashkit would start a thread for each core
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS does not enforce it
        _, inherited = resource.getrlimit(resource.RLIMIT_DATA)
        limit = MAX_MEMORY_BYTES if inherited == resource.RLIM_INFINITY else min(MAX_MEMORY_BYTES, inherited)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        with suppress(OSError):  # a sandbox may hide the file. Short of memory, Linux kills this before the kernel.
            Path("/proc/self/oom_score_adj").write_text("1000")


def _die_with_kernel() -> None:
    os.read(sys.stdin.fileno(), 1)
    end_worker()


def _peak_memory_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
