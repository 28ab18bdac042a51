import io

import pytest
from rich.console import Console

from gsv.cli.chat.drawing.markdown import Blocks, draw

ANSWER = "# Plan\n\n1. one\n\n   more\n2. two\n\n````md\n```\n\ninner\n```\n````\n\nDone.\n"


def drawn(source):
    lines = draw(Console(file=io.StringIO(), width=60, force_terminal=True), source)
    assert not any(segment.style and segment.style.link for line in lines for segment in line)
    return "\n".join("".join(segment.text for segment in line) for line in lines)


@pytest.mark.parametrize("step", [1, 3, 1000])
def test_blocks_end_at_the_same_places_however_the_text_arrives(step):
    blocks = Blocks()
    finished = [block for at in range(0, len(ANSWER), step) for block in blocks.feed(ANSWER[at : at + step])]
    assert finished == ["# Plan\n\n", "1. one\n\n   more\n2. two\n\n", "````md\n```\n\ninner\n```\n````\n\n"]
    assert blocks.tail() == blocks.remainder(ANSWER) == "Done.\n"


def test_a_frame_holds_one_screen_of_a_long_code_block():
    blocks = Blocks()
    blocks.feed("```python\n" + "".join(f"x = {n}\n" for n in range(10_000)))
    assert blocks.tail(2, 1000) == "```python\nx = 9998\nx = 9999\n"


def test_a_reply_with_missed_pieces_is_drawn_whole():
    blocks = Blocks()
    blocks.feed("One.\n\nThree.\n\nFour.\n")
    assert blocks.remainder("One.\n\nTwo.\n\nThree.\n\nFour.\n").startswith("One.")


def test_nothing_in_an_answer_is_obeyed_or_hidden():
    text = drawn("\x1b]0;x\x07 &#x202e; [red]List<T>[/red] [see](https://example.com/a)\n\n<div>kept</div>")
    assert not {"\x1b", "\x07", "\u202e"} & set(text)
    assert all(part in text for part in ("[red]List<T>[/red]", "https://example.com/a", "<div>kept</div>"))
