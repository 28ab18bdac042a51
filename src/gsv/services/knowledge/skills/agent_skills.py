"""Skills for the `agent` app, whose commands run on another machine than the one that stores them."""

import posixpath

from gsv.base.tools.errors import file_errors
from gsv.kernel import accounts
from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Admit, Finish, Table
from gsv.protocol import apps
from gsv.protocol.knowledge import ShowSkill, Skill
from gsv.protocol.proc import ContextFile
from gsv.runtime.fs.view import View
from gsv.runtime.process.run.rights import caller_for
from gsv.runtime.process.state import processes, wording
from gsv.services.agent_app.syscalls import own_conversation
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.skills import prompt
from gsv.services.knowledge.skills.library import Library, as_id, has_own_folder, summary_of

table = Table()

_SOURCE, _INDEX = "project", "skills"
_MAX_BYTES = 32 * 2**20  # in all
_MAX_FILES = 1000  # of one skill


@table.staged(who="people")
async def lend(kernel: Kernel, caller: Caller, args: apps.Skills, admit: Admit) -> Finish:
    lent, index = await kernel.db.read(lambda tx: _gather(Context(tx, caller), args))

    def finish(ctx: Context) -> apps.SkillsResult:
        pid = own_conversation(ctx, args.pid).pid
        others = [file for file in processes.assignment(ctx.tx, pid) if file.name != _INDEX]
        processes.set_assignment(ctx.tx, pid, [*others, ContextFile(_INDEX, index)] if index else others)
        return apps.SkillsResult(lent)

    return finish


def _gather(ctx: Context, args: apps.Skills) -> tuple[list[apps.LentSkill], str]:
    """Also returns the index of the folder's skills."""
    agent = caller_for(ctx.tx, own_conversation(ctx, args.pid), run_id="", conversation_id="")
    stored = Library(ctx.tx, agent.account, accounts.get(ctx.tx, agent.account.owner_uid)).skills
    with file_errors():
        lent = _copies(View(Context(ctx.tx, agent)), stored) if agent.can(ShowSkill.syscall) else []
    taken, own, listed = {skill.id.casefold() for skill in stored}, dict[str, Skill](), []
    for found in args.own:
        summary = summary_of(found.head)
        name = as_id(summary.name or posixpath.basename(posixpath.dirname(found.path)))
        name = f"{_SOURCE}:{name}" if name.casefold() in taken else name
        if name.casefold() not in own:  # repositories keep the same skill for several agents
            own[name.casefold()] = skill = Skill(name, summary.description, _SOURCE, found.path)
            listed += [skill] if summary.in_prompt else []
    return [*map(apps.LentSkill, own.values()), *lent], wording.defused(prompt.listing(listed))


def _copies(files: View, skills: list[Skill]) -> list[apps.LentSkill]:
    """Nobody is asked when a copy is read, so only what the agent may read without a question is copied."""
    lent = [apps.LentSkill(skill) for skill in skills if read_verdict(files, skill.path) == "auto"]
    wanted = [(each, each.skill.path) for each in lent]  # instructions first, so that no large file displaces them
    wanted += [(each, path) for each in lent for path in _beside(files, each.skill)]
    room = _MAX_BYTES
    for each, path in wanted:
        is_free = read_verdict(files, path) == "auto" and len(each.files) < _MAX_FILES
        if not is_free or (node := files.stat(path)).kind != "file" or node.size > room:
            each.left_out += 1
        elif each.files or path == each.skill.path:
            name = posixpath.relpath(path, posixpath.dirname(each.skill.path))
            each.files.append(apps.SkillFile(name, files.read(path), bool(node.mode & 0o100)))
            room -= node.size
    return [each for each in lent if each.files]


def _beside(files: View, skill: Skill) -> list[str]:
    if not has_own_folder(skill):
        return []
    places = files.walk(files.directory(posixpath.dirname(skill.path)))
    paths = (place.path for place in places if place.node and place.node.kind != "dir")
    return [path for path in paths if path != skill.path and "/.git/" not in path]
