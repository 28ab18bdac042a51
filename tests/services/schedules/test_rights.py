import json

import pytest
from support.model import Pause, call, shell
from support.person import AGENT_HOME

from gsv.protocol import oversight, proc, sched
from gsv.protocol.errors import NotFound
from gsv.protocol.sched import After, CommandTarget, EventTarget, ReminderTarget
from gsv.protocol.shell import Exec

HOUR = 3600


def test_a_command_is_a_process_and_has_no_persons_power(me, jobs):
    me.put("~/keep", "x")
    for script in ("rm ~/keep", "config set config/ai/max_tools 1"):
        assert jobs.run_once(jobs.add(CommandTarget(script))).status == "error"
    assert (me.cat("~/keep"), me.get("config/ai/max_tools")) == ("x", "200")


def test_an_events_ask_does_not_hold_up_the_personal_process(me, jobs, model):
    me.put(f"{AGENT_HOME}/old", "x")
    model.script(call("Delete", path="old"))
    jobs.run_once(jobs.add(EventTarget("personal", "tidy")))
    assert "approval_required" in me.results()[0]


def test_a_fired_reminder_cannot_schedule_itself_again(me, jobs, model):
    model.script(shell("sched add --after 1m --pid self 'call the vet'"), "set")
    me.chat("remind me")
    [first] = me.call(sched.List()).schedules
    model.script(shell("sched add --after 1m --pid self 'call the vet'"))
    jobs.run_once(first.id)
    assert model.requests[2].last.startswith("[Process Event]:") and "call the vet" in model.requests[2].last
    assert "cannot create" in me.results()[-1]
    assert me.call(sched.List(include_finished=True)).total == 1


@pytest.mark.parametrize("attempt", [call("Delete", path="old"), shell("rm old")])
def test_a_background_ask_is_a_tool_error_and_the_notice_names_a_grant_that_works(me, jobs, model, attempt):
    me.put(f"{AGENT_HOME}/old", "x")
    job = jobs.add(quiet=True)
    model.otherwise = lambda request: "done" if request.results else attempt
    assert json.loads(me.results(jobs.run_once(job).pid)[0])["reason"] == "approval_required"
    jobs.run_once(job)
    [notice] = jobs.notices()
    me.sh(next(line for line in notice.text.splitlines() if "--allow" in line).partition(": ")[2])
    jobs.run_once(job)
    assert me.cat(f"{AGENT_HOME}/old") is None


def test_a_jobs_grant_serves_no_other_run(me, jobs, model):
    me.put(f"{AGENT_HOME}/old", "x")
    jobs.add(allow=[oversight.AddGrant("folder", AGENT_HOME)])
    model.script(call("Delete", path="old"))
    assert me.run().pending_hil


def test_an_agents_allow_asks_its_owner_once_and_the_job_then_works(me, jobs, model):
    me.put(f"{AGENT_HOME}/old", "x")
    model.script(shell("sched add --name tidy --cron '0 7 * * *' --allow fs.delete:~ 'tidy up'"))
    waiting = me.run()
    assert "fs.delete" in waiting.pending_hil.preview and me.call(sched.List()).total == 0
    me.answer(waiting)
    model.script(call("Delete", path="old"))
    jobs.run_once("tidy")
    assert me.cat(f"{AGENT_HOME}/old") is None


def test_a_processs_edit_drops_the_grants_and_cannot_raise_the_budget(me, jobs, model):
    job = jobs.add(allow=[oversight.AddGrant("command", "rm old")], budget_tokens=5000)
    me.sh(f"sched update {job} 'my own words'")
    model.script(shell(f"sched update {job} --budget-tokens 9000"))
    me.chat("go")
    assert (jobs.info(job).plan.budget_tokens, len(jobs.info(job).grants)) == (5000, 1)
    model.script(shell(f"sched update {job} 'delete it all'"))
    me.answer(me.run())
    assert (jobs.info(job).target.prompt, jobs.info(job).grants) == ("delete it all", [])


def test_a_persons_edit_does_not_lend_their_rights_to_an_agents_script(me, jobs, model):
    model.script(shell("sched add --name who --every 1d --command whoami"))
    me.chat("go")
    me.sh("sched update who --every 2d")
    assert me.call(Exec("sched update who --cwd /tmp")).exit_code == 1
    assert jobs.run_once("who").summary == "agent"


def test_an_agent_cannot_use_the_grants_of_a_job_that_its_person_switched_off(me, jobs, model):
    me.put(f"{AGENT_HOME}/old", "x")
    job = jobs.add(
        CommandTarget(f"rm {AGENT_HOME}/old"), enabled=False, allow=[oversight.AddGrant("folder", AGENT_HOME)]
    )
    model.script(shell(f"sched run {job} --force; sched enable {job}; sched run {job} --force"))
    me.answer(me.run(), "deny")
    assert (jobs.info(job).enabled, jobs.runs(job), me.cat(f"{AGENT_HOME}/old")) == (False, [], "x")
    me.set("users/1001/ai/tools/approval", '{"rules": [{"match": "sched.*", "action": "auto"}]}')
    model.script(shell(f"sched run {job} --force; sched enable {job}; sched run {job} --force"))
    me.chat("go")
    assert (jobs.ended(job).status, len(jobs.runs(job)), me.cat(f"{AGENT_HOME}/old")) == ("error", 1, "x")


def test_a_schedule_has_no_more_rights_than_the_process_that_wrote_it(me, jobs, model):
    me.put("~/profiles.d/careful/tools/approval", '{"rules":[{"match":"fs.write","action":"deny"}]}')
    model.script(shell("sched add --name later --after 1h --command 'echo x > f'"))
    me.chat("go", me.spawn(profile="careful"))
    assert "denied" in jobs.run_once("later").error


def test_a_job_may_wait_for_its_owner_without_timing_out(me, jobs, kernel):
    me.put("~/old", "x")
    job = jobs.add(CommandTarget("rm old"), After(10**10), wait_for_approval=True, timeout_ms=60_000)
    waiting = me.settle(jobs.force(job).run.pid)
    assert [(notice.kind, notice.read) for notice in jobs.notices()] == [("approval", False)]
    witness = jobs.add(ReminderTarget("later"), After(3_000_000))
    kernel.clock.skip(seconds=HOUR)
    jobs.ended(witness)
    me.answer(waiting)
    assert (jobs.ended(job).status, me.cat("~/old"), jobs.notices()[0].read) == ("ok", None, True)


def test_removing_a_schedule_stops_its_run_and_its_grants(me, jobs, model):
    job = jobs.add(allow=[oversight.AddGrant("web")])
    model.script(pause := Pause())
    jobs.force(job)
    pause.reached()
    me.call(sched.Remove(job))
    assert (me.call(proc.List()).total, me.call(oversight.ListGrants()).grants, jobs.notices()) == (1, [], [])
    with pytest.raises(NotFound):
        jobs.runs(job)
