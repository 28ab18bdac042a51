"""Processes as a screen names them, which is never by pid."""

from collections.abc import Iterable
from typing import NamedTuple

from gsv.protocol import proc
from gsv.protocol.remedies import Problem
from gsv.server.console.page_request import PageRequest
from gsv.server.console.routing import link

ENDED = "A task that has ended"


class Named(NamedTuple):
    title: str
    href: str  # empty if nothing of it is left
    run_as: str
    last: proc.RunOutcome | None
    problem: Problem | None


async def of(request: PageRequest, texts: Iterable[str | None], chars: int = 0) -> dict[str, Named]:
    """Passes over the texts that are not pids. `chars` is how much of each one's last answer to bring."""
    pids = list({text: None for text in texts if text and text.startswith(("proc:", "init:")) and len(text) <= 200})
    found = (await request.call(proc.Summaries(pids, chars))).summaries if pids else []
    return {it.pid: Named(it.name or ENDED, _address(it), it.run_as, it.last, it.problem) for it in found}


def _address(it: proc.Summary) -> str:
    if it.is_live:
        return link("/processes", it.pid)
    return link("/processes/archives", it.archive_id) if it.archive_id else ""
