"""A small installation with something of every kind in it, and all that its people can see of it."""

import base64
import hashlib
from contextlib import closing, contextmanager

import msgspec
from server.channels.stand_ins import Receiver
from services.net.web_site import Site
from support.model import call, say
from support.person import Person

from gsv.protocol import (
    accounts,
    apps,
    channels,
    config,
    conversations,
    devices,
    fs,
    hooks,
    knowledge,
    mcp,
    net,
    notices,
    oversight,
    packages,
    proc,
    repos,
    sched,
)

NOW = 1_790_000_000_000  # the clock stands still, so that nothing expires or falls due
PASSWORD = "the second person's password"
API_KEY = "made-up-model-key"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
MANIFEST = b'name = "greeter"\ndescription = "Greets"\ncapabilities = ["shell.exec"]\ncommands.hi.run = "echo hi"\n'


def furnish(kernel, me, model):
    """`me` is the first person."""
    kernel.clock.freeze(NOW)
    me.set("config/ai/api_key", API_KEY)
    me.set("config/net/allow_private", "127.0.0.1")
    me.call(accounts.CreateAccount("second", "human", PASSWORD))
    me.call(accounts.CreateAccount("helper", persona="Be brief."))
    me.call(accounts.Invite("third"))
    _add_files(me)
    _add_history(me, model)
    me.call(sched.Add("tea", sched.Cron("0 16 * * *", "Europe/Oslo"), sched.ReminderTarget("Tea time")))
    me.call(notices.Notify("The kettle is on"))
    me.call(oversight.AddGrant("command", "ls *"))
    with _second(kernel) as second:
        second.put("~/knowledge/private.md", "walrus")
        second.chat("A private walrus")
    model.script(call("Delete", path="written.txt"))
    assert me.run("Delete it", me.spawn(label="asking")).pending_hil
    me.chat("An erased stoat", pid := me.spawn())  # so that the next message's serial is not one past the highest
    me.call(proc.Kill(pid, archive=False))
    _add_connections(me)  # last, or notices would be on their way to the channel


def _add_files(me):
    me.put("~/knowledge/tea.md", "# Tea\n\nSteep the oolong for three minutes. 烏龍茶\n")
    me.put("~/bytes.bin", bytes(range(256)) * 1200)
    me.put("~/shared/empty", "")
    me.call(fs.Put([fs.Upload("~/link", "link", link="bytes.bin"), fs.Upload("~/run", data=b"true", executable=True)]))
    me.call(fs.Share("~/shared", "second"))
    me.call(repos.Create("~/shared"))
    me.call(repos.Commit("shared", "Begin"))
    me.call(repos.Share("shared", "second"))
    for step in (packages.Add([packages.File(packages.MANIFEST, MANIFEST)]), packages.Approve("greeter")):
        me.call(step)
    me.call(packages.Enable("greeter"))


def _add_history(me, model):
    model.script(call("Write", path="written.txt", content="by the agent"), say("Written: naïve ☕"))
    me.run("Write about the heron", media=[proc.Attachment("image/png", PNG)])
    me.chat("And the otter?")
    me.call(conversations.Fork(target_conversation_id="side"))
    me.call(conversations.Compact(keep_last=2, summary="Birds were discussed."))
    me.chat("An archived badger", pid := me.spawn(label="short-lived"))
    me.call(proc.Kill(pid))
    me.chat("In the app", me.call(apps.Open("/project")).pid)


def _add_connections(me):
    me.call(hooks.Add("doorbell"))
    me.call(net.SetSecret("weather", "weather.test", "made-up-site-key"))
    with Site() as site, closing(Receiver()) as receiver:
        site.serve("/mcp", "", status=401)
        me.call(mcp.Add("tools", f"{site.url}/mcp"))
        me.call(channels.AddWebhook("phone", receiver.url))


def _first(kernel, **options):
    return Person.connect(kernel.url, kernel.home.token.read_text(), **options)


def _second(kernel):
    return Person.connect(kernel.url, username="second", password=PASSWORD)


def observe(kernel):
    """Answers as plain data, by question."""
    with _first(kernel) as me, _second(kernel) as second:
        me.call(repos.Share("shared", "second"))  # in the older formats, sharing its folder was enough
        return {"first": _seen_by(me), "second": _seen_by(second)}


def _seen_by(person):
    seen = {}

    def ask(request):
        answer = person.call(request)
        seen[f"{request.syscall} {msgspec.json.encode(request).decode()}"] = answer
        return answer

    for account in ask(accounts.ListAccounts()).accounts:
        if account.owner_uid == person.identity.process.uid:
            for entry in ask(fs.List(account.home, recursive=True)).entries:
                if entry.kind == "file":
                    seen[entry.path] = hashlib.sha256(person.call(fs.Get([entry.path])).files[0].data).hexdigest()
    for process in ask(proc.List()).processes:
        for conversation in ask(conversations.List(process.pid)).conversations:
            ask(proc.History(process.pid, conversation.conversation_id))
            for segment in ask(conversations.Segments(process.pid, conversation.conversation_id)).segments:
                ask(conversations.ReadSegment(segment.id))
    for archive in ask(conversations.Archives()).archives:
        ask(conversations.ReadArchive(archive.id))
    for repo in ask(repos.List()).repos:
        ask(repos.Log(f"{repo.owner}/{repo.name}"))
    for word in ("heron", "badger", "stoat", "walrus", "oolong"):
        ask(proc.Search(word))
        ask(knowledge.Search(word))
    for listing in (
        *(accounts.ListTokens, apps.List, channels.List, devices.ListDevices, fs.Shares, hooks.List, mcp.List),
        *(net.ListSecrets, notices.List, oversight.GetUsage, oversight.ListApprovals, oversight.ListGrants),
        *(packages.List, sched.List),
    ):
        ask(listing())
    ask(config.GetConfig("users"))
    return msgspec.json.decode(msgspec.json.encode(seen))


@contextmanager
def running(kernel):
    """Yields the first person, whose token must have come along."""
    token = kernel.home.token.read_text()
    kernel.clock.freeze(NOW)
    kernel.start()
    try:
        with Person.connect(kernel.url, token) as me:
            yield me
    finally:
        kernel.stop()


def _as_far_as_known(now, then):
    """Later releases may add fields to an answer, and nothing else."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: _as_far_as_known(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(_as_far_as_known, now, then))
    return now


def assert_lives_on(kernel, seen, model):
    """Started, it shows what it did. The waiting run finishes, undo works, and new history and notes are found."""
    with running(kernel) as me, _first(kernel, as_root=True) as root:
        for answers in seen.values():
            answers["pkg.list {}"].pop("examples", None)  # they come with the release, and are not stored
        assert _as_far_as_known(observe(kernel), seen) == seen
        assert root.get("config/ai/api_key") == API_KEY
        me.set("config/ai/endpoint", model.url)
        (approval,) = me.call(oversight.ListApprovals()).approvals
        me.call(oversight.Answer(approval.request_id, "deny"))
        assert me.settle(approval.pid).run.status == "ok"
        me.call(oversight.Undo())
        assert me.cat("/home/agent/written.txt") is None
        me.run("A new lynx", conversation_id="side")
        assert base64.b64encode(PNG) in model.requests[-1].raw
        me.put("~/knowledge/new.md", "lynx")
        assert [len(me.call(search("lynx")).hits) for search in (proc.Search, knowledge.Search)] == [1, 1]
