"""Each screen of Settings, Agents and Devices in Chromium: its refusal, and then its main action."""

import json
import re
import sys
from contextlib import closing

import pytest
from playwright.sync_api import expect
from server.channels.stand_ins import Receiver
from server.console.browser import check_accessible, open_by_link, press
from services.net.web_site import Site
from services.voice.stand_in import VoiceService
from support.devices import thread_device
from support.mail import PASSWORD
from support.model import refuse, say, tokens
from support.telegram import TOKEN, BotApi

from gsv.daemon.backup import saving
from gsv.protocol import accounts, net, oversight, packages
from gsv.protocol.backup import Key


@pytest.fixture
def page(page, me):
    page.on("dialog", lambda question: question.accept())
    open_by_link(page, me)
    yield page
    page.faults[:] = [fault for fault in page.faults if "Failed to load resource" not in fault]  # the refusals


def fill(page, **fields):
    for name, value in fields.items():
        page.locator(f"[name={name}]:visible").fill(value)


def submit(page, **fields):
    fill(page, **fields)
    page.keyboard.press("Enter")


def save(page, label, value):
    field = page.get_by_label(re.compile(f"^{label}"))
    (field.select_option if field.evaluate("(it) => it.tagName") == "SELECT" else field.fill)(value)
    with page.expect_response("**/settings/config"):
        press(page, f"Save: {label}")


def refused(page, words):
    """A refusal is in the screen's own terms."""
    failure = page.locator(".failure:visible")
    expect(failure).to_contain_text(words)
    assert not re.search(r" --\w|`gsv |config/|users/|\bai/", failure.inner_text())


def shows(page, words):
    expect(page.locator("#main")).to_contain_text(words)


def test_a_member_is_invited_given_a_budget_and_removed(page, me, model):
    page.goto("/settings/people")
    press(page, "Invite someone")
    submit(page, username="user")
    refused(page, "is taken")
    submit(page, username="kid")
    invitation = page.locator("dialog .secret code").inner_text()
    press(page, "Close")
    expect(page.get_by_role("row", name="kid")).to_contain_text("Has not accepted yet")

    phone = page.context.browser.new_page(viewport={"width": 390, "height": 800}, base_url=page.url)
    phone.goto(invitation)
    phone.reload()
    expect(phone.get_by_label("Your name")).to_have_value("kid")
    submit(phone, password="short")
    refused(phone, "8")
    submit(phone, password="long enough")
    phone.wait_for_url("**/chat")
    press(phone, "More")
    expect(phone.locator("#more a:visible").last).to_have_text("Settings")
    phone.set_viewport_size({"width": 800, "height": 390})
    expect(phone.locator("#more:popover-open")).to_have_count(0)
    phone.set_viewport_size({"width": 390, "height": 800})
    phone.goto("/agents/kid-agent")
    expect(phone.get_by_role("link", name="Prompt")).to_be_in_viewport(ratio=1)
    phone.goto("/settings")
    press(phone, "All settings")
    expect(phone.locator("#tabs")).not_to_contain_text("Backup")
    assert phone.request.get("/settings/backup").status == phone.request.get("/settings/people").status == 403
    manifest = phone.context.new_cdp_session(phone).send("Page.getAppManifest")
    assert not manifest["errors"] and all(
        phone.request.get(it["src"]).ok for it in json.loads(manifest["data"])["icons"]
    )

    me.set("config/ai/model", "mock")
    me.set("config/ai/prices", "mock=1000/0")
    model.script(say("Hello", usage=tokens(1500)))
    phone.goto("/chat")
    phone.get_by_role("textbox", name="Message").fill("hi")
    phone.keyboard.press("Enter")
    shows(phone, "Hello")
    page.get_by_role("link", name="kid").click()
    expect(page.locator(".tiles .card").first).to_contain_text("$1.50")
    save(page, "Dollars a day", "plenty")
    refused(page, "“Dollars a day” is unchanged")
    save(page, "Dollars a day", "2")
    assert me.call(accounts.GetSpending()).people[1] == accounts.Spending("kid", 1.5, 2, 1.5, 1510)
    phone.goto("/settings")
    save(phone, "Dollars a day", "5")
    refused(phone, "only an administrator can raise it")

    phone.route("**/inbox/count", lambda route: route.abort())  # or it would notice the session's end by itself
    press(page, "Disable")
    expect(page.locator("h1")).to_contain_text("disabled")
    press(phone, "More")
    press(phone, "Sign out")
    phone.wait_for_url("**/login#signed-out")
    press(page, "Remove kid")
    press(page, "Remove")
    page.wait_for_url("/settings/people")
    expect(page.locator("#main")).not_to_contain_text("kid")


def test_tokens_and_the_account_by_keyboard(page, me):
    page.goto("/settings/tokens")
    shows(page, "Chrome on Linux")
    while page.evaluate("document.activeElement.textContent") != "New token":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("a script")
    page.keyboard.press("Enter")
    expect(page.locator("dialog .secret button")).to_be_focused()
    page.evaluate("document.querySelector('dialog form').requestSubmit()")
    check_accessible(page)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="New token")).to_be_focused()
    expect(page.get_by_role("row", name="a script")).to_have_count(1)
    assert [it.label for it in me.call(accounts.ListTokens()).tokens].count("a script") == 1
    page.keyboard.press("Enter")
    expect(page.get_by_label("What it is for")).to_have_value("")

    me.put("/home/user/a.txt", "one")
    me.put("/home/user/a.txt", "two")
    page.goto("/settings/account")
    save(page, "Time zone", "Mars")
    refused(page, "“Time zone” is unchanged")
    save(page, "Time zone", "Asia/Tokyo")
    shows(page, "It is Asia/Tokyo now")
    old_versions = page.get_by_role("row", name="Old versions")
    old_versions.get_by_role("button").click()
    expect(old_versions.get_by_role("button")).to_have_count(0)
    submit(page, password="short")
    refused(page, "8")
    submit(page, password="long enough")
    shows(page, "What works without the password")


def test_channels_hooks_mcp_and_secrets(page, me, model):
    page.goto("/settings/channels")
    with closing(Receiver()) as receiver, closing(BotApi()) as telegram:
        me.set("config/net/allow_private", "127.0.0.1")
        press(page, "Add a webhook")
        submit(page, name="my phone", url=receiver.url)
        refused(page, "“name”")
        submit(page, name="Phone")
        press(page, "Send a test")
        assert receiver.got(1)
        press(page, "Remove")
        shows(page, "no channel yet")

        press(page, "Set up Telegram")
        page.get_by_text("A Bot API server").click()
        submit(page, endpoint=telegram.url, token="mistyped")
        refused(page, "not a bot token")
        submit(page, token=TOKEN)
        press(page, "Link my chat")
        telegram.write(f"/start {page.locator('#telegram .secret code').inner_text()}")
        shows(page, "Telegram ·")
        press(page, "Turn off")
        shows(page, "Not set up")

    page.goto("/settings/hooks")
    press(page, "New hook")
    submit(page, instruction="Say who it is.", name="door bell")
    refused(page, "“name”")
    submit(page, name="doorbell")
    expect(page.locator("dialog .secret")).to_have_count(2)
    url, header = page.locator("dialog .secret code").all_inner_texts()
    assert page.request.post(url, data="the post", headers=dict([header.split(": ")])).status == 202
    press(page, "Close")
    press(page, "Send a test")
    shows(page, "A test from the console")

    page.goto("/settings/mcp")
    press(page, "Add a server")
    page.get_by_label("Kind").select_option("program")
    submit(page, name="the time", command=f"{sys.executable} -m mcp_server_time")
    refused(page, "name is up to 64 letters")
    submit(page, name="time")
    shows(page, "2 tools")

    page.goto("/settings/secrets")
    press(page, "Add a secret")
    page.get_by_label("How it is sent").select_option("header")
    submit(page, name="weather", site="api.example.org/v1", value="zebra-zebra", header="X-Key")
    refused(page, "whole host")
    submit(page, site="api.example.org")
    shows(page, "In the header X-Key")
    assert "zebra" not in page.content() and me.call(net.ListSecrets()).secrets[0].header == "X-Key: {}"


def test_agents_permissions_devices_skills_and_packages(page, me, other, tmp_path):
    def verdict(script):
        return me.call(oversight.ExplainPolicy("shell.exec", {"input": script}, "scout")).verdict

    page.goto("/agents")
    press(page, "New agent")
    submit(page, about="Research: papers", username="agent")
    refused(page, "agent")
    submit(page, username="scout")
    shows(page, "Research: papers")
    assert "Research; papers:/home/scout" in me.sh("cat /etc/passwd")
    me.put("/home/scout/a.txt", "a")
    me.sh("sched add --name papers --as scout --every 1d 'Look for papers'")
    page.get_by_role("link", name="Permissions").click()
    expect(page.locator("form[action$='/remove']")).to_have_attribute("data-confirm", re.compile("“papers”"))
    page.get_by_label("Delete files", exact=False).first.select_option("Allow")
    page.get_by_label("Create and change files").select_option("Never")
    press(page, "Save")
    page.get_by_text("Edit as JSON").click()
    expect(page.get_by_label("Approval policy")).to_have_value(re.compile('"deny"'))
    assert (verdict("rm a.txt"), verdict("echo b > b.txt")) == ("auto", "deny")
    fill(page, value="{")
    press(page, "Save the JSON")
    refused(page, "“The policy” is unchanged")
    press(page, "Back to the default")
    expect(page.get_by_label("Create and change files")).to_have_value("")

    page.goto("/settings/grants")
    press(page, "Allow something")
    page.locator("[name=account]").select_option("scout")
    page.locator("[name=kind]").select_option("folder")
    submit(page, value="/home/scout/nowhere")
    refused(page, "No such file")
    submit(page, value="/home/scout")
    shows(page, "/home/scout")
    assert verdict("rm a.txt") == "auto"
    page.get_by_role("row", name="delete").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(3)
    assert verdict("rm a.txt") == "ask"

    thread_device(other, "laptop", tmp_path / "laptop").close()
    page.goto("/devices")
    press(page, "Pair a device")
    submit(page, id="laptop")
    refused(page, "belongs to another person. Choose another name.")
    submit(page, id="desk")
    expect(page.locator("dialog .secret")).to_contain_text("desk")

    page.goto("/settings/skills")
    press(page, "Add skills")
    press(page, "Preview")
    refused(page, "an address or a file")
    text = b"---\nname: baking\ndescription: Bakes bread.\n---\nKnead.\n"
    page.get_by_label("Or a zip").set_input_files({"name": "SKILL.md", "mimeType": "text/markdown", "buffer": text})
    press(page, "Preview")
    press(page, "Install")
    page.get_by_role("row", name="Bakes bread").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("row", name="Bakes bread")).to_have_count(0)

    source = me.call(packages.Add(example="morning-brief")).source
    me.put(f"{source}/notes.txt", "mine\n")
    page.goto("/settings/packages")
    press(page, "Show the changes")
    expect(page.locator(".diff .added")).to_have_text("+mine")
    press(page, "Keep them")
    expect(page.locator(".callout.warn")).to_have_count(0)
    press(page, "Approve")
    shows(page, "disabled")
    me.put(f"{source}/notes.txt", "worse\n")
    page.reload()
    press(page, "Discard them")
    expect(page.locator(".callout.warn")).to_have_count(0)
    press(page, "Remove")
    refused(page, "would lose that")
    press(page, "Remove it anyway")
    expect(page.locator("#example-morning-brief")).to_be_visible()


def test_the_model_voice_search_health_and_backup(page, me, model, tmp_path):
    page.goto("/settings")
    model.script(refuse(401, "Incorrect API key"))
    submit(page, model="mock", api_key="mistyped")
    refused(page, "It needs a key")
    submit(page, api_key="right-key")
    expect(page.locator("#toast")).to_contain_text("mock answered")
    page.get_by_label("Model for summaries").first.focus()
    expect(page.locator("#offered-models option")).to_have_attribute("value", "mock")
    page.locator("#fallback summary").click()
    page.get_by_label("Fallback endpoint").fill(model.url)
    page.get_by_label("Fallback model").focus()
    expect(page.locator("#fallback-models option")).to_have_attribute("value", "mock")
    page.get_by_label("Fallback model").fill("spare")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("spare answered")
    assert me.get("config/ai/fallback/model") == "spare"

    page.goto("/settings/voice")
    with closing(VoiceService()) as service:
        save(page, "Service for speaking", "openai")
        save(page, "Server for speaking", "nowhere")
        refused(page, "“Server for speaking” is unchanged")
        save(page, "Server for speaking", service.url)
        save(page, "API key for speaking", "voice-key")
        press(page, "Hear a sample")
        expect(page.locator("audio")).to_be_attached()

    page.goto("/settings/search")
    with Site() as site:
        save(page, "Search service", "searxng")
        save(page, "Address", f"{site.url}/search")
        submit(page, query="owls")
        refused(page, "answered")
        site.serve("/search", json.dumps({"results": [{"url": "https://example.org/", "title": "Barn owls"}]}))
        submit(page, query="owls")
        shows(page, "Barn owls")

    save(page, "Model for search by meaning", "off")
    assert me.get("config/search/embedding_model") == "off"

    page.goto("/settings/system")
    save(page, "Storage for each person", "lots")
    refused(page, "is unchanged")
    save(page, "Storage for each person", "5G")
    page.goto("/settings/all")
    page.locator("summary", has_text="proc").click()
    save(page, "proc/max_depth", "3")
    assert (me.get("config/storage/quota"), me.get("config/proc/max_depth")) == ("5G", "3")

    page.goto("/settings/health")
    model.script(refuse(401, "Incorrect API key"))
    press(page, "Run the checks")
    expect(page.locator(".card", has_text="refused the key").get_by_role("link")).to_have_attribute("href", "/settings")
    press(page, "Run the checks")
    shows(page, "mock answered")

    page.goto("/settings/backup")
    page.get_by_text("Or save it on").click()
    fill(page, folder=str(tmp_path / "no-disk"))
    press(page, "Save it there")
    refused(page, "has no folder")
    submit(page, passphrase="open sesame", again="open")
    refused(page, "differ")
    submit(page, again="open sesame")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the backup").click()
    assert saving.check(download.value.path(), Key(b"open sesame")).rows > 0
    assert page.request.get(download.value.url).status == 404


def test_only_what_reaches_past_ones_own_accounts_is_audited_as_root(me, other):
    me.set("users/user/ai/timezone", "Asia/Tokyo")
    me.call(accounts.CreateAccount("helper"))
    me.call(accounts.RemoveAccount("helper"))
    me.call(accounts.RevokeToken(me.call(accounts.CreateToken()).token_id))
    me.set("users/other/ai/budget/daily_usd", "1")
    me.set("config/proc/max_depth", "3")
    me.call(accounts.RevokeToken(me.call(accounts.CreateToken(uid=other.identity.process.uid)).token_id))
    me.call(accounts.RemoveAccount("other"))
    assert [entry.as_root for entry in me.call(oversight.GetAudit(limit=10)).entries] == [False] * 5 + [True] * 5


def test_a_mail_account_and_a_job_for_new_mail(page, me, mailbox):
    page.goto("/settings/mail")
    press(page, "Add an account")
    expect(page.get_by_text("2-Step Verification")).to_be_visible()
    expect(page.locator("dialog p:visible")).to_have_count(1)
    page.get_by_label("Provider").select_option("other")
    servers = {"imap": mailbox.imap_url, "smtp": mailbox.smtp_url, "user": mailbox.user}
    submit(page, address=mailbox.address, password="not the password", **servers)
    refused(page, "refused the login")
    check_accessible(page)
    submit(page, password=PASSWORD)
    shows(page, mailbox.imap_url)
    assert PASSWORD not in page.content()
    press(page, "Test")
    expect(page.get_by_text("Both servers accept")).to_be_visible()

    me.sh("sched add --name Triage --on-mail from:ann --remind 'Ann wrote.'")
    page.goto("/schedules")
    shows(page, "For each new mail: from:ann")
    page.get_by_role("link", name="Triage").click()
    expect(page.locator("[name=filter]")).to_have_value("from:ann")
