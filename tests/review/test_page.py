"""The review page in a real browser."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.lakes import COMMAND, ROOT, sql, trimarf

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="document.title=1"> <b>A tin.</b>'


@contextmanager
def review_page(lake):
    command = [*COMMAND, "review", "--lake", lake, "--port=0", "--reviewer=typist"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+/", server.stderr.readline())[0]
            with chromium(url) as tab:
                faults, requests = [], []
                tab.on("pageerror", faults.append)
                tab.on("request", lambda request: requests.append(request.url))
                yield tab
                assert faults == [] and all(request.startswith((url, "data:")) for request in requests)
        finally:
            server.terminate()


def review_by_keyboard(tab, queue):
    """Returns the rival that it picked."""

    def press(key, then):
        tab.keyboard.press(key)
        expect(tab.locator("#source-id" if then in queue else "#notice h1")).to_contain_text(then)
        expect(tab.locator("#object" if then in queue else "#notice")).to_be_visible()

    tab.goto("/")
    expect(tab.locator("#reasons")).to_contain_text("below the threshold")
    expect(tab.locator("#object img")).to_have_count(4)
    cloud = tab.locator("#object canvas")
    before = cloud.screenshot()
    cloud.drag_to(tab.locator("#caption"))
    assert cloud.screenshot() != before

    press("r", then=queue[1])
    press("u", then=queue[0])
    press("a", then=queue[1])
    rival = tab.locator("#rivals span").first.inner_text()
    press("1", then=queue[2])
    tab.keyboard.press("e")
    tab.keyboard.press("ControlOrMeta+a")
    tab.keyboard.type(MARKUP)
    press("Enter", then="end of the queue")
    expect(tab.locator("#saving")).to_have_text("Saved")

    tab.get_by_role("link", name="Gallery").click()
    expect(tab.locator("#cards button")).to_have_count(3)
    expect(tab.get_by_text(MARKUP, exact=True)).to_be_visible()
    assert tab.locator("main b").count() == 0
    tab.keyboard.press("/")
    tab.keyboard.type("red barrel\n")
    expect(tab.locator("#found")).to_contain_text("by meaning")
    tab.locator("#cards button").first.click()
    expect(tab.locator("#source-id")).to_contain_text("boîte rouge")
    tab.keyboard.press("Escape")
    expect(tab.locator("#gallery")).to_be_visible()
    return rival


def test_objects_are_reviewed_by_keyboard_and_the_decisions_outlast_a_rerun(doubtful):
    queue = [id_ for (id_,) in sql(doubtful, "SELECT source_id FROM review_queue")]
    with review_page(doubtful) as tab:
        rival = review_by_keyboard(tab, queue)

    trimarf("run", "--lake", doubtful, "--set", "versions.candidate_captions=2", "--yes").succeeds()
    rows = {
        row[0]: row[1:] for row in sql(doubtful, "SELECT source_id, status, decision, caption FROM captions")
    }
    assert [rows[id_] for id_ in queue[1:]] == [("accepted", "pick", rival), ("accepted", "edit", MARKUP)]
    assert rows[queue[0]][:2] == ("accepted", "accept")
    assert sql(doubtful, "SELECT reviewer, count(*) FROM review_decisions GROUP BY ALL") == [("typist", 5)]
