"""The search that needs no key. Its library runs in a child process, away from the kernel's memory and keys."""

import asyncio
import os
from asyncio.subprocess import DEVNULL
from urllib.request import getproxies_environment
from weakref import WeakKeyDictionary

import msgspec
from yarl import URL

from gsv.base import children
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.kernel.store import lanes
from gsv.models.routes import proxy_for
from gsv.protocol.errors import Unavailable
from gsv.protocol.net import Hit, Search
from gsv.protocol.remedies import Remedy

ADDRESS = URL("https://html.duckduckgo.com/html/")
_COMMAND = (*children.PYTHON, "-m", "gsv.services.net.duckduckgo_child")
_NEEDED_TO_START = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_REFUSALS = (202, 403, 418, 429)  # 202 carries a puzzle for people
_OTHER_SERVICE = Remedy(
    "An administrator can choose another service in config/net/search/provider.", place="search", admin_only=True
)
_AT_ONCE, _AT_ONCE_EACH = 8, 2
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, FairQueue] = WeakKeyDictionary()


class _Answer(msgspec.Struct):
    status: int | None  # None if no answer came
    hits: list[Hit]


async def search(args: Search, timeout_ms: int) -> list[Hit]:
    """The caller keeps the time limit. The child's own, which is later, ends it if the kernel has died."""
    job = {
        "query": args.query,
        "limit": args.limit,
        "proxy": os.environ.get("DDGS_PROXY") or proxy_for(ADDRESS, getproxies_environment()),
        "certificates": os.environ.get("SSL_CERT_FILE"),
        "seconds": timeout_ms // 1000 + 2,
    }
    async with _turns.setdefault(asyncio.get_running_loop(), FairQueue(_AT_ONCE, _AT_ONCE_EACH)).taken(lanes.current()):
        answer = await _ask_child(msgspec.json.encode(job))
    if answer.status is None:
        raise Unavailable(
            "Could not reach DuckDuckGo. Check the kernel's network, and its proxy and certificates if it has any.",
            {"reason": "connect"},
        )
    if answer.status in _REFUSALS:
        raise Unavailable(
            "DuckDuckGo is limiting searches from this address. Wait a few minutes.", remedy=_OTHER_SERVICE
        )
    if answer.status != 200:
        raise Unavailable(f"DuckDuckGo answered {answer.status}. Try again later.", remedy=_OTHER_SERVICE)
    return answer.hits


async def _ask_child(job: bytes) -> _Answer:
    environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    child = await children.start_async(_COMMAND, stderr=DEVNULL, env=environment, cwd="/")
    try:
        output, _ = await child.communicate(job)
    finally:
        children.kill(child)
        await child.wait()
    if child.returncode:
        raise Unavailable(
            f"The search library, ddgs, ended with status {child.returncode}. Check the kernel's proxy and"
            f" SSL_CERT_FILE, or upgrade gsv. {_OTHER_SERVICE}"
        )
    return msgspec.json.decode(output, type=_Answer)
