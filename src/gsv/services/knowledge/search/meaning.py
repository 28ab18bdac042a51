"""Keeps the embedding model running once there is something to embed, and the stored vectors in step.

Nothing here fails a search: without the model, every answer is empty, and keywords serve.
"""

import asyncio
import contextvars
import logging
import time
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from gsv.base.search.ranking import Document
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.models.embeddings import wire
from gsv.models.embeddings.client import WORKER, Connection, connected
from gsv.models.errors import ModelError
from gsv.models.local.runner import LocalModels
from gsv.services.knowledge.search import vectors
from gsv.services.knowledge.search.vectors import Column

log = logging.getLogger(__name__)

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_START_SECONDS, _BACKLOG_SECONDS = 10, 20  # a search waits this long for the model, and for a small backlog
_RETRY_SECONDS, _RESTART_SECONDS = 600, 5  # after it could not be had, and after its process ended
_QUERY_CHARS = 1000
_NEAREST = 12
_LATIN_SHARE = 0.7
_EMBEDDED_TOGETHER, _LOADED_TOGETHER = 8, 2000


@cache
def _has_extra() -> bool:
    return all(map(find_spec, _LIBRARIES))


def chosen_model(tx: Tx) -> str | None:
    model = Settings(tx)[keys.EMBEDDING_MODEL]
    return model if model.lower() not in ("off", "") and _has_extra() else None


class Meaning:
    def __init__(self, kernel: Kernel) -> None:
        self._db = kernel.db
        self._models = LocalModels(kernel.home.models / "embeddings", idle_seconds=0, worker=WORKER)
        self._model: str | None = None
        self._task: asyncio.Task[None] | None = None
        self._queries: Connection | None = None
        self._started_at = self._retry_at = 0.0
        self._wanted, self._settled = asyncio.Event(), asyncio.Event()
        self._is_far_behind = False
        self._through: dict[Column, int] = {}
        self._loaded_rows = 0
        self._of_texts: dict[str, bytes] = {}  # for texts that are no rows; empty while one waits

    @property
    def is_ready(self) -> bool:
        return self._queries is not None

    def choose(self, model: str | None) -> None:
        """Follows the setting."""
        if model != self._model:
            self._model, self._retry_at, self._queries = model, 0.0, None
            if self._task:
                self._task.cancel()

    def wake(self, *, may_start: bool) -> None:
        """Has what is new embedded in the background."""
        is_running = self._task and not self._task.done()
        if not is_running and not (may_start and self._model and time.monotonic() >= self._retry_at):
            return
        self._wanted.set()
        if not self._is_far_behind:
            self._settled.clear()
        if not is_running and self._model:
            self._started_at = time.monotonic()
            self._task = asyncio.create_task(self._run(self._model), context=contextvars.Context())

    async def catch_up(self, model: str | None, column: Column, newest: int, *, is_needed: bool = False) -> None:
        """Waits for a small backlog, so that a search sees what was written just before it."""
        if model != self._model and self._task:
            self.choose(model)
            await asyncio.wait([self._task])
        self.choose(model)
        if newest > self._through.get(column, 0) or (is_needed and not self.is_ready):
            self.wake(may_start=True)
            for _ in range(2 if self._task and not self._task.done() else 0):
                seconds = _BACKLOG_SECONDS if self.is_ready else self._started_at + _START_SECONDS - time.monotonic()
                was_ready = self.is_ready
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._settled.wait(), max(seconds, 0))
                if was_ready:
                    return

    async def nearest(self, text: str, scopes: list[str]) -> list[int]:
        """Returns ids of `vectors`."""
        if not self._can_read(text):
            return []
        return await self._ask(wire.Nearest(text[:_QUERY_CHARS], scopes, _NEAREST)) or []

    async def compare(self, text: str, documents: Sequence[Document[Any]]) -> None:
        """Gives their similarities to the documents that have vectors."""
        if self._can_read(text) and (embedded := [document for document in documents if document.vectors]):
            answer = await self._ask(wire.Compare(text[:_QUERY_CHARS], [document.vectors for document in embedded]))
            for document, similarities in zip(embedded, answer or [], strict=False):
                document.similarities = similarities

    def vectors_of(self, text: str) -> bytes:
        """Returns nothing for a new text, which the next pass embeds."""
        if len(self._of_texts) > _LOADED_TOGETHER:
            self._of_texts.clear()
        return self._of_texts.setdefault(text, b"") if self.is_ready else b""

    async def embed(self, documents: Sequence[Document[Any]]) -> None:
        """Gives vectors at once to short documents that are no rows."""
        texts = [document.passages[0].text for document in documents]
        known = {text: self.vectors_of(text) for text in texts}
        new = [text for text, data in known.items() if not data]
        for at in range(0, len(new), _EMBEDDED_TOGETHER):  # other people's searches come in between
            some = new[at : at + _EMBEDDED_TOGETHER]
            known.update(zip(some, await self._ask(wire.Embed([[text] for text in some])) or [], strict=False))
        self._of_texts.update({text: data for text, data in known.items() if data})
        for document, text in zip(documents, texts, strict=True):
            document.vectors = known[text]

    async def close(self) -> None:
        self.choose(None)
        if self._task:
            await asyncio.wait([self._task])
        await self._models.close()

    def _can_read(self, text: str) -> bool:
        """To the default model, any two texts in another script than Latin look alike."""
        letters = [letter for letter in text[:_QUERY_CHARS] if letter.isalpha()]
        latin = sum(unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
        return self._model != keys.EMBEDDING_MODEL.default or latin >= _LATIN_SHARE * len(letters)

    async def _ask(self, request: wire.Request) -> Any:
        try:
            return await self._queries.ask(request) if self._queries else None
        except (OSError, EOFError):
            self._queries = None
            self._wanted.set()  # so that `_run` ends
            return None

    async def _run(self, model: str) -> None:
        try:
            async with (
                self._models.serving(model, lambda progress: None) as served,
                connected(served) as queries,
                connected(served) as batches,
            ):
                await self._db.write(partial(vectors.drop_other_models, model=model))
                last_serial = await self._db.read(lambda tx: tx.value("SELECT MAX(serial) FROM vectors"))
                self._through = {"serial": last_serial or 0, "note_id": 0}
                await self._load(batches)
                self._queries = queries
                while self._queries:
                    await self._pass(batches, model)
                    await self._wanted.wait()
                raise EOFError
        except ModelError as error:
            log.warning("%s", error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        except (OSError, EOFError):
            log.warning("The embedding model stopped. It starts again when it is next needed.")
            self._retry_at = time.monotonic() + _RESTART_SECONDS
        except Exception:
            log.exception("Embedding failed, and will be tried again")
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        finally:
            self._queries, self._through, self._of_texts = None, {}, {}
            self._loaded_rows, self._is_far_behind = 0, False
            self._settled.set()

    async def _pass(self, child: Connection, model: str) -> None:
        """Notes and messages take turns, so that an import does not hold up chats."""
        self._wanted.clear()
        has_more = False
        for column, after in list(self._through.items()):
            batch = await self._db.read(partial(vectors.pending, column=column, after=after))
            if batch.has_more:
                has_more = self._is_far_behind = True
                self._settled.set()
            for at in range(0, len(batch.pending), _EMBEDDED_TOGETHER):
                some = batch.pending[at : at + _EMBEDDED_TOGETHER]
                embedded = list(zip(some, await child.ask(wire.Embed([each.texts for each in some])), strict=True))
                rows = await self._db.write(partial(vectors.store, column=column, model=model, embedded=embedded))
                await child.ask(wire.Add(rows))
                self._loaded_rows += len(rows)
            self._through[column] = batch.through
        if texts := [text for text, data in self._of_texts.items() if not data]:
            self._of_texts.update(zip(texts, await child.ask(wire.Embed([[text] for text in texts])), strict=True))
        await self._load(child)
        self._is_far_behind = has_more
        if has_more:
            self._wanted.set()
        elif not self._wanted.is_set():
            self._settled.set()

    async def _load(self, child: Connection) -> None:
        """Brings the child's copy in step with the table, after deletions or another node's work."""
        if await self._db.read(lambda tx: tx.value("SELECT COUNT(*) FROM vectors")) != self._loaded_rows:
            ids = await self._db.read(lambda tx: tx.column("SELECT id FROM vectors"))
            lacking = await child.ask(wire.Keep(ids))
            for at in range(0, len(lacking), _LOADED_TOGETHER):
                some = lacking[at : at + _LOADED_TOGETHER]
                await child.ask(wire.Add(await self._db.read(partial(vectors.rows, ids=some))))
            self._loaded_rows = len(ids)
