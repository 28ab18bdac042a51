"""Search indexes are not copied, since each store has its own kind. They are built again from the rows."""

from gsv.knowledge.wiki import index as notes
from gsv.process.state import words
from gsv.store.transaction import Tx


def rebuild(tx: Tx) -> None:
    words.INDEX.start_over(tx)
    notes.INDEX.start_over(tx)
    while words.index_some(tx):
        pass
    while notes._index_some(tx, ""):
        pass
