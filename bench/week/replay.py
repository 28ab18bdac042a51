"""Replays the week through one product's daemon, inside the namespaces of `bench/peers/isolate.sh`."""

import asyncio
import json
import math
import struct
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
from aiohttp import web

from bench.peers import RESULTS
from bench.peers.box import MOCK_PORT, Box
from bench.week import script, setups
from bench.week.model import Model

IDLE_AFTER = 16 * script.MINUTE


class WallClock:
    """Moves the product's time of day, so that it sees the pauses. Its timeouts stay real."""

    def __init__(self, box):
        self._file, self._start = box.home / "clock-offset", (time.time() // script.DAY + 1) * script.DAY
        self._file.touch()
        self.move_to(6 * script.HOUR)
        library = box.home / "clock.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("clock.c")], check=True)
        box.env |= {"LD_PRELOAD": str(library), "CLOCK_OFFSET_FILE": str(self._file)}

    def move_to(self, seconds):
        with self._file.open("r+b") as file:
            file.write(struct.pack("l", math.ceil(self._start + seconds - time.time())))


async def serve(model):
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/{base:.*}v1/messages", model.handle)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", MOCK_PORT).start()


async def watch(box):
    """Runs gsv's watcher as often as a week would, one run straight after another."""
    check = f"test -e {box.data}/alarm.txt"
    box.driver.gsv(box, "sched", "add", "--name", "watcher", "--every", "30m", "--if", check, "Report the alarm.")
    async with box.driver.connected(box.http, "watcher") as (call, _, _):
        for _ in range(script.WATCHER_RUNS):
            assert (await call("sched.run", id="watcher", mode="force"))["started"]
            run = {}
            while not run.get("finishedAt"):
                await asyncio.sleep(0.01)
                [run] = (await call("sched.history", id="watcher", limit=1))["runs"]
            assert run["status"] == "skipped", run


async def replay(peer, http):
    box, turns = Box(peer.partition("_")[0], f"week-{peer}", http), script.turns()
    for name in (name for turn in turns for name in turn.reads):
        box.write(f"work/week/{name}.txt", script.file_text(name))
    await serve(model := Model(getattr(setups, peer)(box)))
    clock = WallClock(box)
    await box.start_daemon()
    try:
        for turn in turns:
            if peer == "nanobot_idle" and model.turn and turn.at - model.now > IDLE_AFTER:
                model.now += IDLE_AFTER
                clock.move_to(model.now)
                await asyncio.sleep(3)  # it looks for idle chats once a second
            clock.move_to(turn.at)
            model.begin(turn)
            await box.driver.turn(http, turn.session, turn.message)
            if not model.is_answered:
                raise RuntimeError(f"{peer} did not finish {turn.name}. See {box.home}.")
            clock.move_to(model.now)
        if peer == "gsv":
            await watch(box)
    finally:
        box.write("requests.jsonl", "\n".join(map(json.dumps, model.requests)))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{peer}.week").write_text(json.dumps({"records": model.records, "missing": model.missing}))


async def main(peer):
    fresh_connections = aiohttp.TCPConnector(force_close=True)
    async with aiohttp.ClientSession(connector=fresh_connections, timeout=aiohttp.ClientTimeout(600)) as http:
        await replay(peer, http)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
