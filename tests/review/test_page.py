"""The review page in a real browser. The tests share one, and each has its own lake and servers."""

import re
import subprocess
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.endpoint_server import Server, choice, completion
from tests.lakes import COMMAND, ROOT, files_of, sql, work
from tests.review.captions import recaption, with_other_captions
from trimarf_assets.engine.configure import Change
from trimarf_assets.engine.lakes import open_lake

pytestmark = pytest.mark.browser
MARKUP = '<img src=x onerror="document.title=1"> <b>A tin.</b>'
MADE = "SELECT decision FROM review_decisions ORDER BY decided_at"
HELD = "SELECT source_id, decision, caption FROM captions"


@pytest.fixture(scope="module")
def browser():
    with chromium(None) as tab:
        yield tab.context.browser


class Reviewer:
    """One `trimarf review` process, and a tab of a browser profile of its own."""

    def __init__(self, context, lake, name, options):
        self._command = [*COMMAND, "review", "--lake", lake, "--reviewer", name, *options]
        self.start(port=0)
        self.tab, self.faults = context.new_page(), []
        self.tab.on("pageerror", lambda fault: self.faults.append(fault))
        self.tab.on("request", lambda request: self._is_own(request.url) or self.faults.append(request.url))

    def start(self, port=None):
        command = [*self._command, f"--port={self.port if port is None else port}"]
        self._server = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
        found = re.search(r"http://127.0.0.1:(\d+)/\?token=(\w+)$", self._server.stderr.readline())
        self.url, self.port, self.token = found[0], found[1], found[2]

    def crash(self):
        self._server.kill()
        self._server.communicate()

    def stop(self):
        if self._server.returncode is None:
            self._server.terminate()
            log = self._server.communicate(timeout=60)[1]
            assert self.token not in log and "Traceback" not in log, log

    def sees(self, text, where="#source-id"):
        """And looks for as long as the page asks before a decision."""
        expect(self.tab.locator(where)).to_contain_text(text)
        expect(self.tab.locator(where)).to_be_visible()
        self.tab.evaluate(_SETTLED)

    def presses(self, key, then, where="#source-id"):
        self.tab.keyboard.press(key)
        self.sees(then, where)

    def writes(self, caption):
        self.tab.keyboard.press("e")
        self.tab.keyboard.press("ControlOrMeta+a")
        self.tab.keyboard.type(caption)

    def opens(self, screen, cards=None):
        self.tab.get_by_role("link", name=screen).click()
        if cards:
            expect(self.tab.locator("#cards .picture[style*=data]")).to_have_count(cards)

    def button(self, name):
        return self.tab.get_by_role("button", name=name)

    def _is_own(self, url):
        return url.startswith((f"http://127.0.0.1:{self.port}/", "data:"))


_SETTLED = """async () => {
    const { state } = await import("./store.js");
    const isBusy = () => state.saving.length || document.querySelector("main").ariaBusy;
    while (isBusy() || Date.now() < state.shown?.clicksFrom) await new Promise((go) => setTimeout(go, 20));
}"""


@pytest.fixture
def reviewer(browser, doubtful):
    with ExitStack() as stack:

        def start(name="reviewer 1", *options, width=1400):
            context = stack.enter_context(browser.new_context(viewport={"width": width, "height": 760}))
            context.set_default_timeout(90_000)
            started = Reviewer(context, doubtful, name, options)
            stack.callback(started.stop)
            stack.callback(lambda: started.faults and pytest.fail(str(started.faults)))
            started.tab.goto(started.url)
            return started

        yield start


@pytest.fixture
def queue(doubtful):
    return [id_ for (id_,) in sql(doubtful, "SELECT source_id FROM review_queue")]


def held(lake):
    return {id_: tuple(rest) for id_, *rest in sql(lake, HELD)}


def test_objects_are_reviewed_by_keyboard_and_the_decisions_outlast_a_rerun(doubtful, queue, reviewer):
    one = reviewer()
    tab = one.tab
    one.sees("failed the gate", "#reasons")
    one.sees("How well it fits the point cloud", "#facts")
    cloud = tab.locator("#object canvas")
    before = cloud.evaluate("(canvas) => canvas.toDataURL()")
    one.button("under").click()
    assert cloud.evaluate("(canvas) => canvas.toDataURL()") != before

    one.presses("r", queue[1])
    one.presses("u", queue[0])
    one.presses("a", queue[1])
    rival = tab.locator("#rivals span").first.inner_text()
    one.presses("1", queue[2])
    one.writes(MARKUP)
    one.presses("Enter", "end of the queue", "#notice")
    one.opens("Gallery", cards=3)
    expect(tab.locator("#cards").get_by_text(MARKUP, exact=True)).to_be_visible()
    assert tab.locator("#cards b").count() == 0

    assert "token" not in tab.url
    stranger = tab.context.browser.new_page()
    assert stranger.goto(tab.url).status == 401
    stranger.close()
    assert not any(one.token.encode() in path.read_bytes() for path in files_of(doubtful))

    Change(open_lake(doubtful), pairs=["versions.candidate_captions=2"]).apply()
    work(doubtful)
    assert [held(doubtful)[id_] for id_ in queue[1:]] == [("pick", rival), ("edit", MARKUP)]
    assert sql(doubtful, MADE) == [("reject",), ("undo",), ("accept",), ("pick",), ("edit",)]


def test_two_reviewers_get_different_objects_and_neither_overwrites_the_other(doubtful, queue, reviewer):
    (one := reviewer()).sees(queue[0])
    (two := reviewer("reviewer 2")).sees(queue[1])

    two.tab.goto(f"{two.tab.url}#gallery?text={queue[0]}")
    two.tab.locator("#cards .picture").click()
    two.sees(queue[0])
    two.writes("A pea.")
    two.presses("Enter", "A pea.", "#cards")  # the last result: its card is not stale
    one.presses("a", "reviewer 2 has since edited", "#problem")
    one.sees("A pea.", "#caption")
    assert held(doubtful)[queue[0]] == ("edit", "A pea.")

    two.tab.locator("#cards .picture").click()
    two.sees("A pea.", "#caption")
    two.writes("A green pea.")
    one.presses("r", queue[1])  # this time in the knowledge of what it replaces
    expect(one.tab.locator("#problem")).to_be_hidden()
    two.presses("Enter", "reviewer 1 has since rejected", "#problem")
    two.sees("rejected", "#status")
    expect(two.tab.locator("#editor textarea")).to_have_value("A green pea.")
    two.presses("Enter", "A green pea.", "#cards")

    for _ in range(2):
        one.presses("u", "Not undone", "#problem")
    assert sql(doubtful, MADE) == [("edit",), ("reject",), ("edit",)]
    one.button("Leave it as it is").click()
    expect(one.tab.locator("#problem")).to_be_hidden()


def test_double_clicks_and_stray_typing_decide_nothing(doubtful, queue, reviewer):
    recaption(doubtful, "true", name="table", caption="A plain table.")
    one = reviewer()
    tab = one.tab
    one.sees(queue[0])
    one.button("Accept").dblclick(delay=150)
    one.sees(queue[1])
    assert sql(doubtful, MADE) == [("accept",)]

    one.writes("An adjustable")
    for stray, text in (
        ("#object canvas", " standing"),
        ("#object img >> nth=0", " desk"),
        ("#uri", ", rare 1"),
    ):
        tab.locator(stray).click()
        tab.keyboard.type(text)
    expect(tab.locator("#editor input")).to_have_value("desk")
    expect(one.button("Accept")).to_be_hidden()
    one.button("Save").click()
    one.sees(queue[2])
    one.sees("as “desk”", "#last")
    assert sql(doubtful, "SELECT name, caption FROM captions WHERE decision = 'edit'") == [
        ("desk", "An adjustable standing desk, rare 1")
    ]

    tab.keyboard.type("qIs it")
    tab.locator("#uri").click()
    tab.keyboard.type(" a rare one?")
    expect(tab.locator("#ask input")).to_have_value("Is it a rare one?")

    one.opens("Gallery", cards=3)
    tab.locator("#cards .picture").first.click()
    one.sees("score", "#rivals")
    tab.locator("#rivals button").first.hover()  # where a double-click's second half may land
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    one.sees("1 of 3", "#position")
    assert len(sql(doubtful, MADE)) == 2


def test_a_server_that_stops_loses_no_text_and_confuses_no_undo(doubtful, queue, reviewer):
    one = reviewer()
    tab = one.tab
    one.sees(queue[0])
    one.presses("r", queue[1])
    one.presses("a", queue[2])
    one.writes("A tin of peas.")
    one.crash()
    one.presses("Enter", "Not saved", "#problem")
    expect(tab.locator("#editor textarea")).to_have_value("A tin of peas.")

    one.start()
    one.presses("Enter", "token is new", "#problem")
    tab.goto(one.url)
    one.sees(queue[2])
    expect(tab.locator("#editor textarea")).to_have_value("A tin of peas.")
    one.presses("Enter", "end of the queue", "#notice")

    tab.route("**/api/save", lambda route: route.abort(), times=1)
    one.presses("u", "Not undone", "#problem")
    one.presses("u", queue[2])
    expect(tab.locator("#problem")).to_be_hidden()

    tab.route("**/api/save", lambda route: route.abort(), times=1)
    one.presses("a", "Not saved", "#problem")
    one.sees(queue[2])
    one.presses("u", "Nothing to undo", "#last")
    assert [held(doubtful)[id_][0] for id_ in queue] == ["reject", "accept", None]


def test_a_narrow_window_shows_everything_and_many_cards_are_decided_at_once(doubtful, queue, reviewer):
    Change(open_lake(doubtful), pairs=["fields.kind.values=[seat, vessel]"]).apply()
    work(doubtful)
    one = reviewer(width=640)
    tab = one.tab
    one.sees(queue[0])
    tab.locator("#uri").scroll_into_view_if_needed()
    one.presses("ArrowRight", queue[1])
    for part in ("#object .looks", "#caption", "#object .deciding"):
        expect(tab.locator(part)).to_be_in_viewport(ratio=0.99)

    one.presses("t", "scene", "#corrector")
    tab.locator("#field-kind").select_option("seat")
    tab.locator("#trait-is_scene").select_option("yes")
    one.presses("Enter", "kind: seat (by reviewer 1)", "#details")
    one.sees("still waits: A accepts it", "#last")
    assert sql(doubtful, "SELECT count(*) FROM traits WHERE is_scene") == [(1,)]
    one.presses("u", "Undone", "#last")
    assert sql(doubtful, "FROM stg_corrections") == []

    one.opens("Gallery", cards=3)
    kinds = sql(doubtful, "SELECT 'kind: ' || kind FROM captions ORDER BY 1")
    assert sorted(tab.locator("#cards .fields").all_text_contents()) == [kind for (kind,) in kinds]
    for field in tab.locator("#filters > *").all():
        expect(field).to_be_in_viewport(ratio=0.99)
    tab.get_by_role("checkbox").first.click()
    tab.get_by_role("checkbox").last.click(modifiers=["Shift"])
    one.presses("r", "Rejected 3 captions", "#last")
    expect(tab.locator("#cards .chip")).to_have_text(["rejected"] * 3)
    one.presses("u", "Undone", "#last")
    expect(tab.locator("#cards .chip")).to_have_text(["review"] * 3)
    assert sql(doubtful, MADE) == [("reject",)] * 3 + [("undo",)] * 3


def test_a_rating_counts_only_once_it_is_saved_and_the_tally_waits(doubtful, tmp_path, reviewer):
    one = reviewer("reviewer 1", "--against", with_other_captions(doubtful, tmp_path / "other"))
    late = []  # The queue's first answer comes only after the reviewer has left for another screen.
    one.tab.route("**/api/about", lambda route: late.append(route), times=1)
    one.tab.reload()
    one.opens("Compare")
    one.sees("0 of 2", "#rated")
    late[0].continue_()
    one.tab.route("**/api/rate", lambda route: route.abort(), times=1)
    one.tab.keyboard.type("4")
    one.presses("2", "Not saved", "#problem")
    one.sees("0 of 2", "#rated")
    expect(one.tab.locator("#last")).to_be_empty()

    one.tab.keyboard.type("4")
    one.presses("2", "1 of 2", "#rated")
    expect(one.tab.locator("#problem")).to_be_hidden()
    one.presses("v", "No tally yet", "#notice")
    one.presses("v", "1 of 2", "#rated")
    one.tab.keyboard.type("3")
    one.presses("3", "Over 2 pairs", "#notice")
    assert sql(doubtful, "SELECT pairs, ties FROM rating_results") == [(2, 1)]


def test_questions_go_to_the_endpoint_and_one_that_hangs_holds_up_nothing(doubtful, queue, reviewer):
    arrived, let_go = threading.Event(), threading.Event()

    def answer(request):
        if "slow" in request["messages"][0]["content"][-1]["text"]:
            arrived.set()
            let_go.wait(120)
        return completion(choice(MARKUP))

    with Server(answer) as endpoint:
        Change(open_lake(doubtful), pairs=["vlm.model=test", f"vlm.base_url={endpoint.url}"]).apply()
        one = reviewer()
        one.sees(queue[0])
        one.tab.keyboard.type("qWhat is it?")
        one.presses("Enter", "that name is in doubt", "#answer")
        one.tab.keyboard.type("Is it round?")
        one.presses("Enter", MARKUP, "#answer")
        *images, question = endpoint.seen[-1].request["messages"][0]["content"]
        assert (len(images), question["text"]) == (2, "Is it round?")

        one.tab.keyboard.type("Are you slow?\n")
        assert arrived.wait(60)
        one.opens("Gallery", cards=3)
        one.tab.keyboard.type("/red barrel\n")
        one.sees("best matches", "#found")
        one.sees("boîte rouge", ".card >> nth=0")
        one.stop()
        assert endpoint.seen[-1].ended is None
        let_go.set()
