"""Finds and orders the notes that match a query. It checks no permissions."""

import re
from collections.abc import Iterator
from itertools import islice

from gsv.knowledge.excerpts import Words
from gsv.knowledge.wiki import index
from gsv.process.state.words import terms
from gsv.protocol.errors import Invalid
from gsv.protocol.knowledge import NoteHit
from gsv.store.search import Query
from gsv.store.transaction import Tx

_RANKED_TOGETHER = 5000  # scoring takes time, so more matches than this are ranked in groups, newest first
_MAX_WORDS = 32


def phrases_of(query: str) -> list[str]:
    """One for each word, and one for each run of words in double quotes."""
    typed = (quoted or word for quoted, word in re.findall(r'"([^"]*)"|(\S+)', query))
    phrases = list(dict.fromkeys(index.with_word_breaks(each) for each in typed if terms(each)))
    if len(phrases) > _MAX_WORDS:
        raise Invalid(f"A query may have {_MAX_WORDS} words. Keep those that matter.")
    return phrases


class Ranking:
    def __init__(self, tx: Tx, folders: list[str], phrases: list[str]) -> None:
        self._tx, self._phrases = tx, phrases
        self._places = list({index.place_word(index.root_of(folder) or "") for folder in folders})
        self._prefixes = tuple(f"{folder}/" for folder in folders)

    def with_every_word(self) -> Iterator[tuple[int, str]]:
        """Ids and paths, best first. Notes that have the words in their title or path lead."""
        titled = set()
        for note in self._ranked(Query(self._places, self._phrases, only_in="title")):
            titled.add(note)
            yield note
        yield from (note for note in self._ranked(Query(self._places, self._phrases)) if note not in titled)

    def with_some_word(self) -> Iterator[tuple[int, str]]:
        """Words that very many notes hold would crowd out the telling ones, so they count only if all are such."""
        counts = {each: self._count(each) for each in self._phrases}
        telling = [each for each, count in counts.items() if 0 < count < _RANKED_TOGETHER]
        return self._ranked(Query(self._places, telling or self._phrases, needs_all=False))

    def hit(self, note_id: int, path: str, words: Words) -> NoteHit:
        columns = self._tx.all("SELECT title, body FROM note_words WHERE rowid = ?", note_id)[0]
        title, body = (column.replace(index.WORD_BREAK, "") for column in columns)
        return NoteHit(path, title.partition("\n")[0], *words.best_line(body))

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
            yield from ((note_id, path) for _, path, note_id in group)
