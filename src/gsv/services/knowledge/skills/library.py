"""Finds the skills of one account. It runs at the start of every run, so each file's head is parsed only once."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from gsv.base.skill_files import MAIN_FILE
from gsv.base.tools import text
from gsv.kernel.accounts import Account
from gsv.kernel.store.transaction import Tx
from gsv.protocol.knowledge import Skill, SkillOrigin
from gsv.runtime.fs import blobs
from gsv.services.knowledge.markdown import HEAD_CHARS, Head
from gsv.services.packages.confinement import skill_folders

ORIGIN_FILE = ".origin.json"
NAME_CHARS = 64

_MAX_DEPTH = 4
_DESCRIPTION_CHARS, _ORIGIN_BYTES = 1024, 16_384
_NOT_SKILLS = frozenset({"readme.md", "license.md", "changelog.md", "contributing.md"})
# In any case and with any separators, at any depth. Whatever does not plainly say no counts as yes.
_ONLY_BY_NAME = re.compile(
    r"""(?:^|[{,])[ \t]*+["']?disable[-_ ]?model[-_ ]?invocation["']?[ \t]*+[:=](?!\s*+["']?(?:false|no?|off|0)\b)""",
    re.IGNORECASE | re.MULTILINE,
)
_REMEMBERED_HEADS = 10_000


class _Summary(Struct, frozen=True):
    name: str
    description: str
    in_prompt: bool


_summaries: dict[str, _Summary] = {}  # by the hash of the content, so none can be out of date


class Library:
    """The skills of one account, found without checking permissions."""

    def __init__(self, tx: Tx, account: Account, owner: Account) -> None:
        self._tx = tx
        self.skills: list[Skill] = []
        self.links: list[str] = []  # not followed: a target could change without the approval that skills.d needs
        self.not_in_prompt: set[str] = set()  # paths
        folders = [("home", f"{account.home}/skills.d")]
        if owner.uid != account.uid:
            folders.append(("owner", f"{owner.home}/skills.d"))
        for source, folder in (*folders, *skill_folders(tx, account, owner)):
            self.skills += sorted(self._read_folder(source, folder), key=lambda skill: skill.id)
        self._tell_apart()

    def _read_folder(self, source: str, folder: str) -> Iterator[Skill]:
        rows = self._tx.all(
            "SELECT path, kind, ref FROM files WHERE path > ? AND path < ? AND kind <> 'dir'"
            " AND (lower(path) LIKE ? OR parent = ? AND (kind = 'link' OR lower(path) LIKE '%.md'))",
            *(f"{folder}/", f"{folder}0", f"%/{MAIN_FILE}", folder),
        )
        if not rows:
            self.links += self._tx.column("SELECT path FROM files WHERE path = ? AND kind = 'link'", folder)
        for path, kind, ref in rows:
            *above, file = path.removeprefix(f"{folder}/").split("/")
            if len(above) > _MAX_DEPTH or file.startswith(".") or file.lower() in _NOT_SKILLS:
                continue
            if kind == "link":
                self.links.append(path)
                continue
            summary = self._summary(ref)
            if not summary.in_prompt:
                self.not_in_prompt.add(path)
            name = summary.name or (above[-1] if above else file[: -len(".md")])
            yield Skill(as_id(name), summary.description, source, path)

    def _summary(self, ref: str) -> _Summary:
        if (summary := _summaries.get(ref)) is None:
            if len(_summaries) >= _REMEMBERED_HEADS:
                _summaries.clear()
            summary = _summaries[ref] = summary_of(text.readable(blobs.read_range(self._tx, ref, 0, HEAD_CHARS)))
        return summary

    def _tell_apart(self) -> None:
        """Skills of the same name get their source, and then a number."""
        names = Counter(skill.id for skill in self.skills)
        seen: Counter[str] = Counter()
        for skill in self.skills:
            if names[skill.id] > 1:
                skill.id = f"{skill.source}:{skill.id}"
            seen[skill.id] += 1
            if seen[skill.id] > 1:
                skill.id += f":{seen[skill.id]}"


def summary_of(start: str) -> _Summary:
    head = Head(start)
    return _Summary(head.field("name"), description_in(head), not _ONLY_BY_NAME.search(head.front_matter))


def as_id(name: str) -> str:
    return "-".join(name.split())[:NAME_CHARS]


def description_in(head: Head) -> str:
    return (head.field("description") or head.opening())[:_DESCRIPTION_CHARS]


def origin_of(tx: Tx, folder: str) -> SkillOrigin | None:
    refs = tx.column("SELECT ref FROM files WHERE path = ? AND kind = 'file'", f"{folder}/{ORIGIN_FILE}")
    try:
        return msgspec.json.decode(blobs.read_range(tx, refs[0], 0, _ORIGIN_BYTES), type=SkillOrigin) if refs else None
    except (msgspec.DecodeError, UnicodeDecodeError):  # then it is a skill like any that was copied in
        return None


def has_own_folder(skill: Skill) -> bool:
    return posixpath.basename(skill.path).lower() == MAIN_FILE
