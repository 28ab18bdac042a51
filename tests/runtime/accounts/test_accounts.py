import json

import pytest
from support.model import Pause, call
from support.person import AGENT_HOME, Person

from gsv.protocol import fs, oversight, proc
from gsv.protocol.accounts import AiSetup, CreateAccount, ListAccounts, RemoveAccount, Setup
from gsv.protocol.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated


def names(person):
    return {account.username: account.uid for account in person.call(ListAccounts()).accounts}


def test_people_and_agents_share_one_counter_and_people_see_only_their_own_agents(me, other):
    assert names(me) == {"root": 0, "user": 1000, "agent": 1001, "other": 1002, "other-agent": 1003}
    relations = {account.username: account.relation for account in other.call(ListAccounts()).accounts}
    assert relations == {"root": "human", "user": "human", "other": "self", "other-agent": "personal-agent"}


def test_a_bad_or_taken_name_is_refused(me):
    for name in ("", "Upper", "1000", "a/b", "../x", "x" * 33, "new\n"):
        with pytest.raises(Invalid):
            me.call(CreateAccount(name))
    for name in ("agent", "root", "users"):
        with pytest.raises(Conflict):
            me.call(CreateAccount(name))


def test_each_person_gets_their_own_agent_from_a_template_once(me, other, model):
    for person, expected in ((me, "research-agent"), (other, "other-research-agent")):
        for _ in range(2):
            assert person.call(proc.Get(person.spawn(run_as="research-agent"))).run_as == expected
    other.chat("go", other.spawn(run_as="research-agent"))
    assert "You research and audit." in model.requests[0].system
    assert len(names(me)) == 7


def test_a_template_works_when_another_person_took_its_usual_names(me, other):
    for name in ("research-agent", "other-research-agent"):
        me.call(CreateAccount(name))
    assert {other.call(proc.Get(other.spawn(run_as="research-agent"))).run_as for _ in "ab"} == {"research-agent-1002"}


def test_an_agent_is_offered_and_allowed_only_its_capabilities(me, model):
    with pytest.raises(Invalid, match=r"fs\.read"):
        me.call(CreateAccount("reader", capabilities=["fs.raed"]))
    me.call(CreateAccount("reader", capabilities=["fs.read"]))
    model.script(call("Write", path="f", content="x"))
    me.chat("go", me.spawn(run_as="reader"))
    assert [tool["function"]["name"] for tool in model.requests[0].body["tools"]] == ["Read"]
    assert "lacks the capability fs.write" in model.requests[1].results[0]


def test_removing_an_agent_ends_its_work_and_keeps_its_files(me, model):
    uid = me.call(CreateAccount("helper")).uid
    me.put("/home/helper/work.txt", "kept")
    model.script(pause := Pause())
    pid = me.spawn(run_as="helper", prompt="go")
    pause.reached()
    kept_at = me.call(RemoveAccount("helper")).kept_at
    pause.release()
    assert me.cat(f"{kept_at}/helper-{uid}/work.txt") == "kept"
    with pytest.raises(NotFound):
        me.call(proc.Get(pid))
    assert me.call(CreateAccount("helper")).uid != uid
    assert me.cat("/home/helper/work.txt") is None


@pytest.mark.parametrize("purge", [False, True])
def test_a_removed_person_is_shut_out_and_a_namesake_inherits_nothing(me, other, root, purge):
    other.put("~/diary", "private")
    other.chat("a private word")
    me.call(fs.Share("~/knowledge", "other"))
    removed = me.call(RemoveAccount("other", purge))
    assert removed.removed == ["other", "other-agent"]
    with pytest.raises(Unauthenticated):
        other.reconnect()
    assert root.cat("/root/removed-accounts/other-1002/diary") == (None if purge else "private")
    with me.add_person("other") as namesake:
        assert namesake.cat("~/diary") is None
        assert not namesake.call(proc.Search("private")).hits and not namesake.call(fs.Shares()).shares


def test_root_the_first_person_and_personal_agents_stay(me):
    for name in ("root", "user", "agent"):
        with pytest.raises(Forbidden, match="permanent"):
            me.call(RemoveAccount(name))


def test_setup_changes_all_or_nothing(me, kernel):
    with pytest.raises(Invalid):
        me.call(Setup("owner", "long enough", ai=AiSetup(provider="nobody")))
    assert "user" in names(me)
    me.put("~/note", "kept")
    me.call(Setup("owner", "long enough"))
    with Person.connect(kernel.url, username="owner", password="long enough") as owner:
        assert owner.identity.admin and owner.cat("/home/owner/note") == owner.cat("/home/user/note") == "kept"


def test_a_rule_still_guards_a_renamed_home(me):
    rule = {"match": "fs.read", "when": {"argPrefix": {"path": "/home/user/diary"}}, "action": "deny"}
    me.set("users/1001/ai/tools/approval", json.dumps({"rules": [rule]}))
    me.put("~/diary", "private")
    me.call(Setup("owner"))
    for home in ("/home/user", "/home/owner"):
        assert me.call(oversight.ExplainPolicy("fs.read", {"path": f"{home}/diary"})).verdict == "deny"


def test_an_agent_reads_its_owners_home_and_writes_only_where_it_is_invited(me, model):
    me.sh("mkdir shared; echo diary > diary")
    me.call(fs.Share("~/shared", "agent"))
    me.call(CreateAccount("helper", persona="a sibling"))
    wanted = [
        "/home/user/knowledge/a",
        "/home/user/shared/a",
        "/home/user/a",
        "/home/user/context.d/a.md",
        "/home/helper/a",
    ]
    model.script(call("Read", path="/home/user/diary"), *(call("Write", path=path, content="x") for path in wanted))
    model.script(call("Search", query="sibling", path="/home"))
    me.chat("go")
    assert "diary" in me.results()[0] and me.results()[-1] == "No matches."
    assert [me.cat(path) for path in wanted] == ["x", "x", None, None, None]
    me.put(f"{AGENT_HOME}/from-owner", "hello")


def test_a_share_opens_one_folder_to_a_person_and_their_agents_until_it_ends(me, other, model):
    me.sh("mkdir trip; echo plan > trip/plan; echo diary > diary; ln -s ../diary trip/link")
    me.call(fs.Share("~/trip", "other", writable=False))
    assert other.cat("/home/user/trip/plan") == "plan\n"
    assert [entry.path for entry in other.call(fs.List("/home/user")).entries] == ["/home/user/trip"]
    for attempt in (
        fs.Read("/home/user/trip/link"),
        fs.Read("/home/user/trip/../diary"),
        fs.Write("/home/user/trip/plan", "x"),
        fs.Share("/home/user/trip", "other-agent"),
    ):
        with pytest.raises(Forbidden):
            other.call(attempt)
    me.call(fs.Share("~/trip", "other"))
    model.script(call("Write", path="/home/user/trip/ideas", content="swim"))
    other.chat("go")
    assert me.cat("~/trip/ideas") == "swim"
    me.call(fs.Unshare("~/trip", "other"))
    with pytest.raises(Forbidden):
        other.cat("/home/user/trip/ideas")
