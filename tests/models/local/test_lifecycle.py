import asyncio
import os
import shutil
import signal
import subprocess
import sys

import pytest
from models.local import tiny_llama
from models.local.support import calls_read, failure, ignore, is_listening, start, workers, workers_gone
from msgspec.structs import replace

from gsv.models.errors import ModelError
from gsv.models.local.runner import LocalModels

KERNEL = """
import asyncio, pathlib, sys
from gsv.models.local.runner import LocalModels

async def main():
    async with LocalModels(pathlib.Path(sys.argv[1])).serving(sys.argv[2], lambda progress: None):
        print([name for name in ("numpy", "xllamacpp", "huggingface_hub", "gguf") if name in sys.modules], flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.fixture
async def start_kernel(directory):
    kernels = []

    async def start_kernel(model):
        command = [sys.executable, "-c", KERNEL, directory, model]
        kernels.append(await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE))
        return kernels[-1]

    yield start_kernel
    for kernel in kernels:
        if kernel.returncode is None:
            kernel.kill()
        await kernel.wait()


async def test_the_server_is_on_loopback_and_needs_a_key_that_others_cannot_see(models, directory, tiny_gguf):
    served = await start(models, tiny_gguf)

    assert served.url.startswith("http://127.0.0.1:")
    assert served.context_window_tokens == tiny_llama.WINDOW_TOKENS
    assert await calls_read(served)
    with pytest.raises(ModelError) as caught:
        await calls_read(replace(served, api_key="wrong"))
    assert caught.value.kind == "auth"
    (command_line,) = workers(directory).values()
    assert served.api_key not in command_line + (directory / "server.log").read_text()


async def test_the_model_stops_when_idle_and_never_while_in_use(directory, tiny_gguf):
    models = LocalModels(directory, idle_seconds=0.2)
    first = await start(models, tiny_gguf)
    async with models.serving(str(tiny_gguf), ignore) as served:
        await asyncio.sleep(0.5)
        assert served == first
        assert await is_listening(served)
    await workers_gone(directory)

    async with models.serving(str(tiny_gguf), ignore) as again:
        assert await calls_read(again)
    assert again.api_key != first.api_key
    await models.close()
    assert not workers(directory)


async def test_a_crashed_model_is_started_again(models, directory, tiny_gguf):
    await start(models, tiny_gguf)
    (pid,) = workers(directory)
    os.kill(pid, signal.SIGKILL)
    await workers_gone(directory)
    await asyncio.sleep(0.1)  # for the closed pipe to be noticed

    assert await calls_read(await start(models, tiny_gguf))


async def test_another_model_waits_until_the_first_is_released(models, directory, tiny_gguf, tmp_path):
    other = shutil.copy(tiny_gguf, tmp_path / "other.gguf")
    async with models.serving(str(tiny_gguf), ignore) as first:
        second = asyncio.create_task(start(models, other))
        await asyncio.sleep(0.3)
        assert await calls_read(first)
        assert not second.done()

    assert (await second).name == str(other)
    assert len(workers(directory)) == 1


async def test_a_killed_kernel_takes_the_model_with_it_and_never_loaded_its_libraries(
    start_kernel, directory, tiny_gguf
):
    kernel = await start_kernel(tiny_gguf)
    assert await kernel.stdout.readline() == b"[]\n"
    assert workers(directory)

    kernel.kill()

    await workers_gone(directory)


async def test_a_kernel_killed_during_a_download_leaves_no_partial_file(start_kernel, hub, directory):
    hub.repositories["acme/tiny"] = tiny_llama.repository()
    hub.may_finish_weights.clear()
    kernel = await start_kernel("acme/tiny")
    await hub.weights_half_sent.wait()

    kernel.kill()

    await workers_gone(directory)
    assert {path.name for path in directory.rglob("*")} == {"server.log", "download.lock", "partial"}


async def test_waiters_share_one_download_and_outlive_those_that_leave(models, hub):
    def broken_display(progress):
        raise BrokenPipeError

    hub.repositories["acme/tiny"] = tiny_llama.repository()
    hub.may_finish_weights.clear()
    early, late = [], []
    cancelled = asyncio.create_task(start(models, "acme/tiny"))
    waiting = asyncio.create_task(start(models, "acme/tiny", early.append))
    await hub.weights_half_sent.wait()
    cancelled.cancel()
    with pytest.raises(BrokenPipeError):
        await start(models, "acme/tiny", broken_display)
    hub.may_finish_weights.set()

    assert await start(models, "acme/tiny", late.append) == await waiting
    assert hub.downloads.count("model.safetensors") == 1
    for seen in (early, late):
        assert {"Downloading acme/tiny", "Loading acme/tiny"} <= {progress.label for progress in seen}


async def test_closing_fails_those_who_wait_and_those_who_come_later(models, hub, directory):
    hub.repositories["acme/tiny"] = tiny_llama.repository()
    hub.may_finish_weights.clear()
    waiting = asyncio.create_task(failure(models, "acme/tiny"))
    await hub.weights_half_sent.wait()

    await models.close()

    assert (await waiting).kind == (await failure(models, "acme/tiny")).kind == "unavailable"
    assert not workers(directory)


async def test_without_the_extra_the_error_gives_both_ways_forward(models, hub, monkeypatch, tmp_path):
    (tmp_path / "xllamacpp.py").write_text("raise ModuleNotFoundError(\"No module named 'xllamacpp'\")")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    error = await failure(models, None)

    assert error.kind == "setup"
    for advice in ("gsv-os[local]", "config/ai/provider", "config/ai/api_key"):
        assert advice in str(error)
    assert not hub.requests


async def test_a_directory_that_cannot_be_made_is_a_setup_error(tiny_gguf):
    error = await failure(LocalModels(tiny_gguf / "models"), None)

    assert error.kind == "setup"
    assert str(tiny_gguf) in str(error)
