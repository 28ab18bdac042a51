import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from support.model import Pause, shell
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.protocol import fs, oversight, proc
from gsv.protocol.errors import Conflict, TooLarge
from gsv.protocol.shell import Exec
from gsv.runtime.fs import overlay

pytestmark = pytest.mark.usefixtures("each_shell")

STOP = "echo many > /sys/config/ai/max_tools"
NOTHING_SAVED = "None of the script's changes were saved."
HALFWAY = "proc list > /dev/null; until [ -e /tmp/go ]; do sleep 0.01; done"


@pytest.fixture
def in_mid_script(me, model):
    """Has the agent run a script, runs `meanwhile` when that is at HALFWAY, and gives the script's result."""

    def run(script, meanwhile):
        model.script(shell(script), "done")
        me.call(proc.Send("go"))
        eventually(lambda: any(e.syscall == "proc.list" for e in me.call(oversight.GetAudit()).entries))
        me.sh(f"cd {AGENT_HOME}; {meanwhile}")
        me.put("/tmp/go", "")
        assert me.settle().state == "idle"
        return me.results()[-1]

    me.put(f"{AGENT_HOME}/f", "old\n")
    return run


def agents(me, name):
    return me.cat(f"{AGENT_HOME}/{name}")


def set_policy(me, *rules):
    me.set("users/1001/ai/tools/approval", json.dumps({"rules": rules}))


def test_a_script_sees_its_own_changes_and_others_see_them_only_at_its_end(me, in_mid_script):
    result = in_mid_script(f"echo new > f; echo made > g; {HALFWAY}; cat f g", "cat f g > seen; true")
    assert (result, agents(me, "seen")) == ("new\nmade", "old\n")
    assert (agents(me, "f"), agents(me, "g")) == ("new\n", "made\n")


def test_a_failing_command_or_an_unreadable_file_does_not_take_back_the_rest(me):
    result = me.call(Exec("echo a > f; cat /root/x; echo b >> f; exit 3"))
    assert (result.status, result.exit_code, result.error, me.cat("f")) == ("failed", 3, None, "a\nb\n")
    assert result.output.count("Permission denied") == 1


@pytest.mark.parametrize("change", ["rm -f /root/x", "rm -f /etc/passwd", "echo x > locked"])
def test_a_forbidden_change_fails_as_in_bash_or_ends_an_emulated_script(me, each_shell, change):
    me.sh("touch locked; chmod 400 locked")
    result = me.call(Exec(f"echo a > f; {change} || echo refused"))
    if each_shell == "real":
        assert (result.output.endswith("refused\n"), me.cat("f")) == (True, "a\n")
    else:
        assert ("Permission denied" in result.error, result.error.endswith(NOTHING_SAVED)) == (True, True)
        assert me.cat("f") is None
    assert me.cat("locked") == ""


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("sleep 20", "stopped after 0.5 s"),
        ("while true; do echo x >> f; done", "stopped after 0.5 s"),
        ("echo many > /sys/config/ai/max_tools", "max_tools"),
        ("for i in $(seq 100); do touch $i || true; done", "50 files at most"),
        ("for i in $(seq 40); do seq 20000 > $i || true; done", "1 MiB at most"),
    ],
)
def test_a_stopped_script_saves_nothing_and_says_so(me, monkeypatch, ending, cause):
    monkeypatch.setattr(overlay, "MAX_STAGED_ENTRIES", 50)
    monkeypatch.setattr(overlay, "MAX_STAGED_BYTES", 2**20)
    me.sh("echo old > f")
    before = me.call(fs.List(recursive=True))
    result = me.call(Exec(f"echo new > f; mkdir d; {ending}", timeout=500 if "stopped" in cause else None))
    assert (result.ok, result.status) == (False, "failed")
    assert cause in result.error
    assert result.error.endswith(NOTHING_SAVED)
    assert me.call(fs.List(recursive=True)) == before


def test_overlays_share_one_allowance_and_an_ended_script_draws_no_more():
    allowance = overlay.Allowance(6000)
    first, second, anothers = (
        overlay.Overlay(SimpleNamespace(caller=SimpleNamespace(owner=SimpleNamespace(uid=uid))), allowance)
        for uid in (1, 1, 2)
    )
    first.stage("/a", None, None, bytearray(2000))
    with pytest.raises(TooLarge, match="together"):
        second.stage("/a", None, None, bytearray(2000))
    anothers.stage("/a", None, None, bytearray(500))
    first.close()
    with pytest.raises(Conflict, match="has ended"):
        first.stage("/b", None, None, bytearray(2000))
    second.stage("/a", None, None, bytearray(2000))


def test_a_denied_deletion_saves_nothing_even_under_rm_f(me, model):
    me.put(f"{AGENT_HOME}/f", "old")
    set_policy(me, {"match": "fs.delete", "action": "deny"})
    model.script(shell("echo a > g; rm -f f || true"), "done")
    me.chat("go")
    assert "is denied" in me.results()[0]
    assert NOTHING_SAVED in me.results()[0]
    assert (agents(me, "f"), agents(me, "g")) == ("old", None)


@pytest.mark.parametrize(
    "script",
    [
        'text=$(cat f); HALFWAY; echo "$text mine" > f',
        "cp f /tmp/copy; echo mine >> /tmp/copy; HALFWAY; cp /tmp/copy f",
        "sed -i s/old/mine/ f; HALFWAY",
        "rm f; HALFWAY",
        "cat f; printf 'old\\nmine\\n' > f; HALFWAY",
        "cp f t; echo mine >> t; mv t f; HALFWAY",
    ],
)
def test_a_change_based_on_an_outdated_file_is_a_conflict_that_saves_nothing(me, in_mid_script, script):
    result = in_mid_script("echo a > g; " + script.replace("HALFWAY", HALFWAY), "echo theirs >> f")
    assert "Conflict" in result
    assert NOTHING_SAVED in result
    assert (agents(me, "f"), agents(me, "g")) == ("old\ntheirs\n", None)


def test_a_file_is_never_left_without_its_folder(me, in_mid_script):
    me.sh(f"mkdir {AGENT_HOME}/d")
    assert "Conflict" in in_mid_script(f"echo a > d/f; {HALFWAY}", "rmdir d")


def test_removing_a_folder_spares_a_file_added_meanwhile_and_asks_nobody(me, in_mid_script):
    me.put(f"{AGENT_HOME}/d/old", "")
    result = in_mid_script(f"proc spawn; rm -r d; {HALFWAY}", "echo a > d/new")
    assert "Conflict" in result
    assert "Already done, and not to be repeated: proc.spawn" in result
    assert agents(me, "d/new") == "a\n"


@pytest.mark.parametrize(
    ("script", "meanwhile", "content", "mode"),
    [
        ("echo mine > f", "chmod 700 f", "mine\n", 0o700),
        ("chmod 700 f", "echo theirs > f", "theirs\n", 0o700),
        ("touch f; echo mine >> f", "echo theirs >> f", "old\ntheirs\nmine\n", 0o600),
    ],
)
def test_changes_that_do_not_clash_both_stand(me, in_mid_script, script, meanwhile, content, mode):
    assert in_mid_script(f"{script}; {HALFWAY}", meanwhile) == "[No output]"
    assert (agents(me, "f"), me.call(fs.List(f"{AGENT_HOME}/f")).entry.mode) == (content, mode)


def test_concurrent_appends_lose_nothing(me):
    def append(client, number):
        with client:
            for line in (f"{number}-{turn}" for turn in range(15)):
                if number:
                    client.sh(f"mkdir -p d; echo {line} >> d/log")
                else:
                    client.call(fs.Write("d/log", f"{line}\n", append=True))

    with ThreadPoolExecutor() as pool:
        list(pool.map(append, [me.token_client() for _ in range(4)], range(4)))
    assert sorted(me.cat("d/log").split()) == sorted(f"{number}-{turn}" for number in range(4) for turn in range(15))


def test_equal_lines_that_are_appended_at_once_all_count(me):
    def append(client):
        with client:
            for _ in range(10):
                client.sh("echo x >> log; echo x >> log")

    with ThreadPoolExecutor() as pool:
        list(pool.map(append, [me.token_client() for _ in range(4)]))
    assert me.cat("log") == "x\n" * 80


def test_an_outside_effect_settles_the_files_first_and_a_later_stop_reports_it(me, model):
    model.script(pause := Pause())
    result = me.call(Exec(f"echo a > f; proc send hello; echo b > f; {STOP}"))
    pause.reached()
    assert me.cat("f") == "a\n"
    assert "Already done, and not to be repeated: saved the changes to /home/user/f; proc.send" in result.error
    pause.release()


def test_an_outside_effect_does_not_happen_if_the_files_cannot_be_settled(me, in_mid_script):
    result = in_mid_script(f"sed -i s/old/mine/ f; {HALFWAY}; proc spawn || true", "echo theirs > f")
    assert NOTHING_SAVED in result
    assert len(me.call(proc.List()).processes) == 1


def test_a_failed_command_settles_nothing(me):
    result = me.call(Exec(f"echo a > f; proc send --pid proc:none hello; {STOP}"))
    assert (result.error.endswith(NOTHING_SAVED), me.cat("f")) == (True, None)


def test_what_was_read_before_an_outside_effect_is_still_checked_after_it(me):
    me.put("f", "old")
    script = Exec('text=$(cat f); proc spawn; until [ -e go ]; do sleep 0.01; done; echo "$text mine" > f')
    with me.token_client() as client, ThreadPoolExecutor() as pool:
        running = pool.submit(client.call, script)
        eventually(lambda: any(each.profile == "task" for each in me.call(proc.List()).processes))
        me.call(fs.Put([fs.Upload("f", data=b"theirs"), fs.Upload("go")]))
        assert "Conflict" in running.result().error
    assert me.cat("f") == "theirs"


def test_a_deadline_during_an_outside_effect_admits_what_may_have_happened(me, model):
    me.sh("true")
    me.chat("hello")
    model.script(pause := Pause("summary"))
    result = me.call(Exec("echo a > f; proc compact --keep-last 0 --generate-summary", timeout=1500))
    pause.release()
    assert me.cat("f") == "a\n"
    assert "perhaps saved the changes to /home/user/f" in result.error


def test_a_question_after_an_outside_effect_does_not_run_the_script_again(me, model):
    me.put(f"{AGENT_HOME}/f", "old")
    model.script(shell("echo once >> log; proc spawn > /dev/null; rm f; echo later >> log; echo end"), "done")
    waiting = me.run()
    assert (agents(me, "f"), agents(me, "log")) == ("old", "once\n")
    me.answer(waiting)
    assert (agents(me, "f"), agents(me, "log"), me.results()) == (None, "once\nlater\n", ["end"])
    assert len(me.call(proc.List()).processes) == 2


def test_the_output_of_a_stopped_script_still_needs_approval_for_what_it_read(me, model, monkeypatch):
    monkeypatch.setattr(overlay, "MAX_STAGED_ENTRIES", 50)
    me.put(f"{AGENT_HOME}/f", "private")
    set_policy(me, {"match": "fs.read", "action": "ask"})
    model.script(shell("proc spawn; cat f; echo a > g; touch $(seq 60)"), "done")
    waiting = me.run()
    assert me.results() == []
    me.answer(waiting)
    assert "private" in me.results()[0]
    assert "50 files at most" in me.results()[0]
    assert (agents(me, "g"), len(me.call(proc.List()).processes)) == (None, 2)
