"""Listing, searching and reading skills as one caller."""

import posixpath
from itertools import islice

from gsv.base.tools import text
from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import knowledge
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.knowledge import Skill
from gsv.protocol.remedies import Remedy, see
from gsv.runtime.fs import blobs
from gsv.runtime.fs.view import View
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.excerpts import Words
from gsv.services.knowledge.skills.library import Library, has_own_folder

table = Table()

_FILES_LISTED = 200
_SEARCHED_BYTES = 65_536


@table.read(subject=lambda args: args.query or "")
def list_skills(ctx: Context, args: knowledge.ListSkills) -> knowledge.SkillsResult:
    files, library = View(ctx), _library(ctx, args.run_as)
    skills = _readable(files, library)
    if args.query is not None:
        words = Words(args.query)
        scores = {skill.path: _score(files, skill, words) for skill in skills}
        skills = sorted((skill for skill in skills if scores[skill.path]), key=lambda skill: -scores[skill.path])
    links = [path for path in library.links if read_verdict(files, posixpath.dirname(path)) != "deny"]
    return knowledge.SkillsResult(skills, [f"{path} is a link, so it is left out. Copy it instead." for path in links])


@table.read(subject=lambda args: args.name)
def show(ctx: Context, args: knowledge.ShowSkill) -> knowledge.SkillResult:
    files = View(ctx)
    skill = _named(_readable(files, _library(ctx, args.run_as)), args.name)
    folder = posixpath.dirname(skill.path)
    with file_errors():
        data = files.read(path := posixpath.join(folder, args.file) if args.file else skill.path)
        beside = files.walk(files.directory(folder)) if has_own_folder(skill) else iter(())
        paths = (place.path for place in beside if place.node and place.node.kind != "dir" and place.path != skill.path)
        names = (each.removeprefix(f"{folder}/") for each in paths)
        listed = list(islice((name for name in names if "/." not in f"/{name}"), _FILES_LISTED))
    if text.is_binary(data):
        raise Invalid(
            f"{path} is not text.",
            remedy=Remedy("Copy it with `cp`, or fetch it with `gsv fs get`.", "Download it from Files."),
        )
    return knowledge.SkillResult(skill, folder, text.readable(data), listed)


def _library(ctx: Context, run_as: str | None) -> Library:
    caller = ctx.caller
    account = caller.own_account(ctx.tx, run_as) if caller.is_person or run_as else caller.account
    return Library(ctx.tx, account, accounts.get(ctx.tx, account.owner_uid))


def _readable(files: View, library: Library) -> list[Skill]:
    return [skill for skill in library.skills if read_verdict(files, skill.path) != "deny"]


def _named(skills: list[Skill], name: str) -> Skill:
    """Finds a skill by its id, or by a name that only it has: without its source, with it, or its folder's."""

    def names(skill: Skill) -> set[str]:
        bare = skill.id.removeprefix(f"{skill.source}:")
        place = posixpath.dirname(skill.path) if has_own_folder(skill) else posixpath.splitext(skill.path)[0]
        return {each.casefold() for each in (bare, f"{skill.source}:{bare}", posixpath.basename(place))}

    found = [skill for skill in skills if skill.id == name]
    found = found or [skill for skill in skills if "-".join(name.casefold().split()) in names(skill)]
    if len(found) > 1:
        raise Invalid(f"Several skills are called {name}. Choose one: {', '.join(skill.id for skill in found)}.")
    if not found:
        guess = nearest(name, [skill.id for skill in skills])
        raise NotFound(f"There is no skill {name[:100]!r}.{guess}", remedy=see("skills list", "skills"))
    return found[0]


def _score(files: View, skill: Skill, words: Words) -> int:
    """Instructions that the policy would ask about are not searched."""
    is_open = read_verdict(files, skill.path) == "auto"
    start = blobs.read_range(files.ctx.tx, files.stat(skill.path).ref, 0, _SEARCHED_BYTES) if is_open else b""
    return 8 * words.count_in(skill.id) + 4 * words.count_in(skill.description) + words.count_in(text.readable(start))
