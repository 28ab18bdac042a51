"""What is measured. Each scenario returns the result that is stored as JSON."""

import asyncio
import json
import os
import signal
import statistics
import subprocess
import time
from itertools import pairwise, takewhile
from operator import eq

from bench.model import shell_task
from bench.peers.box import CAP
from bench.peers.process import Process
from bench.records import by_step, checks, overheads_ms, spread


async def time_commands(box, command, runs, cold=False):
    """The first run (cold caches, first-use setup) is reported apart from the `runs` after it."""
    walls, peaks = [], []
    for i in range(runs + 1):
        if cold:
            box.stop()
        process = Process(box, command(*box.task(f"cli{i}", 0)))
        walls.append(await process.wait())
        peaks.append(process.peak_mb)
        assert (f"cli{i}", 0) in by_step(await box.mock("log")), process.log.read_text()[-1500:]
    return {"first_s": round(walls[0], 3), "wall_s": spread(walls[1:]), "peak_rss_mb": statistics.median(peaks[1:])}


async def oneshot(box):
    return await time_commands(box, box.cli, 3 if box.driver else 5, cold=True)


async def daemon(box):
    ready = []
    for _ in range(4):
        if box.process:
            box.process.kill(signal.SIGTERM)
            await asyncio.to_thread(box.process.child.wait, 60)
        ready.append(await box.start_daemon())
    await asyncio.sleep(float(os.environ.get("IDLE_SECONDS", 15)))
    result = {"first_ready_s": round(ready[0], 3), "ready_s": spread(ready[1:]), "idle_rss_mb": box.process.rss_mb()}
    turns = await box.play([[box.task(f"api{i}", 0)] for i in range(6)])
    result |= {
        "first_api_turn_s": round(turns[0], 3),
        "api_turn_s": spread(turns[1:]),
        "rss_after_turns_mb": box.process.rss_mb(),
    }
    if hasattr(box.driver, "cli_with_daemon"):
        result["cli"] = await time_commands(box, box.driver.cli_with_daemon, 3)
    return result


def _shared_start(old, new):
    return len(list(takewhile(bool, map(eq, old, new))))


async def prompt(box):
    await Process(box, box.cli("hi", "hi")).wait()
    raw = (await box.mock("bodies"))[0]
    box.write("first-request.json", raw)
    await box.mock("reset")
    await box.play([[box.task("a", 2)], [["a", box.task("b", 2)[1]]]])  # two turns of one session
    bodies = [json.loads(body) for body in await box.mock("bodies")]
    box.write("requests.json", json.dumps(bodies))
    parts = [[json.dumps(part) for part in (body["tools"], *body["messages"])] for body in bodies]
    first = json.loads(raw)
    return {
        "hi_bytes": len(raw.encode()),
        "tools": len(first["tools"]),
        "tool_bytes": len(json.dumps(first["tools"], separators=(",", ":"), ensure_ascii=False).encode()),
        # Per consecutive pair: [parts repeated unchanged, parts in the earlier request]. Pair 3 crosses turns.
        "prefix_kept": [[_shared_start(old, new), len(old)] for old, new in pairwise(parts)],
    }


async def steps(box):
    _, error, records = await box.play_capped([[box.task(f"s{i}", 50)] for i in range(3)])
    return {"ms": spread(overheads_ms(records)), "error": error} | checks(records)


async def shell(box):
    """Each step writes another text, so that each has something to store. The last turn shows that they ran."""
    turns = [("first", 2, "true"), *((f"s{i}", 20, "echo hi {i} > f") for i in range(3)), ("check", 1, "cat f")]
    _, error, records = await box.play_capped([[[turn[0], shell_task(*turn)]] for turn in turns])
    if not error and "hi 19" not in (shown := by_step(records).get(("check", 1), {}).get("result", "")):
        error = f"the commands did not run: {shown}"
    measured = [r for r in records if r.get("id") not in ("first", "check")]
    return {"ms": spread(overheads_ms(measured)), "error": error} | checks(measured)


async def long(box):
    seconds, error, records = await box.play_capped([[box.task("long", 500)]], 2 * CAP)
    result = checks(records)
    return result | {
        "ms_450_500": spread(overheads_ms(records, 450)),
        "ms_last_50": spread(overheads_ms(records, result["steps_done"] - 50)),
        "seconds": seconds and round(seconds[0], 2),
        "peak_rss_mb": box.process.peak_mb,
        "error": error,
        "disk_mb": disk_mb(box.home),
    }


async def concurrent(box, conversations=100):
    seconds, error, records = await box.play_capped([[box.task(f"c{i}", 10) for i in range(conversations)]])
    result = checks(records)
    window = seconds[0] if seconds else records[-1]["t0"] - records[0]["t0"]  # partial run: the mock's view
    return result | {
        "steps_per_s": round(result["steps_done"] / window, 1),
        "seconds": round(window, 2),
        "finished": sum(step == 10 for _, step in by_step(records)),
        "peak_rss_mb": box.process.peak_mb,
        "error": error,
    }


async def concurrent25(box):
    return await concurrent(box, 25)


async def crash(box):
    """kill -9 while the model is answering after step 10 of 20; restart; wait; then say "continue"."""
    turn = asyncio.create_task(box.play([[box.task("k", 20, " delay=300")]]))
    while ("k", 10) not in by_step(await box.mock("log")):
        if turn.done():
            raise RuntimeError(f"turn ended early: {turn.result()}")
        await asyncio.sleep(0.02)
    await asyncio.sleep(0.1)
    box.process.kill()
    await asyncio.gather(turn, return_exceptions=True)
    await asyncio.to_thread(box.process.child.wait)
    await box.mock("reset")

    async def seen():
        return [r["step"] for r in await box.mock("log") if r.get("id") == "k"]

    if box.driver:
        await box.start_daemon()
        deadline = time.monotonic() + 30
        while 20 not in await seen() and time.monotonic() < deadline:  # noqa: ASYNC110 - it polls another process
            await asyncio.sleep(0.5)
    else:
        await box.play([[["k", None]]])
    if resumed := await seen():
        return {"resumed": True, "steps_kept": resumed[0], "reached": max(resumed)}
    await box.play([[["k", "continue"]]])
    nudged = await seen()
    return {"resumed": False, "steps_kept": nudged[0] if nudged else 0, "user_message_kept": bool(nudged)}


def disk_mb(path):
    return round(int(subprocess.check_output(["du", "-sk", path]).split()[0]) * 1024 / 1e6)


async def size(box):
    env = box.envs / box.name
    if box.peer == "openclaw":
        packages = [p for pattern in ("[!@.]*", "@*/*") for p in env.glob(f"**/node_modules/{pattern}/package.json")]
        return {"mb": disk_mb(env), "packages": len(packages), "node_mb": disk_mb(box.envs / "node")}
    packages = sorted(p.name.removesuffix(".dist-info") for p in env.glob("lib/*/site-packages/*.dist-info"))
    return {"mb": disk_mb(env), "packages": len(packages), "versions": packages}


def _fsync_times_ms(path):
    samples = []
    with path.open("wb", buffering=0) as file:
        for _ in range(500):
            file.write(os.urandom(4096))
            start = time.monotonic()
            os.fsync(file.fileno())
            samples.append((time.monotonic() - start) * 1000)
    return samples


async def fsync(box):
    return {"ms": spread(_fsync_times_ms(box.home / "fsync.bin"))}


SCENARIOS = {
    f.__name__: f for f in (size, oneshot, daemon, prompt, steps, shell, long, concurrent, concurrent25, crash, fsync)
}
