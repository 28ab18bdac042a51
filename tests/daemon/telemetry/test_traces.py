from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from support.model import Pause, call, refuse, say, shell, tokens
from support.serving import serve_in_thread

from gsv.protocol import doctor, proc


class _Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(monkeypatch):
    """Name it before `kernel`, which reads the variables as it starts."""
    with HTTPServer(("127.0.0.1", 0), _Collector) as server:
        server.posts = []
        serve_in_thread(server)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def attributes(of):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in of.attributes}


def exported(kernel, collector):
    """Stopping the kernel sends what is left."""
    kernel.stop()
    batches = [
        each for *_, body in collector.posts for each in ExportTraceServiceRequest.FromString(body).resource_spans
    ]
    assert all(attributes(batch.resource)["service.name"] == "gsv" for batch in batches)
    return [span for batch in batches for scope in batch.scope_spans for span in scope.spans]


def outcomes(spans):
    return [(span.name, attributes(span)["gsv.outcome"]) for span in spans]


def test_a_run_is_one_trace_without_its_words(collector, kernel, me, model):
    me.set("config/ai/api_key", "zebra-key")
    model.script(shell("echo zebra"), call("zebra"), say("zebra", usage=tokens(900, 7)))
    run_id = me.run("zebra").run.run_id
    *steps, run = exported(kernel, collector)
    chat = ("chat mock", "ok")
    assert outcomes(steps) == [chat, ("execute_tool Shell", "ok"), chat, ("execute_tool unknown", "failed"), chat]
    assert (outcomes([run]), attributes(run)["gsv.run.id"]) == ([("invoke_agent", "answered")], run_id)
    for step in steps:
        assert (step.trace_id, step.parent_span_id) == (run.trace_id, run.span_id)
        assert (
            run.start_time_unix_nano <= step.start_time_unix_nano <= step.end_time_unix_nano <= run.end_time_unix_nano
        )
    assert attributes(steps[-1])["gen_ai.usage.output_tokens"] == 7
    for path, headers, body in collector.posts:
        assert (path, headers["x-team"]) == ("/v1/traces", "blue") and b"zebra" not in body


def test_a_question_a_failure_and_an_abort_each_end_their_spans(collector, kernel, me, model):
    me.put("/home/agent/a", "x")
    model.script(shell("rm a"), refuse(401, "zebra"), pause := Pause())
    me.answer(me.run())
    me.call(proc.Send("again"))
    pause.reached()
    me.call(proc.Abort())
    pause.release()
    spans = exported(kernel, collector)
    asked, failed, aborted = (span for span in spans if span.name == "invoke_agent")
    assert [outcome for _, outcome in outcomes([asked, failed, aborted])] == ["asked", "auth", "abort"]
    assert attributes(asked)["gsv.run.id"] == attributes(failed)["gsv.run.id"]
    assert failed.status.code == Status.STATUS_CODE_ERROR != aborted.status.code
    assert not any(b"zebra" in body for *_, body in collector.posts)


@pytest.mark.parametrize(
    ("variable", "value", "is_a_problem"),
    [("SDK_DISABLED", "TRUE", False), ("TRACES_EXPORTER", "none", False), ("EXPORTER_OTLP_PROTOCOL", "grpc", True)],
)
def test_nothing_is_sent_when_turned_off_or_misconfigured(
    collector, monkeypatch, request, variable, value, is_a_problem
):
    monkeypatch.setenv(f"OTEL_{variable}", value)
    me = request.getfixturevalue("me")
    me.run()
    assert ("traces" in [check.name for check in me.call(doctor.Examine(host=False)).checks]) == is_a_problem
    assert exported(request.getfixturevalue("kernel"), collector) == []
