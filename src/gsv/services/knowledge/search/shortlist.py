"""Picks the rows of an index whose passages are worth ranking. It reads a bounded number of them."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

from gsv.base.search.query import Query, Term
from gsv.kernel.store import search
from gsv.kernel.store.text_index import TextIndex
from gsv.kernel.store.transaction import Tx

NEWEST = 1000  # of more matches than this, only the newest compete
_OF_A_TERM = 200  # a term in more rows than this is common, and is sought together with others
_ENOUGH, _MOST_TOGETHER = 20, 4


class Within(NamedTuple):
    """Where to look. `narrowing` joins the rows of `found` to their table, and may leave some out."""

    scopes: list[str]
    narrowing: str = ""
    parameters: tuple[object, ...] = ()


class Shortlist:
    def __init__(self, tx: Tx, index: TextIndex, within: Within) -> None:
        self._tx, self._index, self._within = tx, index, within

    def ids(self, query: Query, near: list[int]) -> Iterator[int]:
        """Returns the best first, taking turns with those that are near in meaning."""
        if not self._within.scopes:
            return
        by_words = self._by_rarity(query) if query.is_sentence else chain(self._whole(query), self._by_rarity(query))
        seen = set()
        for each in chain.from_iterable(zip_longest(by_words, by_words, near)):
            if each is not None and each not in seen:
                seen.add(each)
                yield each

    def _whole(self, query: Query) -> Iterator[int]:
        """Rows with every keyword come by BM25. Where they are very many, old ones with the words in a title lead."""
        every = search.Query(self._within.scopes, [term.forms[0] for term in query.terms])
        ranked = self._newest(every, NEWEST, scored=True)
        if len(ranked) == NEWEST and self._index.has_titles:
            yield from self._newest(every._replace(only_in="title"), _ENOUGH)
        yield from ranked

    def _by_rarity(self, query: Query) -> Iterator[int]:
        scopes, telling = self._within.scopes, query.telling_terms
        holders = {
            term: ids
            for term in (telling if len(telling) > 2 else query.terms)
            if (ids := self._newest(search.Query(scopes, list(term.forms), needs_all=False), _OF_A_TERM))
        }
        weights = {term: _weight(term, len(ids)) for term, ids in holders.items()}
        # A list that is cut short tells how common its term is by how far back it reaches.
        rarest = sorted(holders, key=lambda term: (not term.is_quoted, len(holders[term]), holders[term][-1]))
        for count in range(min(len(rarest), _MOST_TOGETHER), 1, -1):
            if all(len(holders[term]) < _OF_A_TERM for term in rarest[:count]):
                break
            together = self._newest(search.Query(scopes, [term.forms[0] for term in rarest[:count]]), 2 * _ENOUGH)
            for term in rarest[:count]:
                holders[term] += together
            if len(together) >= _ENOUGH:
                break
        scores: Counter[int] = Counter()
        for term, ids in holders.items():
            scores.update(dict.fromkeys(ids, weights[term]))
        yield from sorted(scores, key=lambda each: (scores[each], each), reverse=True)

    def _newest(self, query: search.Query, limit: int, scored: bool = False) -> list[int]:
        found = self._index.matching(self._tx, query, scored)
        sql = (
            f"SELECT found_id{', score' if scored else ''} FROM ({found.sql}) AS found {self._within.narrowing}"
            " ORDER BY found_id DESC LIMIT ?"
        )
        rows = self._tx.all(sql, *found.parameters, *self._within.parameters, limit)
        return [row[0] for row in (sorted(rows, key=lambda row: row[1]) if scored else rows)]


def _weight(term: Term, holders: int) -> int:
    return round(100 * (100 if term.is_quoted else term.weight) * math.log(2 + NEWEST / holders))
