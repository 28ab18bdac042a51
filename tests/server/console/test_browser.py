"""Journeys through the console, in Chromium."""

from contextlib import closing

import pytest
from playwright.sync_api import expect
from server.console.browser import open_by_link, press
from server.console.trickle import TricklingModel
from services.voice.stand_in import HEARD, VoiceService
from support.devices import thread_device
from support.model import call, shell
from support.waiting import eventually

from gsv.protocol import accounts, devices, notices, proc, sched


def send(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    page.wait_for_url(f"/{name.lower()}")


def test_a_day_with_the_console(page, me, model, tmp_path):
    me.call(accounts.SetPassword("correct horse"))
    me.put("/home/agent/old.txt", "last year's list\n")
    me.put("/home/agent/context.d/10-style.md", "Be brief.\n")
    device = thread_device(me, "laptop", tmp_path / "laptop")
    page.goto("/")
    page.get_by_label("Name").fill("user")
    page.get_by_label("Password").fill("correct horse")
    page.keyboard.press("Enter")
    page.wait_for_url("/chat")

    model.script(call("Read", path="old.txt"), shell("rm old.txt"), "It is **gone**. ![a](https://site.example/a.png)")
    send(page, "Tidy up <i>please</i>")
    expect(page.locator(".message.user .plain")).to_have_text("Tidy up <i>please</i>")
    expect(page.locator(".approval .removed")).to_have_text("-last year's list")
    expect(page.locator("#badge")).to_have_text("1")
    press(page, "Approve")
    expect(page.locator("#messages strong")).to_have_text("gone")
    expect(page.locator(".approval, .tool.open, .draft, #working")).to_have_count(0)
    expect(page.locator(".tool b")).to_have_text(["Read", "Run"])
    assert me.cat("/home/agent/old.txt") is None

    go(page, "Agents")
    page.get_by_role("link", name="Your personal agent").click()
    page.wait_for_url("/agents/agent")
    for text in ("Be very brief.\n", "Answer in French.\n"):
        page.get_by_label("10-style.md").fill(text)
        page.keyboard.press("Control+s")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert me.cat("/home/agent/context.d/10-style.md") == text
    page.get_by_role("link", name="Prompt", exact=True).click()
    expect(page.locator("pre")).to_contain_text("Answer in French.")

    go(page, "Devices")
    page.get_by_label("Note").fill("For photographs")
    device.close()
    expect(page.locator("#device-laptop .pill")).to_have_text("offline")  # and what was typed is still there
    press(page, "Save the note")
    eventually(lambda: me.call(devices.GetDevice("laptop")).device.description == "For photographs")

    press(page, "Pair a device")
    page.get_by_label("Name").fill("shelf")
    press(page, "Get the command")
    expect(page.locator("output .secret code")).to_contain_text("device run --id shelf")
    page.keyboard.press("Escape")

    go(page, "Schedules")
    press(page, "New schedule")
    page.get_by_label("Name").fill("plants")
    page.get_by_label("What").select_option("reminder")
    page.get_by_label("Text").fill("Water the plants.")
    press(page, "Add")
    page.wait_for_url("/schedules/*")
    press(page, "Run now")
    expect(page.locator("tbody .pill")).to_have_text("ok")
    assert me.call(sched.List()).schedules[0].expression.timezone == "Europe/Berlin"
    go(page, "Inbox")
    expect(page.locator("main")).to_contain_text("Water the plants.")

    page.set_viewport_size({"width": 360, "height": 700})
    press(page, "More")
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in to gsv")).to_be_visible()


def test_a_reload_or_a_lost_connection_loses_nothing(page, me, kernel, model):
    open_by_link(page, me)
    with closing(TricklingModel()) as slow:
        me.set("config/ai/endpoint", slow.url)
        send(page, "Write")
        slow.write("# Plan\n\nFirst half")
        expect(page.locator(".draft h1")).to_have_text("Plan")
        page.get_by_role("textbox", name="Message").fill("Not sent yet")
        page.locator("#picker").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"ferns"})
        page.evaluate("import('/static/stash.js').then((stash) => stash.keptFiles(''))")  # waits for the write
        page.reload()
        slow.write(", second half.\n\n" + "A long line of it.\n\n" * 1500)
        expect(page.locator(".draft p").first).to_have_text("First half, second half.")
        slow.finish()
        expect(page.locator("#messages .prose p")).to_have_count(1501)
        expect(page.locator(".draft")).to_have_count(0)
    me.set("config/ai/endpoint", model.url)
    page.reload()
    expect(page.locator("#messages .prose p").last).to_be_in_viewport()
    assert not page.faults

    kernel.stop()
    press(page, "Send")
    expect(page.locator("#composer output")).to_contain_text("did not answer")
    kernel.start()
    me.call(notices.Notify("While you were away"))
    expect(page.locator("#badge")).to_have_text("1")
    press(page, "Send")
    expect(page.locator("#messages .prose").last).to_have_text("done")
    said = me.history(role="user")[-1].content
    assert said.startswith("Not sent yet") and me.cat(said.rpartition(" ")[2]) == "ferns"
    expect(page.get_by_role("textbox", name="Message")).to_be_empty()
    me.call(proc.Reset())
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator(".message")).to_have_count(0)
    page.faults[:] = [fault for fault in page.faults if "ERR_CONNECTION" not in fault and "404" not in fault]


def test_earlier_messages_load_above_and_a_refused_form_keeps_its_text(page, me):
    for number in range(30):
        me.run(f"message {number}")
    open_by_link(page, me)
    press(page, "Show earlier messages")
    expect(page.locator(".message.user .plain")).to_have_text([f"message {number}" for number in range(30)])

    me.put("~/note.md", "first")
    page.goto("/files?path=note.md&edit=1")
    page.get_by_label("Contents").fill("mine")
    me.put("~/note.md", "an agent's")
    press(page, "Save")
    expect(page.locator("[data-edits] output")).to_contain_text("changed since you opened it")
    expect(page.get_by_label("Contents")).to_have_value("mine")
    assert me.cat("~/note.md") == "an agent's" and "409" in page.faults.pop()


def test_a_message_is_dictated_and_its_answer_read_aloud(page, me):
    with closing(VoiceService()) as service:
        service.serve(me, "openai")
        open_by_link(page, me)
        page.evaluate("""() => {
            const start = MediaRecorder.prototype.start;
            MediaRecorder.prototype.start = function () {
                this.onstart = () => (window.hasSound = true);
                start.call(this);
            };
        }""")
        press(page, "Dictate")
        eventually(lambda: page.evaluate("window.hasSound"))
        press(page, "Dictate")
        expect(page.get_by_role("textbox", name="Message")).to_have_value(HEARD)
        page.keyboard.press("Enter")
        press(page, "Read aloud")
        expect(page.locator("[data-speak][aria-pressed=true]")).to_be_attached()
        assert service.requests[-1].fields["input"].startswith("done")


def test_a_save_during_a_slow_save_follows_it(page, me):
    me.put("note.md", "")
    open_by_link(page, me)
    page.goto("/files?path=note.md&edit=1")
    held = []
    page.route("**/files/save", lambda route: route.continue_() if held else held.append(route))
    for text in ("one", "one two"):
        page.get_by_label("Contents").fill(text)
        page.keyboard.press("Control+s")
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert me.cat("note.md") == "one two"


def test_a_double_tap_answers_one_request_and_each_card_names_its_chat(page, me, model):
    for name in ("first", "other"):
        me.put(f"/home/agent/{name}", "x")
        model.script(shell(f"rm {name}"))
        me.run("tidy up", me.spawn(label=f"{name} chat"))
    open_by_link(page, me)
    page.goto("/inbox")
    card = page.locator(".approval").first
    expect(card).to_contain_text("May your agent delete “/home/agent/first”, while working on “tidy up”?")
    expect(card).to_contain_text("In first chat")
    button = card.get_by_role("button", name="Approve")
    button.click(trial=True)
    box = button.bounding_box()
    button.click()
    page.wait_for_function("() => document.querySelectorAll('.approval').length === 1")
    page.mouse.click(box["x"] + 5, box["y"] + 5)
    press(page, "Deny")
    expect(page.locator(".approval")).to_have_count(0)
    assert (me.cat("/home/agent/first"), me.cat("/home/agent/other")) == (None, "x")


REPORT = """python3 - <<'END'
import glob, matplotlib.pyplot as plt, openpyxl
book = openpyxl.load_workbook(glob.glob("/home/user/attachments/*/costs 2026.xlsx")[0])
invoice = open(glob.glob("/home/user/attachments/*/invoice.pdf")[0], "rb").read()
book.active.append(["Invoice", int(invoice.split(b"Total ")[1][:3])])
book.save("new costs.xlsx")
plt.bar(*zip(*book.active.values))
plt.savefig("chart.png", dpi=50)
END
give chart.png 'new costs.xlsx'"""


def test_an_invoice_and_a_workbook_go_in_and_a_chart_and_a_workbook_come_back(page, me, model, real_shell, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.active.append(["Rent", 900])
    book.save(tmp_path / "costs 2026.xlsx")
    (tmp_path / "invoice.pdf").write_bytes(b"%PDF-1.4\nBT (Total 420) Tj ET\n%%EOF")
    model.script(shell(REPORT), "Here they are.")
    open_by_link(page, me)
    page.locator("#picker").set_input_files([tmp_path / "invoice.pdf", tmp_path / "costs 2026.xlsx"])
    send(page, "Add the invoice, and chart it")
    expect(page.locator(".message.user a")).to_have_text(["invoice.pdf", "costs 2026.xlsx"])
    expect(page.locator(".message.user .plain")).to_have_text("Add the invoice, and chart it")
    expect(page.get_by_role("img", name="chart.png")).to_have_js_property("naturalWidth", 320, timeout=60_000)
    with page.expect_download() as download:
        page.get_by_role("link", name="new costs.xlsx").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    assert saved.name == "new costs.xlsx"
    assert list(openpyxl.load_workbook(saved).active.values) == [("Rent", 900), ("Invoice", 420)]
