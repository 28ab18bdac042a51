import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsv.base.search import passages, ranking
from gsv.base.search.query import Query
from gsv.base.search.words import folded, indexed, tokens

PIECES = [
    "word ",
    "Long sentence of words. " * 12,
    "\n",
    "\n\n",
    " \n \n",
    "# Head\n",
    "- item\n",
    "東京。" * 90,
    "---\n",
]


def found(query, **texts):
    documents = [ranking.Document(name, name, name, passages.cut(text)) for name, text in texts.items()]
    return [hit.snippet for hit in ranking.search(Query.typed(query), documents).hits]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_passages_are_short_and_start_on_their_lines_and_lose_only_headings(text):
    cut, lines = passages.cut(text), text.split("\n")
    for each in cut:
        assert 0 < len(each.text) <= passages.MAX_CHARS and each.text.split("\n")[0].strip() in lines[each.line - 1]

    def letters(text):
        return "".join(text.replace("# Head", "").split())

    assert letters("\n".join(each.text for each in cut)) == letters(text)


@pytest.mark.parametrize(
    "family",
    [
        "happy happiness", "hope hoping hoped", "run running runs", "study studies studied", "relate relational",
        "possible possibility", "use using used", "tie ties", "file filing", "agree agreed", "control controlling",
    ],
)  # fmt: skip
def test_a_text_holds_a_term_exactly_when_the_index_says_so(family):
    for typed in family.split():
        for written in family.split():
            is_indexed_alike = tokens([indexed(typed)]) == tokens([indexed(written)])
            [term] = Query(f'"{typed}"').terms
            assert bool(term.places(folded(f"un{written}, {written}."))) == is_indexed_alike, (typed, written)


def test_a_question_finds_the_answer_that_follows_its_words_and_keywords_do_not():
    chat = "Ann: Lovely weather.\n\nAnn: Which school did you choose?\n\nBo: Hillside, in the end."
    assert "Bo: Hillside, in the end." in found("which school did Bo choose?", chat=chat, other="Bo: Tea.")[:2]
    assert found("school", chat=chat) == ["Ann: Which school did you choose?"]


def test_irregular_verbs_and_headings_count():
    assert found("buy", a="We bought a van.", b="A busy day.") == ["We bought a van."]
    assert found("cottage code", a="# Locks\n\n## Cottage\n\nCode 12\n\n## Shed\n\nCode 99") == ["Code 12"]
