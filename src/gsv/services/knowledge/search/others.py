"""Text outside the `knowledge` folders that a search of notes also covers."""

from collections.abc import Callable

from msgspec import Struct

from gsv.base.search.ranking import Document
from gsv.kernel.caller import Caller
from gsv.kernel.store.transaction import Tx
from gsv.services.knowledge.search.notes import Part


class AlsoSearched(Struct):
    """An extension. Its documents are in no index, so they must be few and short, each with one passage."""

    documents: Callable[[Tx, Caller], list[Document[Part]]]


def documents(tx: Tx, caller: Caller) -> list[Document[Part]]:
    return [document for each in tx.extensions.of(AlsoSearched) for document in each.documents(tx, caller)]
