"""The memory file: Markdown in which each line that is not a heading is one fact."""

import hashlib
import re

from gsv.base.tools import text
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.memory import FILE_NAME, FULL_CHARS, MAX_CHARS, Fact
from gsv.protocol.phrases import quoted
from gsv.runtime.fs import blobs, nodes

MAX_FILE_BYTES = 2**16

_HEADING = re.compile(r"#{1,6}(?:\s+(.*))?")
_BULLET = re.compile(r"^(?:[-*+•]|\d{1,3}[.)])(?:\s+|$)")
_RULE = re.compile(r"[-=*_ ]*")


def path_in(home: str) -> str:
    return f"{home}/{FILE_NAME}"


def fact_of(words: str, heading: str = "") -> Fact:
    same = f"{heading}\n{words.rstrip('.')}".casefold()
    return Fact(hashlib.sha256(same.encode()).hexdigest()[:6], words, heading)


def one_line(typed: str) -> str:
    return _BULLET.sub("", " ".join(typed.split()))


class MemoryFile:
    def __init__(self, content: str = "", flaw: str = "") -> None:
        self.flaw = flaw  # why it cannot be loaded whole, or changed by a command
        self._lines: list[tuple[str, Fact | None]] = []
        heading = ""
        for line in content.splitlines():
            fact = None
            if (found := _heading(line)) is not None:
                heading = found
            elif not _RULE.fullmatch(words := one_line(line)):
                fact = fact_of(words, heading)
            self._lines.append((line, fact))

    @classmethod
    def read(cls, tx: Tx, path: str) -> "MemoryFile":
        node = nodes.fetch(tx, [path]).get(path)
        if node is None:
            return cls()
        if node.kind != "file":  # a link's target could be changed without the checks that memory has
            return cls(flaw=f"{path} is a link or a folder, so it is not loaded. Make it a file.")
        data = blobs.read_range(tx, node.ref, 0, MAX_FILE_BYTES)
        if text.is_binary(data):
            return cls(flaw=f"{path} is not text, so it is not loaded. Save it as plain text.")
        if node.size > MAX_FILE_BYTES:
            flaw = f"{path} is far too long, so only its start is loaded. Move most of it to a note in ~/knowledge."
            return cls(text.readable(data).rpartition("\n")[0], flaw)
        return cls(text.readable(data))

    @property
    def facts(self) -> list[Fact]:
        return list({fact.id: fact for _, fact in self._lines if fact}.values())

    @property
    def chars(self) -> int:
        return sum(map(_size, self.facts))

    @property
    def loaded(self) -> list[Fact]:
        """Only an edit of the file can make it longer than the limit."""
        room = MAX_CHARS
        return [fact for fact in self.facts if (room := room - _size(fact)) >= 0]

    @property
    def warning(self) -> str | None:
        if self.flaw or self.chars <= FULL_CHARS:
            return self.flaw or None
        left_out = len(self.facts) - len(self.loaded)
        state = f"so its last {left_out} facts are not loaded" if left_out else "which is nearly full"
        return f"Memory holds {self.chars} of {MAX_CHARS} characters, {state}."

    @property
    def content(self) -> str:
        return "".join(f"{line}\n" for line, _ in self._lines)

    def named(self, name: str) -> Fact:
        wanted = one_line(name).strip("[]").rstrip(".").casefold()
        found = [fact for fact in self.facts if wanted in (fact.id, fact.text.rstrip(".").casefold())]
        found = found or [fact for fact in self.facts if wanted and _has_words(fact, wanted)]
        if not found:
            raise NotFound(f"No fact has the id or the words {quoted(name)}. See `memory list`.")
        if len(found) > 1:
            choices = ", ".join(f"{fact.id} {quoted(fact.text)}" for fact in found[:5])
            raise Invalid(f"{len(found)} facts have the words {quoted(name)}: {choices}. Give one's id.")
        return found[0]

    def change(self, old: list[Fact], new: list[Fact]) -> None:
        """A new fact takes an old one's place, or else goes last under its heading."""
        gone = {fact.id for fact in old}
        stays = {fact.id for fact in self.facts} - gone
        for fact in new:
            if fact.id not in stays:
                self._lines.insert(self._place_for(fact.heading, gone), (f"- {fact.text}", fact))
        self._lines = [
            (line, fact)
            for line, fact in self._lines
            if not fact or fact.id not in gone or any(fact is each for each in new)
        ]

    def _place_for(self, heading: str, gone: set[str]) -> int:
        beside = [(at, fact) for at, (_, fact) in enumerate(self._lines) if fact and fact.heading == heading]
        if beside:
            return next((at for at, fact in beside if fact.id in gone), beside[-1][0] + 1)
        if not heading:  # above the headings, which are not about it
            return 0
        if heading not in (headings := [_heading(line) for line, _ in self._lines]):
            self._lines.append((f"## {heading}", None))
            return len(self._lines)
        return headings.index(heading) + 1


def _heading(line: str) -> str | None:
    return (found[1] or "") if (found := _HEADING.fullmatch(line.strip())) else None


def _size(fact: Fact) -> int:
    return len(fact.heading) + len(fact.text) + 3


def _has_words(fact: Fact, words: str) -> bool:
    """Part of a word is no match, or forgetting "art" would take "partner"."""
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", fact.text.casefold()))
