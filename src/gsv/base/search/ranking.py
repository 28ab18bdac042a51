"""Ranks the passages of some documents. A passage is judged by its words, its meaning, and what stands around it."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, chain, repeat
from typing import Generic, TypeVar

from gsv.base.search.passages import Passage
from gsv.base.search.query import Query
from gsv.base.search.words import folded

S = TypeVar("S")

# What each kind of evidence adds to a score. Those of words are per BM25 of the best passage.
_OWN_WORDS, _WORDS_NEARBY, _WORDS_IN_DOCUMENT, _WORDS_BEFORE, _WORDS_IN_QUESTION_BEFORE = 2.0, 2.5, 2.0, 0.25, 1.25
_TITLE, _LABEL, _TELLS_WHEN, _ONLY_ASKS = 1.7, 2.0, 2.0, -0.5
# These are per standard deviation of the similarity.
_OWN_MEANING, _MEANING_BEFORE, _MEANING_AFTER, _MEANING_OF_QUESTION_BEFORE, _BEST_MEANING = 0.6, 0.2, 0.1, 0.2, 0.4
_NEARBY = 2  # passages on each side
_FURTHER = 2  # passages of one document, beside its best, that keywords find
_K1, _B = 1.2, 0.3
# The similarity that finds a passage with none of the words, if no document has them all, and if one has.
_SIMILAR, _VERY_SIMILAR = 0.3, 0.45

_LABELLED = re.compile(r"[^:\n]{1,30}:\s")
_ASKS_WHEN = re.compile(r"\b(?:when|how long|what (?:time|day|date))\b")
_TIME = re.compile(
    r"\b(?:yesterday|today|tomorrow|tonight|ago|last|next|recently|since|week|weekend|month|year|\d{4}|\d\d?:\d\d"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august|\w+ember|october)s?\b"
)


@dataclass(slots=True)
class Document(Generic[S]):
    source: S
    key: str  # the parts of one long note share it
    title: str
    passages: list[Passage]
    vectors: bytes = b""  # of its passages, if it is embedded
    similarities: list[float] = field(default_factory=list)  # of each passage to the query, if they are known


@dataclass(slots=True)
class Hit(Generic[S]):
    document: Document[S]
    passage: Passage
    similarity: float
    terms: set[int]  # the places in `Query.terms` of those that it holds
    title_terms: set[int]
    is_near_a_term: bool = False
    score: float = 0.0

    @property
    def snippet(self) -> str:
        return " ".join(self.passage.text.split())


@dataclass(slots=True)
class Found(Generic[S]):
    hits: list[Hit[S]]
    every_word: bool  # some document holds them all


def search(query: Query, documents: list[Document[S]], *, or_some_words: bool = True) -> Found[S]:
    """A sentence finds the passages that may answer it. Keywords find the documents that hold them all."""
    hits = rank(query, documents)
    held: dict[str, set[int]] = {document.key: set() for document in documents}
    for hit in hits:
        held[hit.document.key] |= hit.terms | hit.title_terms
    complete = {key for key, terms in held.items() if len(terms) == len(query.terms)}
    quoted = {number for number, term in enumerate(query.terms) if term.is_quoted}
    if quoted and any(quoted <= terms for terms in held.values()):
        hits = [hit for hit in hits if quoted <= held[hit.document.key]]
    elif quoted:  # whoever quotes wants those very words, and nothing that is only like them
        hits = [hit for hit in hits if or_some_words and (hit.terms or hit.title_terms)]
    if query.is_sentence:
        wanted = [hit for hit in hits if hit.is_near_a_term or hit.title_terms or hit.similarity >= _SIMILAR]
        return Found(wanted, bool(complete))
    listed = complete or {key for key, terms in held.items() if terms and or_some_words}
    least = _VERY_SIMILAR if complete else _SIMILAR
    similar = [hit for hit in hits if hit.similarity >= least and hit.document.key not in listed]
    return Found(_by_document(query, [hit for hit in hits if hit.document.key in listed], similar), bool(complete))


def _by_document(query: Query, hits: list[Hit[S]], similar: list[Hit[S]]) -> list[Hit[S]]:
    """Each document's best passage comes before the further ones of any, so that a long one crowds out no other."""
    count = len(query.terms)
    by_key: dict[str, list[Hit[S]]] = {}
    for hit in [*sorted(hits, key=lambda hit: (-len(hit.terms | hit.title_terms), not hit.terms)), *similar]:
        by_key.setdefault(hit.document.key, []).append(hit)
    further = [
        hit
        for own in by_key.values()
        for hit in own[1 : 1 + _FURTHER]
        if len(hit.terms) == count or (not own[0].terms and hit.similarity >= _SIMILAR)
    ]
    first = sorted(
        (own[0] for own in by_key.values()),
        key=lambda hit: (len(hit.title_terms) < count, len(hit.terms) < count, -hit.score),
    )
    return [*first, *further]


def enough(documents: Iterable[Document[S]], keys: int, count: int = 24, chars: int = 150_000) -> list[Document[S]]:
    """Takes the first documents: so many, or so much text, but in any case those of `keys` sources if it can."""
    taken: list[Document[S]] = []
    parts: Counter[str] = Counter()
    for document in documents:
        parts[document.key] += 1
        if (chars > 0 and len(taken) < count) or parts[document.key] == 1:
            taken.append(document)
            chars -= sum(len(passage.text) for passage in document.passages)
        if (chars <= 0 or len(taken) >= count) and (len(parts) >= keys or parts.total() > keys + 5 * count):
            break
    return taken


def best_of_each(hits: list[Hit[S]]) -> list[Hit[S]]:
    best: dict[str, Hit[S]] = {}
    for hit in hits:
        best.setdefault(hit.document.key, hit)
    return list(best.values())


def rank(query: Query, documents: list[Document[S]]) -> list[Hit[S]]:
    """Returns every passage, best first. Equal ones keep the order of their documents."""
    documents = [document for document in documents if document.passages]
    hits: list[Hit[S]] = []
    spans = []
    for document in documents:
        title_terms: set[int] = set()
        similarities = chain(document.similarities, repeat(0.0))  # only the start of a long message is embedded
        spans.append(range(len(hits), len(hits) + len(document.passages)))
        for passage, similarity in zip(document.passages, similarities, strict=False):
            hits.append(Hit(document, passage, similarity, set(), title_terms))
    if hits:
        texts = [folded(_with_heading(hit)) for hit in hits]
        _score_words(query, hits, texts, spans)
        _score_titles(query, hits, spans)
        _score_meaning(hits, spans)
        _score_form(query, hits, texts)
    return sorted(hits, key=lambda hit: -hit.score)


def _with_heading(hit: Hit[S]) -> str:
    heading = hit.passage.heading
    return hit.passage.text if heading in hit.document.title else f"{hit.passage.text}\0{heading}"


def _joined(texts: list[str]) -> tuple[str, list[int]]:
    """One search of a long text is much quicker than many of short ones."""
    return "\0".join(texts), list(accumulate((len(text) + 1 for text in texts), initial=0))


def _rarity(holders: int, among: int) -> float:
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


def _score_words(query: Query, hits: list[Hit[S]], texts: list[str], spans: list[range]) -> None:
    whole, starts = _joined(texts)
    span_of = [span for span in spans for _ in span]
    mean_chars = starts[-1] / len(texts)
    own, nearby = [0.0] * len(hits), [0.0] * len(hits)
    of_document = dict.fromkeys(spans, 0.0)
    labelled = set()
    for number, term in enumerate(query.terms):
        counts: dict[int, int] = {}
        for place in term.places(whole):
            at = bisect_right(starts, place) - 1
            counts[at] = counts.get(at, 0) + 1
            if place == starts[at] and _LABELLED.match(texts[at]):
                labelled.add(at)
        weight = _rarity(len(counts), len(hits)) * term.weight**0.5
        best_nearby: dict[int, float] = {}
        in_document: Counter[range] = Counter()
        for at, count in counts.items():
            score = weight * count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * len(texts[at]) / mean_chars))
            own[at] += score
            hits[at].terms.add(number)
            span = span_of[at]
            in_document[span] += count
            for near in range(max(span.start, at - _NEARBY), min(span.stop, at + _NEARBY + 1)):
                if score > best_nearby.get(near, 0):
                    best_nearby[near] = score
        for at, score in best_nearby.items():
            nearby[at] += score
        weight = _rarity(len(in_document), len(spans)) * term.weight
        for span, count in in_document.items():
            of_document[span] += weight * count * (_K1 + 1) / (count + _K1)
    best = max(own) or 1
    for span, shared in of_document.items():
        for at in span:
            score = _OWN_WORDS * own[at] + _WORDS_NEARBY * nearby[at] + _WORDS_IN_DOCUMENT * shared
            if at > span.start and own[at - 1]:
                score += own[at - 1] * (_WORDS_IN_QUESTION_BEFORE if "?" in texts[at - 1] else _WORDS_BEFORE)
            hits[at].score = score / best + (_LABEL if at in labelled else 0)
            hits[at].is_near_a_term = nearby[at] > 0


def _score_titles(query: Query, hits: list[Hit[S]], spans: list[range]) -> None:
    whole, starts = _joined([folded(hits[span.start].document.title) for span in spans])
    for number, term in enumerate(query.terms):
        holders = {spans[bisect_right(starts, place) - 1] for place in term.places(whole)}
        score = _TITLE * _rarity(len(holders), len(spans)) * term.weight**0.5
        for span in holders:
            hits[span.start].title_terms.add(number)  # the passages of a document share this set
            for at in span:
                hits[at].score += score


def _score_meaning(hits: list[Hit[S]], spans: list[range]) -> None:
    if not (known := [hit.similarity for hit in hits if hit.similarity]):
        return
    mean = sum(known) / len(known)
    deviation = max(math.sqrt(sum((each - mean) ** 2 for each in known) / len(known)), 0.08)
    for span in spans:
        scores = [0.0, *((hits[at].similarity - mean) / deviation if hits[at].similarity else 0.0 for at in span), 0.0]
        shared, asked = _BEST_MEANING * max(scores[1:-1]), False
        for at, before, own, after in zip(span, scores, scores[1:], scores[2:], strict=False):
            before *= _MEANING_BEFORE + _MEANING_OF_QUESTION_BEFORE * asked
            hits[at].score += _OWN_MEANING * own + before + _MEANING_AFTER * after + shared
            asked = "?" in hits[at].passage.text


def _score_form(query: Query, hits: list[Hit[S]], texts: list[str]) -> None:
    asks_when = _ASKS_WHEN.search(query.text.lower())
    for hit, text in zip(hits, texts, strict=True):
        if hit.passage.text.endswith("?"):
            hit.score += _ONLY_ASKS
        if asks_when and hit.is_near_a_term and _TIME.search(text):
            hit.score += _TELLS_WHEN
