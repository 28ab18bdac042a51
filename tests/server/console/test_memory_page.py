from playwright.sync_api import expect
from server.console.browser import check_accessible, open_by_link, press
from support.model import shell

from gsv.protocol import memory


def test_a_person_sees_undoes_corrects_and_forgets_what_is_remembered(page, me, model):
    me.put("~/knowledge/family.md", "My daughter goes to Hillside Primary school.")
    model.script(shell("memory add Is vegetarian"), "Noted.", "Hillside Primary.")
    me.chat("Remember that I am vegetarian")
    me.chat("Which school does my daughter go to?")
    open_by_link(page, me)
    expect(page.locator(".line").first).to_contain_text("Remembered: Is vegetarian")
    press(page, "Undo")
    expect(page.locator(".line").first).to_contain_text("Undone")
    page.get_by_role("link", name="Recalled the note “family.md”").click()
    expect(page.locator("article")).to_contain_text("Hillside Primary")

    page.goto("/memory")
    press(page, "Add a fact")
    page.get_by_label("The fact").fill("---")
    press(page, "Remember")
    expect(page.locator("dialog output")).to_contain_text("That is no fact")
    page.faults.clear()
    page.get_by_label("The fact").fill("<b>Lives in Leeds")
    press(page, "Remember")
    press(page, "Correct")
    page.locator("dialog[open] textarea").fill("<b>Lives in York")
    press(page, "Save")
    expect(page.locator("td").first).to_have_text("<b>Lives in York")
    check_accessible(page)
    press(page, "Turn off")
    expect(page.get_by_role("heading", name="Recall is off")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Forget")
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    assert not me.call(memory.List()).memories and me.get("users/1001/ai/recall") == "off"
