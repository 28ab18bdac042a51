import pytest
from support.model import call, shell
from support.person import AGENT_HOME

NOTES = f"{AGENT_HOME}/notes"


@pytest.fixture
def do(me, model):
    """Has a process make one tool call, and gives the result."""

    def do(pid, step):
        model.script(step, "done")
        assert me.run(pid=pid).run.status == "ok"
        return me.results(pid)[-1]

    me.put(NOTES, "start\n")
    return do


def write(content, **options):
    return call("Write", path="notes", content=content, **options)


@pytest.mark.parametrize(
    ("read", "replace"),
    [
        (call("Read", path="notes"), lambda text: write(f"{text}\n")),
        (shell("cat notes"), lambda text: shell(f"echo {text} > notes")),
        (call("Read", path="notes"), lambda text: shell(f"echo {text} > /tmp/new; mv /tmp/new notes")),
        (call("Read", path="notes"), lambda text: shell(f"cp {text} notes; cat notes")),
    ],
    ids=["tools", "shell", "move", "copy"],
)
def test_of_two_processes_that_read_and_replace_a_file_the_second_gets_a_conflict(me, do, read, replace):
    me.sh(f"cd {AGENT_HOME}; echo one > one; echo two > two")
    first, second = me.spawn(), me.spawn()
    do(first, read)
    do(second, read)
    assert "Conflict" not in do(first, replace("one"))
    assert f"Conflict: {NOTES} has changed since you last read it" in do(second, replace("two"))
    assert me.cat(NOTES) == "one\n"
    do(second, read)
    assert "Conflict" not in do(second, replace("two"))
    assert me.cat(NOTES) == "two\n"


def test_appends_and_edits_keep_an_unseen_change_without_excusing_a_later_overwrite(me, do):
    pid = me.spawn()
    do(pid, call("Read", path="notes"))
    me.put(NOTES, "start\ntheirs\n")
    do(pid, write("tool\n", append=True))
    do(pid, shell("echo shell >> notes"))
    do(pid, call("Edit", path="notes", oldString="start", newString="begin"))
    assert "Conflict" in do(pid, write("mine"))
    assert me.cat(NOTES) == "begin\ntheirs\ntool\nshell\n"


def test_a_process_may_replace_what_it_never_read_and_what_only_it_changed(me, do):
    pid = me.spawn()
    for step in (write("a"), shell("echo b >> notes"), write("c"), shell("sed -i s/c/d/ notes"), write("e")):
        assert "Conflict" not in do(pid, step)
    assert me.cat(NOTES) == "e"
