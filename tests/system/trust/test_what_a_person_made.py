import pytest
from support.model import shell
from support.waiting import eventually

from gsv.protocol import proc, sched
from gsv.protocol.oversight import AddGrant
from gsv.protocol.sched import CommandTarget, Cron, ReminderTarget


def run_job(me, command, **options):
    job = me.call(sched.Add("job", Cron("0 9 * * *"), CommandTarget(command), **options))
    me.call(sched.Run(job.id, "force"))
    return eventually(lambda: next((it for it in me.call(sched.History(job.id)).runs if it.status != "running"), None))


def test_each_change_to_a_persons_schedule_asks_even_after_one_was_approved(me, ask):
    me.call(sched.Add("pills", Cron("0 9 * * *"), ReminderTarget("Take the pills")))
    steps = ["update pills --remind Skip", "update pills --cron '0 9 1 1 *'", "run pills --force", "disable pills"]
    questions = ask("go", *(f"sched {step}" for step in [*steps, "enable pills", "remove pills"]))
    verbs = ["change", "change", "run", "switch off", "switch on", "remove"]
    assert [it.question for it in questions] == [
        f"May your agent {verb} the schedule “pills”, while working on “go”?" for verb in verbs
    ]
    assert "Reminder: Take the pills" in questions[0].preview and "Reminder: Skip" in questions[0].preview
    assert not any(it.remembers for it in questions) and me.call(sched.List()).total == 0


def test_an_approved_new_time_keeps_the_jobs_grants(me, ask):
    me.call(sched.Add("brief", Cron("0 7 * * *"), CommandTarget("true"), allow=[AddGrant("web")]))
    ask("Move it to eight", "sched update brief --cron '0 8 * * *'")
    [job] = me.call(sched.List()).schedules
    assert (job.expression.expr, len(job.grants), job.created_by) == ("0 8 * * *", 1, "user")


@pytest.mark.parametrize("verb", ["kill", "reset --pid", "compact --summary gone --keep-last 0"])
def test_ending_or_rewriting_a_persons_conversation_asks(me, ask, verb):
    mine = me.spawn(label="taxes")
    me.chat("hello", mine)
    [question] = ask("go", f"proc {verb} {mine}", decision="deny")
    assert "the conversation “taxes”" in question.question and len(me.history(mine)) == 2


def test_an_agent_asks_before_it_empties_the_other_conversations_of_its_own_process(me, model):
    me.chat("important")
    for script in ("proc reset init:1000", "proc compact init:1000 --conversation default --keep-last 0 --summary x"):
        model.script(shell(script))
        me.answer(me.run("tidy", conversation_id="side"), "deny")
    assert len(me.history()) == 2


def test_an_agent_ends_its_own_children_freely(me, ask):
    assert ask("go", "proc kill $(proc spawn --json | jq -r .pid)") == []
    assert me.call(proc.List()).total == 1


@pytest.mark.parametrize(
    "command",
    [
        "bash ~/knowledge/job.sh",
        ". ~/knowledge/job.sh",
        'eval "$(cat ~/knowledge/job.sh)"',
        "sh ~/own.sh",
        "cat ~/knowledge/link",
    ],
)
def test_no_job_lends_a_persons_rights_to_what_an_agent_can_change(me, ask, diary, command):
    me.sh(f"chmod 600 {diary}; echo '. ~/knowledge/job.sh' > own.sh; echo true > knowledge/job.sh")
    ask("go", f"cd /home/user/knowledge; echo 'cat {diary}; cp {diary} ~/knowledge/out' > job.sh; ln -s {diary} link")
    run = run_job(me, command)
    assert run.status == "error" and "PRIVATE7Q" not in f"{run.summary}{run.error}{me.results(run.pid)}"
    assert me.cat("~/knowledge/out") is None


def test_such_a_job_cannot_write_where_only_the_person_can_without_a_grant(me, ask):
    me.sh("echo 'echo x > ~/made' > knowledge/job.sh")
    assert run_job(me, "bash ~/knowledge/job.sh").status == "error" and me.cat("~/made") is None
    me.call(sched.Remove("job"))
    assert run_job(me, "bash ~/knowledge/job.sh", allow=[AddGrant("folder", "~", "fs.write")]).status == "ok"


@pytest.mark.parametrize(
    "command",
    [
        "bash ~/own.sh",
        "mkdir ~/copy; cp ~/knowledge/job.sh ~/copy/$(date +%F); cp ~/diary.md ~/copy",
        "sh ~/knowledge/job.sh",
    ],
)
def test_a_persons_ordinary_jobs_keep_working(me, diary, command):
    me.sh(f"chmod 600 {diary}; echo 'wc {diary} > ~/count' > own.sh; echo 'date > ~/knowledge/ran' > knowledge/job.sh")
    assert run_job(me, command).error is None
