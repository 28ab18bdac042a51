"""Search of the manual, which answers with the excerpts around the best passages."""

from collections.abc import Iterator

from gsv.base.commands.man import manual_pages
from gsv.base.search import passages, ranking
from gsv.base.search.query import Query
from gsv.protocol.apps import Excerpt, ReferenceResult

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
    documents = [
        ranking.Document(each, str(number), f"{each.topic}\n{each.section}", passages.cut(each.reference))
        for number, each in enumerate(excerpts)
    ]
    wanted = Query(query)
    hits = ranking.best_of_each(ranking.search(wanted, documents).hits) if wanted.terms else []
    matches = [hit.document.source for hit in hits[:_MATCHES]]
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
