"""All that a runner is told before it starts a script."""

import posixpath
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from gsv.base.tools.hashing import hash_of
from gsv.kernel.approval.actions import Action
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.limits import storage
from gsv.protocol.shell import Exec
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.overlay import MAX_STAGED_BYTES
from gsv.runtime.fs.resolver import private_tmp
from gsv.runtime.shell.messages import Script
from gsv.runtime.shell.real import script_text
from gsv.runtime.shell.real.manifest import Shown
from gsv.runtime.shell.real.messages import HOST_PATH, INSTALLED, PROXY, Entry, Job, Limits, WasRead
from gsv.runtime.shell.real.mirror import Mirror
from gsv.runtime.shell.real.staging import Staging
from gsv.runtime.shell.real.visibility import Visibility

_MOST_PROCESSES = 256
_SCRATCH_BYTES = MAX_STAGED_BYTES + 2**26
_MOST_WATCHED = 5000
_MOST_NAMED = 200
_WORD = re.compile(r"""'([^'\n]{1,300})'|"([^"\n]{1,300})"|([^\s;|&<>()'"=,]{1,300})""")
_CERTIFICATES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


def job_for(script: Script, staging: Staging, mirror: Mirror, visibility: Visibility) -> Job:
    ctx = staging.files.ctx
    named = _named(script, staging) if ctx.caller.policies else {}
    extras = list(_approved_reads(named, script_text.reads_folders(script.text), staging, mirror, visibility))
    if "/sys" in script.text or live.is_live(script.cwd):
        extras += _live_entries(staging, "/sys")
    may_install, uid = _may_install(ctx, script), ctx.caller.account.uid
    installed = storage.counted(ctx.tx, uid, "installed")
    room = storage.room(ctx.tx, uid) + installed
    limits = Limits(Settings(ctx.tx)[keys.SHELL_MAX_MEMORY], _MOST_PROCESSES, _SCRATCH_BYTES, int(min(room, 2**62)))
    env = script.env | _environment(may_install) | {"LOGNAME": script.username}
    script = replace(script, env=env if ctx.caller.mounts is None else env | {"TMPDIR": "/run"})  # it has no /tmp
    watched = _watched(script, named, staging, mirror)
    return Job(script, limits, installed, staging.umask, may_install, watched, _etc(ctx), extras)


def _named(script: Script, staging: Staging) -> dict[str, Shown]:
    """Finds the files and folders that the script's own text names."""
    files, folders, found = staging.files, [script.cwd], {}
    words = dict.fromkeys("".join(match) for match in _WORD.findall(script.text[:100_000]))
    for word in list(words)[:_MOST_NAMED]:
        word = re.sub(r"[^/]*[*?].*", "", word).replace("$HOME", "~") or "."
        for folder in folders[-2:] if not word.startswith(("/", "~")) else ["/"]:
            path = posixpath.normpath(files.absolute(word) if word.startswith("~") else posixpath.join(folder, word))
            path = re.sub(r"^/tmp(?=/|$)", private_tmp(files.ctx.caller.owner.uid), path)
            if shown := staging.shown(path):
                found[path] = shown
                if shown.node.kind == "dir" and f"cd {word}" in script.text:
                    folders.append(path)
    return found


def _approved_reads(
    named: dict[str, Shown], reads_folders: bool, staging: Staging, mirror: Mirror, visibility: Visibility
) -> Iterator[Entry]:
    """The mirror lacks what a rule guards. If the script evidently reads such a file, the question comes first."""
    if visibility.reads_freely:
        return
    files = staging.files
    guarded: dict[str, Shown] = {}
    for path, shown in named.items():
        if shown.node.kind == "dir" and not shown.is_hidden and reads_folders:
            with mirror.lock:
                inside = mirror.manifest.hidden_under(path, _MOST_NAMED)
            asking = (each for each in inside if files.ctx.judge(files.action("fs.read", each)).verdict != "deny")
            guarded |= {each: inside[each] for each in asking}
        elif shown.is_hidden:
            guarded[path] = shown
    allowed = []
    for path, shown in guarded.items():
        with suppress(OSError):  # its mode closes it, or it is a folder
            files.note_read(files.readable_file(path).path)
            allowed.append((path, visibility.unhidden(shown)))
    files.ctx.require_answers()
    for path, shown in allowed:
        yield staging.provide(path, shown, visibility.content(shown))


def _live_entries(staging: Staging, folder: str) -> Iterator[Entry]:
    ctx = staging.files.ctx
    for path, node in live.children(ctx, folder).items():
        data = live.content(ctx, path) if node.kind == "file" else b""
        yield staging.provide(path, Shown(replace(node, ref=hash_of(data)), node.mode), data)
        yield from _live_entries(staging, path)


def _watched(script: Script, named: dict[str, Shown], staging: Staging, mirror: Mirror) -> list[str]:
    """Reads matter where a person has private files, and where a process may later overwrite what it has seen."""
    caller = staging.files.ctx.caller
    folders = [script.cwd, *(path if it.node.kind == "dir" else posixpath.dirname(path) for path, it in named.items())]
    if caller.account.kind == "human":
        with mirror.lock:
            private = mirror.manifest.folders(_MOST_WATCHED + 1, with_private_files=not caller.borrows_rights)
        staging.note_reads(WasRead([], is_complete=len(private) <= _MOST_WATCHED))
        folders += private[:_MOST_WATCHED]
    return list(dict.fromkeys(folders))


def _may_install(ctx: Context, script: Script) -> bool:
    """What is installed is not staged, so only a caller that could write it without a question may."""
    caller = ctx.caller
    writing = Action("fs.write", {"path": INSTALLED}, INSTALLED, frozenset({"mutating", "outside-home"}))
    running = Action(Exec.syscall, {"input": script.text}, script.text, frozenset({"mutating"}))
    is_allowed = all(ctx.judge(action).verdict == "auto" for action in (writing, running))
    return is_allowed and caller.can("fs.write") and caller.mounts is None and caller.rehearsal is None


def _environment(may_install: bool) -> dict[str, str]:
    cache, proxy = f"{INSTALLED}/cache" if may_install else "/run/cache", "http://{}:{}".format(*PROXY)
    env = {
        "PATH": f"/opt/gsv/bin:{HOST_PATH}:{INSTALLED}/bin",
        "BASH_ENV": "/opt/gsv/guest/prelude.sh",
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "LD_LIBRARY_PATH": "/opt/gsv/lib",
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), proxy),
        "NODE_USE_ENV_PROXY": "1",
        # Caches and settings that programs keep for themselves do not belong among a person's files.
        "XDG_CACHE_HOME": cache,
        "MPLCONFIGDIR": f"{cache}/matplotlib",
        "NODE_COMPILE_CACHE": f"{cache}/node",
        "npm_config_cache": f"{cache}/npm",
        "npm_config_prefix": INSTALLED,
        "npm_config_update_notifier": "false",
        "GSV_PYTHON": "{}.{}".format(*sys.version_info),
        "PYTHONPATH": "/opt/gsv/guest/lib",
        "PYTHONUSERBASE": INSTALLED,
        "PYTHONUNBUFFERED": "1",  # or its output would come after its errors
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
        "PIP_DEFAULT_TIMEOUT": "3600",  # a connection may wait for a person's answer
        "npm_config_fetch_timeout": "3600000",
    }
    env |= {"PYTHONPYCACHEPREFIX": f"{cache}/python"} if may_install else {"PYTHONDONTWRITEBYTECODE": "1"}
    if bundle := next((path for path in _CERTIFICATES if Path(path).exists()), None):
        env |= dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"), bundle)
    if not Path("/usr/share/zoneinfo").is_dir():
        env["TZDIR"] = "/opt/gsv/libraries/tzdata/zoneinfo"
    return env


def _etc(ctx: Context) -> dict[str, str]:
    name = ctx.caller.account.username
    return {each: live.content(ctx, f"/etc/{each}").decode() for each in ("passwd", "group", "hostname")} | {
        "hosts": "127.0.0.1 localhost gsv\n",
        "gitconfig": f"[user]\nname = {name}\nemail = {name}@gsv\n[init]\ndefaultBranch = main\n",
    }
