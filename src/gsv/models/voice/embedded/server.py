"""The child's end: takes jobs over loopback HTTP, and gives one up when its caller has gone."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from aiohttp import web

from gsv.models.local.reports import Served
from gsv.models.voice.jobs import Task
from gsv.protocol.errors import SyscallError, TimedOut
from gsv.protocol.pieces import MAX_CALL_BYTES

J = TypeVar("J")
Checkpoint = Callable[[], None]  # raises once nobody waits for the job


def use_a_provider(task: Task) -> str:
    return (
        f"Or use a provider: set config/ai/{task}/account_id and config/ai/{task}/api_key for Workers AI, "
        f"or config/ai/{task}/provider to openai with its key, with `gsv config set`."
    )


@contextmanager
def serve_jobs(name: str, kind: type[J], work: Callable[[J, Checkpoint], object]) -> Iterator[Served]:
    api_key = secrets.token_urlsafe(32)

    async def handle(request: web.Request) -> web.Response:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {api_key}".encode()):
            raise web.HTTPUnauthorized
        job = msgspec.msgpack.decode(await request.read(), type=kind)
        ended = threading.Event()

        def checkpoint() -> None:
            if ended.is_set():
                raise TimedOut("Nobody waits for this job.")

        try:
            return web.Response(body=msgspec.msgpack.encode(await asyncio.to_thread(work, job, checkpoint)))
        except SyscallError as error:
            return web.Response(status=error.code, text=error.message)
        finally:
            ended.set()

    app = web.Application(client_max_size=MAX_CALL_BYTES)
    app.router.add_post("/", handle)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = {"sock": listener, "handle_signals": False, "handler_cancellation": True, "print": None}
        threading.Thread(target=web.run_app, args=[app], kwargs=options, daemon=True).start()
        yield Served(f"http://127.0.0.1:{listener.getsockname()[1]}/", api_key, name)
