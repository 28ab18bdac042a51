"""The life of workers: deadlines, cancellation, crashes and turns."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from runtime.shell.interpreter_support import host as host
from runtime.shell.interpreter_support import script

from gsv.protocol.errors import Unavailable
from gsv.runtime.shell.pool import ShellPool

KERNEL = """
import asyncio, pathlib, subprocess, sys
from runtime.shell.interpreter_support import DirectoryHost, script
from gsv.runtime.shell.pool import ShellPool

class Announced(subprocess.Popen):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        print(self.pid, flush=True)

subprocess.Popen = Announced
asyncio.run(ShellPool().run(script("touch started; while :; do :; done"), DirectoryHost(pathlib.Path(sys.argv[1]))))
"""


@pytest.fixture
def workers(monkeypatch):
    """The processes that the test's pools have started."""
    started = []

    class Recorded(subprocess.Popen):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    return started


@pytest.fixture
async def pool():
    pool = ShellPool()
    yield pool
    await pool.close()


async def until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.005)


async def begin(pool, host, text, *, mark="started"):
    running = asyncio.create_task(pool.run(script(f"echo before; touch {mark}; {text}"), host))
    await until((host.home / mark).exists)
    return running


async def test_a_worker_is_reused_and_ends_when_idle(host, workers):
    pool = ShellPool(idle_seconds=0.1)
    assert not workers
    for _ in range(3):
        await pool.run(script("true"), host)
    [worker] = workers
    await until(lambda: worker.returncode is not None)
    await pool.close()


@pytest.mark.parametrize("text", ["sleep 100", "while :; do :; done", "while :; do echo y; done", "sleep 100 &"])
async def test_the_deadline_holds_and_keeps_the_output(pool, host, text):
    outcome = await pool.run(script(f"echo before; {text}", timeout_ms=250), host)
    assert "config/shell/timeout_ms" in outcome.stopped
    assert outcome.exit_code == 124
    assert outcome.stdout.startswith(b"before\n")


async def test_the_deadline_holds_during_a_blocked_syscall(pool, host):
    release = threading.Event()
    host.syscall = lambda name, args: release.wait(20) and b"{}"
    began = time.monotonic()
    outcome = await pool.run(script("echo before; proc list", timeout_ms=250), host)
    release.set()
    assert time.monotonic() - began < 10
    assert (outcome.stdout, outcome.exit_code) == (b"before\n", 124)


async def test_cancelling_kills_the_worker_at_once(pool, host, workers):
    running = await begin(pool, host, "sleep 100")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await until(lambda: workers[0].returncode is not None)
    assert (await pool.run(script("echo next"), host)).stdout == b"next\n"


async def test_cancelling_while_a_worker_starts_leaves_no_process(pool, host, workers):
    running = asyncio.create_task(pool.run(script("touch ran"), host))
    await asyncio.sleep(0)
    await until(lambda: workers)
    running.cancel()
    await until(lambda: workers[0].returncode is not None)
    assert not (host.home / "ran").exists()


async def test_a_crash_ends_only_its_own_script(pool, host, workers):
    running = await begin(pool, host, "sleep 100")
    workers[0].send_signal(signal.SIGTERM)
    outcome = await running
    assert "crashed" in outcome.stopped
    assert outcome.stdout == b"before\n"
    assert (await pool.run(script("echo next"), host)).stdout == b"next\n"


async def test_a_worker_that_died_while_idle_is_replaced(pool, host, workers):
    await pool.run(script("true"), host)
    workers[0].kill()
    await until(lambda: workers[0].poll() is not None)
    assert (await pool.run(script("echo next"), host)).stdout == b"next\n"


async def test_a_script_that_hoards_memory_is_stopped(pool, host):
    (host.home / "big").write_bytes(b"\n" * 64 * 2**20)
    outcome = await pool.run(script("echo before; tac big big big big big big big big > /dev/null"), host)
    assert "memory" in outcome.stopped
    assert outcome.stdout == b"before\n"


async def test_closing_stops_running_scripts_and_refuses_new_ones(pool, host, workers):
    running = await begin(pool, host, "sleep 100")
    await pool.close()
    assert "shutting down" in (await running).stopped
    await until(lambda: workers[0].returncode is not None)
    with pytest.raises(Unavailable):
        await pool.run(script("true"), host)


async def test_a_busy_worker_dies_with_a_killed_kernel(host, tmp_path):
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    kernel = await asyncio.create_subprocess_exec(sys.executable, "-c", KERNEL, tmp_path, env=env, **pipes)
    worker_pid = int(await kernel.stdout.readline())
    await until((host.home / "started").exists)
    kernel.kill()
    try:
        await asyncio.wait_for(kernel.communicate(), 5)  # the worker holds the kernel's stderr for as long as it lives
    except TimeoutError:
        os.kill(worker_pid, signal.SIGKILL)
        raise
