"""The body of an age file: chunks that are sealed one by one, so that any of them can be read alone."""

import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

KEY_BYTES = _NONCE_BYTES = _TAG_BYTES = 16
_CHUNK_BYTES = 2**16
_SEALED_BYTES = _CHUNK_BYTES + _TAG_BYTES


def derive(file_key: bytes, salt: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt, purpose).derive(file_key)


def _chunk_nonce(number: int, is_last: bool) -> bytes:
    return number.to_bytes(11) + is_last.to_bytes()


class _Writer(io.RawIOBase):
    def __init__(self, file: IO[bytes], file_key: bytes) -> None:
        file.write(nonce := os.urandom(_NONCE_BYTES))
        self._file, self._cipher = file, ChaCha20Poly1305(derive(file_key, nonce, b"payload"))
        self._pending, self._number = bytearray(), 0

    def write(self, data: Any) -> int:
        self._pending += data
        while len(self._pending) > _CHUNK_BYTES:  # a full one waits, since it may be the last
            self.seal_chunk(is_last=False)
        return len(data)

    def seal_chunk(self, is_last: bool) -> None:
        self._file.write(self._cipher.encrypt(_chunk_nonce(self._number, is_last), self._pending[:_CHUNK_BYTES], None))
        del self._pending[:_CHUNK_BYTES]
        self._number += 1


class _Reader(io.RawIOBase):
    def __init__(self, file: IO[bytes], file_key: bytes) -> None:
        self._cipher = ChaCha20Poly1305(derive(file_key, file.read(_NONCE_BYTES), b"payload"))
        self._file, self._start, self._position = file, file.tell(), 0
        stored = file.seek(0, os.SEEK_END) - self._start
        self._last = max(0, stored - 1) // _SEALED_BYTES
        self._size = self._last * _CHUNK_BYTES + len(self._chunk(self._last))  # which proves that it is not cut short

    def _chunk(self, number: int) -> bytes:
        self._file.seek(self._start + number * _SEALED_BYTES)
        try:
            return self._cipher.decrypt(
                _chunk_nonce(number, number == self._last), self._file.read(_SEALED_BYTES), None
            )
        except InvalidTag:
            raise ValueError("its encrypted content has changed") from None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a position before its start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, offset = divmod(self._position, _CHUNK_BYTES)
        data = self._chunk(number)[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def write(file: IO[bytes], file_key: bytes, fill: Callable[[IO[bytes]], object]) -> None:
    writer = _Writer(file, file_key)
    fill(cast(IO[bytes], writer))
    writer.seal_chunk(is_last=True)


def reader(file: IO[bytes], file_key: bytes) -> IO[bytes]:
    """Decrypts the body that begins at the file's position. Damage raises ValueError."""
    return io.BufferedReader(_Reader(file, file_key), _CHUNK_BYTES)


@contextmanager
def spooled(folder: Path | None, fill: Callable[[IO[bytes]], object]) -> Iterator[IO[bytes]]:
    """Makes a stream seekable, in a file with no name and under a key that only this process ever has."""
    key = os.urandom(KEY_BYTES)
    with tempfile.TemporaryFile(dir=folder) as file:
        write(file, key, fill)
        file.seek(0)
        yield reader(file, key)
