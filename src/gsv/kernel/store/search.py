"""What a full-text index holds, and what it can be asked. Each store has a `search.py` that does it."""

import re
from typing import NamedTuple

WORD_BREAK = "\N{ZERO WIDTH SPACE}"
# These are Thai, Lao, Japanese, Chinese and Korean.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]")


def with_word_breaks(content: str) -> str:
    """In scripts that do not mark the ends of words, each character counts as one."""
    return content if content.isascii() else _UNSPACED.sub(rf"{WORD_BREAK}\g<0>{WORD_BREAK}", content)


class Definition(NamedTuple):
    """A search index, described as the schema creates it."""

    name: str
    scope: str  # the column whose one word says whose a row is, so that a search skips other people's
    weights: dict[str, int]  # the columns of text
    tokenizer: str
    keeps_text: bool


class Query(NamedTuple):
    scopes: list[str]
    phrases: list[str]  # plain text, which is never read as syntax
    needs_all: bool = True
    only_in: str | None = None  # a column


class Subquery(NamedTuple):
    """Gives `found_id` and, if asked to, `score`, which is BM25 with the best lowest. It is cheapest newest first."""

    sql: str
    parameters: list[object]
