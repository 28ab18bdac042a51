"""Skills on this machine: the repository's own, copies of the agent's, and the `skills` command that shows both."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from gsv.base.commands.text import one_line
from gsv.base.tools import text
from gsv.cli.agent import instructions
from gsv.client import Client
from gsv.device.workspace import Workspace
from gsv.protocol import apps

_PLACES = (".agents/skills", ".claude/skills")
_MOST_SKILLS = _FILES_LISTED = 200
_HEAD_CHARS, _PAGE_BYTES, _DESCRIPTION_CHARS = 16_384, 2**20, 220
# It is a function of bash, so no command can replace it, and it needs nothing of gsv inside a sandbox.
_COMMAND = r"""
local name word verb=${1:-list}
case $verb in
list) if [ -n "$(ls "$lent/rows")" ]; then cat "$lent"/rows/*; else echo "There are no skills."; fi ;;
search)
    shift
    for name in "$lent"/pages/*; do
        for word in $*; do grep -qisF -e "$word" "$name" && cat "$lent/rows/${name##*/}" && break; done
    done | grep . || echo 'No skill matches. See `skills list`.' ;;
show)
    name=$(printf %s "${2:-}" | tr 'A-Z/ ' 'a-z--')
    if [ ! -f "$lent/pages/$name" ]; then
        echo "skills: There is no skill '${2:-}' here. See \`skills list\`, or try it on the target gsv." >&2
        return 1
    fi
    if [ $# -gt 2 ]; then cat "$lent/files/$name/$3"; else cat "$lent/pages/$name"; fi ;;
*) echo "Usage: skills list | search WORD... | show NAME [FILE]. The rest is on the target gsv." >&2; return 2 ;;
esac"""


@contextmanager
def lent(client: Client, pid: str, workspace: Workspace) -> Iterator[list[str]]:
    """Gives the workspace its skills until the block ends. Yields notes for the person."""
    pages, notes = _of_repository(workspace)
    own = [apps.FolderSkill(path, page[:_HEAD_CHARS]) for path, page in pages.items()]
    with TemporaryDirectory(prefix="gsv-skills-") as temporary:
        top = Path(temporary).resolve()
        for part in ("rows", "pages", "files"):
            (top / part).mkdir()
        for each in client.call(apps.Skills(pid, own)).skills:
            _lay_out(top, each, pages)
        workspace.skill_folders = [str(top), *(str(Path(path).parent) for path in pages)]
        workspace.shell_functions = {"skills": f"local lent={shlex.quote(str(top))}{_COMMAND}"}
        yield notes


def _of_repository(workspace: Workspace) -> tuple[dict[str, str], list[str]]:
    """Returns each skill's instructions by their real path, and notes for the person."""
    repository, pages, notes = instructions.repository_of(workspace), {}, []
    places = (level / place for level in instructions.levels(workspace.root) for place in _PLACES)
    found = (path for place in places for path in sorted(place.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")))
    for path in islice(filter(os.path.isfile, found), _MOST_SKILLS):
        name, folder = os.path.relpath(path.parent, workspace.root), path.parent.resolve()
        is_plain = not path.is_symlink() and str(folder) != repository.root
        if not is_plain or not instructions.is_safe(repository, path, hidden_in=_PLACES):
            notes.append(f"The skill {name} is not loaded: it links to a hidden, secret or outside file.")
            continue
        try:
            with path.open("rb") as file:
                pages[str(folder / path.name)] = text.readable(file.read(_PAGE_BYTES))
        except OSError as error:
            notes.append(f"The skill {name} is not loaded: {error.strerror}.")
    return pages, notes


def _lay_out(top: Path, lent: apps.LentSkill, pages: dict[str, str]) -> None:
    skill = lent.skill
    key = os.fsdecode(skill.id.replace("/", "-").encode().lower()[:200])
    if key.startswith(".") or not key or (top / "pages" / key).exists():
        return
    folder = top / "files" / key
    if lent.files:
        for file in lent.files:
            if (path := (folder / file.name).resolve()).is_relative_to(folder):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.data)
                path.chmod(0o700 if file.executable else 0o600)
        page = text.readable(lent.files[0].data)
        origin = f"This is a copy of {skill.path} on the target gsv, where gsv's own commands run."
        origin += f" Only that has {lent.left_out} more of its files." if lent.left_out else ""
    else:
        folder.symlink_to(real := Path(skill.path).parent)
        folder, page, origin = real, pages[skill.path], ""
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())
    beside = (name for name in names if "/." not in f"/{name}" and name != Path(skill.path).name)
    files = "\n".join(map(one_line, sorted(islice(beside, _FILES_LISTED))))
    parts = (page.rstrip("\n"), files and f"Files of this skill, in {folder}:\n{files}", origin)
    (top / "pages" / key).write_text("\n\n".join(filter(None, parts)) + "\n", "utf-8", "replace")
    row = f"{skill.id}  {skill.source}  {one_line(skill.description, _DESCRIPTION_CHARS)}\n"
    (top / "rows" / key).write_text(row, "utf-8")
