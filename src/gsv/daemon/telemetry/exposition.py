"""The metrics as Prometheus names and reads them. It is imported at the first scrape."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

import psutil
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from gsv import __version__
from gsv.daemon.telemetry.levels import LEVELS
from gsv.daemon.telemetry.tally import Durations, Tally
from gsv.kernel.budget.prices import NANO
from gsv.kernel.store.backend import Counts

Labels = tuple[str, ...]


def counted(tally: Tally) -> Iterator[Metric]:
    yield _counter("runs", "Accepted messages that reached an outcome", ("status", "reason"), tally.runs)
    yield _counter("tool_calls", "Tool steps of runs", ("syscall", "outcome"), tally.tool_calls)
    yield _counter("model_calls", "Model steps, each with its retries", ("provider", "outcome"), tally.model_calls)
    yield _counter("model_retries", "Attempts that a run's model step gave up", (), {(): tally.model_retries})
    yield _histogram("model_call_seconds", "Time of a model call, with its retries", ("provider",), tally.model_times)
    yield _counter("tokens", "Tokens billed", ("kind",), tally.tokens)
    yield _counter("cost_usd", "Cost of calls whose price is known", (), {(): tally.nano_usd / NANO})
    yield _counter("syscalls", "Calls that reached the gate", ("syscall", "outcome"), tally.syscalls)
    yield _counter("approvals_closed", "Questions that were closed", ("outcome",), tally.approvals)
    yield _counter("notices", "Notices posted to inboxes", ("kind",), tally.notices)
    yield _histogram("commit_seconds", "Time to run and store a batch of writes", (), {(): tally.commit_times})
    yield _histogram("event_loop_lag_seconds", "How late a timer fires", (), {(): tally.loop_lags})


def of_store(counts: Counts) -> Iterator[Metric]:
    yield _counter("commit_conflicts", "Batches that PostgreSQL made start again", (), {(): counts.conflicts})
    yield _counter("database_round_trips", "Exchanges with PostgreSQL", (), {(): counts.round_trips})


def stored(levels: dict[str, dict[str, int]]) -> Iterator[Metric]:
    for level in LEVELS:
        family = GaugeMetricFamily(f"gsv_{level.name}", level.meaning, labels=[level.label] if level.label else [])
        for value, count in levels[level.name].items():
            family.add_metric([value], count)
        yield family


def present(connections: int, waiting_writes: int, database_bytes: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("gsv_connections", "Open WebSockets of clients and devices", connections)
    yield GaugeMetricFamily("gsv_writes_waiting", "Units of work that wait for a writer", waiting_writes)
    yield GaugeMetricFamily("gsv_database_size_bytes", "Size of the database on disk", database_bytes)
    release = GaugeMetricFamily("gsv_build_info", "The release that runs", labels=["version"])
    release.add_metric([__version__], 1)
    yield release


def of_this_process() -> Iterator[Metric]:
    """Reports under the usual names. The library's own collector reads /proc, which macOS lacks."""
    process = psutil.Process()
    yield GaugeMetricFamily("process_resident_memory_bytes", "Memory of the kernel", process.memory_info().rss)
    yield GaugeMetricFamily("process_open_fds", "Open file descriptors", process.num_fds())
    yield GaugeMetricFamily("process_start_time_seconds", "When the kernel started", process.create_time())
    yield CounterMetricFamily("process_cpu_seconds", "CPU time of the kernel", sum(process.cpu_times()[:2]))


def encoded(metrics: list[Metric], accept: str) -> tuple[bytes, str]:
    registry = CollectorRegistry()
    registry.register(_Snapshot(metrics))
    encode, content_type = choose_encoder(accept)
    return encode(registry), content_type


class _Snapshot(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def _counter(name: str, meaning: str, labels: Labels, counts: Mapping[Labels, float]) -> Metric:
    family = CounterMetricFamily(f"gsv_{name}", meaning, labels=labels)
    for values, count in counts.items():
        family.add_metric(values, count)
    return family


def _histogram(name: str, meaning: str, labels: Labels, series: Mapping[Labels, Durations]) -> Metric:
    family = HistogramMetricFamily(f"gsv_{name}", meaning, labels=labels)
    for values, durations in series.items():
        bounds = [*map(str, map(float, durations.bounds)), "+Inf"]
        family.add_metric(values, list(zip(bounds, accumulate(durations.counts), strict=True)), durations.sum)
    return family
