import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model import Pause, Reply, calls, refuse, say, shell
from support.obedient import archived, run_script
from support.person import AGENT_HOME

from gsv.protocol import conversations, proc
from gsv.protocol.errors import Conflict, Invalid, NotFound, Unavailable

TOO_LONG = refuse(400, "The input is too long.", code="context_length_exceeded")


def fill(me, turns, chars=10, **options):
    for number in range(turns):
        me.chat(f"fact{number} " + "word " * (chars // 5), **options)


def compact(me, **options):
    return me.call(conversations.Compact(**options))


def fork(me, **options):
    name = me.call(conversations.Fork(**options)).conversation_id
    return [message.content for message in me.history(conversation_id=name)]


def summaries(model):
    return [request for request in model.requests if request.is_summary]


def server_with_room(chars, summary="the gist"):
    return lambda request: TOO_LONG if len(request.raw) > chars else summary if request.is_summary else "done"


@pytest.mark.parametrize(
    "summary",
    [
        say("The user asked me to", finish="length"),
        say("The user asked me to", finish="content_filter"),
        say("The user asked me to", finish="broken"),
        Reply([{"refusal": "I cannot help with that."}]),
        say(" "),
        say("word " * 30_000),
    ],
    ids=["length", "filter", "broken", "refusal", "empty", "too long"],
)
def test_a_summary_that_is_not_whole_replaces_nothing(me, model, monkeypatch, summary):
    monkeypatch.setattr("gsv.models.client._BACKOFF_SECONDS", (0,))
    fill(me, 3)
    before, model.otherwise = me.history(), summary
    with pytest.raises(Unavailable, match="nothing was compacted"):
        compact(me, keep_last=0)
    assert me.history() == before


def test_a_summary_that_is_too_long_is_shortened_by_the_model_and_not_cut(me, model):
    fill(me, 3)
    model.script("word " * 30_000 + "the end", "the gist")
    compact(me, keep_last=0)
    assert model.requests[-1].last.endswith("the end") and "the gist" in me.history()[0].content


def test_compaction_replaces_the_old_messages_by_a_summary_and_keeps_them_readable(me, model, agents):
    fill(me, 5)
    before = me.history()
    segment = compact(me, keep_last=4).segment
    assert me.call(conversations.Segments()).segments == [segment]
    assert me.call(conversations.ReadSegment(segment.id)).messages == before[:6]
    summary, *kept = me.history()
    assert kept == before[6:] and summary.role == "system" and segment.id in summary.content
    me.chat("next")
    assert "the gist" in model.requests[-1].said[0] and b"fact0" not in model.requests[-1].raw
    assert me.history(after_message_id=2)[:8] == before[2:]
    [archive] = me.call(proc.Reset()).archive_ids
    assert archived(me, archive)[:10] == before and len(archived(me, archive)) == 12


@pytest.mark.parametrize("through", range(1, 7))
def test_no_cut_or_fork_parts_a_call_from_its_results(me, model, through):
    model.script(calls(*[("Read", {"path": "."})] * 3))
    me.chat("go")
    assert len(fork(me, through_message_id=through, target_conversation_id="side")) == {1: 1, 6: 6}.get(through, 5)
    archived_messages = compact(me, through_message_id=through, summary="s").archived_messages
    assert archived_messages == (through if through >= 5 else 1)
    assert me.chat("more") == me.chat("more", conversation="side") == "done"


def test_an_agent_compacts_itself_and_keeps_its_task_word_for_word(me, model, agents):
    fill(me, 3)
    script = "proc compact --keep-last 0 --generate-summary"
    assert me.chat(f"$ {script}") == "ran"
    summary, task = model.requests[-1].said
    assert "the gist" in summary and task == f"$ {script}"
    assert "archivedMessages=7" in model.requests[-1].results[0]


def test_a_lead_that_waits_for_its_workers_keeps_its_task_when_mail_fills_its_window(me, model, agents):
    me.set("config/ai/context_window_tokens", 8000)
    lead, task = me.spawn(), "The task, in these words. $ proc spawn hold"
    me.chat(task, lead)
    agents.holding()
    compact(me, pid=lead, keep_last=0, summary="s")
    assert me.history(lead)[1].content == task
    busy = Pause("read")
    model.otherwise = lambda request: busy if request.last.endswith("> first") else agents
    run_script(me, f"proc send {lead} first")
    busy.reached()
    run_script(me, f'for n in 1 2 3 4 5 6; do proc send {lead} "$(seq -s " " 1000)"; done')
    busy.release()
    assert me.settle(lead).run.status == "ok"
    assert task in model.requests[-1].said and len(model.requests[-1].raw) < 16_000
    agents.release()


def test_compaction_during_a_model_call_takes_effect_at_the_next(me, model):
    fill(me, 3)
    model.script(pause := Pause(shell("true")))
    run = me.send("the task")
    pause.reached()
    compact(me, keep_last=0, summary="the gist")
    pause.release()
    assert run.answer() == "done"
    assert model.requests[-1].said[1:] == ["the task"] and not re.search(rb"fact\d", model.requests[-1].raw)


@pytest.mark.parametrize(
    "meanwhile", [proc.Reset, proc.Kill, lambda pid: conversations.Compact(pid, "default", 1, None, "s")]
)
def test_a_summary_that_was_overtaken_changes_nothing(me, model, kernel, meanwhile):
    pid = me.spawn()
    fill(me, 3, pid=pid)
    model.script(pause := Pause("stale"))
    with ThreadPoolExecutor() as threads, me.token_client() as second:
        compacting = threads.submit(compact, second, pid=pid, keep_last=2)
        pause.reached()
        me.call(meanwhile(pid))
        pause.release()
        with pytest.raises(Conflict):
            compacting.result()
    assert me.call(proc.Search("stale")).hits == []


def test_aborting_a_run_that_is_summarising_drops_nothing(me, model):
    fill(me, 8, 3000)
    me.set("config/ai/context_window_tokens", 8000)
    model.script(pause := Pause("stale"))
    me.call(proc.Send("go"))
    pause.reached()
    me.call(proc.Abort())
    pause.release()
    assert len(me.history()) == 18
    assert me.chat("again") == "done" and len(me.call(conversations.Segments()).segments) == 1


@pytest.mark.parametrize("failure", [refuse(400, "No."), " "])
def test_a_failed_summary_drops_nothing(me, model, failure):
    fill(me, 3)
    before = me.history()
    model.otherwise = failure
    with pytest.raises(Unavailable, match="nothing was compacted"):
        compact(me, keep_last=1)
    assert me.history() == before and me.call(conversations.Segments()).segments == []


def test_a_short_conversation_is_left_alone_at_no_cost(me, model):
    fill(me, 2)
    assert compact(me, keep_last=40).segment is None and summaries(model) == []
    with pytest.raises(Invalid):
        compact(me, keep_last=1, through_message_id=1)
    with pytest.raises(NotFound):
        compact(me, through_message_id=99)


@pytest.mark.parametrize("window_is_known", [True, False])
def test_a_history_larger_than_the_window_is_summarised_in_pieces_and_the_turn_goes_on(me, model, window_is_known):
    fill(me, 20, 4000)
    if window_is_known:
        me.set("config/ai/context_window_tokens", 8000)
    model.otherwise = server_with_room(30_000)
    assert me.chat("the task") == "done"
    read = [request.last for request in summaries(model) if len(request.raw) <= 30_000]
    transcript = "".join(text.partition("transcript:\n")[2] for text in read)
    assert len(read) > 2 and all("the gist" in text for text in read[1:])
    assert set(re.findall(r"fact\d+", transcript + model.requests[-1].raw.decode())) == {f"fact{n}" for n in range(20)}
    assert model.requests[-1].last == "the task"


@pytest.mark.parametrize("window_is_known", [True, False])
def test_results_that_overflow_only_together_are_trimmed_together_and_stay_readable(me, model, window_is_known):
    for name in "abc":
        me.put(f"{AGENT_HOME}/{name}", f"{name * 99}\n" * 100)
    if window_is_known:
        me.set("config/ai/context_window_tokens", 8000)
    model.script(calls(*(("Shell", {"input": f"cat {name}"}) for name in "abc")))
    model.otherwise = server_with_room(20_000)
    assert me.chat("go") == "done"
    results = model.requests[-1].results
    assert len(set(map(len, results))) == 1 and "proc show 4" in results[1]
    assert me.sh("proc show 4") == f"{'b' * 99}\n" * 100
    asked = len(model.requests)
    assert me.chat("more") == "done" and len(model.requests) == asked + 1


@pytest.mark.parametrize("summary", ["the gist", "as long as ever " * 2000, " "], ids=["short", "long", "empty"])
def test_compaction_that_does_not_help_stops_clearly_and_is_not_paid_for_at_each_turn(me, model, summary):
    fill(me, 6, 2000)
    model.otherwise = lambda request: summary if request.is_summary else TOO_LONG
    paid = []
    for _ in range(6):
        assert "proc compact" in me.run().run.error
        paid.append(len(summaries(model)))
    assert 1 <= paid[1] == paid[-1] <= 4
    model.otherwise = "done"
    assert me.chat("the provider is well again") == "done"


def test_a_summary_that_fails_under_pressure_lets_the_turn_go_on_and_is_not_paid_for_at_each_turn(me, model):
    fill(me, 8, 3000)
    me.set("config/ai/context_window_tokens", 8000)
    model.otherwise = lambda request: " " if request.is_summary else "done"
    fill(me, 2)
    paid = len(summaries(model))
    fill(me, 2)
    assert len(me.history()) == 24 and 0 < paid == len(summaries(model))
    compact(me, keep_last=22, summary="by hand")
    model.otherwise = "done"
    me.chat("automatic again")
    assert len(me.call(conversations.Segments()).segments) == 2


def test_the_policy_fail_stops_the_run_and_asks_the_model_nothing(me, model):
    fill(me, 2, 3000)
    assert "overflow=fail" in me.sh("proc policy --overflow fail --compact-at 0.001")
    assert "policy is `fail`" in me.run().run.error
    assert len(model.requests) == 2


def test_a_fork_shares_history_and_then_goes_its_own_way(me, model, agents):
    me.chat("one"), me.chat("two")
    assert fork(me, through_message_id=2, target_conversation_id="side") == ["one", "re: one"]
    me.chat("three"), me.chat("instead", conversation="side")
    assert model.requests[-1].said == ["one", "instead"]
    assert [m.id for m in me.history(conversation_id="side")] == [1, 2, 7, 8]
    assert len(me.call(proc.Search("one")).hits) == 2
    with pytest.raises(Conflict, match="not empty"):
        fork(me, target_conversation_id="side")
    me.call(conversations.Reset())
    compact(me, conversation_id="side", keep_last=3, summary="s")
    assert fork(me, conversation_id="side")[1:] == ["re: one", "instead", "re: instead"]


def test_a_fork_restores_a_segment_with_or_without_what_was_kept_beside_it(me, model, agents):
    me.chat("one"), me.chat("two")
    segment = compact(me, keep_last=2).segment
    me.chat("later")
    assert fork(me, segment_id=segment.id) == ["one", "re: one", "two", "re: two"]
    assert fork(me, segment_id=segment.id, segment_only=True) == ["one", "re: one"]
    assert fork(me, through_message_id=1) == ["one"]


def test_a_fork_at_a_kept_task_holds_no_summary_of_what_came_after_it(me, model):
    model.script(shell("echo later work"), shell("proc compact --keep-last 0 --summary 'later work'"))
    me.chat("the task")
    assert fork(me, through_message_id=1) == ["the task"]


def test_an_agent_forks_itself_without_its_open_call(me, model, agents):
    run_script(me, "proc fork --target side")
    assert [message.role for message in me.history(conversation_id="side")] == ["user"]
    assert me.chat("hello", conversation="side") == "re: hello"


def test_search_finds_live_compacted_and_archived_text_of_its_owner_only(me, other, root):
    killed = me.spawn()
    me.chat("the quinces ripened", killed)
    me.call(proc.Kill(killed))
    me.chat("quince jelly")
    compact(me, keep_last=0, summary="s")
    me.chat("Quince paste")
    other.chat("my own quince")

    def found(person, query, **options):
        return sorted(hit.snippet for hit in person.call(proc.Search(query, **options)).hits)

    assert found(me, "quince") == ["Quince paste", "quince jelly", "the quinces ripened"]
    assert found(me, "quince", pid=killed[:13]) == found(root, "quince", pid=killed) == ["the quinces ripened"]
    assert found(me, 'jelly" quince*') == ["quince jelly"]
    assert found(me, "quince OR owner:u1002") == []
    assert found(other, "quince") == ["my own quince"]
    assert me.sh(f"proc show 1 --pid {killed}") == "the quinces ripened\n"
