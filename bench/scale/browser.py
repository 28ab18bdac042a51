"""What a long streamed answer costs in the web chat."""

import shutil

from playwright.sync_api import sync_playwright

from bench.scale.figures import Figure
from gsv.protocol.web import LINK_PATH, CreateLink

LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def _cpu_seconds(rig, page, paragraphs):
    """Of the page's main thread, and of the kernel, which renders the Markdown."""
    pid = rig.spawn()
    with page.expect_websocket():
        page.goto(f"{rig.site}/chat/{pid}")
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def used():
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        return metrics["TaskDuration"], sum(rig.kernel.cpu_times()[:2])

    before = used()
    rig.client.chat(f"paragraphs={paragraphs}", pid)
    page.locator("p > strong").nth(paragraphs - 1).wait_for(state="attached")
    return [now - then for now, then in zip(used(), before, strict=True)]


def measure(rig):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LOOPBACK_ONLY) as chromium,
    ):
        page = chromium.new_page()
        form = {"code": rig.call(CreateLink()).code}
        page.request.post(rig.site + LINK_PATH, form=form, headers={"Origin": rig.site}, fail_on_status_code=True)
        _, short, long = (_cpu_seconds(rig, page, paragraphs) for paragraphs in (20, 200, 800))
    for who, few, many in zip(("Browser", "Kernel"), short, long, strict=True):
        yield Figure(f"{who} CPU per character in a web answer 4 times as long", many / few / 4, "x", 1.5)
