import json

import pytest
from support.model import call, shell
from support.obedient import field, heard, pids, response, run_script
from support.person import AGENT_HOME
from support.waiting import eventually

from gsv.protocol import accounts, proc
from gsv.protocol.errors import Forbidden, Invalid, NotFound

PROFILES = "/home/user/profiles.d"


def policy(**actions):
    rules = [{"match": name.replace("_", "."), "action": action} for name, action in actions.items()]
    return json.dumps({"default": "auto", "rules": rules})


def mounted(me, **options):
    me.put(f"{AGENT_HOME}/in/a", "inside")
    me.put(f"{AGENT_HOME}/out/b", "outside")
    return me.spawn(mounts=[proc.Mount("folder", f"{AGENT_HOME}/in")], **options)


@pytest.mark.parametrize("profile", ["task", "review", "cron", "app", "research"])
def test_each_kind_has_its_own_context_and_only_cron_cannot_ask(me, model, profile):
    me.put(f"{AGENT_HOME}/f", "x")
    model.script(call("Delete", path="f"))
    pid = me.spawn(profile=profile, prompt="go")
    assert me.settle(pid).state == ("idle" if profile == "cron" else "waiting_hil")
    assert f"You are {'a background' if profile == 'cron' else 'an app' if profile == 'app' else f'a {profile}'}" in (
        model.requests[0].system
    )
    assert me.cat(f"{AGENT_HOME}/f") == "x"


def test_personal_addresses_the_one_permanent_process_and_other_spawns_are_always_new(me):
    assert me.spawn(profile="personal", prompt="hello") == me.spawn(profile="init") == "init:1000"
    assert len({me.spawn(prompt="one"), me.spawn(prompt="two"), "init:1000"}) == 3
    me.settle()
    assert [message.content for message in me.history(role="user")] == ["hello"]
    with pytest.raises(Invalid, match="only a prompt"):
        me.spawn(profile="personal", cwd="/tmp")


def test_a_profile_and_an_account_combine_with_a_cwd_and_an_assignment(me, model):
    me.call(accounts.CreateAccount("writer", "agent"))
    me.put(f"{PROFILES}/poet/context.d/00-role.md", "Rhyme, {{identity.username}}.")
    brief = proc.Assignment([proc.ContextFile("brief.md", "About rivers.")], auto_start=True)
    model.script(shell("whoami; pwd"))
    pid = me.spawn(profile="poet", run_as="writer", cwd="/home/user", assignment=brief, label="verse")
    me.settle(pid)
    assert me.results(pid) == ["writer\n/home/user"]
    assert "Rhyme, writer." in model.requests[0].system and "About rivers." in model.requests[0].system
    assert me.call(proc.Get(pid)).label == "verse"


@pytest.mark.parametrize("options", [{"profile": "reserch"}, {"profile": "../x"}, {"run_as": "x"}, {"cwd": "/x"}])
def test_a_bad_spawn_is_refused_and_leaves_nothing(me, options):
    with pytest.raises(NotFound):
        me.spawn(prompt="go", **options)
    assert pids(me) == ["init:1000"]


def test_a_profile_can_tighten_the_accounts_policy_but_not_loosen_it(me, model):
    me.put(f"{PROFILES}/odd/tools/approval", policy(fs_write="deny", fs_delete="auto"))
    me.put(f"{AGENT_HOME}/f", "x")
    model.script(call("Write", path="g", content="y"), call("Delete", path="f"))
    pid = me.spawn(profile="odd", prompt="go")
    assert me.settle(pid).pending_hil.syscall == "fs.delete"
    assert "denied" in me.results(pid)[0] and me.cat(f"{AGENT_HOME}/g") is None


def test_a_child_stays_bound_by_its_parents_profile(me, agents):
    me.put(f"{PROFILES}/reader/tools/approval", policy(fs_write="deny"))
    parent = me.spawn(profile="reader")
    child = field(run_script(me, "proc spawn --profile task '$ echo x > f'", parent), "pid")
    me.settle(child)
    assert "denied" in me.results(child)[0] and me.cat(f"{AGENT_HOME}/f") is None


def test_a_linked_profile_is_refused_and_not_replaced_by_the_looser_shipped_one(me):
    me.put("/home/user/strict/tools/approval", policy(fs_write="deny"))
    me.sh(f"mkdir -p {PROFILES}; ln -s /home/user/strict {PROFILES}/review")
    with pytest.raises(Invalid, match="link"):
        me.spawn(profile="review")


def test_a_process_cannot_spawn_as_its_owner_or_under_another_parent(me, agents):
    assert "Only a person" in run_script(me, "proc spawn --as user")
    assert "children of its own" in run_script(me, f"proc spawn --parent {me.spawn()}")


def test_mounts_are_all_that_a_process_and_its_children_see(me, agents):
    pid = mounted(me)
    output = run_script(me, "pwd; cat a; cat ../out/b", pid)
    assert output.startswith(f"{AGENT_HOME}/in\ninside") and "outside" not in output
    assert "denied" in run_script(me, "echo x > new", pid).lower()
    assert "more than the parent" in run_script(me, "proc spawn --mount .:rw", pid)
    child = field(run_script(me, "proc spawn", pid), "pid")
    assert "outside" not in run_script(me, f"cat {AGENT_HOME}/out/b", child)


@pytest.mark.parametrize("option", ["--cwd", "--mount"])
def test_spawning_does_not_tell_a_mounted_process_what_exists_outside(me, agents, option):
    pid = mounted(me)
    there, missing = (run_script(me, f"proc spawn {option} {AGENT_HOME}/{name}", pid) for name in ("out", "none"))
    assert there.replace("/out", "/none") == missing
    assert pids(me) == ["init:1000", pid]


def test_a_cwd_outside_the_mounts_is_refused(me):
    with pytest.raises(Invalid, match="outside the mounts"):
        mounted(me, cwd=f"{AGENT_HOME}/out")


def test_a_mounted_process_sees_only_its_descendants_and_messages_only_its_parent(me, agents):
    parent = me.spawn()
    pid = mounted(me, parent_pid=parent)
    me.chat("the secret word is quince")
    newer = me.spawn()
    listed = json.loads(run_script(me, "proc list --limit 1 --json", pid))
    assert [process["pid"] for process in listed["processes"]] == [pid] and listed["total"] == 1
    output = run_script(me, "ls /proc; proc history init; proc search secret | grep -c quin'ce'", pid)
    assert newer not in output and "quince" not in output and "no process" in output
    assert "only its parent" in run_script(me, "proc send init hello", pid)
    assert field(run_script(me, f"proc send {parent} hello", pid), "pid") == parent


def test_a_unique_prefix_names_a_process(me, other):
    spawned = [me.spawn() for _ in range(17)]
    assert me.call(proc.Get(spawned[0][:13])).pid == me.call(proc.Get(spawned[0][5:13])).pid == spawned[0]
    firsts = [pid[5] for pid in spawned]
    with pytest.raises(Invalid, match="More than one"):
        me.call(proc.Kill(max(firsts, key=firsts.count)))
    for typed in ("", "proc:", "%", other.spawn()[:13]):
        with pytest.raises(NotFound):
            me.call(proc.Kill(typed))


def test_only_root_lists_another_persons_processes(me, other, root):
    theirs = other.spawn()
    assert pids(root, uid=1002) == ["init:1002", theirs]
    assert pids(me) == ["init:1000"]
    with pytest.raises(Forbidden, match="--root"):
        pids(me, uid=1002)


def test_depth_is_limited(me, model):
    me.set("config/proc/max_depth", 2)
    model.otherwise = lambda request: "done" if request.results else shell("proc spawn deeper")
    top = me.spawn(prompt="go")
    heard(me, top)
    family = pids(me)[1:]
    assert len(family) == 3 and "max_depth" in me.results(family[-1])[0]


def test_live_children_are_limited_and_old_idle_ones_do_not_count(me, agents, kernel):
    me.set("config/proc/max_children", 2)
    assert "max_children" in run_script(me, "proc spawn; proc spawn; proc spawn")
    assert len(pids(me)) == 3
    kernel.clock.skip(seconds=3601)
    assert "max_children" not in run_script(me, "proc spawn")


def test_a_full_inbox_refuses_a_call_and_leaves_none_open(me, agents, kernel):
    me.set("config/proc/max_inbox", 1)
    target = me.spawn(prompt="hold")
    agents.holding()
    me.call(proc.Send("queued", target))
    assert "max_inbox" in run_script(me, f"proc call {target} refused")
    kernel.clock.skip(seconds=61)
    me.chat("anything?")
    assert me.events() == []


def test_two_processes_that_answer_each_other_stop_until_a_person_speaks(me, model):
    me.set("config/proc/max_hops", 4)
    first, second = me.spawn(label="first"), me.spawn(label="second")
    script = f'if [ "$GSV_PID" = {first} ]; then proc send {second} hi; else proc send {first} hi; fi'
    model.otherwise = lambda request: "done" if request.messages[-1]["role"] == "tool" else shell(script)
    for rounds in (1, 2):
        me.call(proc.Send("go", first))
        eventually(lambda: sum("max_hops" in result for result in me.results(first)) == rounds)  # noqa: B023
        me.settle(first), me.settle(second)
        assert sum(bool(m.sender) for pid in (first, second) for m in me.history(pid)) == 4 * rounds


def test_children_that_start_by_themselves_count_as_hops(me, model):
    me.set("config/proc/max_hops", 4)
    again = shell("""proc spawn --assignment-json '{"autoStart": true}'""")
    model.otherwise = lambda r: "done" if r.messages[-1]["role"] == "tool" or "Begin" in r.last else again
    me.call(proc.Send("go"))
    eventually(lambda: any("max_hops" in result for result in me.results()))
    assert [response(event)["status"] for event in heard(me)] == ["ok", "ok"]
