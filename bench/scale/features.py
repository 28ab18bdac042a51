"""Each feature through each interface that offers it, on a small and on a large input."""

import itertools
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bench.scale import seeding
from bench.scale.figures import median_ms, number
from bench.scale.rig import DEVICE
from gsv.protocol import (
    accounts,
    config,
    devices,
    fs,
    knowledge,
    mcp,
    notices,
    oversight,
    packages,
    proc,
    repos,
    sched,
    shell,
)
from gsv.protocol.calls import Call

TITLES = ["Feature", "CLI, ms", "Python client, ms", "Native shell, ms", "Device, ms"]


class Feature(NamedTuple):
    title: str
    request: Call | None = None
    cli: str = ""
    script: str = ""
    on_device: bool = False


def _command(title, request, line):
    """One that the host and the native shell share."""
    return Feature(title, request, line, line)


def _file_features(rig, workspace):
    for size, lines, count in (("small", 10, 10), ("large", 25_000, 2000)):
        text = "".join(map(seeding.text, range(lines))) + "the end\n"
        files = {f"{size}.txt": text} | {f"{size}/{serial}.md": seeding.text(serial) for serial in range(count)}
        rig.put(files)
        (workspace / size).mkdir()
        for name, content in files.items():
            (workspace / name).write_text(content)
        file, weight = f"{size}.txt", f"{len(text) / 1000:,.0f} KB"
        local = shlex.quote(str(workspace / file))
        yield Feature(f"Read, {weight}", fs.Read(file), f"fs cat {file}", f"head -n 100 {file}", True)
        yield Feature(f"Write, {weight}", fs.Write("copy", text), f"fs put {local} copy", f"cat {file} > copy", True)
        edit = fs.Edit(file, "the end", "the end ")
        yield Feature(f"Edit, {weight}", edit, "", f"sed -i 's/the end/the end /' {file}", True)
        yield Feature(f"List, {count:,} files", fs.Read(size), f"fs ls {size}", f"ls {size}", True)
        yield Feature(f"Search, {count:,} files", fs.Search("word7 ", size), "", f"grep -r 'word7 ' {size}", True)
        yield Feature(f"Shell, `wc` of {weight}", shell.Exec(f"wc {file}"), f"shell -n -c 'wc {file}'", "", True)
        rig.gsv("repo", "create", f"~/{size}")
        rig.gsv("repo", "commit", size, "-m", "Everything")
        yield _command(f"`repo status`, {count:,} files", repos.Status(size), f"repo status {size}")


def _process_features(rig, talker):
    for size, pid in (("2", rig.spawn()), ("10,000", talker)):
        if pid != talker:
            rig.client.chat("hi", pid)
        yield _command(f"History, {size} messages", proc.History(pid), f"proc history --pid {pid}")
    yield _command("History search, 10,000 messages", proc.Search("word7"), "proc search word7")
    yield _command("Spawn", proc.Spawn(), "proc spawn")
    yield _command("Process list", proc.List(), "proc list")
    yield _command("Context", proc.Context(), "context show")


def _other_features(rig):
    seeding.files(rig, "knowledge", 2000)
    seeding.schedules(rig, 200)
    rig.put({f"skills.d/skill-{n}.md": f"---\ndescription: Skill {n}\n---\n{seeding.text(n)}" for n in range(100)})
    rig.gsv("mcp", "add", "time", "--", str(Path(sys.executable).with_name("mcp-server-time")))
    yield _command("Knowledge search, 2,000 notes", knowledge.Search("word7"), "wiki search word7")
    yield _command("Skill list, 100 skills", knowledge.ListSkills(), "skills list")
    yield _command("Schedule list, 200 schedules", sched.List(), "sched list")
    zone = mcp.CallTool("time", "get_current_time", {"timezone": "UTC"})
    yield _command("MCP call", zone, """mcp call time get_current_time '{"timezone": "UTC"}'""")
    yield _command("Sandboxed Python, 100,000 additions", None, "python -c 'print(sum(n for n in range(100000)))'")
    yield _command("Web fetch, loopback", None, f"curl -s {rig.model_url}/v1/models")
    yield _command("Notice", notices.Notify("hello"), "notify hello")
    yield _command("Inbox", notices.List(), "inbox")
    yield _command("Config", config.GetConfig(), "config get")
    yield _command("Accounts", accounts.ListAccounts(), "account list")
    yield _command("Devices", devices.ListDevices(), "device list")
    yield _command("Packages", packages.List(), "pkg list")
    yield _command("Approvals", oversight.ListApprovals(), "approvals list")
    yield _command("Usage", oversight.GetUsage(), "usage")
    yield _command("Audit", oversight.GetAudit(), "audit")


def _row(title, *actions):
    return [title, *(number(median_ms(action)) if action else "-" for action in actions)]


def measure(rig):
    talker = seeding.conversation(rig, 10_000)
    rig.call(config.SetConfig("config/net/allow_private", "127.0.0.1"))
    yield _row("Chat turn", partial(rig.gsv, "chat", "hi"), partial(rig.client.chat, "hi"), None, None)
    with rig.device() as workspace:
        groups = _file_features(rig, workspace), _process_features(rig, talker), _other_features(rig)
        for each in itertools.chain(*groups):
            yield _row(
                each.title,
                each.cli and partial(rig.gsv, *shlex.split(each.cli)),
                each.request and partial(rig.succeed, each.request),
                each.script and partial(rig.succeed, shell.Exec(each.script)),
                each.on_device and partial(rig.succeed, replace(each.request, target=DEVICE)),
            )
