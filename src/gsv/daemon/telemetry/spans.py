"""Spans for runs, model calls and tool calls. It is imported only if the environment asks for traces."""

import time
from dataclasses import dataclass

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context

from gsv import __version__
from gsv.daemon.telemetry.tally import known_reason
from gsv.kernel.events import Announce, Events
from gsv.kernel.measures import ModelCalled
from gsv.protocol.signals import ApprovalRequested, Finished, Started, ToolFinished, ToolStarted

_MOST_OPEN_RUNS = 10_000


def new_provider() -> TracerProvider:
    """The SDK reads the OTEL_* variables itself."""
    named = Resource.create({"service.name": "gsv", "service.version": __version__})
    provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


@dataclass
class _Run:
    id: str
    span: Span
    tool: Span | None = None


class Spans:
    """A run's span ends when it waits for a person, and another with the same `gsv.run.id` follows."""

    def __init__(self, events: Events, provider: TracerProvider) -> None:
        self._tracer = provider.get_tracer("gsv", __version__)
        self._runs: dict[str, _Run] = {}  # the key is the pid
        events.subscribe_local(ModelCalled, self._on_model_call)
        events.subscribe_local(Announce, self._on_progress)
        events.subscribe(Announce, self._on_ending)  # another node can abort a run

    def end_all(self) -> None:
        for pid in list(self._runs):
            self._end(pid, "interrupted")

    def _on_progress(self, event: Announce) -> None:
        match signal := event.signal:
            case Started(joined=None):
                self._run(signal.pid, signal.run_id)
            case ToolStarted():
                self._begin_tool(signal)
            case ToolFinished():
                run = self._run(signal.pid, signal.run_id)
                _close(run.tool or self._begin_tool(signal), "ok" if signal.ok else "failed", is_error=not signal.ok)
                run.tool = None

    def _on_ending(self, event: Announce) -> None:
        signal = event.signal
        if isinstance(signal, Finished | ApprovalRequested):
            run = self._runs.get(signal.pid)
            if run is None or run.id != signal.run_id:
                return
            if isinstance(signal, Finished):
                self._end(signal.pid, known_reason(signal.reason), is_error=signal.status == "error")
            else:
                self._end(signal.pid, "asked")

    def _on_model_call(self, event: ModelCalled) -> None:
        run, ended_at = self._runs.get(event.pid), time.time_ns()
        facts = {"gen_ai.provider.name": event.provider, "gen_ai.request.model": event.model}
        span = self._tracer.start_span(
            f"chat {event.model}",
            set_span_in_context(run.span) if run else Context(),
            SpanKind.CLIENT,
            {"gen_ai.operation.name": "chat", "gsv.pid": event.pid, **facts},
            start_time=ended_at - int(event.seconds * 1e9),
        )
        if event.usage:
            span.set_attribute("gen_ai.usage.input_tokens", event.usage.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", event.usage.output_tokens)
        _close(span, event.outcome, is_error=event.outcome not in ("ok", "cancelled"))

    def _run(self, pid: str, run_id: str) -> _Run:
        if (run := self._runs.get(pid)) and run.id == run_id:
            return run
        if run or len(self._runs) >= _MOST_OPEN_RUNS:  # its end was missed
            self._end(pid if run else next(iter(self._runs)), "interrupted")
        facts = {"gen_ai.operation.name": "invoke_agent", "gsv.pid": pid, "gsv.run.id": run_id}
        run = self._runs[pid] = _Run(run_id, self._tracer.start_span("invoke_agent", Context(), attributes=facts))
        return run

    def _begin_tool(self, signal: ToolStarted | ToolFinished) -> Span:
        run = self._run(signal.pid, signal.run_id)
        name = signal.name if signal.syscall else "unknown"  # the model may have made it up
        facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        run.tool = self._tracer.start_span(f"execute_tool {name}", set_span_in_context(run.span), attributes=facts)
        return run.tool

    def _end(self, pid: str, outcome: str, *, is_error: bool = False) -> None:
        run = self._runs.pop(pid)
        if run.tool:
            _close(run.tool, outcome, is_error=False)
        _close(run.span, outcome, is_error=is_error)


def _close(span: Span, outcome: str, *, is_error: bool) -> None:
    span.set_attribute("gsv.outcome", outcome)
    if is_error:
        span.set_attribute("error.type", outcome)
        span.set_status(StatusCode.ERROR)
    span.end()
