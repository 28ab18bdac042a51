"""Steps a second with a model that answers at once, and what each step costs each program."""

import json
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.request import Request, urlopen

import psutil

from bench.cluster import fresh_cluster
from bench.markdown import table
from bench.model import serving, step_file
from bench.scale.rig import SETTINGS
from gsv.client import Client
from gsv.kernel.store.postgres import server
from gsv.protocol import accounts, config, fs, proc

PROCESSES, STEPS = 200, 25
_CASES = {"3 nodes, 20 people": (3, 20), "3 nodes, 1 person": (3, 1), "1 node, 20 people": (1, 20)}


def run():
    columns = [_measure(*case) for case in _CASES.values()]
    print(table(["Measure", *_CASES], [[name, *(f"{each[name]:.3g}" for each in columns)] for name in columns[0]]))
    return []


def _measure(nodes, people):
    with serving() as model_url, fresh_cluster(nodes) as (cluster, _), ExitStack() as connected:
        admin = connected.enter_context(Client.connect(cluster.url, cluster.nodes[0].home.token.read_text()))
        for key, value in {"endpoint": f"{model_url}/v1/chat/completions", **SETTINGS}.items():
            admin.call(config.SetConfig(f"config/ai/{key}", value))
        clients = [connected.enter_context(_new_person(cluster.url, admin, number)) for number in range(people)]
        shares = [(client, _prepare(client, PROCESSES // people)) for client in clients]
        turn_ms = statistics.median(_turn_ms(clients[0]) for _ in range(21))
        urlopen(f"{model_url}/_reset").close()
        before, began = _used(cluster), time.monotonic()
        with ThreadPoolExecutor(people) as pool:
            list(pool.map(lambda share: _perform(*share), shares))
        seconds, after = time.monotonic() - began, _used(cluster)
        with urlopen(f"{model_url}/_log") as response:
            requests = json.load(response)
        if len(requests) != PROCESSES * (STEPS + 1) or not all(request["read_ok"] for request in requests):
            raise RuntimeError(f"The model got {len(requests)} requests, or a wrong file.")
        steps = PROCESSES * STEPS
        return {
            "Steps a second": steps / seconds,
            **{f"{name} a step": (after[name] - before[name]) / steps for name in after},
            "A turn on the idle cluster, ms": turn_ms,
            "Memory of a node, MB": psutil.Process(cluster.nodes[0].pid).memory_info().rss / 1e6,
        }


def _new_person(url, admin, number):
    uid = admin.call(accounts.CreateAccount(f"person{number}", "human")).uid
    return Client.connect(url, admin.call(accounts.CreateToken(uid=uid)).token)


def _prepare(client, count):
    """The message for each of `count` new processes."""
    folder = client.call(proc.Get()).cwd + "/data"
    client.call(fs.Put([fs.Upload(f"{folder}/{step}.txt", data=step_file(step).encode()) for step in range(STEPS + 1)]))
    pids = [client.call(proc.Spawn()).pid for _ in range(count)]
    return {pid: f"steps={STEPS} path={folder}/{{i}}.txt id={pid.partition(':')[2]}" for pid in pids}


def _turn_ms(client):
    pid, began = client.call(proc.Spawn()).pid, time.perf_counter()
    client.chat("hi", pid)
    return (time.perf_counter() - began) * 1000


def _perform(client, messages):
    for sent in [client.call(proc.Send(message, pid)) for pid, message in messages.items()]:
        if (outcome := client.call(proc.Wait(sent.pid, sent.run_id)).run).status != "ok":
            raise RuntimeError(outcome.error)


def _used(cluster):
    with server.connect(cluster.postgres.url()) as connection:
        (wal_bytes,) = connection.execute("SELECT pg_current_wal_lsn() - '0/0'").fetchone()
    return {
        "Nodes' CPU, ms": sum(_cpu_ms(node.pid) for node in cluster.nodes),
        "PostgreSQL's CPU, ms": _cpu_ms(cluster.postgres.pid),
        "Temporal's CPU, ms": _cpu_ms(cluster.temporal.pid),
        "WAL, KB": float(wal_bytes) / 1000,
        "Commits": _counted(cluster, "gsv_commit_seconds_count"),
        "Round trips": _counted(cluster, "gsv_database_round_trips_total"),
        "Conflicts": _counted(cluster, "gsv_commit_conflicts_total"),
    }


def _cpu_ms(pid):
    """With its children, ended or not."""
    top, seconds = psutil.Process(pid), 0
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds * 1000


def _counted(cluster, metric):
    total = 0
    for node in cluster.nodes:
        headers = {"Authorization": f"Bearer {node.home.token.read_text()}"}
        with urlopen(Request(f"http://127.0.0.1:{node.port}/metrics", headers=headers)) as response:
            total += float(re.search(rf"^{metric} (\S+)", response.read().decode(), re.MULTILINE)[1])
    return total
