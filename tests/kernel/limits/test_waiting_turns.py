"""Web requests and child processes beyond a person's share wait, while another person's go ahead."""

import asyncio
import time

import psutil
import pytest
from services.net.web_site import Site
from support.waiting import eventually

from bench.limits.wire import Wire, frame
from gsv.kernel.offload import offload
from gsv.kernel.store import lanes
from gsv.protocol import net


def test_one_person_has_32_web_requests_open_and_the_rest_follow(kernel, me, other):
    me.set("config/net/allow_private", "127.0.0.1")
    with Site() as site, Wire(kernel.url, kernel.home.token.read_text()) as wire:
        site.socket.listen(64)

        def arrived():
            return sum(seen.target == "/hang" for seen in site.seen)

        for _ in range(35):
            wire.send(frame("net.send", {"url": f"{site.url}/hang"}))
        eventually(lambda: arrived() >= 32)
        assert other.call(net.Fetch(f"{site.url}/hello")).status == 200
        assert arrived() == 32
        site.closing.set()
        eventually(lambda: arrived() == 35)


@pytest.mark.cold_starts
async def test_one_person_has_four_child_processes_and_the_rest_follow():
    this = psutil.Process()
    before = set(this.children())

    async def work(person, function, argument):
        with lanes.within(person):
            return await offload(function, argument)

    held = [asyncio.create_task(work(1, time.sleep, 60)) for _ in range(4)]
    fifth = asyncio.create_task(work(1, abs, -5))
    try:
        assert await work(2, abs, -1) == 1
        await asyncio.to_thread(eventually, lambda: len(set(this.children()) - before) == 4)
        assert await work(2, abs, -2) == 2 and not fifth.done()
        held[0].cancel()
        assert await fifth == 5
    finally:
        for each in held:
            each.cancel()
        await asyncio.wait(held)
