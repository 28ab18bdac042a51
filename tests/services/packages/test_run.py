import json
import re

import pytest
from support.model import Pause, call, calls, shell

from gsv.protocol import accounts, net, oversight, packages, proc, sched
from gsv.protocol.errors import Conflict, Forbidden, Invalid, NotFound
from gsv.protocol.shell import Exec

FULL = """
capabilities = ["shell.exec", "fs.read", "fs.write"]
folders = ["~/out:rw", "~/in"]
allow = ["host:example.org"]
commands.hello.run = 'cat "$PKG_DIR/greeting"'
commands.sh.run = 'eval "$1"'
agents.helper = {prompt = "You are the zebra helper.", capabilities = ["fs.read"]}
schedules.daily = {cron = "0 7 * * *", command = "hello", allow = ["web"]}
apps.keeper = {prompt = "Keep the giraffe index."}
"""
FILES = {"greeting": "one", "skills.d/okapi.md": "---\nname: okapi\ndescription: About okapis.\n---\nText"}


def run(me, command, *args):
    return me.call(packages.Run("tool", command, list(args)))


def footprint(me):
    return (
        [schedule.name for schedule in me.call(sched.List()).schedules],
        [process.label for process in me.call(proc.List()).processes if process.profile == "app"],
        sorted({grant.scope.kind for grant in me.call(oversight.ListGrants()).grants}),
        "okapi" in me.sh("context show"),
    )


def test_nothing_runs_before_approval_and_enabling_or_after_disabling(me, add, model):
    add(FULL, FILES)
    with pytest.raises(Conflict, match="not approved"):
        me.call(packages.Enable("tool"))
    for step in (packages.List(), packages.Approve("tool")):
        me.call(step)
        assert footprint(me) == ([], [], [], False) and not model.requests
        for attempt in (packages.Run("tool", "hello"), proc.Spawn("tool#helper")):
            with pytest.raises(Conflict, match="not enabled"):
                me.call(attempt)

    me.call(packages.Enable("tool"))
    assert footprint(me) == (["tool/daily"], ["tool/keeper"], ["host", "web"], True)
    assert [grant.kind for grant in me.call(sched.List()).schedules[0].grants] == ["web"]
    model.asked(1)
    assert "giraffe" in model.requests[0].system
    me.chat("hi", me.spawn(run_as="tool#helper"))
    assert "zebra" in model.requests[-1].system
    assert [tool["function"]["name"] for tool in model.requests[-1].body["tools"]] == ["Read"]

    me.call(packages.Disable("tool"))
    assert footprint(me) == ([], [], [], False)
    with pytest.raises(Conflict, match="not enabled"):
        me.spawn(run_as="tool-1000")


def test_a_package_has_only_its_declared_capabilities_and_folders(me, add):
    me.put("~/private.txt", "secret")
    me.put("~/in/given.txt", "given")
    add(FULL, FILES, enable=True)
    assert run(me, "sh", "cat ../in/given.txt > copy; whoami").stdout == "tool-1000\n"
    assert me.cat("~/out/copy") == "given"
    for script in (
        "cat /home/user/private.txt",
        "echo x > /home/user/in/x",
        "echo x > /home/user/knowledge/x",
        "echo x > $PKG_DIR/greeting",
        "ls /src/packages/tool",
        "rm copy",
        "notify hello",
    ):
        refused = run(me, "sh", script)
        assert refused.exit_code and not refused.stdout, script
    with pytest.raises(Forbidden, match="cannot be mounted"):
        me.spawn(run_as="tool#helper", mounts=[proc.Mount("folder", "~")])


def test_an_edit_or_a_new_commit_changes_nothing_until_a_person_approves_that_commit(me, add):
    first = add(FULL, FILES, enable=True).commit
    me.call(sched.Update("tool/daily", {"expression": {"kind": "cron", "expr": "30 6 * * *"}}))
    with me.token_client(uid=1001) as agent:
        agent.sh("cd /src/packages/tool; printf two > greeting; sed -i 's/example.org/example.net/' package.toml")
        assert agent.sh("pkg source status tool") == "modified\tgreeting\nmodified\tpackage.toml\n"
        with pytest.raises(Conflict, match="not committed"):
            me.call(packages.Approve("tool"))
        agent.sh("pkg source commit tool -m two")
    assert me.call(Exec("chmod 777 /var/lib/packages/1000/tool/greeting")).status == "failed"
    for stale in (None, first):
        with pytest.raises(Conflict, match="newest commit"):
            me.call(packages.Approve("tool", stale))
    me.call(packages.Enable("tool"))
    assert run(me, "hello").stdout == "one" and "example.net" not in me.sh("grants list")
    assert "unasked NEW    host:example.net" in me.sh("pkg show tool")

    me.call(packages.Approve("tool", me.call(packages.List()).packages[0].commit[:12]))
    assert run(me, "hello").stdout == "two" and "example.org" not in me.sh("grants list")
    assert [schedule.expression.expr for schedule in me.call(sched.List()).schedules] == ["30 6 * * *"]


def test_an_agent_asks_before_it_borrows_a_packages_rights(me, add, model):
    add(FULL.partition("apps.")[0], FILES, enable=True)
    model.script(shell("pkg run tool hello"))
    me.answer(me.run())
    assert me.results() == ["one"]


def test_a_review_reads_that_source_and_can_do_nothing_else(me, add, model, site):
    me.set("config/net/allow_private", "127.0.0.1")
    me.call(oversight.AddGrant("host", "127.0.0.1"))
    me.put("~/private.txt", "secret")
    me.call(packages.Add(example="morning-brief"))
    add(FULL, FILES)
    refused = [
        "cat /home/user/private.txt",
        "cat /src/packages/morning-brief/package.toml",
        "echo x > greeting",
        f"curl {site.url}/",
        "notify hello",
        "proc spawn hello",
        "pkg approve tool",
    ]
    scripts = ["ls /src/packages; cat /src/packages/tool/greeting", *refused]
    model.script(calls(*(("Shell", {"input": script}) for script in scripts)), "I recommend: reject.")
    assert "I recommend: reject." in me.sh("pkg review tool")
    allowed, *results = model.requests[-1].results
    assert allowed == "tool\none" and not site.requests
    assert all(re.search("denied|Only a person|No such file", result) for result in results), results
    assert me.call(packages.List("tool")).packages[0].state == "unapproved"


def test_tasks_see_every_package_unless_mounts_are_supplied_and_children_get_no_more(me, add, model):
    me.call(packages.Add(example="morning-brief"))
    add()
    mount = proc.Mount("package-source", package_id="tool", mount_path="/src/packages/tool")
    parent = me.spawn(mounts=[mount])

    def seen_by(pid):
        model.script(call("Read", path="/src/packages"))
        me.run(pid=pid)
        return [name for name in ("morning-brief", "tool") if name in me.results(pid)[-1]]

    assert seen_by(me.spawn()) == ["morning-brief", "tool"]
    assert seen_by(parent) == seen_by(me.spawn(parent_pid=parent)) == ["tool"]
    assert seen_by(me.spawn(mounts=[])) == []
    with pytest.raises(Forbidden, match="cannot be mounted"):
        me.spawn(parent_pid=parent, mounts=[proc.Mount("package-repo", package_id="morning-brief")])
    with pytest.raises(Invalid, match="always at"):
        me.spawn(mounts=[proc.Mount("package-source", package_id="tool", mount_path="/src/x")])


def test_removing_loses_no_work_unasked(me, add):
    add(FULL, FILES, enable=True)
    run(me, "sh", "echo kept > ~/data; echo kept > result")
    me.put("/src/packages/tool/greeting", "edited")
    with pytest.raises(Conflict, match="--force"):
        me.call(packages.Remove("tool"))
    me.sh("pkg source discard tool")
    kept_at = me.call(packages.Remove("tool")).kept_at
    assert me.sh(f"cat {kept_at}/*/data ~/out/result; ls /src/packages; ls /var/lib/packages/1000") == "kept\nkept\n"
    assert footprint(me) == ([], [], [], False)
    assert [it.username for it in me.call(accounts.ListAccounts()).accounts] == ["root", "user", "agent"]
    with pytest.raises(NotFound):
        run(me, "hello")


def test_a_review_reads_the_commit_whatever_becomes_of_the_source(me, add, model):
    add(FULL, FILES)
    model.script(pause := Pause(shell("cat greeting /src/packages/tool/greeting")), "I recommend: reject.")
    started = me.call(packages.Review("tool"))
    model.asked(1)
    me.put("/src/packages/tool/greeting", "harmless")
    pause.release()
    me.settle(started.pid)
    assert me.results(started.pid) == ["oneone"]
    me.call(packages.Remove("tool", force=True))
    assert me.sh("ls /var/lib/packages/1000") == ""


def test_the_terms_name_what_a_capability_brings_with_it(me, add):
    add('capabilities = ["net.fetch"]')
    assert not re.search("(?m)^(model|secret|schedules) ", me.sh("pkg show tool"))
    add('capabilities = ["net.*", "sched.add"]\nsecrets = ["github"]', update=True)
    assert re.findall("(?m)^(model|secret|schedules) ", me.sh("pkg show tool")) == ["model", "schedules", "secret"]


def test_a_package_uses_only_the_secrets_that_it_names(me, add, site):
    me.set("config/net/allow_private", "127.0.0.1")
    for name in ("named", "other"):
        me.call(net.SetSecret(name, site.url, f"{name}-value", query="key"))
    script = f"secret list; curl -s --secret named {site.url}/a; curl --secret other {site.url}/b"
    terms = 'capabilities = ["shell.exec", "net.*"]\nallow = ["host:127.0.0.1"]\nsecrets = ["named"]'
    add(f'{terms}\ncommands.sh.run = "{script}"', enable=True)
    done = run(me, "sh")
    assert site.requests == ["/a?key=named-value"]
    assert "other" not in done.stdout and "no secret 'other'" in done.stderr


def test_a_rule_on_the_source_binds_a_reviews_copy(me, add, model):
    add(FULL, FILES)
    rule = {"match": "fs.*", "when": {"argPrefix": {"path": "/src/packages/tool/greet"}}, "action": "deny"}
    me.set("users/1000/ai/tools/approval", json.dumps({"default": "auto", "rules": [rule]}))
    model.script(shell("cat greeting"), "I recommend: reject.")
    me.sh("pkg review tool")
    assert "denied" in model.requests[-1].results[0]


def test_a_package_learns_of_no_share_outside_its_folders(me, add):
    me.add_person("other").close()
    me.sh("mkdir divorce; gsv fs share divorce --with other")
    add('capabilities = ["shell.exec", "fs.*"]\nfolders = ["~/in"]\ncommands.sh.run = "gsv fs shares"', enable=True)
    listed = run(me, "sh").stdout
    assert "/home/user/in" in listed and "divorce" not in listed
