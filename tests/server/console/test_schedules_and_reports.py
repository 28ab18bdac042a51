"""Schedules, processes, usage and the audit log."""

from datetime import datetime

from playwright.sync_api import expect
from server.console.browser import check_accessible, open_by_link, press
from support.model import refuse, shell
from support.waiting import eventually

from gsv.protocol import accounts, notices, oversight, packages, proc, sched
from gsv.services.schedules import launch


def ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def only_schedule(me):
    [it] = me.call(sched.List(include_finished=True)).schedules
    return it


def form_of(console, schedule_id):
    fields = console.page(f"/schedules/{schedule_id}").get_element_by_id("edit").form_values()
    return {name: value.removeprefix("\n") for name, value in fields}


def test_a_day_with_schedules_and_reports(page, me, model):
    me.call(accounts.CreateAccount("scout", "agent"))
    open_by_link(page, me)
    page.goto("/schedules")
    main = page.locator("main")
    press(page, "New schedule")
    page.get_by_label("Text").fill("Brief me")
    page.get_by_label("Agent", exact=False).nth(1).select_option("scout")
    page.get_by_label("When").select_option("once")
    page.get_by_label("Moment").fill("tomorrow at 7")
    page.keyboard.press("Enter")
    expect(page.locator("dialog output")).to_contain_text("Add am or pm")
    check_accessible(page)
    page.get_by_label("Moment").fill("in 2 minutes")
    page.keyboard.press("Enter")
    page.wait_for_url("/schedules/*")
    page.get_by_label("When").select_option("daily")
    page.get_by_label("Time", exact=True).fill("07:30")
    press(page, "Save")
    expect(main).to_contain_text("Every day at 07:30")
    page.get_by_label("When").select_option("weekdays")
    press(page, "Save")
    expect(main).to_contain_text("On weekdays at 07:30")
    expect(page.locator("#facts local-time").first).to_contain_text("7:30 AM GMT+")

    assert "blocked until you give them another agent: “Brief me”" in page.request.get("/agents/scout").text()
    me.call(accounts.RemoveAccount("scout"))
    page.reload()
    expect(page.locator("#facts .pill")).to_have_text("blocked")
    check_accessible(page)
    page.locator("[name=account]").select_option("agent")
    press(page, "Save")
    model.script("All **quiet**.")
    press(page, "Run now")
    expect(page.locator("tbody .long")).to_have_text("All quiet.")
    page.get_by_role("link", name="the whole result").click()
    expect(page.locator("article strong")).to_have_text("quiet")
    page.goto("/schedules/jobs")
    expect(page.locator("tbody .pill")).to_have_text("scheduled")
    check_accessible(page)

    me.put("/home/agent/will.md", "all to the cat")
    model.script(shell("rm will.md"), "It is *gone*.")
    me.call(accounts.CreateAccount("gone", "agent"))
    page.goto("/processes")
    press(page, "New task")
    page.get_by_label("Name").fill("Tidy up")
    page.get_by_role("textbox", name="Task").fill("Delete my will")
    page.locator("dialog [name=agent]").select_option("gone")
    me.call(accounts.RemoveAccount("gone"))
    press(page, "Start")
    expect(page.locator("dialog .failure")).to_contain_text("gone")
    assert "`" not in page.locator("dialog .failure").inner_text() and "404" in page.faults.pop()
    page.locator("dialog [name=agent]").select_option(index=0)
    press(page, "Start")
    expect(page.locator(".tiles .pill")).to_have_text("needs approval")
    me.call(oversight.Answer(me.call(oversight.ListApprovals()).approvals[0].request_id, "approve"))
    expect(page.locator("#answer em")).to_have_text("gone")
    check_accessible(page)
    page.on("dialog", lambda question: question.accept())
    press(page, "End")
    page.wait_for_url("/processes")
    page.faults[:] = [fault for fault in page.faults if "404" not in fault]  # the page may look once more
    check_accessible(page)

    page.goto("/usage?from=2020-02-02&to=2020-02-01")
    expect(page.get_by_role("alert")).to_contain_text("Swap them")
    page.get_by_role("link", name="Today").click()
    expect(page.get_by_role("link", name="Schedule: Brief me")).to_be_visible()
    expect(page.get_by_role("link", name="Tidy up").first).to_be_visible()
    check_accessible(page)

    page.goto("/audit")
    page.get_by_label("File, command").fill("testament")
    page.keyboard.press("Enter")
    expect(main).to_contain_text("Nothing matches")
    page.get_by_label("File, command").fill("WILL.md")
    page.get_by_label("What").select_option(label="Deletions")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_contain_text(["In Tidy up. It had to ask, and user approved it."])
    expect(page.locator("tbody tr")).to_have_count(1)
    assert "proc:" not in main.inner_text() and "fs.delete" not in main.inner_text()
    check_accessible(page)
    assert "400" in page.faults.pop()

    # The page learns that its schedule is gone before the answer says where to go.
    page.goto(f"/schedules/{only_schedule(me).id}")
    held = []
    page.route("**/remove", lambda route: held.append((route, route.fetch())))
    press(page, "Remove")
    eventually(lambda: page.title() and held)
    with page.expect_event("console"):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    held[0][0].fulfill(response=held[0][1])
    expect(main).to_contain_text("Nothing is scheduled")
    assert all("404" in fault for fault in page.faults)
    page.faults.clear()


def test_a_schedule_crosses_midnight_in_the_persons_zone(console, me, kernel):
    me.set("users/1000/ai/timezone", "Asia/Tokyo")
    evening = f"{datetime.fromtimestamp(kernel.clock.now_ms() / 1000 + 2 * 86_400):%Y-%m-%d}T23:58+09:00"
    kernel.clock.freeze(start := ms(evening))
    tomorrow = f"day{(datetime.fromisoformat(evening).isoweekday() + 1) % 7}"
    for name, when in {
        "soon": {"repeat": "once", "at": "in 5 minutes"},
        "tonight": {"repeat": "once", "at": "tonight 12:03"},
        "weekly": {"repeat": "weekly", "time": "00:03", tomorrow: "on"},
    }.items():
        console.do("/schedules", name=name, kind="reminder", text=name, **when)
    assert {it.next_at for it in me.call(sched.List()).schedules} == {start + 300_000}
    kernel.clock.freeze(start + 300_000)
    eventually(lambda: {it.text for it in me.call(notices.List()).notices} == {"soon", "tonight", "weekly"})
    soon, _, weekly = me.call(sched.List(include_finished=True)).schedules
    assert weekly.next_at == start + 300_000 + 7 * 86_400_000
    shown = console.text(f"/schedules/{soon.id}")
    assert "done" in shown and "Turn on" not in shown and "locked" not in shown
    console.do(f"/schedules/{soon.id}", **form_of(console, soon.id) | {"name": "was soon"})
    assert not me.call(oversight.GetAudit(call="sched.update", last_day=datetime.fromisoformat(evening).date())).entries


def test_saving_a_schedule_untouched_changes_nothing(console, me):
    crons = ("30 7 * * MON-FRI", "5 9 * * SAT,SUN", "0 6 15 * *", "0 6 31 * *", "*/5 9-17 * * 1", "0 8 * 1 *")
    for when in (*map(sched.Cron, crons), sched.Every(5_400_000), sched.After(10**9)):
        before = me.call(sched.Add("job", when, sched.SpawnTarget("go"), timeout_ms=1500, budget_usd=10))
        times = me.call(sched.Next(before.id, count=30)).times
        console.do(f"/schedules/{before.id}", **form_of(console, before.id))
        after = only_schedule(me)
        assert me.call(sched.Next(after.id, count=30)).times == times
        assert (after.target, after.plan.timeout_ms, after.plan.budget_usd) == (before.target, 1500, 10)
        me.call(sched.Remove(after.id))


def test_a_command_runs_as_the_person_and_its_old_results_stay_readable(console, me, monkeypatch):
    monkeypatch.setattr(launch, "KEPT_PROCESSES", 0)
    fields = dict(console.page("/schedules").xpath("//form[@action='/schedules']")[0].form_values())
    console.do("/schedules", **fields | {"kind": "command", "text": "echo *$USER*"})
    it = only_schedule(me)
    for _ in range(2):
        me.settle(me.call(sched.Run(it.id, "force")).run.pid)
    oldest = console.page(console.page(f"/schedules/{it.id}").xpath("//tbody//a/@href")[-1])
    assert oldest.xpath("string(//pre)").strip() == "*user*" and not oldest.xpath("//a[text()='How it worked']")


def test_a_failed_task_says_why_with_no_command(console, me, model):
    model.script(refuse(401, "Incorrect API key"))
    pid = me.call(proc.Spawn(label="Doomed", prompt="go")).pid
    me.settle(pid)
    assert "Doomed failed" in console.text("/processes")
    problem = console.page(f"/processes/{pid}").get_element_by_id("problem")
    assert model.url not in problem.text_content()
    assert "401" in problem.text_content() and "gsv config" not in problem.text_content() and problem.xpath("a")

    model.script(refuse(401, "Incorrect API key"))
    job = me.call(sched.Add("job", sched.Every(10**9), sched.SpawnTarget("go")))
    me.settle(me.call(sched.Run(job.id, "force")).run.pid)
    assert "The model's provider refused the key" in console.text(f"/schedules/{job.id}")


def test_the_everyday_words_of_the_audit_log_and_the_account(console, me):
    me.sh("memory add Is tall")
    assert "Remember a fact Details" in console.text("/audit")
    assert "works only on the machine that runs gsv" in console.text("/settings/account")


def test_removing_a_package_names_the_schedules_that_it_blocks(console, me):
    added = me.call(packages.Add(example="morning-brief"))
    [form] = console.page("/settings/packages").xpath(
        "//form[.//*[contains(@formaction, '/approve')] or contains(@action, '/approve')]"
    )
    console.do(f"/settings/packages/{added.name}/approve", **form.fields)
    me.call(packages.Enable(added.name))
    mine = me.call(sched.Add("mine", sched.Every(10**9), sched.SpawnTarget("go", added.name)))
    [question] = console.page("/settings/packages").xpath("//*[contains(@formaction, '/remove')]/@data-confirm")
    assert question.endswith("another agent: “mine”.")
    me.call(packages.Remove(added.name))
    assert "blocked" in console.text("/schedules")
    console.do(f"/schedules/{mine.id}", **form_of(console, mine.id) | {"account": "agent"})
    assert only_schedule(me).blocked is None


def test_the_audit_log_tells_a_denial_in_one_row(console, me, model):
    me.put("/home/agent/will.md", "all to the cat")
    model.script(shell("rm will.md"), "Kept.")
    me.call(oversight.Answer(me.run("go").pending_hil.request_id, "deny"))
    me.settle()
    shown = console.text("/audit")
    assert shown.count("It had to ask, and user denied it.") == 1 and "Answer a request" not in shown
