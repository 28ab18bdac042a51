"""The index of skills in the system prompt."""

from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.protocol.knowledge import ShowSkill, Skill
from gsv.runtime.fs.view import View
from gsv.runtime.process.prompt.extensions import Reader
from gsv.services.knowledge.access import read_verdict
from gsv.services.knowledge.skills.library import Library

MAX_BYTES = 4096  # unless the names alone need more

_LEAD = "Before a task that one of these fits, read it with `skills show NAME` and follow it."
_MORE = "There are more: `skills search WORDS`."
_DESCRIPTION_CHARS = 220
_SHORTEST_DESCRIPTION_CHARS = 60
_MOST_SKILLS = 400
_LEAST_BYTES_FOR_DESCRIPTIONS = 1024


def index(tx: Tx, reader: Reader) -> str:
    library = Library(tx, reader.account, reader.owner)
    if not library.skills or not (caller := reader.caller).can(ShowSkill.syscall):
        return ""
    files, skills = View(Context(tx, caller)), []
    for skill in library.skills:
        if skill.path not in library.not_in_prompt and read_verdict(files, skill.path) != "deny":
            skills.append(skill)
        if len(skills) > _MOST_SKILLS:
            break
    return listing(skills)


def listing(skills: list[Skill]) -> str:
    if not skills:
        return ""
    more, skills = [_MORE] if len(skills) > _MOST_SKILLS else [], skills[:_MOST_SKILLS]
    names_bytes = sum(len(f"- {skill.id}\n".encode()) for skill in skills)
    room = max(MAX_BYTES - len(_LEAD) - len(_MORE) - 2, names_bytes + _LEAST_BYTES_FOR_DESCRIPTIONS)
    # Descriptions get shorter before any skill is left out.
    share = (room - sum(len(f"- {skill.id}: …\n".encode()) for skill in skills)) // len(skills)
    chars = min(_DESCRIPTION_CHARS, max(_SHORTEST_DESCRIPTION_CHARS, share))
    lines = [_LEAD]
    for skill in skills:
        names_bytes -= len(f"- {skill.id}\n".encode())
        line = f"- {skill.id}: {skill.description[:chars]}{'…' if len(skill.description) > chars else ''}"
        if len(line.encode()) + 1 + names_bytes > room:  # the names that follow come before this description
            line = f"- {skill.id}"
        room -= len(line.encode()) + 1
        lines.append(line)
    return "\n".join([*lines, *more])
