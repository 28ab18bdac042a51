"""Finds near vectors by the signs of their dimensions alone, which takes an eighth of the memory and of the time."""

import numpy as np
from numpy.typing import NDArray

# Among very many vectors, the first 192 signs pick the share that is compared in full.
_SIFTED_ABOVE, _ROUGH_WORDS, _KEPT_SHARE = 50_000, 3, 0.01


def _distances(bits: NDArray[np.uint64], wanted: NDArray[np.uint64], kind: type[np.integer]) -> NDArray[np.integer]:
    distances = np.zeros(bits.shape[1], kind)
    for row, word in zip(bits, wanted, strict=False):
        distances += np.bitwise_count(row ^ word)
    return distances


class Signs:
    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions
        # For each scope, the id of each vector, and a column of bits for each.
        self._scopes: dict[str, tuple[NDArray[np.int64], NDArray[np.uint64]]] = {}

    def add(self, rows: list[tuple[int, str, bytes]]) -> None:
        for scope in {row[1] for row in rows}:
            own = [row for row in rows if row[1] == scope]
            ids = np.repeat([row[0] for row in own], [len(row[2]) // self._dimensions for row in own])
            bits = self._bits(b"".join(row[2] for row in own))
            old_ids, old_bits = self._scopes.get(scope, (ids[:0], bits[:, :0]))
            self._scopes[scope] = np.concatenate([old_ids, ids]), np.concatenate([old_bits, bits], axis=1)

    def keep(self, wanted: list[int]) -> list[int]:
        """Returns the ids that it lacks."""
        lacking = np.array(wanted, np.int64)
        for scope, (ids, bits) in list(self._scopes.items()):
            kept = np.isin(ids, lacking)
            self._scopes[scope] = ids[kept], np.ascontiguousarray(bits[:, kept])
            lacking = lacking[~np.isin(lacking, ids)]
        return [int(each) for each in lacking]

    def has(self, scopes: list[str]) -> bool:
        return any(scope in self._scopes for scope in scopes)

    def nearest(self, vector: bytes, scopes: list[str], count: int) -> list[int]:
        wanted = self._bits(vector)[:, 0]
        found: list[tuple[int, int]] = []
        for ids, bits in (self._scopes[scope] for scope in scopes if scope in self._scopes):
            if len(ids) > _SIFTED_ABOVE:
                rough = _distances(bits[:_ROUGH_WORDS], wanted, np.uint8)
                close = np.flatnonzero(rough <= np.quantile(rough[::64], _KEPT_SHARE, method="lower").astype(np.uint8))
                ids, bits = ids[close], bits[:, close]
            distances = _distances(bits, wanted, np.uint16)
            best = np.argpartition(distances, 2 * count)[: 2 * count] if len(ids) > 2 * count else slice(None)
            found += zip(distances[best].tolist(), ids[best].tolist(), strict=True)
        return list(dict.fromkeys(each for _, each in sorted(found)))[:count]

    def _bits(self, vectors: bytes) -> NDArray[np.uint64]:
        packed = np.packbits(np.frombuffer(vectors, np.int8).reshape(-1, self._dimensions) > 0, axis=1)
        whole_words = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))
        return np.ascontiguousarray(whole_words.view(np.uint64).T)
