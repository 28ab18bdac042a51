import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.telegram import check_message, styled

from gsv.server.channels.adapters.discord import markup
from gsv.server.channels.adapters.formatting import parts_of
from gsv.server.channels.adapters.parts import split
from gsv.services.deliveries.interface import Message

MARKUP = [*"*_`[]()<>#|\\-! \n\t😀", "**", "~~", "```", "\n\n", "\n> ", "\n- ", "](https://site.test/a)", "\n    "]


def shown(text, is_markdown=True):
    parts = parts_of(Message(text, is_markdown=is_markdown), None, split)
    for part in parts:
        check_message(part.text, msgspec.to_builtins(part.entities))
    return [(part.text, styled(part.text, msgspec.to_builtins(part.entities))) for part in parts]


@pytest.mark.parametrize(
    ("markdown", "text", "styles"),
    [
        ("😀 **a `b`** ~~c~~", "😀 a b c", [("bold", "a "), ("code", "b"), ("strikethrough", "c")]),
        ("# Plan\n3. one\n   - in\n4. two", "Plan\n\n3. one\n    • in\n4. two", [("bold", "Plan")]),
        ("<script>1 & 2</script> snake_case_name 2 * 3", "<script>1 & 2</script> snake_case_name 2 * 3", []),
        ("[a](https://site.test/x) [b](tg://user?id=1)", "a b (tg://user?id=1)", [("text_link", "a")]),
        ("![](https://site.test/x.png)", " (https://site.test/x.png)", []),
        ("```py\nif a < b:\n    c()\n```", "if a < b:\n    c()", [("pre", "if a < b:\n    c()")]),
        ("| a |\n|---|\n| 1 |", "| a |\n|---|\n| 1 |", [("pre", "| a |\n|---|\n| 1 |")]),
        ("> quoted\n> on", "> quoted\n> on", []),
        ("[only]: https://site.test", "[only]: https://site.test", []),
        (">" * 200 + " deep", ">" * 200 + " deep", []),
    ],
)
def test_markdown_becomes_text_with_entities(markdown, text, styles):
    assert shown(markdown) == [(text, styles)]


def test_a_code_block_keeps_its_style_and_indentation_across_messages():
    lines = [f"    line({number})" for number in range(600)]
    parts = shown("\n".join(["```", *lines, "```"]))
    assert len(parts) == 3 and all(styles == [("pre", text)] for text, styles in parts)
    assert "\n".join(text for text, _ in parts).splitlines() == lines


def test_no_link_is_lost_to_the_limit_on_entities():
    parts = shown(" ".join(f"[{number}](https://site.test/{number})" for number in range(250)))
    assert [text for _, styles in parts for _, text in styles] == [str(number) for number in range(250)]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(MARKUP) | st.sampled_from([1, 2, 2047, 4095]).map("ж".__mul__), max_size=30))
def test_any_markdown_gives_valid_messages(pieces):
    source = "".join(pieces)
    assert bool(shown(source)) == bool(source.strip())


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text(max_size=4) | st.just("😀"), st.integers(1, 3000)), max_size=5))
def test_splitting_loses_nothing_but_space(runs):
    text = "".join(piece * times for piece, times in runs)
    assert re.sub(r"\s", "", "".join(part for part, _ in shown(text, False))) == re.sub(r"\s", "", text)


def for_discord(text, is_markdown=True):
    return [markup.content(part) for part in parts_of(Message(text, is_markdown=is_markdown), None, markup.split)]


def test_discord_gets_styles_and_links_but_no_mention_or_embed():
    assert for_discord("**a** [b](https://site.test) <@1> https://site.test/a_b") == [
        r"**a** [b](<https://site.test>) \<\@1\> <https://site.test/a_b>"
    ]
    parts = for_discord("*" * 5000, is_markdown=False)
    assert "".join(parts) == r"\*" * 5000 and max(map(len, parts)) <= 2000
