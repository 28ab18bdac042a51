"""Stores a large file's chunks before its commit, and frees them after its end, each in a transaction of its own."""

import asyncio
from collections.abc import Iterable
from functools import partial

from gsv.base.tools.hashing import CHUNK_BYTES
from gsv.kernel.kernel import Kernel
from gsv.kernel.limits import storage
from gsv.kernel.store import lanes
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs import blobs
from gsv.runtime.fs.blobs import ChunksLoose, Content
from gsv.runtime.fs.overlay import Change

GRACE_MS = 30_000  # for the commit to follow. One that comes later stores the chunks again.
_DROPPED_AT_ONCE = 16

_IS_LOOSE = "NOT EXISTS (SELECT 1 FROM blob_chunks WHERE blob_chunks.hash = chunks.hash)"


async def store_ahead(kernel: Kernel, contents: Iterable[Content]) -> None:
    """Nothing depends on this but speed, and nothing can be seen of it until the commit."""
    for content in [each for each in contents if len(each) > CHUNK_BYTES]:
        if not await kernel.db.read(partial(storage.has_room, uid=lanes.current(), more_bytes=len(content))):
            return  # the commit decides, and refuses before it stores anything
        await asyncio.to_thread(content.chunk_hashes)
        try:
            for name, data in (await kernel.db.read(partial(blobs.missing_chunks, content=content))).items():
                await kernel.db.write(partial(blobs.store_chunk, name=name, data=data))
        finally:
            kernel.events.publish(ChunksLoose())


def whole_files(changes: Iterable[Change]) -> list[Content]:
    """Where an appended chunk begins is known only at the commit."""
    return [each.data for each in changes if each.data is not None and not (each.appended and each.before)]


async def sweep(kernel: Kernel) -> bool:
    """Returns True if some loose chunks were too young to go."""
    loose = await kernel.db.read(lambda tx: tx.all(f"SELECT hash, stored_at FROM chunks WHERE {_IS_LOOSE}"))
    old = [name for name, stored_at in loose if abs(kernel.clock.now_ms() - stored_at) >= GRACE_MS]
    for name in old:
        await kernel.db.write(partial(_drop_if_loose, name=name))
    return len(old) < len(loose)


def _drop_if_loose(tx: Tx, name: str) -> None:
    tx.run(f"DELETE FROM chunks WHERE hash = ? AND {_IS_LOOSE}", name)


def drop_some(tx: Tx) -> None:
    """Makes room for the calling unit. It leaves the rest to the sweep, so as not to hold up other writes."""
    tx.run(f"DELETE FROM chunks WHERE hash IN (SELECT hash FROM chunks WHERE {_IS_LOOSE} LIMIT ?)", _DROPPED_AT_ONCE)


async def sweep_all(kernel: Kernel) -> None:
    while await sweep(kernel):
        await kernel.clock.sleep(GRACE_MS / 1000)
