from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from gsv.server.console import markdown

PIECES = (
    *("<script>alert(1)</script>", '<img src=x onerror="a()">', "![a](https://site.example/a.png)", "[a](", ")", '"'),
    *("javascript:a()", "data:text/html,a", "/logout", "<https://site.example>", "|a|\n|-:|\n|b|\n", "```", "`", "*"),
    *("\n", "\n\n", "- ", "# ", "> ", "word ", "    ", "\r"),
)
documents = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def streamed(text, step):
    growing, settled, tail = markdown.Growing(), "", ""
    for at in range(0, len(text), step):
        more, tail = growing.extend(text[at : at + step])
        settled += more
    return settled + tail


@given(documents)
def test_a_models_text_never_becomes_a_script_an_image_or_a_style(text):
    for rendered in (markdown.to_html(text), streamed(text, 7)):
        for element in html.fragment_fromstring(rendered, create_parent="div").iter():
            assert element.tag not in ("script", "img")
            assert set(element.attrib) <= {"href", "rel", "target", "title", "class", "start"}
            assert element.get("href", "https://").startswith("https://")


def test_a_streamed_answer_looks_like_the_stored_one():
    text = (
        "# Plan\n\nFirst *this*.\n\n1. one\n\n   more\n\n2. two\n\n```py\na\n\nb\n```\n\n|a|b|\n|-|-:|\n|1|2|\n\nEnd."
    )
    assert all(streamed(text, step) == markdown.to_html(text) for step in (1, 3, 20, 1000))


def test_what_a_browser_must_redraw_stays_small_however_long_a_block_grows():
    for opening, piece in (("", "word "), ("", "x"), ("```\n", "# line\n"), ("```\n", "x"), ("", "- item\n")):
        growing, piece = markdown.Growing(), piece * (600 // len(piece))
        updates = [growing.extend(opening)] + [growing.extend(piece) for _ in range(25)]
        assert max(len(tail) for _, tail in updates) < 8000
        whole = "".join(settled for settled, _ in updates) + updates[-1][1]
        mark = piece.split()[-1][-1]
        assert html.fromstring(whole).text_content().count(mark) == piece.count(mark) * 25
        assert "<h1>" not in whole


def test_bare_links_line_breaks_in_cells_and_tick_boxes_are_rendered():
    text = "See https://a.example/x_(y), (https://b.example/?a=1&b=2). `https://c.example` 见https://d.example。好"
    links = html.fromstring(markdown.to_html(text)).xpath("//a/@href")
    assert links == ["https://a.example/x_(y)", "https://b.example/?a=1&b=2", "https://d.example"]
    assert "one<br />\ntwo" in markdown.to_html("|a|\n|-|\n|one<br>two|")
    items = html.fromstring(markdown.to_html("- [ ] milk\n- [x] *eggs*\n- [y] no")).xpath("//li")
    assert [item.text_content() for item in items] == ["☐ milk", "☑ eggs", "[y] no"]
