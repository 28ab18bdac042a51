"""Chromium on the console. Any error in its console, or a request to another host, fails the test."""

from functools import cache

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from server.console.visitor import Visitor

from gsv.protocol.web import CreateLink

expect.set_options(timeout=20_000)


@pytest.fixture
def page(me, launched_chromium):
    origin = Visitor(me.target.locate()).origin
    with launched_chromium.new_context(base_url=origin, timezone_id="Europe/Berlin") as context:
        context.add_init_script(_axe_loader())
        page = context.new_page()
        page.faults = faults = []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith((origin, "data:")) or faults.append(request.url))
        yield page
    assert not faults, faults


def open_by_link(page, person):
    page.goto(f"/login/link#{person.call(CreateLink()).code}")
    page.wait_for_url("/chat")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def check_accessible(page):
    """Runs axe-core on the page as it stands, open dialog included."""
    found = page.evaluate("violations()")
    faults = [
        f"{rule['id']}: {node['html'][:150]} {node['failureSummary']}" for rule in found for node in rule["nodes"]
    ]
    assert not faults, "\n".join([page.url, *faults])


@cache
def _axe_loader():
    """Sent once, this is compiled once for all pages, and starts axe-core only on those that are checked."""
    run = "axe.run({resultTypes: ['violations'], preload: false}).then((all) => all.violations)"
    return f"window.violations = () => {{ if (!window.axe) {{ {Axe().axe_script} }} return {run}; }};"
