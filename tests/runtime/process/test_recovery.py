import os
import random
import signal
import time

import pytest
from support.model import Pause, call, shell
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.protocol import oversight, proc

STEPS = 20


class TwentySteps:
    """A model that goes by the history alone, and holds its reply to each step of `stops` until it is let on."""

    def __init__(self, *stops):
        self.pauses = {step: Pause(None) for step in stops}

    def __call__(self, request):
        step = len(request.results)
        if step in self.pauses:
            self.pauses[step](request)
        if step == STEPS:
            return "done"
        if step % 2:
            return shell(f"echo {step} >> log; echo {step} >> copy")
        return call("Write", path="log", content=f"{step}\n", append=True)


def start_again(installation):
    installation.run("kernel", "start")
    installation.person.reconnect()


def assert_each_step_happened_once(me, run_id):
    outcome = me.call(proc.Wait(None, run_id, 20_000)).run
    assert (outcome.status, outcome.text) == ("ok", "done")
    assert me.cat(f"{AGENT_HOME}/log").split() == [str(step) for step in range(STEPS)]
    assert me.cat(f"{AGENT_HOME}/copy").split() == [str(step) for step in range(1, STEPS, 2)]
    assert len(me.results()) == STEPS
    assert not [result for result in me.results() if "Error" in result]


def test_a_run_killed_at_random_moments_goes_on_by_itself_and_each_step_happens_once(installation, model):
    chance = random.Random(1)
    stops = [first + chance.randrange(2) for first in range(1, 17, 3)]
    model.otherwise = steps = TwentySteps(*stops)
    run_id = installation.person.call(proc.Send("go")).run_id
    for pause in steps.pauses.values():
        pause.reached()
        pause.release()
        time.sleep(chance.uniform(0, 0.006))  # somewhere in the reply, its commit, the tool or the tool's commit
        installation.kill()
        start_again(installation)
    assert_each_step_happened_once(installation.person, run_id)


def test_a_run_stopped_by_sigterm_goes_on_at_the_next_start(installation, model):
    model.otherwise = steps = TwentySteps(9)
    run_id = installation.person.call(proc.Send("go")).run_id
    steps.pauses[9].reached()
    steps.pauses[9].release()
    os.kill(installation.home.running_kernel().pid, signal.SIGTERM)
    eventually(lambda: not installation.home.is_locked())
    log = installation.home.log.read_text()
    assert log.rstrip().endswith("Stopped")
    assert "Traceback" not in log
    start_again(installation)
    assert_each_step_happened_once(installation.person, run_id)


def interrupt_script(installation, model, beginning, signal_number):
    """Stops the kernel in the middle of a script, and gives the result that the model gets."""
    me = installation.person
    model.script(shell(f"{beginning}; proc list; until [ -e /tmp/go ]; do sleep 0.01; done; echo b >> log"))
    me.call(proc.Send("go"))
    eventually(lambda: any(entry.syscall == "proc.list" for entry in me.call(oversight.GetAudit()).entries))
    os.kill(installation.home.running_kernel().pid, signal_number)
    eventually(lambda: not installation.home.is_locked())
    start_again(installation)
    me.put("/tmp/go", "")
    assert me.settle().run.status == "ok"
    [result] = model.requests[-1].results
    return result


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_a_script_cut_short_is_simply_run_again(installation, model, signal_number):
    assert "Error" not in interrupt_script(installation, model, "echo a >> log", signal_number)
    assert installation.person.cat(f"{AGENT_HOME}/log") == "a\nb\n"


def test_a_script_killed_after_an_outside_effect_is_not_run_again_and_the_model_is_told(installation, model):
    result = interrupt_script(installation, model, "echo a >> log; proc spawn", signal.SIGKILL)
    assert "was not run again" in result
    assert f"saved the changes to {AGENT_HOME}/log; proc.spawn" in result
    assert installation.person.cat(f"{AGENT_HOME}/log") == "a\n"
    assert len(installation.person.call(proc.List()).processes) == 2
