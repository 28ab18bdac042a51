"""Indexing in the background. No search depends on it, but recall never waits for it."""

import asyncio
import time
from contextlib import AsyncExitStack
from functools import partial

from msgspec import Struct

from gsv.kernel.background import after_each
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.database import Database
from gsv.kernel.store.text_index import Erased
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs.commit import MuchStored, NotesWritten
from gsv.runtime.process.state import words
from gsv.services.knowledge.search import note_index
from gsv.services.knowledge.search.meaning import Meaning, chosen_model

_PAUSE_SECONDS, _MOST_PAUSES = 0.5, 20


class Behind(Struct):
    """Recall has met notes or messages that are not indexed."""


class Unembedded(Struct):
    """Recall has met a message that the running model should embed."""


def start(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.push_async_callback(kernel.provide(Meaning(kernel)).close)
    after_each(MuchStored, catch_up, "Indexing new notes", kernel, stack)
    after_each(Erased, _tidy_and_rest, "Removing erased words from the indexes", kernel, stack)
    after_each(Behind, _catch_up_when_quiet, "Indexing for recall", kernel, stack)
    after_each(Unembedded, _embed_soon, "Embedding for recall", kernel, stack)
    after_each(NotesWritten, _prepare_for_recall, "Embedding new notes", kernel, stack)


async def index_messages(db: Database) -> None:
    while await db.write(words.index_some):
        pass


async def catch_up(kernel: Kernel) -> None:
    await note_index.INDEX.mending(kernel.db, partial(note_index.catch_up, kernel.db))
    await words.INDEX.mending(kernel.db, partial(index_messages, kernel.db))
    await _embed(kernel)


async def tidy(kernel: Kernel) -> None:
    await catch_up(kernel)
    for index in (note_index.INDEX, words.INDEX):
        await index.mending(kernel.db, partial(index.scrub, kernel.db))


async def _tidy_and_rest(kernel: Kernel) -> None:
    """A scrub rewrites a whole index, so a stream of erasures may take only a tenth of the time."""
    began = time.monotonic()
    await tidy(kernel)
    await asyncio.sleep(9 * (time.monotonic() - began))


async def _catch_up_soon(kernel: Kernel) -> None:
    await asyncio.sleep(_PAUSE_SECONDS)  # the turn goes first, and many turns share one pass
    await catch_up(kernel)


async def _catch_up_when_quiet(kernel: Kernel) -> None:
    """Indexing a tool's result takes the writer's time, so running steps go first."""
    seen = None
    for _ in range(_MOST_PAUSES):
        if (newest := await kernel.db.read(lambda tx: tx.value("SELECT MAX(serial) FROM messages"))) == seen:
            break
        seen = newest
        await asyncio.sleep(_PAUSE_SECONDS)
    await catch_up(kernel)


async def _prepare_for_recall(kernel: Kernel) -> None:
    """Recall indexes a few new notes itself, but it cannot wait for their vectors."""
    if await kernel.db.read(chosen_model):
        await _catch_up_soon(kernel)


async def _embed_soon(kernel: Kernel) -> None:
    await asyncio.sleep(_PAUSE_SECONDS)
    kernel.service(Meaning).wake(may_start=True)


async def _embed(kernel: Kernel) -> None:
    def look(tx: Tx) -> tuple[str | None, bool]:
        return chosen_model(tx), bool(tx.value("SELECT 1 FROM note_texts LIMIT 1"))

    model, has_notes = await kernel.db.read(look)
    meaning = kernel.service(Meaning)
    meaning.choose(model)
    meaning.wake(may_start=has_notes)
