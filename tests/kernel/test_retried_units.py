"""Only the attempt that commits counts, whatever the one before it saw."""

import pytest
from support import retries
from support.model import call, shell
from support.person import AGENT_HOME

from gsv.protocol import oversight

NOTE = f"{AGENT_HOME}/note"
NO_NOTE = f"DELETE FROM files WHERE path = '{NOTE}'"


@pytest.fixture
def first_attempt_sees(me, monkeypatch):
    me.put(NOTE, "old")
    return lambda sql: monkeypatch.setattr(retries, "first_attempt_sees", [sql])


def audited(me, syscall):
    return [entry.outcome for entry in me.call(oversight.GetAudit(call=syscall)).entries]


def test_a_tool_call_has_the_outcome_of_its_last_attempt(me, model, first_attempt_sees):
    first_attempt_sees(NO_NOTE)
    model.script(call("Edit", path=NOTE, oldString="old", newString="new"), "done")
    me.run()
    assert [message.role for message in me.history()] == ["user", "assistant", "toolResult", "assistant"]
    assert me.results() == [f"Made 1 replacement in {NOTE}."]
    assert (me.cat(NOTE), audited(me, "fs.edit")) == ("new", ["ok"])


def test_a_conflict_of_an_earlier_attempt_does_not_stop_a_script(me, model, first_attempt_sees):
    first_attempt_sees(NO_NOTE)
    model.script(shell(f"sed -i s/old/new/ {NOTE}; notify saved >/dev/null; echo went on"), "done")
    me.run()
    assert (me.results(), me.cat(NOTE)) == (["went on"], "new")


def test_a_question_of_an_earlier_attempt_is_not_asked(me, model, first_attempt_sees):
    me.call(oversight.AddGrant("folder", AGENT_HOME, "fs.delete"))
    first_attempt_sees("DELETE FROM grants")
    model.script(call("Delete", path=NOTE), "done")
    assert me.run().pending_hil is None
    assert (me.cat(NOTE), audited(me, "fs.delete")) == (None, ["ok"])
