"""Memory, storage and look-ups, when there is a great deal of everything."""

import json
import statistics
from functools import partial
from itertools import accumulate
from urllib.request import urlopen

from bench.model import step_file
from bench.scale import seeding
from bench.scale.figures import Figure, median_ms, once_ms
from gsv.protocol import config, fs, knowledge, proc, sched


def _start_ms(rig):
    return statistics.median(rig.restart() for _ in range(5)) * 1000


def _step_files(rig, count):
    """Returns the path as the scripted model wants it."""
    folder = rig.call(proc.Get()).cwd + "/data"
    rig.put({f"{folder}/{step}.txt": step_file(step) for step in range(count)})
    return folder + "/{i}.txt"


def _requests(rig, conversation):
    with urlopen(f"{rig.model_url}/_log") as response:
        requests = [record for record in json.load(response) if (record.get("id") or "").startswith(conversation)]
    if not all(record["read_ok"] for record in requests):
        raise RuntimeError("A step did not return the file that the model asked for.")
    return requests


def storage(rig):
    path = _step_files(rig, 501)
    rig.restart()
    before_mb = rig.disk_mb()
    rig.client.chat(f"steps=500 path={path} id=long", rig.spawn())
    if (steps := _requests(rig, "long")[-1]["step"]) != 500:
        raise RuntimeError(f"The run ended after {steps} steps.")
    yield Figure("GSV_HOME after the 500-step run, with its 1 MB of files and the WAL", rig.disk_mb(), "MB", 10)
    rig.stop()
    yield Figure("What that run added, once the kernel has stopped", rig.disk_mb() - before_mb, "MB", 10)


def crowd(rig):
    rig.call(config.SetConfig("config/jobs/max_running", "1000"))
    path = _step_files(rig, 3)
    runs = [rig.call(proc.Spawn(prompt=f"steps=2 path={path} id=crowd{serial} delay=3000")) for serial in range(1000)]
    peak_mb = rig.memory_mb()
    for run in runs:
        if (outcome := rig.call(proc.Wait(run.pid, run.run_id)).run).status != "ok":
            raise RuntimeError(outcome.error)
        peak_mb = max(peak_mb, rig.memory_mb())
    edges = sorted(edge for record in _requests(rig, "crowd") for edge in ((record["t0"], 1), (record["t1"], -1)))
    most = max(accumulate(change for _, change in edges))
    yield Figure(f"Peak memory of 1,000 runs ({most:,} model calls open at once)", peak_mb, "MB", 500)


def large_store(rig):
    empty_ms, empty_mb = _start_ms(rig), rig.memory_mb()
    yield Figure("Start to ready, empty", empty_ms)
    yield Figure("Idle memory, empty", empty_mb, "MB")
    seeding.idle_processes(rig, 100_000)
    yield Figure("Start with 100,000 idle processes, against empty", _start_ms(rig) / empty_ms, "x", 1.1)
    yield Figure("Memory added by 100,000 idle processes", rig.memory_mb() - empty_mb, "MB", 1)

    pid = seeding.conversation(rig, 100_000)
    seeding.schedules(rig, 10_000)
    yield Figure("Upload of 100,000 notes", once_ms(lambda: seeding.files(rig, "knowledge", 100_000)) / 1000, "s")
    look_ups = {
        "Latest history page of 100,000 messages": proc.History(pid),
        "History search, rare word": proc.Search("word7"),
        "History search, word in all 100,000 messages": proc.Search(seeding.EVERYWHERE),
        "List of 100,000 processes": proc.List(),
        "List of 10,000 schedules": sched.List(),
        "List of a folder of 100,000 files": fs.List("knowledge"),
        "Read of that folder": fs.Read("knowledge"),
        "Knowledge search, rare word": knowledge.Search("word7"),
        "Knowledge search, word in all 100,000 notes": knowledge.Search(seeding.EVERYWHERE),
    }
    for title, request in look_ups.items():
        yield Figure(title, median_ms(partial(rig.call, request)), limit=50)
    yield Figure("Literal Search of 100,000 files", median_ms(partial(rig.call, fs.Search("word7 ", "knowledge"))))
