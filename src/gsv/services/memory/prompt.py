"""Memory as the model sees it.

The system prompt has the facts that were known when the conversation began, and later ones come before the next
message, so the prefix stays stable. Both are made from today's file, so a forgotten fact is in neither.
"""

from collections.abc import Iterator

from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.protocol import memory
from gsv.protocol.memory import Fact
from gsv.runtime.fs.view import View
from gsv.runtime.process.prompt.extensions import Prefacer, PromptSection, Reader, Redactor, Section
from gsv.runtime.process.state import wording
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor
from gsv.services.knowledge.access import read_verdict
from gsv.services.memory import versions
from gsv.services.memory.facts import MemoryFile, in_full, path_in

CONSOLIDATE = (
    "Consolidate it now: merge related facts with `memory replace ID,ID 'TEXT'`, and move details that are rarely"
    " needed to a note: forget them first, and then write it."  # an older note that states them is not recalled
)
_CONFINED = "the process is limited by mounts"  # a package or a reviewer could pass memory on
_USE = (
    "When your owner asks you to remember something, or tells you a lasting fact or preference, run"
    " `memory add 'Is vegetarian'` in Shell on gsv. `memory replace ID 'TEXT'` corrects a fact, and `memory forget ID`"
    " removes one."
)


def why_closed(tx: Tx, caller: Caller) -> str | None:
    if caller.mounts is not None:
        return _CONFINED
    if not caller.can(memory.List.syscall):
        return f"the account lacks the capability {memory.List.syscall}"
    path = path_in(caller.owner.home)
    if caller.is_person or not tx.value("SELECT 1 FROM files WHERE path = ? AND kind = 'file'", path):
        return None
    return "its mode or a policy hides the file" if read_verdict(View(Context(tx, caller)), path) == "deny" else None


def section(tx: Tx, reader: Reader) -> Section:
    path = path_in(reader.owner.home)
    if why := _CONFINED if reader.is_confined else why_closed(tx, reader.caller):
        return Section(path, "", why)
    lines = [_USE] if reader.caller.can(memory.Add.syscall) else []
    if (version := reader.memory_version) == 0:
        return Section(path, "\n".join(lines))
    file = MemoryFile.read(tx, path)
    later = {} if version is None else versions.changed_since(tx, reader.owner.uid, version)
    if known := [fact for fact in file.loaded if fact.id not in later]:
        lines += ["What you remember of your owner:", *_listed(known)]
    if file.flaw or len(file.loaded) < len(file.facts):
        lines.append(f"{file.warning} Tell your owner. {CONSOLIDATE}")
    return Section(path, "\n".join(lines))


SECTION = PromptSection("memory", section)
REDACTOR = Redactor(lambda tx, owner_uid: versions.Forgotten(tx, owner_uid).redacted)


class NoteVersion(Supervisor):
    def run_starting(self, tx: Tx, process: Process, entry: Entry) -> None:
        entry.memory_version = versions.bring_up_to_date(tx, process.owner_uid)


class LaterFacts(Prefacer):
    def prefaces(self, tx: Tx, reader: Reader, entries: list[Entry]) -> Iterator[tuple[int, str]]:
        told = reader.memory_version or 0
        newer = [(entry.id, version) for entry in entries if (version := entry.memory_version or 0) > told]
        if not newer or why_closed(tx, reader.caller):
            return
        facts = MemoryFile.read(tx, path_in(reader.owner.home)).loaded
        lives = versions.changed_since(tx, reader.owner.uid, told)
        for message_id, version in newer:
            since, told = range(told + 1, version + 1), max(told, version)
            lines = list(_listed([fact for fact in facts if fact.id in lives and lives[fact.id].added in since]))
            if gone := [fact_id for fact_id, life in lives.items() if life.removed in since]:
                lines.append(f"Corrected or forgotten, so not to be used even if said above: {', '.join(gone)}")
            if lines:
                yield message_id, "\n".join(["[Memory: what you remember of your owner has changed.]", *lines])


def _listed(facts: list[Fact]) -> Iterator[str]:
    for fact in facts:
        yield wording.defused(f"- [{fact.id}] {in_full(fact)}")
