"""What a document or a search cannot give is named, and never comes as something else."""

import io
import zipfile
from email.message import EmailMessage

import pptx
import pytest
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table
from support.devices import thread_device, use
from support.documents import invoice, pdf, saved
from support.person import AGENT_HOME

from gsv.base.documents import converter
from gsv.base.documents.kinds import kind_of
from gsv.base.tools import search
from gsv.protocol import fs
from gsv.services.net.readable import to_markdown


def text_of(name, data):
    return converter.markdown(name, data, kind_of(name, data)).decode()


def book(*chapters):
    numbers = range(len(chapters))
    items = "".join(f'<item id="c{n}" href="c%20{n}.xhtml" media-type="application/xhtml+xml"/>' for n in numbers)
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    with zipfile.ZipFile(out := io.BytesIO(), "w") as package:
        package.writestr("mimetype", "application/epub+zip")
        root = '<rootfile full-path="b/a.opf" media-type="application/oebps-package+xml"/>'
        package.writestr("META-INF/container.xml", f"<container><rootfiles>{root}</rootfiles></container>")
        package.writestr("b/a.opf", f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>")
        for number, chapter in enumerate(chapters):
            if chapter is not None:
                package.writestr(f"b/c {number}.xhtml", chapter)
    return out.getvalue()


def page(body):
    head = "<head><title/><style>.up { vertical-align: super }</style></head>"
    return f'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml">{head}<body>{body}</body></html>'


def test_raised_cents_stay_raised_wherever_html_is_read():
    ways = ["<sup>99</sup>", '<SUP id="a"><b>99</b></SUP>', '<span style="vertical-align:super">99</span>']
    source = page(
        "".join(f"<p>$19{way} each</p>" for way in [*ways, '<span class="a up">99</span>']) + "<p><b>77</b></p>"
    )
    (mail := EmailMessage()).set_content(source, subtype="html")
    for text in (text_of("a.eml", bytes(mail)), text_of("a.epub", book(source)), to_markdown(source, "http://a.test")):
        assert text.replace("*", "").replace("^", "").count("$19⁹⁹ each") == 4 and "77" in text


def test_raised_digits_stay_raised_in_a_pdf_a_slide_and_a_cell():
    price = "$19<super>99</super>"
    prose = Paragraph(f"Only {price} for 5 m<super>2</super> or 10<super>-3</super> g, by 12.50<br/>34 more")
    SimpleDocTemplate(out := io.BytesIO()).build([prose])
    assert "Only $19⁹⁹ for 5 m² or 10⁻³ g, by 12.50\n34 more" in text_of("a.pdf", out.getvalue())
    rows = [["What", "Old", "New"], ["tea", "", Paragraph(price)], ["jam", "2.50", "3.50"], ["egg", "1.50", "4.50"]]
    SimpleDocTemplate(out := io.BytesIO()).build([Table(rows, colWidths=100)])
    head, tea = (line for line in text_of("a.pdf", out.getvalue()).split("\n") if "New" in line or "tea" in line)
    assert tea.index("$19⁹⁹") == head.index("New")
    deck, sheets = pptx.Presentation(), Workbook()
    line = deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text_frame.paragraphs[0]
    line.add_run().text, (cents := line.add_run()).text = "$19", "99"
    cents.font._element.set("baseline", "30000")
    sheets.active["A1"] = CellRichText("$19", TextBlock(InlineFont(vertAlign="superscript"), "99"))
    assert "$19⁹⁹" in text_of("a.pptx", saved(deck)) and "$19⁹⁹" in text_of("a.xlsx", saved(sheets))


def test_a_book_keeps_sloppy_chapters_and_names_lost_ones():
    sloppy, cut = page("<p>one<br>two &nbsp;& thrée</p><p>four</p>"), page("<p>five</p><p>six</p>")[:-20]
    data = book(sloppy, None, b"\0\1junk", page("<p>flipped</p>"), cut, page("<p>last</p>"))
    text = text_of("a.epub", data := data.replace(b"flipped", b"flopped"))
    wanted = [
        "one",
        "two",
        "thrée",
        "four",
        "1.xhtml, is missing",
        "2.xhtml, is damaged",
        "3.xhtml, is damaged",
        "five",
    ]
    places = [text.index(each) for each in (*wanted, "its end may be missing", "last")]
    assert places == sorted(places)
    assert search.scan_file("a.epub", data)[1].reason.startswith("has parts without readable text")


@pytest.mark.parametrize("end", [b" \n", b"\t \r\n"])
def test_spaces_at_the_ends_of_a_mails_lines_change_nothing(end):
    (mail := EmailMessage())["Subject"] = "Bill"
    mail.set_content("Grüße " * 30, cte="quoted-printable")
    mail.add_attachment(invoice(), "application", "pdf", filename="bill.pdf")
    mail.add_attachment(b"junk", "application", "pdf", filename="bad.pdf")
    text = text_of("a.eml", bytes(mail))
    assert "1,234.50" in text and "bad.pdf\n\n[It is damaged" in text
    assert text_of("a.eml", bytes(mail).replace(b"\n", end)) == text


LINES = ["café au lait", "café\u00a0au\u202flait", "cafe\u0301 au lait", "ca\u200bfé au l\u00adait"]
FILES = {
    **{f"{number}.txt": f"first\n{line}\n".encode() for number, line in enumerate(LINES)},
    "western.txt": "first\ncafé\u00a0au lait\n".encode("cp1252"),
    "other.txt": "cafe au lait \N{EM DASH} it\u2019s\tthin".encode(),
    "scan.pdf": pdf("cover", (255, 0, 0)),
    "torn.pdf": b"%PDF-1.4 torn",
}


def check_searches(find):
    for query in LINES:
        found = find(query)
        assert all(f"{number}.txt:2: {line}" in found for number, line in enumerate(LINES))
        assert "western.txt:2" in found and "other.txt" not in found
    assert "other.txt:1" in find("it's") and "No matches" in find("s thin") and find("\u200b").count(".txt:") == 1
    assert "scan.pdf has a scan in place of text on page 2" in found and "torn.pdf is damaged" in found
    assert "scan.pdf has a scan" in find("total", path="scan.pdf")


def test_a_device_searches_the_same_way(me, model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (work := tmp_path / "work").mkdir()
    for name, data in FILES.items():
        (work / name).write_bytes(data)
    with thread_device(me, "box", work):
        check_searches(lambda query, **more: use(me, model, "Search", query=query, **more))


def test_search_overlooks_what_cannot_be_seen_and_names_what_it_cannot_read(me, model):
    for name, data in FILES.items():
        me.put(f"{AGENT_HOME}/{name}", data)
    check_searches(lambda query, **more: use(me, model, "Search", query=query, target="gsv", **more))
    assert [each.path for each in me.call(fs.Search("x", AGENT_HOME, "torn.*")).unsearched] == [
        f"{AGENT_HOME}/torn.pdf"
    ]
