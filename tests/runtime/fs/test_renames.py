import json

import pytest
from support.model import shell
from support.person import AGENT_HOME

from gsv.protocol import fs
from gsv.protocol.errors import Forbidden
from gsv.protocol.oversight import Diff, FileChange, Undo

pytestmark = pytest.mark.usefixtures("each_shell")
HOME = AGENT_HOME


@pytest.fixture
def agent(me, model):
    """Has the agent run each script as a call, and returns the question that it stopped at."""
    me.sh(f"cd {HOME}; mkdir -p d/sub d/none; echo A > a; echo A > twin; echo B > b; echo C > d/sub/c; : > empty")
    me.sh(f"cd {HOME}; : > d/blank; ln -s sub/c d/link; touch -d 2020-01-01 twin")

    def run(*scripts):
        model.script(*map(shell, scripts))
        return me.run().pending_hil

    return run


def tree(me):
    entries = me.call(fs.List(HOME, recursive=True)).entries
    return {e.path: (e.kind, e.link, e.kind == "file" and me.cat(e.path)) for e in entries}


def set_rule(me, match, action, path):
    rule = {"match": match, "action": action, "when": {"argPrefix": {"path": path}}}
    me.set("users/1001/ai/tools/approval", json.dumps({"rules": [rule]}))


@pytest.mark.parametrize(
    "script", ["mv a z", "mv d e", "mv a b", "mv a twin", "mv b c; mv a b", "mv a empty d", "cp a z; rm a"]
)
def test_a_rename_does_not_ask_and_can_be_undone(me, agent, script):
    before = tree(me)
    assert agent(script) is None
    assert tree(me) != before
    assert "deleted" not in {change.change for change in me.call(Diff()).changes}
    me.call(Undo())
    assert tree(me) == before


@pytest.mark.parametrize(
    "scripts",
    [
        ["mv a /tmp/"],
        ["mv d /tmp/"],
        ["mv a z; rm z"],
        ["mv a z", "rm z"],
        ["mv a z; notify moved; rm z"],
        ["mv empty z; notify moved; rm z; echo x > y"],
        ["mv a z; mv b z"],
        ["cp a z; rm a twin"],
        ["rm -r d; mkdir e"],
    ],
)
def test_what_loses_a_file_still_asks(agent, scripts):
    assert "delete" in agent(*scripts).question


def test_the_diff_names_a_rename_and_shows_only_what_it_replaced(me, agent):
    agent("mv a b; mv d/sub e")
    shown = me.call(Diff())
    assert shown.changes == [
        FileChange(f"{HOME}/a", "renamed", f"{HOME}/b"),
        FileChange(f"{HOME}/b", "modified"),
        FileChange(f"{HOME}/d/sub", "renamed", f"{HOME}/e"),
        FileChange(f"{HOME}/d/sub/c", "renamed", f"{HOME}/e/c"),
    ]
    assert shown.diff == f"--- {HOME}/b\n+++ {HOME}/b\n@@ -1 +1 @@\n-B\n+A\n"
    assert f"renamed {HOME}/a to {HOME}/b\n" in me.sh("proc diff")


def test_skipping_a_rename_in_an_undo_keeps_the_file(me, agent):
    agent("mv b z; echo new > y")
    me.call(Undo(skip=[f"{HOME}/b"]))
    assert [me.cat(f"{HOME}/{name}") for name in "bzy"] == [None, "B\n", None]


def test_a_question_shows_a_rename_as_one(agent):
    question = agent("mv a z; rm b")
    assert f"agent delete “{HOME}/b”," in question.question
    assert question.preview.count(f"rename {HOME}/a to {HOME}/z") == 1
    assert "-B" in question.preview and "-A" not in question.preview and "+A" not in question.preview


@pytest.mark.parametrize("match", ["fs.write", "fs.delete"])
@pytest.mark.parametrize("script", ["mv d/sub/c z", "mv d e"])
def test_a_denial_protects_a_path_from_renaming(me, agent, match, script):
    set_rule(me, match, "deny", "~/d/sub/")
    before = tree(me)
    assert agent(script) is None
    assert "denied" in me.results()[-1] and tree(me) == before


def test_overwriting_by_a_rename_is_a_write_of_the_target(me, agent):
    set_rule(me, "fs.write", "ask", "~/b")
    question = agent("mv a b")
    assert f"agent change “{HOME}/b”," in question.question and "-B\n+A" in question.preview


def test_a_move_to_where_deleting_is_free_asks(me, agent):
    set_rule(me, "fs.delete", "auto", "~/d/")
    assert "delete" in agent("mv b d/").question


def test_a_moved_folder_may_be_worked_in_but_not_emptied_without_a_question(me, agent):
    assert agent("mv d e; echo D > e/blank") is None
    assert agent("mv e f; rm f/sub/c")


def test_a_private_file_in_a_moved_folder_closes_nothing_else(me):
    def modes(folder):
        return me.sh(f"cd {folder}; stat -c %a . open key in in/f")

    me.sh("mkdir -p d/in; echo 1 > d/open; echo 2 > d/in/f; echo 3 > d/key; chmod 600 d/key")
    before = modes("d")
    me.sh("mv d e")
    assert modes("e") == before


@pytest.mark.parametrize("removal", ["mv trip old", "rm -r trip"])
def test_a_share_does_not_pass_to_a_new_folder_of_the_same_name(me, other, removal):
    me.sh("mkdir trip; echo a > trip/x; fs share trip --with other")
    assert other.sh("cd /home/user/trip; cat x; [ -x x ] || echo plain") == "a\nplain\n"
    me.sh(f"{removal}; mkdir trip; echo secret > trip/x")
    with pytest.raises(Forbidden):
        other.cat("/home/user/trip/x")
