import time

from support.devices import ALLOW_ALL, POLICY, DeviceProcess, has_ended, is_online, pid_in, thread_device, use
from support.model import call
from support.waiting import eventually

from gsv.protocol import driver, oversight, proc

GATED = "echo $$ >> runs; until [ -e go ]; do sleep 0.01; done; echo finished"


def begin(person, model, work):
    model.script(call("Shell", input=GATED, target="box", yieldMs=30_000))
    person.call(proc.Send("go"))
    return pid_in(work / "runs")


def finish(work, shell_pid):
    (work / "go").touch()
    eventually(lambda: has_ended(shell_pid))


def test_after_a_cut_link_the_result_arrives_and_the_command_has_run_once(me, model, work, proxy, trusting):
    with DeviceProcess(me, "box", work, url=proxy.url):
        shell_pid = begin(me, model, work)
        proxy.cut()
        eventually(lambda: not is_online(me, "box"))
        finish(work, shell_pid)
        proxy.mend()
        assert me.settle().run.status == "ok"
    assert (me.results(), (work / "runs").read_text()) == (["finished"], f"{shell_pid}\n")


def test_after_the_kernel_is_killed_the_result_arrives_and_the_command_has_run_once(installation, model, work):
    person = installation.person
    person.set(POLICY, ALLOW_ALL)
    with DeviceProcess(person, "box", work, env={"GSV_URL": "", "GSV_HOME": str(installation.home.directory)}):
        shell_pid = begin(person, model, work)
        installation.kill()
        finish(work, shell_pid)
        person.reconnect()
        assert person.settle().run.status == "ok"
    assert (model.requests[-1].results, (work / "runs").read_text()) == (["finished"], f"{shell_pid}\n")
    audited = person.call(oversight.GetAudit(call="shell.exec")).entries
    assert {entry.outcome for entry in audited} == {"ok"}
    assert len({entry.at for entry in audited}) == 1


def test_if_the_device_died_with_the_kernel_the_outcome_is_unknown_and_nothing_is_repeated(installation, model, work):
    person = installation.person
    person.set(POLICY, ALLOW_ALL)
    local = {"GSV_URL": "", "GSV_HOME": str(installation.home.directory)}
    with DeviceProcess(person, "box", work, env=local) as device:
        shell_pid = begin(person, model, work)
        installation.kill()
        device.process.kill()
    finish(work, shell_pid)
    person.reconnect()
    with DeviceProcess(person, "box", work, env=local):
        assert person.settle().run.status == "ok"
    assert "outcome is unknown" in model.requests[-1].results[0]
    assert (work / "runs").read_text() == f"{shell_pid}\n"


def test_a_change_whose_answer_was_lost_in_a_restart_is_made_once_and_can_be_undone(
    me, kernel, model, box, work, trusting
):
    (work / "log").write_text("a")
    apply = box.machine.handlers[driver.Apply]

    def apply_then_restart(request):
        box.machine.handlers[driver.Apply] = apply
        result = apply(request)
        kernel.restart()
        return result

    box.machine.handlers[driver.Apply] = apply_then_restart
    model.script(call("Write", path="log", content="b", append=True, target="box"))
    me.call(proc.Send("go"))
    model.asked(2)
    assert (model.requests[-1].results, (work / "log").read_text()) == (
        [f"Wrote {work}/log, which now has 2 bytes."],
        "ab",
    )
    me.reconnect()
    me.settle()
    me.call(oversight.Undo())
    assert (work / "log").read_text() == "a"


def test_a_device_that_stays_away_leaves_a_session_to_poll_later(me, kernel, model, work, proxy, trusting):
    with thread_device(me, "box", work, url=proxy.url):
        shell_pid = begin(me, model, work)
        proxy.cut()
        told = eventually(lambda: kernel.clock.skip(seconds=31) or me.results())[0]
        assert "outcome is unknown" in told
        finish(work, shell_pid)
        proxy.mend()
        eventually(lambda: is_online(me, "box"))
        me.settle()
        assert use(me, model, "Shell", input="", sessionId=told.split("sessionId ")[1].split()[0]) == "finished"


def test_an_abort_while_the_link_is_down_ends_the_command_at_the_reconnect(me, model, work, proxy, trusting):
    with thread_device(me, "box", work, url=proxy.url):
        shell_pid = begin(me, model, work)
        proxy.cut()
        me.call(proc.Abort())
        proxy.mend()
        eventually(lambda: has_ended(shell_pid))


def test_a_device_that_is_stopped_kills_its_commands_and_says_so(me, model, work, trusting):
    with DeviceProcess(me, "box", work):
        shell_pid = begin(me, model, work)
    me.settle()
    assert "The device was stopped" in me.results()[0]
    assert has_ended(shell_pid)


def test_an_offline_device_is_a_prompt_clear_error(me, model, box):
    box.close()
    eventually(lambda: not is_online(me, "box"))
    began = time.monotonic()
    assert "box is offline" in use(me, model, "Read", path="f")
    assert time.monotonic() - began < 2
