"""What a full-text index holds, and what it can be asked. Each store has a `search.py` that does it."""

from typing import NamedTuple


class Definition(NamedTuple):
    """A search index, described as the schema creates it. It keeps words, and not the text."""

    name: str
    scope: str  # the column whose one word says whose a row is, so that a search skips other people's
    weights: dict[str, int]  # the columns of text


class Query(NamedTuple):
    scopes: list[str]
    phrases: list[str]  # plain text, which is never read as syntax
    needs_all: bool = True
    only_in: str | None = None  # a column


class Subquery(NamedTuple):
    """Gives `found_id` and, if asked to, `score`, which is BM25 with the best lowest. It is cheapest newest first."""

    sql: str
    parameters: list[object]
