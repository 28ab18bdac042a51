import pytest
from hypothesis import given
from hypothesis import strategies as st

from gsv.models.voice.pieces import split
from gsv.models.voice.speakable import speakable


@pytest.mark.parametrize(
    ("markdown", "spoken"),
    [
        ("# Plan\n\nDo **this**, ~~not~~ `that`, [here](https://example.com).", "Plan. Do this, not that, here."),
        ("Run:\n\n```sh\nrm -r x\n```\n\n---\n\nDone", "Run: Code block omitted. Done."),
        ("<div>\nA **bold**<br>move\n</div>", "A bold move."),
        ("![a red *fox*](fox.png)", "Image: a red fox."),
        ("> To be", "Quote: To be."),
        ("- [x] milk\n- [ ] eggs\n- bread\n  - rye", "Done: milk. Todo: eggs. bread. rye."),
        ("3. three\n4. four", "3. three. 4. four."),
        ("|Day|Sky|\n|-|-|\n|Mon|sun|\n|Tue||", "Row 1. Day: Mon, Sky: sun. Row 2. Day: Tue."),
        ("|n|\n|-|\n" + "|1|\n" * 7, "Table with 7 rows and 1 column omitted."),
        ("|a|b|c|d|e|\n|-|-|-|-|-|\n|1|2|3|4|5|", "Table with 1 row and 5 columns omitted."),
        ("Great 🎉 ! Tea &amp; cake 👩‍👩‍👧 ?!?!?!", "Great! Tea & cake?!?"),
        ("2 * 3 < 7, snake_case_name, and .5 of .gitignore", "2 * 3 < 7, snake_case_name, and .5 of .gitignore."),
        ("***\n\n🎉 ✅ ❤️ ...", ""),
    ],
)
def test_markdown_becomes_what_a_person_would_read_out(markdown, spoken):
    assert speakable(markdown, is_markdown=True) == spoken


def test_plain_text_keeps_its_marks_and_is_only_tidied():
    assert speakable("# a  **b** 🎉\n&lt;c&gt; x&copy=2 ....... ", is_markdown=False) == "# a **b** <c> x&copy=2..."


def test_deep_nesting_loses_no_words():
    assert "deep" in speakable("".join(f"{'  ' * depth}- a\n" for depth in range(20)) + " " * 40 + "- deep", True)


@given(st.text("ab1 \n#*_`>-|[]()!<>&;.:\\x~"))
def test_any_markdown_gives_one_line(text):
    assert "\n" not in speakable(text, is_markdown=True)


@given(st.text("ab1 .,!。"), st.integers(1, 20))
def test_pieces_fit_and_lose_nothing(text, max_chars):
    pieces = split(text, max_chars)
    assert all(0 < len(piece) <= max_chars for piece in pieces)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")


def test_a_text_is_cut_at_the_best_pause():
    assert split("One two. Pi is 3.14, or so they say", 18) == ["One two.", "Pi is 3.14,", "or so they say"]
