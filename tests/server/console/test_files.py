"""The console's files: what is attached, edited, deleted and restored is not lost or opened."""

from contextlib import closing

import pytest
from services.voice.stand_in import HEARD, VoiceService

from gsv.protocol import fs
from gsv.protocol.voice import is_video

VIDEO = b"\0\0\0\x18ftypisom and pictures"
WEBM = b"\x1a\x45\xdf\xa3"


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("clip", VIDEO, True),
        ("note.m4a", VIDEO, False),
        ("clip.webm", WEBM + b"\x86\x86A_OPUS\x86\x85V_VP9", True),
        ("note.webm", WEBM + b"\x86\x86A_OPUS", False),
        ("clip.AVI", b"RIFF0000AVI ", True),
        ("note.ogg", b"OggS\0OpusHead", False),
    ],
)
def test_a_video_is_told_from_a_recording(name, data, expected):
    assert is_video(name, data) == expected


def test_an_attached_video_is_kept_even_if_it_cannot_be_transcribed(console, me):
    with closing(VoiceService()) as service:
        service.serve(me, "openai")
        service.answers.append((400, "application/json", b'{"error": {"message": "no audio"}}'))
        for expected in ("not transcribed", HEARD):
            assert console.upload("/chat/init:1000/send", {"clip.mp4": VIDEO}, message="Look").status == 200
            me.settle()
            said = me.history(role="user")[-1].content
            assert me.cat(said.split()[-1]) == VIDEO.decode()
            assert expected in said


def test_the_editor_keeps_a_file_private(console, me):
    me.sh("echo secret > diary.md; chmod 600 diary.md")
    console.do("/files/save", path="diary.md", text="more", version=me.call(fs.Get(["diary.md"])).files[0].version)
    assert me.sh("stat -c %a diary.md; cat diary.md") == "600\nmore"


def test_deleting_knowledge_asks_and_making_it_again_opens_it_to_agents(console, me):
    assert "keep their notes" in console.page("/files").get_element_by_id("delete").text_content()
    console.do("/files/delete", path="knowledge")
    console.do("/files/new", folder="/home/user", name="knowledge", kind="dir")
    with me.token_client(uid=1001) as agent:
        agent.put("/home/user/knowledge/note.md", "learnt")
    assert me.cat("knowledge/note.md") == "learnt"


def test_a_deleted_file_is_found_downloaded_restored_and_erased(console, me):
    me.put("t/a.md", "first")
    console.do("/files/delete", path="t/a.md")
    [address] = console.page("/files?path=t").xpath("//a[text()='Old versions']/@href")
    page = console.page(address)
    assert console.get(*page.xpath("//a[@download]/@href")).data == b"first"
    for action in ("/files/restore", "/files/erase"):
        console.do(action, **page.xpath(f"//form[@action='{action}']")[0].fields)
        assert me.cat("t/a.md") == "first"
    assert "No old versions" in console.text(address)


def test_a_file_and_a_full_folder_are_deleted_for_good(console, me):
    me.sh("mkdir t; echo a > t/a; echo b > t/b")
    assert not console.page("/files").xpath("//form[@action='/files/purge']")
    for path, left in (("t/a", "b\n"), ("t", None)):
        [form] = console.page(f"/files?path={path}").xpath("//form[@action='/files/purge'][@data-confirm]")
        console.do("/files/purge", **form.fields)
        assert (me.cat("t/a"), me.cat("t/b")) == (None, left)
    assert "No old versions" in console.text("/files/versions?path=t")


def test_only_a_real_picture_is_shown_inline(console, me):
    png = b"\x89PNG\r\n\x1a\n" + bytes(40)
    me.put("page.png", '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>')
    me.put("chart.html", png)
    assert console.get("/files/picture?path=page.png").status == 400
    shown = console.get("/files/picture?path=chart.html")
    assert (shown.data, shown.headers["Content-Type"]) == (png, "image/png")
    assert console.upload("/files/upload", {"9.41\u202fAM.png": png}, folder="~").status == 200


def test_native_paths_in_an_answer_are_links(console, me, model):
    model.script("See /home/agent/a.md, `/tmp/b c.csv` and [`/tmp/x`](/home/agent/d%20e.pdf), not /usr/x or a/tmp/y.")
    me.chat("go")
    links = console.page("/chat").xpath("//div[@class='prose']//a/@href")
    assert links == ["/files?path=/home/agent/a.md", "/files?path=/tmp/b+c.csv", "/files?path=/home/agent/d+e.pdf"]


def test_a_notices_file_downloads_from_the_inbox(console, me):
    me.sh("echo 1,2 > 'a&b.csv'; give 'a&b.csv'")
    [address] = console.page("/inbox").xpath("//a[@download]/@href")
    assert console.get(address).data == b"1,2\n"
