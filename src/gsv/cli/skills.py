"""`gsv skills`: the shared commands, and those that install from the host or from git."""

import os
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from gsv.base import skill_files
from gsv.base.commands import skills as shared
from gsv.base.commands.declare import Option, action, flag
from gsv.base.commands.pkg.add import URL, upload
from gsv.base.commands.text import one_line
from gsv.cli.credentials import agrees
from gsv.cli.host import Host
from gsv.protocol import knowledge, packages, skills
from gsv.protocol.errors import NotFound
from gsv.protocol.phrases import counted

_OPTIONS = (
    flag("--replace", help="also replace a skill that was edited, or came from elsewhere"),
    flag("--preview", help="show what would be installed, and change nothing"),
    flag("-y", "--yes", help="do not ask, as when there is no terminal"),
)
_WHAT = "A source of skills"
_DESCRIPTION_CHARS, _SCRIPTS_NAMED = 110, 4


def _from_host(host: Host, typed: str) -> skills.Add:
    source = Path(typed).expanduser().absolute()
    if skill_files.is_main_file(source.name):
        source = source.parent
    request = skills.Add(label=os.path.normpath(source))
    if source.is_dir():
        request.files = upload(source, _skill_files_in(host, source), _WHAT)
    elif not source.is_file():
        raise NotFound(f"There is no {typed}. Name a folder, an archive, or a git URL such as https://HOST/PATH.")
    else:
        packages.check_size(1, source.stat().st_size, _WHAT)
        if source.suffix.lower() == ".md":
            request.files = [packages.File("SKILL.md", source.read_bytes())]
        else:
            request.archive = source.read_bytes()
    return request


def _skill_files_in(host: Host, top: Path) -> list[Path]:
    found, links = skill_files.in_folder(top)
    for link in links:
        host.note(f"{link} is a link or a special file, so it is left out.")
    return [top / path for path in skill_files.in_skills(found)]


def _describe(skill: skills.Installed) -> str:
    lines = [f"{skill.name} ({skill.change}; {counted(skill.files, 'file')})"]
    if skill.change in ("new", "updated"):
        lines.append(f"  {one_line(skill.description, _DESCRIPTION_CHARS)}")
        if scripts := skill.scripts:
            more = f" and {len(scripts) - _SCRIPTS_NAMED} more" if len(scripts) > _SCRIPTS_NAMED else ""
            lines.append(f"  Scripts: {', '.join(scripts[:_SCRIPTS_NAMED])}{more}")
    if skill.missing:
        lines.append(f"  {shared.lacking(skill.missing)}")
    return "\n".join(lines)


def _install(host: Host, args: Namespace, requests: list[skills.Add | skills.Update]) -> int:
    """A person at a terminal sees what would be installed, and then gets exactly that."""
    asks = host.can_ask and not (args.yes or args.preview or host.json)
    results = [host.call(replace(each, replace=args.replace, preview=asks or args.preview)) for each in requests]
    listed = [skill for result in results for skill in result.skills]
    warnings = [warning for result in results for warning in result.warnings]
    whole = skills.InstallResult(listed, warnings, " ".join(result.digest for result in results))
    host.report(whole, "\n".join(map(_describe, listed)) or "No skill came from a source that can be read again.")
    for warning in warnings:
        host.note(warning)
    if is_any_kept := any(skill.change == "kept" for skill in listed):
        host.note("Add --replace to replace what was kept.")
    count = sum(skill.change in ("new", "updated") for skill in listed)
    how_many = counted(count, "skill")
    if asks and count:
        if not agrees(host, f"Your agents will follow these instructions and run these scripts. Install {how_many}?"):
            host.note("Nothing was installed.")
            return 1
        for request, result in zip(requests, results, strict=True):
            host.call(replace(request, replace=args.replace, expect=result.digest))
    if not host.json:
        host.note(f"{'Would install' if args.preview else 'Installed'} {how_many}." if count else "Nothing changes.")
    return int(is_any_kept)


@action(
    Option("source", metavar="SOURCE", help="a folder, a zip or tar archive, a Markdown file, or an http(s) git URL"),
    Option("--only", nargs="+", default=[], metavar="NAME", help="these of its skills (default: all)"),
    Option("--ref", default="", metavar="NAME", help="the URL's branch or tag (default: its default branch)"),
    Option("--subdir", default="", metavar="PATH", help="the folder within the URL's repository"),
    *_OPTIONS,
)
def add(host: Host, args: Namespace) -> int:
    """Install one skill or many, for all your agents."""
    request = skills.Add(url=args.source) if URL.match(args.source) else _from_host(host, args.source)
    return _install(host, args, [replace(request, only=args.only, ref=args.ref, subdir=args.subdir)])


@action(Option("names", nargs="*", metavar="NAME", help="default: all that were added"), *_OPTIONS)
def update(host: Host, args: Namespace) -> int:
    """Read skills again from where they came. One that you have edited is kept."""
    uploads: dict[str, list[str]] = {}
    others = list(args.names)
    for skill in host.call(knowledge.ListSkills()).skills:
        name, origin = Path(skill.path).parent.name, skill.origin
        if origin is None or origin.is_git or skill.source != "owner" or (args.names and name not in others):
            continue
        if args.names:
            others.remove(name)
        if args.names or (Path(origin.source).is_absolute() and Path(origin.source).exists()):
            uploads.setdefault(origin.source, []).append(name)
        else:
            host.note(f"{name} is left as it is, since {origin.source} is not on this machine.")
    requests: list[skills.Add | skills.Update] = [skills.Update(others)] if others or not args.names else []
    requests += [replace(_from_host(host, source), only=names) for source, names in uploads.items()]
    return _install(host, args, requests)


@action(Option("names", nargs="+", metavar="NAME", help="as `skills list` shows it"), shared.AS)
def remove(host: Host, args: Namespace) -> None:
    """Delete skills and their files. `gsv fs restore` brings them back."""
    result = host.call(skills.Remove(args.names, args.run_as))
    host.report(result, "\n".join(f"Removed {path}" for path in result.removed))


SKILLS = shared.SKILLS._replace(commands={**shared.SKILLS.commands, "add": add, "update": update, "remove": remove})
