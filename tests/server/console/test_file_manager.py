"""Files, in a browser."""

import io
from urllib.parse import quote
from zipfile import ZipFile

from PIL import Image
from playwright.sync_api import expect
from server.console.browser import check_accessible, open_by_link, press

from gsv.protocol import fs

ODD_NAMES = ("9.41\u202fAM.png", 'a "b"; c%22\\.txt', "\u3000\u00a0👩\u200d💻.txt")


def tick(page, name):
    page.get_by_role("checkbox", name=f"Select {name}", exact=True).check()


def drop(page, *paths):
    """As from the desktop, which a script in the page cannot imitate for a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 300, "data": data})


def test_a_day_with_the_file_manager(page, me, tmp_path):
    trip = tmp_path / "trip"
    (trip / "empty").mkdir(parents=True)
    (trip / "plan.md").write_text("# Lisbon\n\nTake the **tram**.\n")
    Image.new("RGB", (40, 30)).save(trip / "map.png")
    open_by_link(page, me)
    page.goto("/files")
    dialog, rows = page.get_by_role("dialog"), page.locator("tbody .entry")

    press(page, "Upload")
    picked = [{"name": name, "mimeType": "text/plain", "buffer": b"x"} for name in ODD_NAMES]
    page.get_by_label("Files", exact=True).set_input_files(picked)
    press(page, "Upload here")
    expect(page.locator("#toast")).to_have_text("Uploaded 3 items")
    assert [me.cat(name) for name in ODD_NAMES] == ["x"] * 3

    me.put("trip/plan.md", "older")
    drop(page, trip)
    expect(dialog.locator("output")).to_contain_text("“plan.md” exists already in /home/user/trip")
    check_accessible(page)
    page.get_by_label("Replace files").check()
    press(page, "Upload here")
    expect(rows).to_have_count(6)
    assert me.call(fs.List("trip/empty")).entry.kind == "dir" and "Lisbon" in me.cat("trip/plan.md")

    page.get_by_role("checkbox", name="Select trip").focus()
    page.keyboard.press("Space")
    check_accessible(page)
    page.keyboard.press("F2")
    page.keyboard.type("knowledge\n")
    expect(dialog.locator("output")).to_contain_text("“knowledge” exists already")
    page.get_by_label("New name").fill("Lisbon")
    page.keyboard.press("Enter")
    expect(rows.filter(has_text="Lisbon")).to_be_visible()

    me.put(f"Lisbon/{ODD_NAMES[1]}", "in the way")
    tick(page, ODD_NAMES[1])
    page.get_by_role("checkbox", name="Select 9.41").check()
    press(page, "Move")
    press(page, "Lisbon")
    expect(dialog.locator("b")).to_have_text("/home/user/Lisbon")
    press(page, "Move here")
    press(page, "Replace it")
    expect(rows).to_have_count(4)
    assert me.cat(f"Lisbon/{ODD_NAMES[1]}") == "x"

    tick(page, "Lisbon")
    with page.expect_download() as download:
        press(page, "Download")
    with ZipFile(download.value.path()) as archive:
        assert archive.read("Lisbon/map.png") == (trip / "map.png").read_bytes() and archive.getinfo("Lisbon/empty/")
    press(page, "Hide from agents")
    expect(page.locator("tbody .pill")).to_have_text("hidden from agents")

    page.goto("/files?path=Lisbon/map.png")
    expect(page.get_by_role("img", name="map.png")).to_have_js_property("naturalWidth", 40)
    page.get_by_role("link", name="Lisbon").click()
    page.get_by_role("searchbox").fill("Tram")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("1 result")
    check_accessible(page)
    page.get_by_role("link", name="plan.md").click()
    expect(page.locator("article strong")).to_have_text("tram")
    check_accessible(page)
    press(page, "Delete")
    press(page, "Yes, delete")
    page.wait_for_url("/files?path=/home/user/Lisbon")
    page.go_back()
    expect(page.locator("main")).to_contain_text("This was deleted")
    press(page, "Restore")
    page.get_by_role("link", name="Old versions").click()
    expect(page.locator("tbody tr")).to_contain_text(["Deleted by user"])
    check_accessible(page)
    assert [fault.split(" of ")[1][:3] for fault in page.faults] == ["409", "409", "409", "404"]
    page.faults.clear()


def test_a_search_counts_pages_and_marks_a_partial_match(console, me):
    me.call(fs.Put([fs.Upload(f"knowledge/n{number}.md", data=f"ferns {number}".encode()) for number in range(45)]))
    assert "1 to 10 of 45 results" in console.text("/files/search?q=ferns")
    assert "31 to 45 of 45 results" in console.text("/files/search?q=ferns&only=notes&offset=30")
    assert "No note has all of your words" in console.text("/files/search?q=ferns+zeppelin")
    assert "no word to look for" in console.text(f"/files/search?q={quote(chr(34))}")


def test_a_document_is_previewed_and_an_archive_names_what_it_lacks(console, me, other):
    me.put("letter.rtf", r"{\rtf1\ansi Dear Ada,\par}")
    assert "Dear Ada," in console.page("/files?path=letter.rtf").xpath("string(//article)")
    other.sh("mkdir t; echo a > t/open; echo b > t/closed; chmod 600 t/closed; ln -s open t/link")
    other.call(fs.Share("t", "user"))
    with ZipFile(io.BytesIO(console.get("/files/download?path=/home/other/t").data)) as archive:
        assert archive.namelist() == ["t/", "t/open", "NOT INCLUDED.txt"]
        assert b"t/closed" in archive.read("NOT INCLUDED.txt")
