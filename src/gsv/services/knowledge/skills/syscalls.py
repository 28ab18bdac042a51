"""Listing, searching and reading skills as one caller."""

import posixpath
import re
from functools import partial
from itertools import islice

from msgspec.structs import replace

from gsv.base.search import passages, ranking
from gsv.base.search.query import Query
from gsv.base.tools import text
from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.accounts import Account
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Finish, Table
from gsv.protocol import knowledge
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.knowledge import Skill
from gsv.protocol.remedies import Remedy, see
from gsv.runtime.fs import blobs
from gsv.runtime.fs.view import View
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.markdown import HEAD_CHARS, Head
from gsv.services.knowledge.skills import programs
from gsv.services.knowledge.skills.library import Library, has_own_folder, origin_of

table = Table()

# What skills that were written for other agents call their own folder.
_OWN_FOLDER = re.compile(r"\{baseDir\}|\$\{(?:CLAUDE|HERMES)_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")
_FILES_LISTED = 200
_SEARCHED_BYTES = 65_536


@table.read(subject=lambda args: args.query or "")
def list_skills(ctx: Context, args: knowledge.ListSkills) -> knowledge.SkillsResult:
    files, library = View(ctx), library_for(ctx, args.run_as)
    skills = _readable(files, library)
    if ctx.caller.is_person:
        skills = [with_origin(ctx.tx, skill) for skill in skills]
    else:  # a model gets the others only from a person who names them
        skills = [skill for skill in skills if skill.path not in library.not_in_prompt]
    if args.query is not None:
        found = ranking.search(Query.typed(args.query), [_document(files, skill) for skill in skills])
        skills = [hit.document.source for hit in ranking.best_of_each(found.hits)]
    links = [path for path in library.links if read_verdict(files, posixpath.dirname(path)) != "deny"]
    return knowledge.SkillsResult(skills, [f"{path} is a link, so it is left out. Copy it instead." for path in links])


@table.task(changes=False, subject=lambda args: args.name)
async def show(kernel: Kernel, caller: Caller, args: knowledge.ShowSkill) -> Finish:
    missing = [] if args.file else await kernel.db.read(lambda tx: _missing(kernel, Context(tx, caller), args))
    return partial(_show, args=args, missing=missing)


def _missing(kernel: Kernel, ctx: Context, args: knowledge.ShowSkill) -> list[str]:
    files = View(ctx)
    skill = named(_readable(files, library_for(ctx, args.run_as)), args.name)
    folder = posixpath.dirname(skill.path)
    with file_errors():
        head = Head(text.readable(files.peek(skill.path, HEAD_CHARS)))
        names = (name for name in _files_of(files, skill) if read_verdict(files, f"{folder}/{name}") == "auto")
        scripts = (name for name in names if files.stat(f"{folder}/{name}").kind == "file")
        starts = {name: files.peek(f"{folder}/{name}", programs.FIRST_LINE_BYTES) for name in scripts}
    return programs.Shell.of(kernel, ctx.tx, account_for(ctx, args.run_as).uid).lacks(programs.needs(head, starts))


def _show(ctx: Context, args: knowledge.ShowSkill, missing: list[str]) -> knowledge.SkillResult:
    files = View(ctx)
    skill = named(_readable(files, library_for(ctx, args.run_as)), args.name)
    folder = posixpath.dirname(skill.path)
    with file_errors():
        data = files.read(path := posixpath.join(folder, args.file) if args.file else skill.path)
        listed = _files_of(files, skill)
    if text.is_binary(data):
        raise Invalid(
            f"{path} is not text.",
            remedy=Remedy("Copy it with `cp`, or fetch it with `gsv fs get`.", "Download it from Files."),
        )
    content = _OWN_FOLDER.sub(lambda _: folder, text.readable(data))
    return knowledge.SkillResult(skill, folder, content, listed, missing)


def _files_of(files: View, skill: Skill) -> list[str]:
    folder = posixpath.dirname(skill.path)
    beside = files.walk(files.directory(folder)) if has_own_folder(skill) else iter(())
    paths = (place.path for place in beside if place.node and place.node.kind != "dir" and place.path != skill.path)
    names = (each.removeprefix(f"{folder}/") for each in paths)
    return list(islice((name for name in names if "/." not in f"/{name}"), _FILES_LISTED))


def with_origin(tx: Tx, skill: Skill) -> Skill:
    return replace(skill, origin=origin_of(tx, posixpath.dirname(skill.path))) if has_own_folder(skill) else skill


def account_for(ctx: Context, run_as: str | None) -> Account:
    caller = ctx.caller
    return caller.own_account(ctx.tx, run_as) if caller.is_person or run_as else caller.account


def library_for(ctx: Context, run_as: str | None) -> Library:
    account = account_for(ctx, run_as)
    return Library(ctx.tx, account, accounts.get(ctx.tx, account.owner_uid))


def _readable(files: View, library: Library) -> list[Skill]:
    return [skill for skill in library.skills if read_verdict(files, skill.path) != "deny"]


def named(skills: list[Skill], name: str) -> Skill:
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


def _document(files: View, skill: Skill) -> ranking.Document[Skill]:
    """Instructions that the policy would ask about are not searched."""
    is_open = read_verdict(files, skill.path) == "auto"
    start = blobs.read_range(files.ctx.tx, files.stat(skill.path).ref, 0, _SEARCHED_BYTES) if is_open else b""
    text_passages = passages.cut(f"{skill.description}\n\n{text.readable(start)}")
    return ranking.Document(skill, skill.path, f"{skill.id}\n{skill.description}", text_passages)
