"""Chats: their list, their model, sending again, erasing, and the work that they show."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model import Pause, call, calls, refuse, say, shell, tokens
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.kernel.store.migrations import SCHEMA
from gsv.protocol import chats, conversations, notices, oversight, proc, sched
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.protocol.storage import GetStorage
from gsv.runtime.process.state.chats import opening_of
from gsv.runtime.process.state.journal import Span, without


def start(me, message, **options):
    me.settle(pid := me.call(chats.Start(message, **options)).pid)
    return pid


def titles(me, **options):
    return [chat.title for chat in me.call(chats.List(**options)).chats]


def resend(me, pid, **options):
    return me.call(proc.Wait(pid, me.call(chats.Resend(pid, **options)).run_id, 20_000)).run


def said(me, pid, **options):
    return [message.content for message in me.history(pid, **options)]


def found(me, word):
    return me.call(proc.Search(word)).hits


@pytest.mark.parametrize(
    ("message", "title"),
    [
        ("Plan a week in Lisbon for four. We land on Friday.", "Plan a week in Lisbon for four"),
        ("\n## **Taxes** for `2026`\nmore", "Taxes for 2026"),
        ("Compare some cheap phones, e.g. the small ones", "Compare some cheap phones, e.g. the small ones"),
        ("word " * 40, "word " * 11 + "word…"),
        ("字" * 80, "字" * 59 + "…"),
        ("...", "..."),
    ],
)
def test_a_title_is_the_first_sentence(message, title):
    assert opening_of(message) == title


SPANS = st.lists(st.builds(Span, st.sampled_from("ab"), st.integers(0, 9), st.integers(0, 9)), max_size=4)


@given(SPANS, SPANS)
def test_spans_subtract_as_sets_do(spans, others):
    def ids(some):
        return {(span.log, number) for span in some for number in range(span.first, span.last + 1)}

    assert ids(without(spans, others)) == ids(spans) - ids(others)


def test_chats_are_listed_by_use_and_can_be_renamed_pinned_archived_and_found(me, kernel):
    first, second, third = (start(me, text) for text in ("Ärzte in Köln", "second", "third"))
    me.run("again", first)
    assert titles(me) == ["Ärzte in Köln", "third", "second"]
    me.call(chats.Update(second, title="  Kept   on top ", shelf="pinned"))
    me.call(chats.Update(first, shelf="archived"))
    assert (titles(me), titles(me, archived=True)) == (["Kept on top", "third"], ["Ärzte in Köln"])
    assert titles(me, query="köln ÄRZ") == ["Ärzte in Köln"] and me.call(proc.Get(second)).label == "Kept on top"
    me.run("back", first)
    for _ in range(2):
        me.call(conversations.Fork(third))
    assert set(titles(me, offset=1, limit=2)) == {"third (branch)", "third (branch 2)"}
    assert me.call(chats.List(limit=4)).more and not me.call(chats.List(limit=5)).more
    for refused in (chats.Update(third, title=" "), chats.Update(shelf="archived"), chats.Start("")):
        with pytest.raises(Invalid):
            me.call(refused)
    assert me.call(proc.List()).total == 4


def test_a_chat_has_its_own_model_and_tells_how_full_it_is(me, model):
    model.script(say("hello", usage=tokens(900, 100)))
    pid, usual = start(me, "hi", model="larger"), me.get("config/ai/model")
    info = me.call(chats.Get(pid))
    assert (info.model, info.usual_model, info.context_tokens, info.tokens) == ("larger", usual, 1000, 1000)
    me.run()
    me.run(pid=pid, conversation_id=me.call(conversations.Fork(pid)).conversation_id)
    me.call(chats.Update(pid, model=""))
    me.run(pid=pid)
    assert [request.body["model"] for request in model.requests] == ["larger", usual, "larger", usual]
    me.call(conversations.Compact(pid, keep_last=1, summary="short"))
    assert me.call(chats.Get(pid)).context_tokens is None


def test_a_members_choice_of_an_unpriced_model_needs_consent_on_the_administrators_key(me, other, model):
    me.set("config/ai/api_key", "sk-of-the-administrator")
    other.call(chats.Update(model="costly"))
    assert "consent" in other.run().run.error and not model.requests


def test_an_edited_message_replaces_what_followed_it_even_across_a_summary(me, model):
    model.script("A", call("Write", path="x", content="x"), "B", "C", "D", "E")
    pid = start(me, "one")
    me.run("two", pid, media=[proc.Attachment("", b"ferns", "a.txt")])
    me.run("three", pid)
    second = me.history(pid, "user")[1]
    me.call(conversations.Compact(pid, keep_last=1, summary="all about three"))
    resend(me, pid, message_id=second.id, text="TWO")
    assert "three" not in str(model.requests[-1].said) and "was not undone" in model.requests[-1].said[1]
    edited = me.history(pid, "user")[-1]
    assert (edited.typed, edited.files) == ("TWO", second.files)
    assert me.call(conversations.ReadArchive(edited.replaces)).messages[-1].content == "C"
    resend(me, pid)
    assert said(me, pid, role="assistant", whole=True) == ["A", "E"]
    refs = [chats.MessageRef(pid, 1), chats.MessageRef(pid, second.id + 1)]
    live, archived = me.call(chats.Locate(refs)).places
    assert (live.archive_id, archived.archive_id, archived.offset) == (None, edited.replaces, 1)
    with pytest.raises(Invalid):
        me.call(chats.Resend(pid, message_id=2))


def test_a_retry_after_a_failure_repeats_no_action(me, model):
    model.script(refuse(401, "no"), shell("echo x >> log"), refuse(401, "no"), "finished")
    pid = start(me, "go")
    assert me.history(pid)[-1].note.kind == "failed"
    assert resend(me, pid).status == "error" and len(me.history(pid, "user")) == 1
    assert resend(me, pid).text == "finished" and len(model.requests[-1].results) == 1


def test_a_waiting_message_shows_can_be_withdrawn_and_can_decline_an_approval(me, model):
    me.put(f"{AGENT_HOME}/old", "x")
    model.script(pause := Pause(shell("rm old")), "kept")
    sent = me.call(chats.Start("tidy"))
    pause.reached()
    queued = me.call(proc.Send("oops", sent.pid))
    assert [each.text for each in me.call(chats.Work(sent.pid)).waiting] == ["oops"]
    for refused in (chats.Withdraw(sent.run_id, sent.pid), chats.Resend(sent.pid)):
        with pytest.raises(Conflict):
            me.call(refused)
    assert me.call(chats.Withdraw(queued.run_id, sent.pid)).text == "oops"
    pause.release()
    assert me.settle(sent.pid).pending_hil
    assert me.run("no, keep it", sent.pid, declines=True).run.text == "kept"
    assert model.requests[-1].said == ["tidy", "no, keep it"] and me.cat(f"{AGENT_HOME}/old") == "x"


@pytest.mark.parametrize("is_corrected", [True, False])
def test_a_correction_at_an_approval_stops_the_rest_of_that_reply(me, model, is_corrected):
    me.put(f"{AGENT_HOME}/old", "x")
    wanted = [("Shell", {"input": script}) for script in ("rm old", "touch later", "touch last")]
    model.script(calls(*wanted), call("Write", path="instead", content="x"), "done")
    asked = me.run("tidy").pending_hil
    if is_corrected:
        me.run("no, do something else", declines=True)
    else:
        me.call(oversight.Answer(asked.request_id, "deny"))
        me.settle()
    made = {"old", "later", "last", "instead"} & set(me.sh(f"ls {AGENT_HOME}").split())
    assert made == ({"old", "instead"} if is_corrected else {"old", "later", "last", "instead"})


def delegating(model, *steps):
    steps = list(steps)

    def reply(request):
        if "Sort the zebra notes" in request.said[0]:
            return steps.pop(0) if steps else "Sorted."
        return "ok" if request.results else shell("proc spawn --prompt 'Sort the zebra notes'")

    model.otherwise = reply


def test_a_helpers_work_shows_in_its_chat_and_an_undo_is_told_to_both(me, model):
    me.put(f"{AGENT_HOME}/old", "x")
    remind = shell("sched add --name plants --after 1h --remind Water")
    delegating(model, remind, call("Write", path="new/a.md", content="a"), shell("rm old"))
    pid = me.call(chats.Start("tidy")).pid
    eventually(lambda: me.call(chats.Work(pid)).approvals)
    work = me.call(chats.Work(pid))
    [helper], [line], [changes] = work.helpers, work.lines, work.changes
    assert (helper.title, helper.state, line.kind) == ("Sort the zebra notes", "waiting_hil", "scheduled")
    assert changes.paths == [f"{AGENT_HOME}/new/a.md"] and changes.chat_run_id == me.history(pid)[0].run_id
    assert me.call(chats.Get(helper.pid)).started_by.pid == pid
    me.call(oversight.Answer(work.approvals[0].request_id, "deny"))
    eventually(lambda: me.events(pid) and me.settle(pid))
    with pytest.raises(Invalid, match="Every change is kept"):
        me.call(oversight.Undo(helper.pid, skip=changes.paths))
    me.call(oversight.Undo(helper.pid))
    me.call(sched.Remove(line.subject))
    assert [me.history(each)[-1].note.kind for each in (pid, helper.pid)] == ["undone", "undone"]
    work = me.call(chats.Work(pid))
    assert (work.changes, work.lines[0].is_undone, work.helpers[0].outcome.text) == ([], True, "Sorted.")


@pytest.mark.parametrize("is_personal", [False, True])
def test_erasing_leaves_nothing_of_a_chat_or_its_helpers(me, model, is_personal):
    before = me.call(GetStorage()).history_bytes
    delegating(model, shell("notify zebra"))
    pid = me.run("zebra", None if is_personal else me.spawn()).pid
    eventually(lambda: any("has ended" in event for event in me.events(pid)) and me.settle(pid))
    me.call(proc.Kill(me.call(chats.Work(pid)).helpers[0].pid))
    me.call(conversations.Compact(pid, keep_last=0, summary="zebra"))
    model.otherwise = "done"
    resend(me, pid, text="zebra again")
    assert me.call(notices.List()).notices
    me.call(chats.Erase(pid))
    assert not (found(me, "zebra") or titles(me) or me.call(conversations.Archives()).archives)
    assert me.call(GetStorage()).history_bytes == before and not me.call(notices.List()).notices


def test_erasing_a_chat_spares_its_branch_and_the_last_takes_the_process(me):
    pid = start(me, "shared")
    branch = me.call(conversations.Fork(pid)).conversation_id
    me.run("zebra", pid)
    me.run("horse", pid, conversation_id=branch)
    me.call(chats.Erase(pid))
    assert said(me, pid, conversation_id=branch) == ["shared", "done", "horse", "done"]
    assert not found(me, "zebra") and titles(me) == ["shared (branch)"]
    me.call(chats.Erase(pid, branch))
    assert not found(me, "shared")
    with pytest.raises(NotFound):
        me.call(proc.Get(pid))


def test_chats_from_before_the_list_existed_are_in_it(me, kernel):
    me.run("hello", me.spawn(label="Old chat"))
    me.run("hello")
    me.run("a job", me.spawn(interactive=False))
    me.spawn()
    script = next(SCHEMA.glob("*_chats.sql")).read_text()
    [filling] = re.findall(r"INSERT INTO chats.*?;", script, re.DOTALL)
    kernel.write(lambda tx: (tx.run("DELETE FROM chats"), tx.run(filling)))
    assert (titles(me), titles(me, query="old")) == (["Personal agent", "Old chat"], ["Old chat"])
