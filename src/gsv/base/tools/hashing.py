"""The name of a file's content. A large file is named after its chunks, so an append hashes only its end."""

import hashlib
from collections.abc import Sequence

CHUNK_BYTES = 2**20


def chunks_of(data: bytes) -> list[memoryview]:
    view = memoryview(data)
    return [view[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]


def hash_of(data: bytes) -> str:
    return _sha256(data) if len(data) <= CHUNK_BYTES else hash_of_chunks(chunk_hashes(data))


def chunk_hashes(data: bytes) -> list[str]:
    return [_sha256(chunk) for chunk in chunks_of(data)]


def hash_of_chunks(hashes: Sequence[str]) -> str:
    """The count at the end keeps it apart from the hash of a small file that lists these hashes."""
    if len(hashes) == 1:
        return hashes[0]
    return _sha256("".join(hashes).encode()) + (f"-{len(hashes)}" if hashes else "")


def is_chunked(ref: str) -> bool:
    return "-" in ref


def _sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
