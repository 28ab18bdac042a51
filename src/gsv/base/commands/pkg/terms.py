"""What a person reads before approving a package."""

from collections.abc import Iterator

from gsv.base.commands.text import one_line
from gsv.protocol.catalog import covers
from gsv.protocol.packages import Manifest, PackageInfo

_WIDTH = 14
_MEANINGS = {"web": "web (read any public page)"}
_SPENDING = ("proc.spawn", "proc.send", "sched.add", "ai.transcription.create", "ai.speech.create")
_PRIVATE = {
    "mail": {
        "search your mail, and see senders and subjects": ("mail.list",),
        "read all of your mail": ("mail.read", "mail.attachments"),
        "sort your mail and write drafts": ("mail.move", "mail.flag", "mail.draft"),
        "ask to send mail in your name": ("mail.send",),
    },
    "calendars": {
        "read your calendars": ("calendar.list", "calendar.free"),
        "ask to change your calendars": ("calendar.add", "calendar.update", "calendar.remove"),
    },
}


def _may(manifest: Manifest, *syscalls: str) -> bool:
    return any(covers(pattern, syscall) for pattern in manifest.capabilities for syscall in syscalls)


def _allowed(grants: list[str]) -> str:
    return ", ".join(_MEANINGS.get(grant, grant) for grant in grants)


def _rights(manifest: Manifest) -> Iterator[tuple[str, str]]:
    yield "capabilities", ", ".join(manifest.capabilities) or "none"
    for name, abilities in _PRIVATE.items():
        yield from ((name, f"it can {words}") for words, syscalls in abilities.items() if _may(manifest, *syscalls))
    for folder in manifest.folders:
        writable = folder.endswith(":rw")
        yield "folder", f"{folder.removesuffix(':rw').removesuffix(':ro')} ({'read and write' if writable else 'read'})"
    if manifest.allow:
        yield "unasked", _allowed(manifest.allow)
    for name, command in manifest.commands.items():
        yield "command", f"{name}: {command.description or one_line(command.run, 200)}"
    for name, agent in manifest.agents.items():
        fewer = "" if agent.capabilities is None else f" (only {', '.join(agent.capabilities) or 'talk'})"
        yield "agent", f"{manifest.name}#{name}{fewer}: {agent.description or one_line(agent.prompt, 200)}"
    for name, it in manifest.schedules.items():
        does = f"asks a model: {one_line(it.prompt, 200)}" if it.prompt else f"runs {it.command}"
        unasked = f", unasked {_allowed(it.allow)}" if it.allow else ""
        yield "schedule", f"{name}, at {it.cron}{unasked}, {does}"
    for name, app in manifest.apps.items():
        yield "app", f"{name}, started when enabled, asks a model: {one_line(app.prompt, 200)}"
    if manifest.agents or manifest.apps or any(it.prompt for it in manifest.schedules.values()):
        yield "model", "it uses your model and budget"
    elif _may(manifest, *_SPENDING):
        yield "model", "it can use your model and budget"
    if _may(manifest, "sched.add"):
        yield "schedules", "it can add more of its own"
    for secret in manifest.secrets:
        yield "secret", f"it can use your stored secret {secret}"


def term_rows(package: PackageInfo) -> list[tuple[str, str]]:
    """Lists the newest commit's terms. What the approved one does not have is marked."""
    manifest, approved = package.manifest, package.approved_manifest
    rows = [("package", f"{package.name} {manifest.version if manifest else ''} ({package.state})".replace("  ", " "))]
    rows += [("description", manifest.description)] if manifest and manifest.description else []
    rows += [("from", package.origin), ("source", package.source), ("commit", package.commit)]
    if package.approved_commit not in (None, package.commit):
        rows.append(("approved", f"{package.approved_commit}, an earlier commit"))
    if manifest is None:
        rows.append(("fault", str(package.fault)))
    else:
        before = set(_rights(approved or manifest))
        rows += [(name if (name, text) in before else f"{name} NEW", text) for name, text in _rights(manifest)]
    if package.skills:
        rows.append(("skills", f"{', '.join(package.skills)} (your own agents will read these)"))
    return [(name, one_line(text)) for name, text in rows]


def terms(package: PackageInfo) -> str:
    return "\n".join(f"{name:{_WIDTH}} {text}" for name, text in term_rows(package))


def next_step(package: PackageInfo, prefix: str) -> str:
    name, manifest = package.name, package.approved_manifest
    if package.approved_commit != package.commit:
        earlier = package.approved_commit
        changes = f"See what changed: {prefix}pkg source diff {name} --from {earlier[:12]}\n" if earlier else ""
        return (
            f"This commit is not approved, so nothing of it runs.\n{changes}Have a model review it: {prefix}pkg review"
            f" {name}\nApprove it: gsv pkg approve {name} --commit {package.commit[:12]}"
        )
    if package.state != "enabled":
        return f"Turn it on: gsv pkg enable {name}"
    return one_line(manifest.setup) if manifest else ""
