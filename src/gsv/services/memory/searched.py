"""Memory as `wiki search` finds it."""

from gsv.base.search.passages import Passage
from gsv.base.search.ranking import Document
from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx
from gsv.services.knowledge.search.notes import Part
from gsv.services.knowledge.search.others import AlsoSearched
from gsv.services.memory.facts import MemoryFile, in_full, path_in
from gsv.services.memory.prompt import why_closed


def _documents(tx: Tx, caller: Caller) -> list[Document[Part]]:
    if why_closed(tx, caller):
        return []
    part = Part(path := path_in(caller.owner.home), 0, "", "Memory")
    file = MemoryFile.read(tx, path)
    lines = file.line_numbers
    return [Document(part, fact.id, "", [Passage(lines[fact.id], in_full(fact), "")]) for fact in file.loaded]


FACTS = AlsoSearched(_documents)
