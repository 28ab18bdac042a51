"""Content, kept once under its hash. A large file is a list of chunks, which its versions share."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct

from gsv.base.tools.hashing import CHUNK_BYTES, chunk_hashes, chunks_of, hash_of_chunks, is_chunked
from gsv.kernel.store.transaction import Tx, marks
from gsv.protocol.errors import Conflict


class ChunksLoose(Struct):
    """The event of chunks that no file may need."""


class Content(Struct):
    """Bytes on their way to the store. They are never copied with the GIL held, and are hashed once."""

    parts: list[bytes]
    size: int
    hashes: list[str] | None = None

    @classmethod
    def of(cls, *parts: bytes) -> "Content":
        return cls(list(parts), sum(map(len, parts)))

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        if len(self.parts) > 1:
            self.parts = [b"".join(self.parts)]  # a long join releases the GIL, which `+` does not
        return self.parts[0]

    def add(self, data: bytes) -> None:
        self.parts.append(data)
        self.size, self.hashes = self.size + len(data), None

    def chunk_hashes(self) -> list[str]:
        if self.hashes is None:
            self.hashes = chunk_hashes(bytes(self))
        return self.hashes

    def ref(self) -> str:
        return hash_of_chunks(self.chunk_hashes())


def exists(tx: Tx, ref: str) -> bool:
    return bool(tx.value("SELECT 1 FROM blobs WHERE hash = ?", ref))


def read(tx: Tx, ref: str) -> bytes | None:
    if is_chunked(ref):
        return b"".join(each_chunk(tx, ref)) or None
    data: bytes | None = tx.value("SELECT data FROM blobs WHERE hash = ?", ref)
    return data


def read_small(tx: Tx, refs: set[str]) -> dict[str, bytes]:
    return dict(tx.all(f"SELECT hash, data FROM blobs WHERE hash IN ({marks(refs)})", *refs)) if refs else {}


def read_range(tx: Tx, ref: str, start: int, count: int) -> bytes:
    if not is_chunked(ref):
        return tx.value("SELECT substr(data, ?, ?) FROM blobs WHERE hash = ?", start + 1, count, ref) or b""
    first, skipped = divmod(start, CHUNK_BYTES)
    hashes = _hashes(tx, ref)[first : -(-(start + count) // CHUNK_BYTES)]
    return b"".join(map(partial(_chunk, tx), hashes))[skipped : skipped + count]


def each_chunk(tx: Tx, ref: str) -> Iterator[bytes]:
    return map(partial(_chunk, tx), _hashes(tx, ref))


def _hashes(tx: Tx, ref: str) -> list[str]:
    return tx.column("SELECT hash FROM blob_chunks WHERE ref = ? ORDER BY number", ref)


def _chunk(tx: Tx, name: str) -> bytes:
    data: bytes | None = tx.value("SELECT data FROM chunks WHERE hash = ?", name)
    if data is None:  # a script reads outside a transaction
        raise Conflict("Conflict: the file was replaced while it was being read. Read it again.")
    return data


def store(tx: Tx, contents: Iterable[Content]) -> None:
    """This is quick for large files whose chunks were stored ahead, and right either way."""
    small = []
    for content in contents:
        if len(content) <= CHUNK_BYTES:
            small.append((content.ref(), bytes(content)))
        else:
            _store_chunked(tx, [], content)
    tx.run_many("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", small)


def store_appended(tx: Tx, ref: str, size: int, addition: Content) -> str:
    """Stores what `ref` holds with `addition` after it, and returns the name of that."""
    kept, end = ([], read(tx, ref) or b"") if not is_chunked(ref) else (_hashes(tx, ref), b"")
    if kept and size % CHUNK_BYTES:
        end = _chunk(tx, kept.pop())
    rest = Content.of(end, bytes(addition))
    if kept:
        return _store_chunked(tx, kept, rest)
    store(tx, [rest])
    return rest.ref()


def _store_chunked(tx: Tx, kept: list[str], rest: Content) -> str:
    ref = hash_of_chunks(hashes := kept + rest.chunk_hashes())
    if tx.run("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", ref, b""):
        for name, data in missing_chunks(tx, rest).items():
            store_chunk(tx, name, data)
        tx.run_many("INSERT INTO blob_chunks VALUES (?, ?, ?)", ((ref, *each) for each in enumerate(hashes)))
    return ref


def missing_chunks(tx: Tx, content: Content) -> dict[str, memoryview]:
    chunks = dict(zip(content.chunk_hashes(), chunks_of(bytes(content)), strict=True))
    stored = set(tx.column(f"SELECT hash FROM chunks WHERE hash IN ({marks(chunks)})", *chunks) if chunks else ())
    return {name: data for name, data in chunks.items() if name not in stored}


def store_chunk(tx: Tx, name: str, data: memoryview) -> None:
    tx.run("INSERT INTO chunks VALUES (?, ?, ?) ON CONFLICT DO NOTHING", name, tx.now, bytes(data))


def release(tx: Tx, refs: set[str]) -> None:
    """Drops those that no file and no old version uses any more. Their chunks are swept up afterwards."""
    _release(tx, refs, "")


def release_ahead(tx: Tx, refs: set[str], path: str, under: tuple[str, str]) -> None:
    """Releases content as if the path and all under it had gone. The same transaction must delete them."""
    _release(tx, refs, " AND path != ? AND NOT (path > ? AND path < ?)", path, *under)


def _release(tx: Tx, refs: set[str], stays: str, *parameters: str) -> None:
    tx.run_many(
        f"DELETE FROM blobs WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM files WHERE ref = hash{stays})"
        " AND NOT EXISTS (SELECT 1 FROM file_changes WHERE before_ref = hash)"
        " AND NOT EXISTS (SELECT 1 FROM file_changes WHERE after_ref = hash)",
        ((ref, *parameters) for ref in refs),
    )
    if any(map(is_chunked, refs)):
        tx.emit(ChunksLoose())
