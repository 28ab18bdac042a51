"""Years of use by one kernel, with its clock moved on between batches. The person erases their own content as they go,
so whatever still grows is the kernel's clutter."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from statistics import median

import psutil

from bench.crash import checks
from bench.crash.items import KINDS, await_runs
from bench.crash.orders import FOLDER, Order
from bench.markdown import line, table
from gsv.base.clock import DAY_MS
from gsv.protocol import notices, proc, sched, shell

HOOKS = ["clock"]
_BATCHES = 200
_DAYS_A_BATCH = 5  # so that the second half comes after the 400 days for which usage is kept
_MIX = [kind for kind in KINDS if kind != "recurring_script"] + ["conversation"] * 7 + ["files"] * 2
_RUNS_A_MIX = 90  # about
_STANDING_JOBS = 10
_LANES = 12
_UPKEEP_S = 0.2
_MOST_GROWTH = {"Memory, MB": 1.1, "Open files": 1.25, "Threads": 1.25, "Child processes": 2, "Database, MB": 1.1}


def run(stage, runs):
    stage.start()
    report, samples, kernel = checks.Report(), [], psutil.Process(stage.pid)
    rounds = max(1, round(runs / _BATCHES / (_RUNS_A_MIX + _STANDING_JOBS)))
    with stage.workload() as workload:
        workload.start_device()
        with workload.session() as session:
            jobs = [_add_job(session, number) for number in range(_STANDING_JOBS)]
        mixed = workload.mixed(_MIX)
        while report.counts["runs"] < runs:
            found = _batch(workload, islice(mixed, rounds * len(_MIX)), jobs, rounds)
            workload.announced.clear()
            stage.controls.skipped_ms += _DAYS_A_BATCH * DAY_MS
            time.sleep(_UPKEEP_S)
            report.add(found)
            days = stage.controls.skipped_ms // DAY_MS
            samples.append({"Runs": report.counts["runs"], "Days": days, **_sample(kernel, stage.home)})
            print(line(samples[-1].values()), *found.faults, sep="\n", file=sys.stderr, flush=True)
            if len(samples) == _BATCHES * 3 // 5:
                rows_before = _rows(stage.home)
        report.add(stage.check())
    shown = [samples[0], *(samples[len(samples) * fifth // 5 - 1] for fifth in range(1, 6))]
    print(table(list(samples[0]), [each.values() for each in shown]), end="\n\n")
    if len(samples) >= _BATCHES * 3 // 5:
        rows = [(name, rows_before[name], count) for name, count in _rows(stage.home).items() if count]
        print(table(["Table", "Rows after three fifths", "Rows at the end"], rows), end="\n\n")
    report.faults += _growth(samples)
    return report


def _batch(workload, items, jobs, rounds):
    """The person erases processes and files. /tmp, finished schedules and read notices are left to the kernel."""
    found = []

    def check_and_erase(session, item):
        found.append(checks.check_item(workload, session, item))
        if item.kind == "compaction":
            session.call(proc.Search("done", limit=1))  # which brings the index up to date
        for pid in item.pids:
            session.call(proc.Kill(pid, archive=False))

    with workload.session() as session, ThreadPoolExecutor(1) as pool:
        performed = pool.submit(workload.perform_all, items, _LANES, check_and_erase)
        report = _run_jobs(session, jobs, rounds)
        performed.result()
        session.call(shell.Exec(f"rm -f {FOLDER}/*"))
        session.call(notices.MarkRead())
    for each in found:
        report.add(each)
    return report


def _add_job(session, number):
    """Half start a process with a prompt, and half a script."""
    target = (
        sched.SpawnTarget(str(Order("chat", "job"))) if number % 2 else sched.CommandTarget(f"date > /tmp/{number}")
    )
    return session.call(sched.Add(f"job {number}", sched.Every(DAY_MS), target, enabled=False)).id


def _run_jobs(session, jobs, times):
    report = checks.Report()
    for _ in range(times):
        started = [session.call(sched.Run(job, "force")).started for job in jobs]
        for job in jobs:
            await_runs(session, job, 1)
        ended = [session.call(sched.History(job, 1)).runs[0] for job in jobs]
        report.faults += [f"wrong outcome: {run}" for run in ended if run.status != "ok"]
        report.counts.update({"runs": sum(started), "scheduled runs": sum(started)})
    return report


def _sample(kernel, home):
    database = home.database.stat().st_size
    everything = sum(file.stat().st_size for file in home.directory.rglob("*") if file.is_file())
    return {
        "Memory, MB": round(kernel.memory_info().rss / 1e6),
        "Open files": kernel.num_fds(),
        "Threads": kernel.num_threads(),
        "Child processes": len(kernel.children(recursive=True)),
        "Database, MB": round(database / 1e6, 1),
        "WAL and logs, MB": round((everything - database) / 1e6, 1),
    }


def _rows(home):
    with closing(checks.open_sqlite(home.database)) as database:
        names = [row[0] for row in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1")]
        return {name: database.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0] for name in names}


def _growth(samples):
    """The last fifth against the third."""
    fifth = max(1, len(samples) // 5)
    for what, most in _MOST_GROWTH.items():
        before, after = (
            median(each[what] for each in part) for part in (samples[2 * fifth : 3 * fifth], samples[-fifth:])
        )
        if after > before * most:
            yield f"growing: {what}, from {before} to {after}"
