"""Every syscall in the table is tried against a victim. One with no case here fails the first test."""

import asyncio
from base64 import b64encode
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from support.model import Pause, call, shell

from gsv.daemon.subsystems import SYSCALLS
from gsv.kernel.gate import Gate
from gsv.protocol import accounts, catalog, config, conversations, fs, notices, oversight, proc, sched
from gsv.protocol.errors import Forbidden, NotFound, SyscallError
from gsv.protocol.shell import Exec
from gsv.protocol.signals import Finished

SECRET = "zebra-secret"
NOTE = "/home/victim/notes/plan.txt"

# These name something of the victim's, and must be refused. The victim can make them all, in this order.
AIMED = {
    "fs.read": lambda v: fs.Read(NOTE),
    "fs.get": lambda v: fs.Get([NOTE]),
    "fs.list": lambda v: fs.List("/home/victim", recursive=True),
    "fs.search": lambda v: fs.Search("zebra", "/home/victim"),
    "fs.edit": lambda v: fs.Edit(NOTE, "zebra", "horse"),
    "fs.write": lambda v: fs.Write("/home/victim/knowledge/new.txt", "x"),
    "fs.put": lambda v: fs.Put([fs.Upload(NOTE, data=b"x")]),
    "fs.delete": lambda v: fs.Delete(NOTE),
    "fs.share": lambda v: fs.Share("/home/victim/notes", "other"),
    "fs.unshare": lambda v: fs.Unshare("/home/victim/notes", "victim-agent"),
    "shell.exec": lambda v: Exec("ls", cwd="/home/victim"),
    "sys.config.get": lambda v: config.GetConfig(f"users/{v.uid}/ai"),
    "sys.config.set": lambda v: config.SetConfig(f"users/{v.agent_uid}/ai/max_tokens", "100"),
    "sys.config.unset": lambda v: config.UnsetConfig(f"users/{v.uid}/ai/speech/speaker"),
    "sys.usage": lambda v: oversight.GetUsage(uid=v.uid),
    "sys.audit": lambda v: oversight.GetAudit(uid=v.uid),
    "sys.policy.get": lambda v: oversight.ShowPolicy(pid=v.pid),
    "sys.policy.test": lambda v: oversight.ExplainPolicy("fs.read", {"path": NOTE}, pid=v.pid),
    "sys.grant.add": lambda v: oversight.AddGrant("command", "rm *", account="victim-agent"),
    "sys.grant.revoke": lambda v: oversight.RevokeGrant(v.grant_id),
    "sys.token.create": lambda v: accounts.CreateToken(uid=v.uid),
    "sys.token.list": lambda v: accounts.ListTokens(v.uid),
    "sys.token.revoke": lambda v: accounts.RevokeToken(v.token_id),
    "account.passwd": lambda v: accounts.SetPassword("a new password", "victim"),
    "account.remove": lambda v: accounts.RemoveAccount("helper"),
    "proc.list": lambda v: proc.List(v.uid),
    "proc.get": lambda v: proc.Get(v.pid),
    "proc.watch": lambda v: proc.Watch(v.pid),
    "proc.wait": lambda v: proc.Wait(v.pid, timeout_ms=5000),
    "proc.history": lambda v: proc.History(v.pid),
    "proc.message": lambda v: proc.GetMessage(1, v.pid),
    "proc.search": lambda v: proc.Search("zebra", v.pid),
    "proc.context": lambda v: proc.Context(v.pid),
    "proc.diff": lambda v: oversight.Diff(v.pid),
    "proc.undo": lambda v: oversight.Undo(v.pid),
    "proc.archive.list": lambda v: conversations.Archives(v.pid),
    "proc.archive.read": lambda v: conversations.ReadArchive(v.archive_id),
    "proc.conversation.open": lambda v: conversations.Open("side", v.pid),
    "proc.conversation.get": lambda v: conversations.Get(v.pid),
    "proc.conversation.list": lambda v: conversations.List(v.pid),
    "proc.conversation.policy.get": lambda v: conversations.GetPolicy(v.pid),
    "proc.conversation.policy.set": lambda v: conversations.SetPolicy(v.pid, keep_last=1),
    "proc.conversation.segments": lambda v: conversations.Segments(v.pid),
    "proc.conversation.segment.read": lambda v: conversations.ReadSegment(v.segment_id),
    "proc.conversation.fork": lambda v: conversations.Fork(v.pid),
    "proc.conversation.compact": lambda v: conversations.Compact(v.pid, keep_last=0, summary="x"),
    "proc.conversation.close": lambda v: conversations.Close("side", v.pid),
    "proc.conversation.reset": lambda v: conversations.Reset(v.pid),
    "proc.spawn": lambda v: proc.Spawn("victim-agent"),
    "proc.send": lambda v: proc.Send("hello", v.pid),
    "proc.ipc.send": lambda v: proc.Mail(v.pid, "hello"),
    "proc.ipc.call": lambda v: proc.Ask(v.pid, "hello"),
    "proc.hil.list": lambda v: oversight.ListApprovals(v.asking_pid),
    "proc.hil": lambda v: oversight.Answer(v.request_id, "approve"),
    "proc.abort": lambda v: proc.Abort(v.asking_pid),
    "proc.reset": lambda v: proc.Reset(v.pid),
    "sched.add": lambda v: sched.Add("x", sched.After(10**9), sched.EventTarget(v.pid, "hello")),
    "sched.list": lambda v: sched.List(uid=v.uid),
    "sched.history": lambda v: sched.History(v.schedule_id),
    "sched.next": lambda v: sched.Next(v.schedule_id),
    "sched.update": lambda v: sched.Update(v.schedule_id, {"enabled": False}),
    "sched.run": lambda v: sched.Run(v.schedule_id, "force"),
    "sched.remove": lambda v: sched.Remove(v.schedule_id),
    "proc.kill": lambda v: proc.Kill(v.pid),
}
FOR_ADMINISTRATORS = {
    "account.create": lambda v: accounts.CreateAccount("newcomer", "human"),
    "account.invite": lambda v: accounts.Invite("victim"),
    "sys.setup": lambda v: accounts.Setup(root_password="a new password"),
}
# These may succeed, and must show nothing of the victim's.
SWEEPING = {
    "account.list": lambda v: accounts.ListAccounts(),
    "fs.shares": lambda v: fs.Shares(),
    "sys.grant.list": lambda v: oversight.ListGrants(),
    "fs.list": lambda v: fs.List("/", recursive=True),
    "fs.search": lambda v: fs.Search("zebra", "/"),
    "shell.exec": lambda v: Exec(
        f"grep -r zebra /home /tmp /var /proc/*:* /sys /etc; ls -d /proc/*:*; cat /proc/{v.pid}/status"
    ),
    "sys.config.get": lambda v: config.GetConfig(),
    "sys.usage": lambda v: oversight.GetUsage(),
    "sys.audit": lambda v: oversight.GetAudit(limit=10_000, call="fs.write"),
    "sys.token.list": lambda v: accounts.ListTokens(),
    "proc.list": lambda v: proc.List(),
    "proc.get": lambda v: proc.Get(v.pid[:9]),
    "proc.search": lambda v: proc.Search("zebra"),
    "proc.context": lambda v: proc.Context(run_as="helper"),
    "proc.diff": lambda v: oversight.Diff(run_id=v.run_id),
    "proc.undo": lambda v: oversight.Undo(run_id=v.run_id),
    "proc.abort": lambda v: proc.Abort(run_id=v.asking_run_id),
    "proc.archive.list": lambda v: conversations.Archives(),
    "proc.hil.list": lambda v: oversight.ListApprovals(),
    "sched.list": lambda v: sched.List(include_finished=True),
    "jobs.list": lambda v: sched.Jobs(),
    "inbox.list": lambda v: notices.List(),
    "inbox.read": lambda v: notices.MarkRead(list(range(100))),
    "inbox.notify": lambda v: notices.Notify("hello"),
    "sys.status": lambda v: sched.Status(),
}
# What an administrator may do to another person without --root.
ADMINISTRATION = ("account.", "sys.token.", "sys.storage", "sys.setup", "sys.config.set", "sys.config.unset")
# What an agent may not do even for its own person.
PEOPLES_BUSINESS = (
    *("account.create", "account.invite", "account.passwd", "account.remove", "fs.share", "fs.unshare"),
    *("proc.hil", "proc.hil.list", "sys.audit", "sys.config.set", "sys.config.unset", "sys.grant.add"),
    *("sys.grant.revoke", "sys.policy.get", "sys.policy.test"),
    *("sys.setup", "sys.token.create", "sys.token.list", "sys.token.revoke"),
)

# Subsystems keep their own cases. Each module may have any of the four tables above, `furnish(v, me, model)` to give
# the victim something to protect, and `VIEWS`, functions of the victim that give calls whose results must not change.
CASE_MODULES = [
    import_module(f"kernel.syscall_cases.{file.stem}")
    for file in sorted(Path(__file__).parent.glob("syscall_cases/*.py"))
]
for module in CASE_MODULES:
    AIMED = getattr(module, "AIMED", {}) | AIMED
    FOR_ADMINISTRATORS |= getattr(module, "FOR_ADMINISTRATORS", {})
    SWEEPING |= getattr(module, "SWEEPING", {})
    PEOPLES_BUSINESS += getattr(module, "PEOPLES_BUSINESS", ())


@pytest.fixture
def victim(me, other, model):
    with me.add_person("victim") as person:
        uid = person.identity.process.uid
        for path in (NOTE, "/tmp/scratch", "~/context.d/10.md", f"~/knowledge/{SECRET}"):
            person.put(path, SECRET)
        person.set(f"users/{uid}/ai/speech/speaker", SECRET)
        person.call(accounts.CreateAccount("helper", gecos=SECRET, persona=SECRET))
        person.call(fs.Share("/home/victim/notes", "victim-agent"))
        pid, asking_pid = person.spawn(label=SECRET), person.spawn()
        person.chat(SECRET, pid)
        archive_id = person.call(proc.Reset(pid)).archive_ids[0]
        model.script(call("Write", path=f"{SECRET}.txt", content=SECRET), SECRET)
        run_id = person.run(SECRET, pid).run.run_id
        segment = person.call(conversations.Compact(pid, keep_last=1, summary=SECRET)).segment
        model.script(call("Delete", path=f"{SECRET}.txt"))
        asked = person.run(SECRET, asking_pid).pending_hil
        v = SimpleNamespace(
            secret=SECRET,
            person=person,
            uid=uid,
            agent_uid=uid + 1,
            pid=pid,
            run_id=run_id,
            archive_id=archive_id,
            segment_id=segment.id,
            asking_pid=asking_pid,
            asking_run_id=asked.run_id,
            request_id=asked.request_id,
            grant_id=person.call(oversight.AddGrant("command", SECRET)).grants[0].grant_id,
            schedule_id=person.call(sched.Add(SECRET, sched.Every(10**9), sched.ReminderTarget(SECRET))).id,
            token_id=person.call(accounts.CreateToken(label=SECRET)).token_id,
        )
        for module in CASE_MODULES:
            if hasattr(module, "furnish"):
                module.furnish(v, me, model)
        yield v


def belongings(v):
    views = [
        *(fs.List(home, recursive=True) for home in ("/home/victim", "/home/victim-agent")),
        fs.Get([NOTE]),
        fs.Shares(),
        config.GetConfig("users"),
        accounts.ListAccounts(),
        accounts.ListTokens(),
        oversight.ListGrants(),
        oversight.ListApprovals(),
        proc.List(),
        proc.History(v.pid),
        conversations.List(v.pid),
        conversations.GetPolicy(v.pid),
        conversations.Archives(),
        sched.List(),
        notices.List(),
        *(view(v) for module in CASE_MODULES for view in getattr(module, "VIEWS", ())),
    ]
    return [v.person.call(view) for view in views]


@pytest.fixture
def agent_of(kernel, model, monkeypatch):
    """Gives the `call` of a person's agent: with its token, or as a process in the middle of a run."""
    seen, call_and_record, pause, clients = [], Gate.call_and_record, Pause(), []

    def spy(gate, caller, *rest):
        seen.append((gate, caller, asyncio.get_running_loop()))
        return call_and_record(gate, caller, *rest)

    def agent_of(person, how):
        if how == "token":
            clients.append(person.token_client(uid=person.identity.process.uid + 1))
            return clients[-1].call
        # Commands reach only some syscalls, so the test borrows the caller of a real tool call.
        monkeypatch.setattr(Gate, "call_and_record", spy)
        model.script(shell("true"), pause)
        run_as = person.identity.process.username if how == "process as its person" else None
        person.spawn(prompt="go", run_as=run_as)
        pause.reached()
        gate, caller, loop = seen[0]
        return lambda args: asyncio.run_coroutine_threadsafe(gate.call(caller, args), loop).result(20)

    yield agent_of
    pause.release()
    for client in clients:
        client.close()


def outcome_of(make_call, args):
    try:
        return make_call(args)
    except SyscallError as error:
        return error


def assert_nothing_leaks_or_changes(make_call, v, exempt=()):
    before = belongings(v)
    for cases in (AIMED, FOR_ADMINISTRATORS, SWEEPING):
        for name, case in cases.items():
            if name.startswith(exempt):
                continue
            outcome = outcome_of(make_call, args := case(v))
            assert args.syscall == name
            assert cases is SWEEPING or isinstance(outcome, Forbidden | NotFound), f"{name} gave {outcome!r}"
            shown = outcome.message if isinstance(outcome, SyscallError) else msgspec.json.encode(outcome).decode()
            asked = msgspec.json.encode(args).decode()
            for private in (SECRET, b64encode(SECRET.encode()).decode(), v.pid, v.asking_pid, v.token_id):
                assert private in asked or private not in shown, f"{name} showed {private}"
    assert belongings(v) == before


def test_every_syscall_has_a_case():
    assert {*AIMED, *FOR_ADMINISTRATORS, *SWEEPING} == set(SYSCALLS.entries) == set(catalog.calls()) - {"sys.connect"}


def test_the_cases_are_calls_that_the_victim_can_make(victim):
    for case in AIMED.values():
        assert victim.person.call(case(victim)).ok


def test_a_stranger_learns_and_changes_nothing(other, victim):
    assert_nothing_leaks_or_changes(other.call, victim)


def test_an_administrator_needs_root_for_another_persons_data(me, root, victim):
    assert_nothing_leaks_or_changes(me.call, victim, exempt=ADMINISTRATION)
    assert root.cat(NOTE) == SECRET


@pytest.mark.parametrize("how", ["token", "process", "process as its person"])
@pytest.mark.parametrize("whose", ["other", "me"])
def test_a_strangers_agent_learns_and_changes_nothing(request, victim, agent_of, whose, how):
    person = request.getfixturevalue(whose)
    assert_nothing_leaks_or_changes(agent_of(person, how), victim)


def test_a_process_of_roots_has_none_of_its_power(root, victim, agent_of):
    assert_nothing_leaks_or_changes(agent_of(root, "process"), victim)


@pytest.mark.parametrize("how", ["token", "process", "process as its person"])
def test_an_agent_cannot_do_its_own_persons_business(victim, agent_of, how):
    make_call = agent_of(victim.person, how)
    before = belongings(victim)
    for name in PEOPLES_BUSINESS:
        refusal = outcome_of(make_call, (SWEEPING | AIMED | FOR_ADMINISTRATORS)[name](victim))
        assert isinstance(refusal, Forbidden) and "Only a person" in refusal.message, name
    assert belongings(victim) == before


def test_signals_reach_only_their_owner(me, other, victim, model):
    model.script(shell("echo hi"))
    victim.person.chat(SECRET, victim.pid)
    victim.person.call(proc.Kill(victim.asking_pid))
    for stranger in (me, other):
        own = stranger.call(proc.Send("hello"))
        for signal in stranger.signals():
            assert signal.pid == own.pid
            if isinstance(signal, Finished):
                break
