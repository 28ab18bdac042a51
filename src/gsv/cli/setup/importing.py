from argparse import Namespace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gsv.base.commands.declare import EXIT_FAILED, Option, UsageError, action, flag
from gsv.base.commands.text import one_line
from gsv.base.importing.workspace import PARTS, LeftOut
from gsv.cli.credentials import agrees
from gsv.cli.host import Host
from gsv.protocol.calls import Call

if TYPE_CHECKING:
    from gsv.base.importing.plan import Plan


def _listed(heading: str, items: list[LeftOut]) -> list[str]:
    return [heading, *(f"  {one_line(it.what, 400)}: {one_line(it.why, 400)}" for it in items)] if items else []


def _described(plan: "Plan") -> str:
    lines = []
    for part, steps in groupby(plan.steps, lambda step: step.part):
        # Nothing is cut here, since the end of a command matters as much as its start.
        lines += [f"To import ({part}):", *(f"  {it.what}: {it.detail}" for it in steps)]
    return "\n".join([*(line.replace("\n", "\\n") for line in lines), *_listed("Left out:", plan.left_out)])


@action(
    Option("folder", nargs="?", metavar="FOLDER", help="such as ~/.openclaw (default: the one that is installed)"),
    Option("--without", action="append", default=[], choices=PARTS, help="leave out this part; may be repeated"),
    flag("--preview", help="show what would be imported, and change nothing"),
    flag("-y", "--yes", help="do not ask, as when there is no terminal"),
)
def import_workspace(host: Host, args: Namespace) -> int:
    """Bring over memory, instructions, skills, MCP servers and schedules from OpenClaw, Hermes or nanobot.

    It shows what it will do and what it leaves out, and then asks. It replaces
    nothing of yours, and schedules arrive switched off.
    """
    import asyncio  # late, as are the next: `--help` needs none of them

    from gsv.base.importing import layouts
    from gsv.base.importing.plan import Plan

    folders = [Path(args.folder)] if args.folder else layouts.installed()
    if len(folders) != 1:
        raise UsageError(f"Name the folder, such as {' or '.join(map(str, folders)) or '~/.openclaw'}.")

    async def call(request: Call[Any]) -> Any:
        return host.call(request)

    plan = asyncio.run(Plan.of(call, layouts.read(folders[0]), args.without))
    (host.note if host.json else host.say)(_described(plan))
    question = "Your agents will follow these instructions and skills, and any MCP server starts now. Import?"
    is_agreed = bool(plan.steps) and not args.preview and (args.yes or agrees(host, question))
    failed = asyncio.run(plan.carry_out()) if is_agreed else []
    lines = ["Nothing was imported. To go ahead, add --yes." if plan.steps else "There is nothing new to import."]
    if is_agreed:
        lines = [*_listed("Failed:", failed), f"Imported {len(plan.steps) - len(failed)} of {len(plan.steps)}."]
        if any(step.part == "schedules" for step in plan.steps):
            lines.append("`gsv sched enable NAME` switches a schedule on. Its results come to your inbox.")
    is_well = not failed and (is_agreed or args.preview or not plan.steps)
    result = {
        "ok": is_well,
        "imported": is_agreed,
        "steps": [{"part": step.part, "what": step.what, "detail": step.detail} for step in plan.steps],
        "leftOut": [each._asdict() for each in plan.left_out],
        "failed": [each._asdict() for each in failed],
    }
    host.report(result, "\n".join(lines))
    return 0 if is_well else EXIT_FAILED
