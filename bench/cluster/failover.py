"""One node is killed and another frozen at the same moment, under 200 active processes and the mixed workload."""

import asyncio
import signal
import statistics
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, takewhile

from bench.cluster import fresh_cluster
from bench.crash import checks
from bench.crash.items import Sent
from bench.crash.model import Model
from bench.crash.orders import Order
from bench.crash.workload import Workload
from bench.markdown import table
from gsv.kernel.store.postgres import server
from gsv.protocol import proc

PROCESSES = 200
THINKING_S = 2  # for each reply to one of those
FROZEN_S = 20
MOST_S = 15


class ThinkingModel(Model):
    def __init__(self):
        self.asked_at = defaultdict(list)  # by steady order
        super().__init__()

    async def _answer(self, http):
        for order in Order.all_in(await http.text())[:1]:
            if order.plan == "steady":
                self.asked_at[order.id].append(time.monotonic())
                await asyncio.sleep(THINKING_S)
        return await super()._answer(http)


def run():
    with fresh_cluster() as (cluster, folder):
        token, is_over = cluster.nodes[0].home.token.read_text(), threading.Event()
        with Workload([cluster.url], token, folder, new_model=ThinkingModel) as workload, ThreadPoolExecutor(1) as pool:
            workload.start_device()
            steady = _start_steady(workload)
            mixed = pool.submit(workload.perform_all, takewhile(lambda _: not is_over.is_set(), workload.mixed()))
            try:
                struck_at = _strike(cluster)
                with workload.session() as session:
                    for item in steady:
                        session.call(proc.Wait(item.pids[0], timeout_ms=300_000))
            finally:
                is_over.set()
            report = checks.check_items(workload, steady + mixed.result())
            report.add(checks.check_billing(workload))
            with server.connect(cluster.postgres.url()) as connection:
                report.add(checks.check_rows(lambda sql: connection.execute(sql).fetchall()))
    delays = sorted(_longest_delay(times, struck_at) for times in workload.model.asked_at.values())
    moved = [delay for delay in delays if delay > THINKING_S]
    rows = [
        ("Active processes", len(delays)),
        (f"Of those, held up for over {THINKING_S} s", len(moved)),
        ("Seconds until those resumed, median", f"{statistics.median(moved):.1f}"),
        ("Seconds until the last resumed", f"{delays[-1]:.1f}"),
        *sorted(report.counts.items()),
        ("faults", len(report.faults)),
    ]
    print(table(["What", "Figure"], rows))
    return report.faults + [f"slow: work resumed after {delays[-1]:.1f} s"] * (delays[-1] > MOST_S)


def _start_steady(workload):
    items = [workload.item("steady") for _ in range(PROCESSES)]
    with workload.session() as session:
        for item in items:
            item.pids.append(session.call(proc.Spawn(label=item.id)).pid)
        for item in items:
            order = Order("steady", item.id)
            item.sent.append(Sent(item.pids[0], order, session.call(proc.Send(str(order), item.pids[0])).run_id))
        session.until(lambda: len(workload.model.asked_at) == PROCESSES, "not all have started")
    return items


def _strike(cluster):
    time.sleep(2 * THINKING_S)
    killed, frozen, _ = cluster.nodes
    struck_at = time.monotonic()
    killed.send_signal(signal.SIGKILL)
    frozen.send_signal(signal.SIGSTOP)
    time.sleep(FROZEN_S)
    frozen.send_signal(signal.SIGCONT)
    return struck_at


def _longest_delay(times, struck_at):
    """From the strike, or from the model's reply if that was later, to the process's next request."""
    if times[-1] < struck_at:
        raise RuntimeError("A process had finished before the nodes were harmed.")
    waits = [(asked if asked > struck_at else None, again) for asked, again in pairwise(times) if again > struck_at]
    return max(again - (asked + THINKING_S if asked else struck_at) for asked, again in waits)
