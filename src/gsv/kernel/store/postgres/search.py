"""Full-text search that finds what FTS5 finds, because FTS5, in memory, cuts the text into stems.

PostgreSQL's own parser would keep paths and addresses whole, and its vectors lose the positions in a long text.
A row has `keys`, one for each of its stems, under a GIN index; `length`, in words with the scope; and for each column
`NAME_stems`, the stems in order with a space on both sides of each, in which phrases are found and counted.
"""

import math
from collections.abc import Iterable

from gsv.base.search.words import tokens
from gsv.kernel.store.search import Definition, Query, Subquery
from gsv.kernel.store.transaction import Row, Tx, marks

_KEY_CHARS = 100  # an index entry has a size limit
_KEYS_OF_A_PHRASE = 8
_SAMPLED_ROWS = 2000  # for how rare a phrase is, and how long a text is on average
_K1, _B = 1.2, 0.75  # as in FTS5's BM25


def add(tx: Tx, index: Definition, rows: list[Row]) -> None:
    columns = [f"{column}_stems" for column in index.weights]
    stemmed, stored = iter(tokens([text for row in rows for text in row[2:]])), []
    for rowid, scope, *texts in rows:
        stems = [next(stemmed) for _ in texts]
        keys = _keys([scope], {"", *(stem for each in stems for stem in each)})
        stored.append((rowid, keys, 1 + sum(map(len, stems)), *map(_spaced, stems)))
    tx.run_many(
        f"INSERT INTO {index.name} (rowid, keys, length, {', '.join(columns)})"
        f" VALUES (?, string_to_array(?, ' '), ?, {marks(columns)})",
        stored,
    )


def remove(tx: Tx, index: Definition, rows: list[Row]) -> None:
    tx.run_many(f"DELETE FROM {index.name} WHERE rowid = ?", [row[:1] for row in rows])


def matching(tx: Tx, index: Definition, query: Query, scored: bool) -> Subquery:
    phrases = [stems for stems in tokens(query.phrases) if stems]
    if not phrases:
        return Subquery("SELECT 0 AS found_id, 0 AS score WHERE FALSE", [])
    weights = {column: weight for column, weight in index.weights.items() if query.only_in in (None, column)}
    condition = _joined(" AND " if query.needs_all else " OR ", (_holds(query, weights, each) for each in phrases))
    found = f"SELECT rowid + 0 AS found_id FROM {index.name} WHERE {condition.sql}"  # + 0: search by keys, not id
    if not scored:
        return Subquery(found, condition.parameters)
    score = _bm25(tx, index, query, weights, phrases)
    return Subquery(  # sorted first, so that a reader who stops early has paid for no other scores
        f"SELECT found_id, -({score.sql}) AS score FROM ({found} ORDER BY found_id DESC OFFSET 0) AS newest"
        f" JOIN {index.name} ON rowid = found_id",
        score.parameters + condition.parameters,
    )


def _spaced(stems: list[str]) -> str:
    return f" {'  '.join(stems)} "


def _keys(scopes: list[str], stems: Iterable[str]) -> str:
    """Every row has the key of the empty stem."""
    return " ".join(f"{scope}:{stem[:_KEY_CHARS]}" for stem in stems for scope in scopes)


def _joined(joiner: str, pieces: Iterable[Subquery]) -> Subquery:
    listed = list(pieces)
    return Subquery(f"({joiner.join(sql for sql, _ in listed)})", [each for _, some in listed for each in some])


def _has_key(query: Query, stem: str) -> Subquery:
    return Subquery("keys && string_to_array(?, ' ')", [_keys(query.scopes, [stem])])


def _has_phrase(columns: Iterable[str], phrase: list[str]) -> Subquery:
    return _joined(" OR ", (Subquery(f"strpos({column}_stems, ?) > 0", [_spaced(phrase)]) for column in columns))


def _holds(query: Query, columns: Iterable[str], phrase: list[str]) -> Subquery:
    keys_tell = len(phrase) == 1 and len(phrase[0]) < _KEY_CHARS and not query.only_in
    has_keys = [_has_key(query, stem) for stem in list(dict.fromkeys(phrase))[:_KEYS_OF_A_PHRASE]]
    return _joined(" AND ", has_keys if keys_tell else [*has_keys, _has_phrase(columns, phrase)])


def _bm25(tx: Tx, index: Definition, query: Query, weights: dict[str, int], phrases: list[list[str]]) -> Subquery:
    holding, in_scope = _joined(", ", (_has_phrase(weights, each) for each in phrases)), _has_key(query, "")
    sample = tx.all(
        f"SELECT length, holding.* FROM {index.name}, LATERAL (VALUES {holding.sql}) AS holding"
        f" WHERE {in_scope.sql} LIMIT {_SAMPLED_ROWS}",
        *holding.parameters,
        *in_scope.parameters,
    )
    words, *holders = [sum(row[column] for row in sample) for column in range(len(phrases) + 1)]
    per_word = _K1 * _B * len(sample) / max(words, 1)
    terms = []
    for phrase, count in zip(phrases, holders, strict=True):
        rarity, text = max(math.log((len(sample) - count + 0.5) / (count + 0.5)), 1e-6), _spaced(phrase)
        hits = _joined(" + ", (_weighted_hits(column, weight, text) for column, weight in weights.items()))
        damping = f"({_K1 * (1 - _B)} + CAST(? AS FLOAT) * length)"
        terms.append(
            Subquery(
                f"CAST(? AS FLOAT) * (1 - {damping} / ({damping} + {hits.sql}))",
                [rarity * (_K1 + 1), per_word, per_word, *hits.parameters],
            )
        )
    return _joined(" + ", terms)


def _weighted_hits(column: str, weight: int, text: str) -> Subquery:
    stems = f"{column}_stems"
    return Subquery(
        f"{weight} * (octet_length({stems}) - octet_length(replace({stems}, ?, ''))) / ?", [text, len(text.encode())]
    )
