import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsv.kernel.approval.actions import TAGS, Action
from gsv.kernel.approval.policy import Policy, parse_rules
from gsv.protocol import proc
from gsv.protocol.errors import Invalid
from gsv.protocol.oversight import AddGrant, ExplainPolicy, GetAudit, ListApprovals

SYSCALLS = ["fs.read", "fs.write", "fs.delete", "shell.exec"]
verdicts = st.sampled_from(["auto", "ask", "deny"])
tags = st.sampled_from(sorted(TAGS)[:4])
conditions = st.fixed_dictionaries(
    {},
    optional={
        "anyTag": st.lists(tags, min_size=1, max_size=2),
        "allTags": st.lists(tags, max_size=2),
        "target": st.sampled_from(["gsv", "device"]),
        "argEquals": st.fixed_dictionaries({"target": st.sampled_from(["gsv", "laptop"])}),
        "argPrefix": st.fixed_dictionaries({"target": st.sampled_from(["", "lap", "x"])}),
    },
)
rules = st.fixed_dictionaries(
    {"match": st.sampled_from([*SYSCALLS, "fs.*", "shell.*"]), "action": verdicts}, optional={"when": conditions}
)
policies = st.fixed_dictionaries({"default": verdicts, "rules": st.lists(rules, max_size=6)})


def verdict(rules, syscall, **args):
    return Policy("test", json.dumps({"rules": rules}), ["/home/a"]).judge(Action(syscall, args, ""))[0]


@given(policies, st.sampled_from(SYSCALLS), st.frozensets(tags), st.sampled_from(["gsv", "laptop"]))
def test_the_first_exact_rule_wins_then_the_first_wildcard_then_the_default(policy, syscall, present, target):
    tests = {
        "anyTag": lambda wanted: any(tag in present for tag in wanted),
        "allTags": lambda wanted: all(tag in present for tag in wanted),
        "target": lambda wanted: wanted == ("gsv" if target == "gsv" else "device"),
        "argEquals": lambda wanted: wanted["target"] == target,
        "argPrefix": lambda wanted: target.startswith(wanted["target"]),
    }
    holding = [rule for rule in policy["rules"] if all(tests[k](v) for k, v in rule.get("when", {}).items())]
    patterns = (syscall, syscall.split(".")[0] + ".*")
    expected = [rule["action"] for pattern in patterns for rule in holding if rule["match"] == pattern]
    action = Action(syscall, {} if target == "gsv" else {"target": target}, "", present)
    assert Policy("test", json.dumps(policy), ["/home/a"]).judge(action)[0] == [*expected, policy["default"]][0]


@given(policies, st.data())
def test_a_policy_cut_short_anywhere_refuses(policy, data):
    text = json.dumps(policy)
    cut = text[: data.draw(st.integers(0, len(text) - 1))]
    assert Policy("test", cut, ["/home/a"]).judge(Action("fs.read", {"path": "/a"}, ""))[0] == "deny"


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        ({"match": "*"}, "group"),
        ({"match": "fs.delte"}, "Did you mean fs.delete"),
        ({"action": "allow"}, "allow"),
        ({"wen": {}}, "wen"),
        ({"when": {"anyTags": ["remote"]}}, "anyTags"),
        ({"when": {"anyTag": ["destructve"]}}, "Did you mean destructive"),
        ({"when": {"anyTag": []}}, "never holds"),
        ({"when": {"target": "laptop"}}, "laptop"),
        ({"when": {"argPrefix": {"command": "rm"}}}, "no argument 'command'.*input"),
    ],
)
def test_a_rule_that_could_never_apply_is_refused(rule, told):
    with pytest.raises(ValueError, match=told):
        parse_rules(json.dumps({"rules": [{"match": "shell.exec", "action": "deny"} | rule]}))


def test_a_bad_policy_is_refused_when_set_and_the_old_one_stays(me, set_rules):
    set_rules(default="deny")
    with pytest.raises(Invalid, match="unchanged"):
        me.set("users/1001/ai/tools/approval", "{default: auto}")
    assert me.call(ExplainPolicy("fs.read", {"path": "."})).verdict == "deny"


@pytest.mark.parametrize(
    ("prefix", "inside", "outside"),
    [
        ("~/notes/", ["/home/a/notes", "/home/a/notes/x"], ["/home/a/notes2"]),
        ("./x/../notes", ["/home/a/notes2"], ["/home/a/x"]),
        ("~/.", ["/home/a/.env"], ["/home/a/env", "/home/a"]),
        ("~", ["/home/a", "/home/a/x"], ["/home/ab"]),
        ("/", ["/", "/etc"], []),
        ("/tmp/keep/", ["/var/tmp/1000/keep/x"], ["/var/tmp/1000/other"]),
        ("/src/packages/a/", ["/var/src/1000/a", "/var/src/1000/a/x"], ["/var/src/1000/ab"]),
    ],
)
def test_a_path_prefix_means_what_it_says(prefix, inside, outside):
    rule = {"match": "fs.*", "when": {"argPrefix": {"path": prefix}}, "action": "deny"}
    assert [path for path in inside + outside if verdict([rule], "fs.write", path=path) == "deny"] == inside


@pytest.mark.parametrize("action", ["ask", "deny"])
def test_an_edit_is_held_to_the_rules_for_writing_unless_it_has_its_own(action):
    writing = {"match": "fs.write", "action": action}
    assert verdict([writing], "fs.edit", path="/a") == action
    assert verdict([writing, {"match": "fs.edit", "action": "auto"}], "fs.edit", path="/a") == "auto"


def test_the_default_policy(emulated_shell, me):
    laptop = {"target": "laptop"}
    expected = [
        ("fs.read", {"path": "/etc/passwd"}, "auto"),
        ("fs.write", {"path": "a"}, "auto"),
        ("shell.exec", {"input": "echo a > a; sort -o a a; cd /; proc list; proc spawn --label x"}, "auto"),
        ("fs.delete", {"path": "missing"}, "ask"),
        ("sys.mcp.call", {}, "ask"),
        ("net.fetch", {}, "ask"),
        ("fs.write", {"path": "context.d/a.md"}, "ask"),
        ("fs.write", {"path": "/home/user/a"}, "deny"),
        ("sys.config.set", {"key": "a", "value": "b"}, "deny"),
        ("shell.exec", {"input": "config set users/1001/ai/model x"}, "deny"),
        ("shell.exec", {"input": "echo x > /home/user/a"}, "deny"),
        ("fs.read", {"path": "a"} | laptop, "auto"),
        ("fs.read", {"path": "../a"} | laptop, "ask"),
        ("fs.read", {"path": ".env"} | laptop, "ask"),
        ("Write", {"path": "a"} | laptop, "ask"),
        ("Shell", {"input": "ls"} | laptop, "ask"),
    ]
    assert [(name, args, me.call(ExplainPolicy(name, args)).verdict) for name, args, _ in expected] == expected


def test_an_explanation_names_the_rule_or_grant_for_each_real_effect(me):
    me.put("/home/agent/old", "x")
    asked = ExplainPolicy("shell.exec", {"input": "rm old; echo y > new"})
    result = me.call(asked)
    assert result.rule.startswith("rule 1 of the built-in policy")
    assert [(ruling.verdict, ruling.syscall, ruling.subject) for ruling in result.rulings] == [
        ("ask", "fs.delete", "/home/agent/old"),
        ("auto", "shell.exec", "rm old; echo y > new"),
        ("auto", "fs.write", "/home/agent/new"),
    ]
    grant = me.call(AddGrant("folder", "/home/agent", "fs.delete")).grants[0]
    assert ("auto", grant.grant_id) in [(ruling.verdict, ruling.rule) for ruling in me.call(asked).rulings]


@pytest.mark.parametrize("who", [{}, {"run_as": "agent"}])
def test_a_rehearsal_judges_a_scripts_commands_and_leaves_no_trace(me, model, set_rules, who):
    pid = me.spawn()
    set_rules(("proc.kill", "deny"))
    audited = me.call(GetAudit()).entries
    script = f"echo x > f; proc list; proc send {pid} hi; proc compact {pid}; proc kill {pid}"
    result = me.call(ExplainPolicy("shell.exec", {"input": script}, **who))
    assert (result.verdict, result.rulings[0].syscall) == ("deny", "proc.kill")
    assert {"fs.write", "proc.send", "proc.conversation.compact"} < {ruling.syscall for ruling in result.rulings}
    assert me.call(GetAudit()).entries == audited
    assert me.cat("/home/agent/f") is None and me.call(proc.Get(pid)).state == "idle"
    assert not (model.requests or me.history(pid) or me.call(ListApprovals()).approvals)


def test_only_one_real_syscall_can_be_explained(me):
    for name, told in (("fs.*", "group"), ("fs.delte", "Did you mean")):
        with pytest.raises(Invalid, match=told):
            me.call(ExplainPolicy(name))
