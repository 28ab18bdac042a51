import json

import pytest
from support.model import call, calls, shell
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.protocol import proc, signals
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.protocol.oversight import AddGrant, ExplainPolicy, ListApprovals, ListGrants, RevokeGrant

OLD = f"{AGENT_HOME}/old.txt"


@pytest.fixture
def attempt(me, model):
    """Has the agent make a call, with old.txt in its home. Returns what the run came to."""

    def attempt(reply, pid=None, **options):
        me.put(OLD, "precious\n")
        model.script(shell(reply) if isinstance(reply, str) else reply)
        return me.run("go", pid, **options)

    return attempt


def test_a_deletion_waits_shows_what_and_why_and_runs_once_approved(me, attempt):
    with me.token_client() as elsewhere:
        waiting = attempt(calls(("Delete", {"path": "old.txt"}), ("Write", {"path": "later", "content": "x"})))
        asked = next(signal for signal in elsewhere.signals() if isinstance(signal, signals.ApprovalRequested))
        assert f"delete {OLD}" in asked.preview and "-precious" in asked.preview
        assert asked.rule.startswith("rule 1 of the built-in policy")
        assert me.cat(OLD) and me.cat(f"{AGENT_HOME}/later") is None
        assert elsewhere.answer(waiting).run.status == "ok"
    assert me.cat(OLD) is None and me.cat(f"{AGENT_HOME}/later") == "x"
    with pytest.raises(Conflict, match="already approved"):
        me.answer(waiting, "deny")


def test_a_denial_is_a_tool_error_and_the_run_goes_on(me, attempt):
    assert me.answer(attempt("echo x > new; rm -f old.txt || true"), "deny", remember=True).run.text == "done"
    assert json.loads(me.results()[0])["reason"] == "denied"
    assert me.cat(OLD) and me.cat(f"{AGENT_HOME}/new") is None and not me.call(ListGrants()).grants


def test_a_process_that_cannot_wait_gets_a_structured_error(me, attempt):
    pid = me.spawn(interactive=False)
    assert attempt("rm old.txt", pid).run.status == "ok"
    error = json.loads(me.results(pid)[0])
    assert (error["ok"], error["reason"], error["syscall"]) == (False, "approval_required", "fs.delete")
    assert me.cat(OLD) and not me.call(ListApprovals()).approvals


def test_an_approval_survives_a_restart(me, attempt, kernel):
    waiting = attempt("rm old.txt")
    kernel.restart()
    me.reconnect()
    assert me.call(ListApprovals()).approvals == [waiting.pending_hil]
    assert me.answer(waiting).run.status == "ok"
    assert me.cat(OLD) is None


@pytest.mark.parametrize("while_stopped", [False, True])
def test_an_unanswered_approval_expires_as_a_denial_and_a_late_answer_is_told_so(me, attempt, kernel, while_stopped):
    waiting = attempt("rm old.txt")
    kernel.clock.skip(days=6.9)
    assert me.call(ListApprovals()).approvals
    if while_stopped:
        kernel.stop()
    kernel.clock.skip(days=0.1)
    if while_stopped:
        kernel.start()
        me.reconnect()
    assert json.loads(eventually(me.results)[0])["reason"] == "expired"
    with pytest.raises(Conflict, match="expired unanswered"):
        me.answer(waiting)
    assert me.cat(OLD)


def test_aborting_the_run_withdraws_its_approval(me, attempt):
    waiting = attempt("rm old.txt")
    me.call(proc.Abort())
    with pytest.raises(Conflict, match="withdrawn"):
        me.answer(waiting)
    assert me.chat("again") == "done" and me.cat(OLD)


@pytest.mark.parametrize(
    "script",
    [
        "echo x > a; rm -f a old.txt",
        "bash -c 'rm old.txt'",
        "x=r; ${x}m old.txt",
        "echo old.txt | xargs rm",
        "mv old.txt /tmp/b",
    ],
)
def test_no_spelling_of_a_deletion_gets_past(me, attempt, script):
    assert attempt(script).pending_hil and me.cat(OLD)


def test_an_approval_covers_one_call(me, attempt):
    me.answer(attempt("rm old.txt"))
    assert attempt("rm old.txt").pending_hil


@pytest.mark.usefixtures("emulated_shell")
def test_a_script_asks_again_if_it_would_now_do_something_else(me, attempt):
    waiting = attempt("rm *.txt")
    me.put(f"{AGENT_HOME}/new.txt", "unseen")
    again = me.answer(waiting)
    assert "new.txt" in again.pending_hil.preview and me.cat(OLD)
    assert me.answer(again).run.status == "ok"
    assert me.cat(OLD) is me.cat(f"{AGENT_HOME}/new.txt") is None


def test_a_rule_added_while_waiting_beats_the_approval(me, attempt, set_rules):
    waiting = attempt("rm old.txt")
    set_rules(("fs.delete", "deny"))
    me.answer(waiting)
    assert me.cat(OLD)


def test_a_script_that_asks_before_its_outside_effect_does_nothing_until_approved(me, attempt):
    peer = me.spawn()
    waiting = attempt(f"rm old.txt; proc send {peer} hello")
    assert me.cat(OLD) and not me.history(peer)
    me.answer(waiting)
    me.settle(peer)
    assert me.cat(OLD) is None and len(me.history(peer, "user")) == 1


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_a_script_that_asks_after_an_outside_effect_never_repeats_it(me, attempt, kernel, decision):
    peer = me.spawn()
    waiting = attempt(f"echo once >> log; proc send {peer} hello; rm old.txt")
    assert "Already done" in waiting.pending_hil.preview and me.cat(OLD)
    me.settle(peer)
    kernel.restart()
    me.reconnect()
    me.answer(waiting, decision)
    assert (me.cat(OLD) is None) == (decision == "approve")
    assert me.cat(f"{AGENT_HOME}/log") == "once\n" and len(me.history(peer, "user")) == 1
    assert decision == "approve" or "Done before it asked" in me.results()[0]


@pytest.mark.usefixtures("emulated_shell")
def test_after_an_outside_effect_an_approval_runs_just_the_one_command(me, attempt, set_rules):
    peer, doomed = me.spawn(), me.spawn()
    set_rules(("proc.kill", "ask"))
    me.answer(attempt(f"proc send {peer} hello; proc kill {doomed}; echo x > after"))
    assert "The rest of the script did not run" in me.results()[0]
    assert me.cat(f"{AGENT_HOME}/after") is None
    with pytest.raises(NotFound):
        me.call(proc.Get(doomed))


def test_harmless_changes_cannot_crowd_the_asked_one_out_of_the_preview(me, attempt):
    preview = attempt("for i in $(seq 60); do echo x > a$i; done; rm old.txt").pending_hil.preview
    assert preview.splitlines()[1] == f"delete {OLD}" and "-precious" in preview
    assert preview.endswith("(the diffs of 41 more files are not shown)")


def test_remembering_a_command_allows_only_it_and_only_in_that_conversation(me, attempt):
    me.answer(attempt("rm old.txt"), remember=True)
    assert attempt("rm old.txt").run.status == "ok" and me.cat(OLD) is None
    for script, options in (("rm ./old.txt", {}), ("rm old.txt", {"conversation_id": "side"})):
        me.answer(attempt(script, **options), "deny")
    me.call(proc.Reset())
    assert attempt("rm old.txt").pending_hil and not me.call(ListGrants()).grants


def test_a_remembered_command_does_not_carry_to_another_folder(me, attempt):
    me.answer(attempt("rm *.txt"), remember="always")
    me.put(f"{AGENT_HOME}/sub/keep.txt", "x")
    assert attempt(call("Shell", input="rm *.txt", cwd="sub")).pending_hil


def test_a_lasting_grant_survives_a_restart_never_beats_a_deny_and_can_be_revoked(me, attempt, kernel, set_rules):
    delete = call("Delete", path="old.txt")
    me.answer(attempt(delete), remember="always")
    kernel.restart()
    me.reconnect()
    assert attempt(delete, me.spawn()).run and me.cat(OLD) is None
    set_rules(("fs.delete", "deny"))
    assert attempt(delete).run and me.cat(OLD)
    set_rules(("fs.delete", "ask"))
    [grant] = me.call(ListGrants()).grants
    me.call(RevokeGrant(grant.grant_id))
    assert attempt(delete).pending_hil


def test_a_folders_grant_covers_that_folder_for_that_account_until_it_expires(me, kernel):
    def asks(path, **options):
        return me.call(ExplainPolicy("fs.delete", {"path": path}, **options)).verdict == "ask"

    me.sh("cd knowledge; mkdir -p old/deep older; touch old/deep/a older/a; ln -s ../older old/link")
    me.call(AddGrant("folder", "~/knowledge/old", for_ms=3_600_000))
    folder = "/home/user/knowledge"
    assert not asks(f"{folder}/old/deep/a")
    assert asks(f"{folder}/older/a") and asks(f"{folder}/old/../older/a") and asks(f"{folder}/old/link/a")
    assert asks(f"{folder}/old/deep/a", run_as="research-agent")
    kernel.clock.skip(seconds=3600)
    assert asks(f"{folder}/old/deep/a") and not me.call(ListGrants()).grants


def test_a_grant_that_names_nothing_or_too_much_is_refused(me):
    for grant in (AddGrant("command"), AddGrant("web", "example.org"), AddGrant("folder", "~", "proc.kill")):
        with pytest.raises(Invalid):
            me.call(grant)
