"""Keyword search of the manual, by passage."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from gsv.base.commands.man import manual_pages
from gsv.protocol.apps import Passage, ReferenceResult
from gsv.runtime.process.state.words import terms

_PASSAGE_CHARS = 2000
_MATCHES = 3
_OVERVIEW = "agent-app"
_GUIDANCE = (
    "Use only commands, settings and APIs that the manual names, and only devices that system_status reports."
    " `man TOPIC` in Shell on the target gsv prints a whole page."
)


def search(query: str) -> ReferenceResult:
    pages = manual_pages()
    passages = [each for topic, page in pages.items() for each in _passages(topic, page.read_text("utf-8"))]
    wanted = " OR ".join(f'"{word}"' for word in terms(query)) or '""'
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE words USING fts5 (topic, section, text, tokenize = 'porter unicode61')")
        index.executemany("INSERT INTO words VALUES (?, ?, ?)", [(p.topic, p.section, p.reference) for p in passages])
        best = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 4, 4, 1) LIMIT ?"
        matches = [passages[row - 1] for (row,) in index.execute(best, (wanted, _MATCHES))]
    matches = matches or [each for each in passages if each.topic == _OVERVIEW][:1]
    return ReferenceResult(_GUIDANCE, len(matches), matches, list(pages))


def _passages(topic: str, page: str) -> Iterator[Passage]:
    for title, lines in _sections(page):
        parts = [""]
        for line in lines:
            if parts[-1] and len(parts[-1]) + len(line) > _PASSAGE_CHARS:
                parts.append("")
            parts[-1] += line
        if parts[0].strip():
            yield from (Passage(topic, title, n, len(parts), text.strip()) for n, text in enumerate(parts, 1))


def _sections(page: str) -> list[tuple[str, list[str]]]:
    sections: list[tuple[str, list[str]]] = [("", [])]
    in_code = False
    for line in page.splitlines(keepends=True):
        in_code ^= line.startswith("```")
        if line.startswith("#") and not in_code:
            sections.append((line.strip("# \n"), []))
        else:
            sections[-1][1].append(line)
    return sections
