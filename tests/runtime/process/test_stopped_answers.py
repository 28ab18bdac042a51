import pytest
from support.model import Pause, refuse, say, shell
from support.obedient import archived
from support.waiting import eventually

from gsv.protocol import proc
from gsv.protocol.oversight import GetUsage
from gsv.protocol.signals import Stream
from gsv.runtime.process.state import drafts

ESSAY = "\n\n".join(f"Paragraph {number}." for number in range(21))


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("gsv.models.client._BACKOFF_SECONDS", (0, 0, 0))


@pytest.fixture
def saved_often(monkeypatch):
    monkeypatch.setattr("gsv.runtime.process.run.call_cost._SAVE_EVERY_SECONDS", 0.01)


def answers(me):
    return [(message.content, message.stopped) for message in me.history(role="assistant")]


def stall(me, model):
    """Returns once the person has seen all of the essay."""
    model.script(say(ESSAY, finish="stalled"))
    me.call(proc.Send("write"))
    seen = ""
    while seen != ESSAY:
        signal = me.next_signal(20)
        assert signal
        seen += signal.event.delta if isinstance(signal, Stream) else ""


def output_tokens(me):
    return me.call(GetUsage()).days[0].output_tokens


def test_an_aborted_answer_stays_and_is_charged(me, model):
    stall(me, model)
    me.call(proc.Abort())
    assert answers(me) == [(ESSAY, True)] and output_tokens(me) == len(ESSAY) // 4
    assert "assistant (stopped)" in me.sh("proc history")
    me.chat("go on")
    assert b"Paragraph 20." in model.requests[-1].raw and answers(me) == [(ESSAY, True), ("done", False)]


def test_a_reset_archives_the_answer_under_way(me, model):
    stall(me, model)
    [archive] = me.call(proc.Reset()).archive_ids
    assert archived(me, archive)[-1].content == ESSAY and not me.history()


def test_another_node_finds_the_answer_and_its_cost_in_the_rows(me, model, kernel, saved_often, monkeypatch):
    stall(me, model)
    eventually(lambda: kernel.rows("SELECT text FROM drafts") == [(ESSAY,)])
    monkeypatch.setattr(drafts, "BEING_WRITTEN", {})
    monkeypatch.setattr("gsv.kernel.budget.ledger.UNDER_WAY", {})
    me.call(proc.Abort())
    assert answers(me) == [(ESSAY, True)] and output_tokens(me) == len(ESSAY) // 4


def test_a_restart_charges_the_output_and_asks_again(me, model, kernel, saved_often):
    stall(me, model)
    eventually(lambda: kernel.rows("SELECT text FROM drafts") == [(ESSAY,)])
    model.script(refuse(401, "no"))
    kernel.restart()
    me.reconnect()
    assert me.settle().run.status == "error"
    assert answers(me) == [] and output_tokens(me) == len(ESSAY) // 4


def test_the_longest_of_the_broken_attempts_stays(me, model):
    model.script(say("Para", finish="broken"), say(ESSAY, finish="broken"), refuse(503, "busy"), refuse(503, "busy"))
    assert me.run().run.status == "error"
    assert answers(me) == [(ESSAY, True)] and "ended early" in me.history()[-1].content


def test_an_answer_that_times_out_stays(me, model):
    me.set("config/ai/generation/timeout_ms", 500)
    model.script(say(ESSAY, finish="stalled"))
    assert "timed out" in me.run().run.error and answers(me) == [(ESSAY, True)]


def test_an_answer_that_the_provider_ends_early_is_marked(me, model):
    model.script(say(ESSAY, finish="length"))
    assert "cut" in me.chat("write") and answers(me) == [(ESSAY, True)]


def test_an_attempt_that_a_retry_replaced_does_not_come_back(me, model, kernel, saved_often):
    model.script(say(ESSAY, finish="broken"), shell("true"), later := Pause())
    me.call(proc.Send("write"))
    later.reached()
    me.call(proc.Abort())
    later.release()
    assert answers(me) == [("", False)]
