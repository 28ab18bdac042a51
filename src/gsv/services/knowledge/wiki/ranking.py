"""Finds and orders the notes that match a query. It checks no permissions."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

from gsv.kernel.store.search import WORD_BREAK, Query, with_word_breaks
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Invalid
from gsv.protocol.knowledge import NoteHit
from gsv.runtime.process.state.words import terms
from gsv.services.knowledge.excerpts import Words
from gsv.services.knowledge.wiki import index

_RANKED_TOGETHER = 5000  # scoring takes time, so more matches than this are ranked in groups, newest first
_MAX_WORDS = 32
_QUOTED_PARTS = 3  # of a long note, among which its best line is sought


def phrases_of(query: str) -> list[str]:
    """Returns a phrase for each word, and one for each run of words in double quotes."""
    typed = (quoted or word for quoted, word in re.findall(r'"([^"]*)"|(\S+)', query))
    phrases = list(dict.fromkeys(with_word_breaks(each) for each in typed if terms(each)))
    if len(phrases) > _MAX_WORDS:
        raise Invalid(f"A query may have {_MAX_WORDS} words. Keep those that matter.")
    return phrases


class Ranking:
    def __init__(self, tx: Tx, folders: list[str], phrases: list[str]) -> None:
        self._tx, self._phrases = tx, phrases
        roots = {index.root_of(folder) or "" for folder in folders}
        any_long = tx.value("SELECT 1 FROM notes WHERE part = 1 LIMIT 1")  # each place costs every query a little
        self._long_places = [index.place_word(root, is_long=True) for root in roots if any_long]
        self._places = [index.place_word(root, is_long=False) for root in roots] + self._long_places
        self._prefixes = tuple(f"{folder}/" for folder in folders)

    def with_every_word(self) -> Iterator[str]:
        """Paths, best first. Notes that have the words in their title or path lead."""
        query = Query(self._places, self._phrases)
        far_apart = self._far_apart() if self._long_places and len(self._phrases) > 1 else ()
        return _paths(chain(self._ranked(query._replace(only_in="title")), self._ranked(query), far_apart))

    def with_some_word(self) -> Iterator[str]:
        """Words that very many notes hold would crowd out the telling ones, so they count only if all are such."""
        counts = {each: self._count(each) for each in self._phrases}
        telling = [each for each, count in counts.items() if 0 < count < _RANKED_TOGETHER]
        return _paths(self._ranked(Query(self._places, telling or self._phrases, needs_all=False)))

    def hit(self, path: str, words: Words) -> NoteHit:
        [(title, body, part_count)] = self._tx.all(
            "SELECT title, body, (SELECT COUNT(*) FROM notes WHERE path = ?) FROM note_words"
            " WHERE rowid = (SELECT id FROM notes WHERE path = ? ORDER BY part LIMIT 1)",
            *(path, path),
        )
        quote = (part_count > 1 and self._long_places and self._long_quote(path, words)) or words.best_line(
            _unbroken(body)
        )
        return NoteHit(path, _unbroken(title).partition("\n")[0], *quote)

    def _long_quote(self, path: str, words: Words) -> tuple[int, str] | None:
        """Returns None if the words are only in the note's title."""
        quotes = []
        for part_id in [part_id for part_id, of in self._long_parts if of == path][:_QUOTED_PARTS]:
            body = self._tx.value("SELECT body FROM note_words WHERE rowid = ?", part_id)
            line, snippet = words.best_line(_unbroken(body))
            before = "SELECT line_ends FROM notes WHERE path = ? AND part < (SELECT part FROM notes WHERE id = ?)"
            quotes.append((line + sum(self._tx.column(before, path, part_id)), snippet))
        return max(sorted(quotes), key=lambda quote: words.count_in(quote[1]), default=None)

    @cached_property
    def _long_parts(self) -> list[tuple[int, str]]:
        """Returns the parts that have some word in their text, best first."""
        return list(self._ranked(Query(self._long_places, self._phrases, needs_all=False, only_in="body")))

    def _far_apart(self) -> Iterator[tuple[int, str]]:
        """Returns the parts of long notes that have every word somewhere."""
        holders: set[str] | None = None
        for phrase in self._phrases:
            found = index.INDEX.matching(self._tx, Query(self._long_places, [phrase]), scored=False)
            sql = f"SELECT DISTINCT path FROM ({found.sql}) AS found CROSS JOIN notes ON id = found_id"
            paths = set(self._tx.column(sql, *found.parameters))
            if not (holders := paths if holders is None else holders & paths):
                return
        yield from (part for part in self._long_parts if part[1] in (holders or ()))

    def _count(self, word: str) -> int:
        found = index.INDEX.matching(self._tx, Query(self._places, [word]), scored=False)
        sql = f"SELECT COUNT(*) FROM ({found.sql} LIMIT ?) AS found"
        return int(self._tx.value(sql, *found.parameters, _RANKED_TOGETHER))

    def _ranked(self, query: Query) -> Iterator[tuple[int, str]]:
        found = index.INDEX.matching(self._tx, query)
        rows = self._tx.each(
            f"SELECT score, path, id FROM ({found.sql}) AS found CROSS JOIN notes ON id = found_id"
            " ORDER BY found_id DESC",
            *found.parameters,
        )
        wanted = (row for row in rows if row[1].startswith(self._prefixes))
        while group := sorted(islice(wanted, _RANKED_TOGETHER)):
            yield from ((part_id, path) for _, path, part_id in group)


def _unbroken(text: str) -> str:
    return text.replace(WORD_BREAK, "")


def _paths(parts: Iterator[tuple[int, str]]) -> Iterator[str]:
    """A note stands where its best part does."""
    seen = set()
    for _, path in parts:
        if path not in seen:
            seen.add(path)
            yield path
