"""Answers the kernel's requests until its input closes, which also happens when the kernel dies."""

import asyncio
import logging
import os
import sys
import warnings
from contextlib import suppress

import msgspec

from gsv.services.mcp.messages import MAX_LINE_BYTES, Job, Launch, Report, Request
from gsv.services.mcp.worker.jobs import Jobs


def _report(report: Report) -> None:
    with suppress(BrokenPipeError):  # the kernel has died, and the end of the input follows
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        sys.stdout.buffer.flush()


async def _serve() -> None:
    lines = asyncio.StreamReader(MAX_LINE_BYTES)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    if not (first := await lines.readline()):
        return
    jobs = Jobs(msgspec.json.decode(first, type=Launch), _report)
    under_way: dict[int, asyncio.Task[None]] = {}

    async def answer(request_id: int, job: Job) -> None:
        _report(await jobs.answer(request_id, job))
        del under_way[request_id]

    try:
        async for line in lines:
            request = msgspec.json.decode(line, type=Request)
            if request.job:
                under_way[request.id] = asyncio.create_task(answer(request.id, request.job))
            elif task := under_way.pop(request.id, None):
                task.cancel()
    finally:
        await jobs.connection.close()
    os._exit(0)  # the SDK's own shutdown could wait on a server that hangs


if __name__ == "__main__":
    logging.disable()  # standard error is for the server's own words
    warnings.simplefilter("ignore")
    asyncio.run(_serve())
