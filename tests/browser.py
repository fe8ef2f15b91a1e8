"""A tab of the Chromium on PATH, which can reach loopback alone."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_QUIET = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        tab = browser.new_page(base_url=url, viewport={"width": 1500, "height": 1000})
        tab.set_default_timeout(90_000)
        expect.set_options(timeout=60_000)
        yield tab
