"""Keyword search of the manual, by excerpt."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from gsv.base.commands.man import manual_pages
from gsv.protocol.apps import Excerpt, ReferenceResult
from gsv.runtime.process.state.words import terms

_EXCERPT_CHARS = 2000
_MATCHES = 3
_OVERVIEW = "agent-app"
_GUIDANCE = (
    "Use only commands, settings and APIs that the manual names, and only devices that system_status reports."
    " `man TOPIC` in Shell on the target gsv prints a whole page."
)


def search(query: str) -> ReferenceResult:
    pages = manual_pages()
    excerpts = [each for topic, page in pages.items() for each in _excerpts(topic, page.read_text("utf-8"))]
    wanted = " OR ".join(f'"{word}"' for word in terms(query)) or '""'
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE words USING fts5 (topic, section, text, tokenize = 'porter unicode61')")
        index.executemany("INSERT INTO words VALUES (?, ?, ?)", [(p.topic, p.section, p.reference) for p in excerpts])
        best = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words, 4, 4, 1) LIMIT ?"
        matches = [excerpts[row - 1] for (row,) in index.execute(best, (wanted, _MATCHES))]
    matches = matches or [each for each in excerpts if each.topic == _OVERVIEW][:1]
    return ReferenceResult(_GUIDANCE, len(matches), matches, list(pages))


def _excerpts(topic: str, page: str) -> Iterator[Excerpt]:
    for title, lines in _sections(page):
        parts = [""]
        for line in lines:
            if parts[-1] and len(parts[-1]) + len(line) > _EXCERPT_CHARS:
                parts.append("")
            parts[-1] += line
        if parts[0].strip():
            yield from (Excerpt(topic, title, n, len(parts), text.strip()) for n, text in enumerate(parts, 1))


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
