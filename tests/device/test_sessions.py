import re

import pytest
from support.devices import asks, has_ended, pid_in, use
from support.model import call
from support.waiting import eventually

from gsv.protocol import oversight, proc
from gsv.protocol.errors import Conflict, NotFound
from gsv.protocol.shell import Exec

FAMILY = "(trap '' TERM; echo $BASHPID > child; sleep 60) & sleep 60"


def run(me, script, **options):
    return me.call(Exec(script, **{"target": "box", **options}))


def session_in(text):
    return re.search(r"session-\w+", text)[0]


def test_a_command_gives_its_output_in_order_and_its_status(me, box, work):
    (work / "sub").mkdir()
    result = run(me, "pwd; echo err >&2; printf '\\xff'; exit 3", cwd="sub")
    assert (result.status, result.exit_code, result.output) == ("failed", 3, f"{work}/sub\nerr\n\ufffd")
    assert run(me, "cat", stdin=b"given").output == "given"
    with pytest.raises(NotFound, match="cwd"):
        run(me, "true", cwd="missing")


def test_long_output_keeps_its_start_and_its_end(me, box):
    me.set("config/shell/max_output_bytes", 1000)
    result = run(me, "seq 1000000")
    assert result.truncated
    assert (result.output[:4], result.output[-8:]) == ("1\n2\n", "1000000\n")
    assert len(result.output) < 1100


def test_a_session_takes_input_and_gives_each_piece_of_output_once(me, box):
    started = run(me, "while read line; do echo got $line; done; echo end", yield_ms=1)
    assert (started.status, started.exit_code) == ("running", None)
    assert me.call(Exec("a\n", session_id=started.session_id)).output == "got a\n"
    assert me.call(Exec("", session_id=started.session_id, yield_ms=1)).output == ""
    last = me.call(Exec("b\n\x04", session_id=started.session_id))
    assert (last.status, last.output) == ("completed", "got b\nend\n")
    with pytest.raises(Conflict, match="no more input"):
        me.call(Exec("c\n", session_id=started.session_id))


def test_polls_neither_ask_nor_spend_the_budget_nor_count_as_a_loop_but_input_asks(me, model, box):
    me.set("users/1001/ai/max_tools", 3)

    def to_session(text, **options):
        return lambda request: call("Shell", input=text, sessionId=session_in(request.results[0]), **options)

    model.script(
        call("Shell", input="read x; echo got $x", target="box", yieldMs=1),
        *[to_session("", yieldMs=1)] * 7,
        to_session("it\n"),
    )
    waiting = me.answer(me.run())
    assert "input for `read x" in waiting.pending_hil.preview
    assert me.answer(waiting).run.status == "ok"
    assert me.results()[-1] == "got it"
    assert not any("Runtime note" in result for result in me.results())


def test_a_session_belongs_to_the_process_that_began_it(me, model, box, trusting):
    session_id = session_in(use(me, model, "Shell", input="sleep 60", yieldMs=1))
    assert "no session" in use(me, model, "Shell", me.spawn(), input="", sessionId=session_id)
    assert "stopped, as asked" in use(me, model, "Shell", input="\x03", sessionId=session_id)


def test_a_timeout_ends_the_whole_process_group(me, box, work):
    result = run(me, FAMILY, timeout=300)
    assert "timeout of 0.3 s" in result.error
    eventually(lambda: has_ended(pid_in(work / "child")))


def test_abort_ends_the_whole_process_group_and_the_audit_shows_the_command(me, model, box, work, trusting):
    model.script(call("Shell", input=FAMILY, target="box"))
    me.call(proc.Send("go"))
    child = pid_in(work / "child")
    me.call(proc.Abort())
    eventually(lambda: has_ended(child))
    assert "the command was started on box" in me.results()[-1]
    entries = me.call(oversight.GetAudit(call="shell.exec")).entries
    assert [(entry.target, entry.subject, entry.outcome) for entry in entries] == [("box", FAMILY, "stopped")]


def test_kill_ends_what_an_idle_process_left_in_the_background(me, model, box, work, trusting):
    pid = me.spawn()
    assert "killed at its timeout" in use(me, model, "Shell", pid, input="sleep 60 & echo $! > child")
    child = pid_in(work / "child")
    assert not has_ended(child)
    me.call(proc.Kill(pid))
    eventually(lambda: has_ended(child))


def test_a_command_runs_only_once_it_is_approved_and_the_prompt_says_where(me, model, box, work):
    waiting = asks(me, model, "Shell", input="touch made")
    assert f"box:{work}" in waiting.pending_hil.preview
    assert not (work / "made").exists()
    me.answer(waiting)
    assert (work / "made").exists()
