"""Answers the kernel's requests, on a loopback port that takes a key."""

import secrets
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from gsv.models.embeddings import wire
from gsv.models.embeddings.encoder import Encoder
from gsv.models.embeddings.signs import Signs
from gsv.models.local.names import UnusableModelError
from gsv.models.local.reports import Served


class _Model:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._signs = encoder, Signs(encoder.dimensions)
        self._query = lru_cache(8)(encoder.encode)  # a search asks twice about the same text

    def answer(self, request: wire.Request) -> object:
        match request:
            case wire.Embed(groups):
                return [b"".join(self._encoder.encode(text).tobytes() for text in group) for group in groups]
            case wire.Add(rows):
                self._signs.add(rows)
                return None
            case wire.Keep(ids):
                return self._signs.keep(ids)
            case wire.Nearest(text, scopes, count):
                has_any = self._signs.has(scopes)
                return self._signs.nearest(self._query(text).tobytes(), scopes, count) if has_any else []
            case wire.Compare(text, groups):
                return self._compare(text, groups)

    def _compare(self, text: str, groups: list[bytes]) -> list[list[float]]:
        size, query = self._encoder.dimensions, self._query(text).astype(np.float32)
        vectors = np.frombuffer(b"".join(groups), np.int8).reshape(-1, size).astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) * np.linalg.norm(query)
        cosines = iter((np.einsum("ij,j->i", vectors, query) / lengths).tolist())
        return [[next(cosines) for _ in range(len(group) // size)] for group in groups]


@contextmanager
def serve(name: str, path: Path) -> Iterator[Served]:
    try:
        model = _Model(Encoder(path))
    except Exception as error:  # both libraries raise plain ones
        raise UnusableModelError(name, f"it does not load ({error})") from error
    key = secrets.token_hex(16)

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            greeting = wire.frame(key)
            if not secrets.compare_digest(self.rfile.read(len(greeting)), greeting):
                return
            while head := self.rfile.read(wire.LENGTH.size):
                request = msgspec.msgpack.decode(self.rfile.read(*wire.LENGTH.unpack(head)), type=wire.Request)
                self.wfile.write(wire.frame(model.answer(request)))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Served(name=name, url=f"127.0.0.1:{server.server_address[1]}", api_key=key)
