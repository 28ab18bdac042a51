import json
from contextlib import suppress

import pytest
from support.model import call, shell
from support.person import AGENT_HOME

from gsv.protocol import fs, proc
from gsv.protocol.errors import Forbidden, Invalid, NotFound
from gsv.protocol.shell import Exec

HOME = "/home/user"


@pytest.fixture
def agent(me):
    with me.token_client(uid=1001) as client:
        yield client


def changes_to(folder):
    file = f"{folder}/f"
    return [
        fs.Write(file, "x"),
        fs.Write(file, "x", append=True),
        fs.Write(f"{folder}/new/f", "x"),
        fs.Edit(file, "secret", "x"),
        fs.Delete(file),
        fs.Put([fs.Upload(f"{folder}/link", "link", link="f")]),
    ]


def reads_of(folder):
    return [fs.Read(folder), fs.Read(f"{folder}/f"), fs.Get([f"{folder}/f"]), fs.Search("secret", folder)]


def assert_refused(client, *requests):
    for request in requests:
        with pytest.raises(Forbidden):
            client.call(request)


def assert_scripts_fail(client, *scripts):
    for script in scripts:
        result = client.call(Exec(script))
        assert result.status == "failed", script
        assert "secret" not in result.output


def visible(client, query="secret"):
    return [match.path for match in client.call(fs.Search(query, "/")).matches]


def listed(client, path, **options):
    return [entry.path for entry in client.call(fs.List(path, **options)).entries]


def test_a_home_is_closed_to_other_people_by_every_way(me, other):
    me.put("d/f", "secret")
    me.put(f"{AGENT_HOME}/f", "secret")
    other.sh(f"ln -s {HOME}/d link")
    for folder in (f"{HOME}/d", f"{HOME}/missing", AGENT_HOME, "link", "../user/d"):
        assert_refused(other, *reads_of(folder), *changes_to(folder))
    assert_scripts_fail(other, "cat link/f", "cp link/f .", "mv link/f .", "rm -r link/f", f"chmod 777 {HOME}")
    assert visible(other) == []
    assert listed(other, "/home") == ["/home/other", "/home/other-agent"]
    assert not [path for path in listed(other, "/", recursive=True) if path.startswith((HOME, AGENT_HOME))]


def test_an_administrator_needs_root_for_another_home_and_for_the_top_folders(me, other, root):
    other.put("f", "secret")
    assert_refused(me, *reads_of("/home/other"), fs.Write("/new", "x"), fs.Write("/home/new/f", "x"))
    assert root.cat("/home/other/f") == "secret"


def test_an_agent_reads_its_owners_home_and_writes_only_in_knowledge(me, agent):
    me.put("d/f", "secret")
    assert agent.cat(f"{HOME}/d/f") == "secret"
    assert_refused(agent, *changes_to(f"{HOME}/d"))
    assert_scripts_fail(
        agent, f"chmod 777 {HOME}/d/f", f"touch {HOME}/d/f", f"mv {HOME}/d .", f"rm -rf {HOME}/knowledge"
    )
    agent.put(f"{HOME}/knowledge/new/f", "learnt")
    entry = me.call(fs.List("knowledge/new/f")).entry
    assert (entry.owner, entry.mode) == ("user", 0o660)
    me.sh("chmod 600 d/f")
    assert_refused(agent, fs.Read(f"{HOME}/d/f"))
    assert_scripts_fail(agent, f"cp {HOME}/d/f .")
    assert visible(agent) == []


def test_modes_bind_the_owner_too_and_survive_writes_and_renames(me):
    me.sh("echo a > f; chmod 700 f; echo b > f; echo c >> f; mv f g; echo secret > f; chmod 400 f")
    me.call(fs.Edit("g", "b", "d"))
    assert me.call(fs.List("g")).entry.mode == 0o700
    assert_refused(me, fs.Write("f", "x"), fs.Edit("f", "secret", "x"))


def test_a_moved_file_takes_the_terms_of_its_new_place(me):
    me.sh(f"echo a > /tmp/a; mv /tmp/a a; echo b > b; mv b {AGENT_HOME}/b")
    entries = [me.call(fs.List(path)).entry for path in ("a", f"{AGENT_HOME}/b")]
    assert [(entry.owner, entry.mode) for entry in entries] == [("user", 0o640), ("agent", 0o600)]


def test_tmp_is_common_to_a_person_and_their_agents_only(me, agent, other):
    me.put("/tmp/f", "secret")
    assert (agent.cat("/tmp/f"), other.cat("/tmp/f")) == ("secret", None)
    assert_refused(other, *reads_of("/var/tmp/1000"))
    assert_refused(me, fs.Delete("/tmp"))


def test_a_share_opens_one_folder_and_nothing_beside_it_until_it_ends(me, other):
    shared = f"{HOME}/a/d"
    for path in ("a/d/f", "a/d2/f", "a/f"):
        me.put(path, "secret")
    me.sh("ln -s ../f a/d/outside")
    me.call(fs.Share(shared, "other", writable=False))
    assert visible(other) == [f"{shared}/f"]
    assert listed(other, HOME, recursive=True) == [f"{HOME}/a", shared, f"{shared}/f", f"{shared}/outside"]
    assert_refused(other, *changes_to(shared), fs.Read(f"{shared}/outside"), fs.Read(f"{HOME}/a/missing"))
    me.call(fs.Share(shared, "other"))
    other.put(f"{shared}/theirs", "hello")
    assert me.cat(f"{shared}/theirs") == "hello"
    assert_refused(other, fs.Share(shared, "other-agent"), *changes_to(f"{HOME}/a"))
    assert_scripts_fail(other, f"rm -rf {shared}", f"chown other {shared}/f")
    me.call(fs.Unshare(shared, "other"))
    assert_refused(other, *reads_of(shared))


def test_a_share_ends_with_its_folder(me, other):
    me.sh("mkdir d")
    me.call(fs.Share("d", "other"))
    me.sh("mv d e")
    me.put("d/f", "secret")
    assert (me.call(fs.Shares()).shares, visible(other)) == ([], [])


def test_a_process_with_mounts_sees_nothing_else(me, model):
    for name in ("in", "out"):
        me.put(f"{AGENT_HOME}/{name}/f", "secret")
    pid = me.spawn(mounts=[proc.Mount("folder", f"{AGENT_HOME}/in")])
    model.script(call("Search", query="secret", path="/"), shell(f"cat {AGENT_HOME}/out/f; touch {AGENT_HOME}/in/f"))
    me.run(pid=pid)
    searched, script = me.results(pid)
    assert searched == f"{AGENT_HOME}/in/f:1: secret"
    assert "secret" not in script
    assert "in/f: Permission denied" in script


def test_a_file_that_the_policy_hides_cannot_be_searched_copied_or_moved_out(me, agent):
    me.put(f"{AGENT_HOME}/d/f", "secret")
    rule = {"match": "fs.read", "when": {"argPrefix": {"path": f"{AGENT_HOME}/d/"}}, "action": "deny"}
    me.set("users/1001/ai/tools/approval", json.dumps({"rules": [rule]}))
    assert visible(agent) == []
    assert_refused(agent, fs.Get(["d/f"]), fs.Edit("d/f", "secret", "x"))
    for script in ("cp d/f g", "mv d e"):
        with suppress(Forbidden):  # the real shell's programs meet an ordinary closed folder
            assert agent.call(Exec(script)).status == "failed"
    assert (me.cat(f"{AGENT_HOME}/g"), me.cat(f"{AGENT_HOME}/e/f")) == (None, None)


def test_etc_and_proc_are_live_private_and_read_only(me, other, root):
    pid = me.spawn(label="mine")
    assert "other-agent" in other.cat("/etc/passwd")
    assert "\nagent:" not in other.cat("/etc/passwd")
    assert "label:\tmine\n" in me.cat(f"/proc/{pid}/status")
    assert f"/proc/{pid}/status" in [match.path for match in me.call(fs.Search("mine", "/proc")).matches]
    assert other.cat(f"/proc/{pid}/status") is None
    assert_refused(me, fs.Write("/etc/passwd", "x"), fs.Delete(f"/proc/{pid}/status"))
    with pytest.raises(Invalid, match="Read-only"):
        root.put("/etc/passwd", "x")
    assert_scripts_fail(root, "rm -rf /etc", "mv /proc /old", "mkdir /sys/new")


def test_sys_is_the_config_for_people_with_no_secrets_and_no_way_in_for_agents(me, other, agent):
    key = "users/1001/ai/max_tools"
    me.set("config/ai/api_key", "secret-value")
    for script, value in (("echo 5 >", "5"), ("echo 6 > f; cp f", "6"), ("echo 7 | tee", "7")):
        me.sh(f"{script} /sys/{key}")
        assert me.get(key) == value
    with pytest.raises(Invalid):
        me.put(f"/sys/{key}", "many")
    assert agent.cat(f"/sys/{key}") == "7\n"
    assert me.call(fs.Search("secret-value", "/sys")).matches == []
    assert_refused(agent, fs.Write("/sys/users/1001/ai/tools/approval", "{}"), fs.Delete(f"/sys/{key}"))
    assert_refused(other, fs.Write("/sys/config/ai/model", "x"))
    with pytest.raises(NotFound):
        other.call(fs.Read(f"/sys/{key}"))
    me.call(fs.Delete(f"/sys/{key}"))
    assert me.cat(f"/sys/{key}") == "200\n"
