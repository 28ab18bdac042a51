import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel.approval.test_policy import SYSCALLS, policies, tags

from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.policy import STRICTNESS, Policy
from gsv.kernel.table import Table
from gsv.protocol.errors import Invalid
from gsv.protocol.oversight import ExplainPolicy

KEY = "users/1001/ai/tools/approval"


def policy(*rules, **fields):
    return json.dumps({"rules": rules, **fields})


def under(path, action="deny", **when):
    return {"match": "fs.*", "when": {"argPrefix": {"path": path}, **when}, "action": action}


def verdict(me, call, **args):
    return me.call(ExplainPolicy(call, args)).verdict


@given(policies, policies, st.sampled_from(SYSCALLS), st.frozensets(tags))
def test_without_a_rule_that_matches_a_policy_is_never_looser_than_the_wider_one(own, wider, syscall, present):
    action, outer = Action(syscall, {}, "", present), Policy("wider", json.dumps(wider), ["/home/a"])
    found = Policy("own", json.dumps(own), ["/home/a"], outer).judge(action)
    if " of own: " not in found.rule:
        assert found.verdict == max(outer.judge(action).verdict, own["default"], key=STRICTNESS.get)


def test_a_policy_that_only_tightens_keeps_the_guards_and_the_wider_scopes_rules(me):
    me.set("config/ai/tools/approval", policy({"match": "proc.spawn", "action": "deny"}))
    me.set(KEY, policy(under("/home/user/diary/"), default="auto"))
    assert verdict(me, "net.fetch", url="https://site.test/") == "ask"
    assert verdict(me, "shell.exec", input="ls", target="laptop") == "ask"
    assert (verdict(me, "fs.delete", path="a"), verdict(me, "proc.spawn")) == ("ask", "deny")
    me.set(KEY, policy({"match": "fs.delete", "action": "auto"}))
    assert (verdict(me, "fs.delete", path="a"), verdict(me, "sys.mcp.call")) == ("auto", "ask")


def test_policy_prints_each_rule_with_its_origin(me):
    me.set("users/1000/ai/tools/approval", policy({"match": "proc.kill", "action": "deny"}))
    me.set(KEY, policy(under("~/diary/")))
    lines = [" ".join(line.split()) for line in me.sh("policy").splitlines()]
    assert lines[3:6] == [
        f"deny fs.* where path starts with ~/diary/ {KEY}",
        "deny proc.kill - users/1000/ai/tools/approval",
        "ask fs.delete - the built-in policy",
    ]


def test_a_restriction_under_the_home_covers_the_persons_and_the_agents(me):
    for home in ("/home/user", "/home/agent"):
        me.put(f"{home}/diary/a.md", "x")
    me.set(KEY, policy(under("~/diary/")))
    assert [verdict(me, "fs.read", path=f"/home/{name}/diary/a.md") for name in ("user", "agent")] == ["deny"] * 2
    me.set(KEY, policy(under("~/", "auto")))
    me.put("~/knowledge/a.md", "x")
    assert verdict(me, "fs.delete", path="/home/user/knowledge/a.md") == "ask"


@pytest.mark.parametrize(
    ("path", "told"),
    [("/home/usr/diary/", "Did you mean /home/user"), ("~user/diary/", "literally"), ("~/short/", "is a link to")],
)
def test_a_rule_whose_path_could_never_match_is_refused(me, path, told):
    me.sh("mkdir diary; ln -s diary short")
    with pytest.raises(Invalid, match=told):
        me.set(KEY, policy(under(path)))
    me.set(KEY, policy(under(path, target="device")))


@pytest.mark.parametrize("script", ["rm notes.md", "rm -f 'notes.md'", "ls; mv notes.md new.md"])
def test_trying_a_deletion_of_a_missing_file_says_what_would_happen(me, script):
    me.set(KEY, policy({"match": "fs.delete", "action": "deny"}))
    result = me.call(ExplainPolicy("shell.exec", {"input": script}))
    assert result.verdict == "deny"
    assert result.note == (
        "/home/agent/notes.md does not exist, so nothing would be deleted. If it existed, that would be refused."
    )


def test_two_handlers_for_one_syscall_are_refused():
    def handler(ctx, args: ExplainPolicy): ...

    one, other = Table(), Table()
    one.read(who="people")(handler)
    other.read()(handler)
    for register in (lambda: Table(one, other), lambda: one.read()(handler)):
        with pytest.raises(ValueError, match=r"sys\.policy\.test has two handlers"):
            register()
