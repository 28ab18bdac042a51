import os
import shutil

import pytest

FLAGS = ["--disable-quic", "--disable-gpu", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="module")
def launched_chromium():
    """Playwright runs an event loop in this thread while it lives, so a module that uses it can have no async test."""
    from playwright.sync_api import sync_playwright

    # The shell draws the same pages with no browser windows around them, for about half the work.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("The browser tests need chromium on PATH.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser:
        yield browser
