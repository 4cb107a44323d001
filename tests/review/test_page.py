"""The real page in Chromium."""

import contextlib
import threading

import pytest

import shardtts
from shardtts.review.server import Server
from shardtts.review.session import Session
from tests.browser import chromium
from tests.corpora import pack_lengths
from tests.edited import edit
from tests.review.served import CLIPS, ODD_ID, stored
from tests.servers import FaultyServer

pytestmark = pytest.mark.slow

webdriver = pytest.importorskip("selenium.webdriver")
ENTER, ESCAPE, END, CONTROL = (getattr(webdriver.Keys, name) for name in ("ENTER", "ESCAPE", "END", "CONTROL"))


@pytest.fixture(scope="module")
def browser():
    # With no name resolved, nothing but the page's server can be reached.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with chromium("--window-size=1400,900", offline, logs=["browser"]) as chrome:
        yield chrome


class Page:
    def __init__(self, browser):
        self.browser = browser
        self.server = None

    def serve(self, dataset, port=0):
        self.server = Server(Session(dataset), port)
        threading.Thread(target=self.server.http.serve_forever, args=[0.01], daemon=True).start()
        self.browser.get(self.server.url)
        self.wait(lambda: self.texts("#values dd"))

    def stop(self):
        self.server.http.shutdown()
        self.server.http.server_close()

    def press(self, *keys):
        webdriver.ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def save(self):
        webdriver.ActionChains(self.browser).key_down(CONTROL).send_keys("s").key_up(CONTROL).perform()
        self.expect("#changes[open] h2", "Save the changes")
        self.press(ENTER)
        self.expect("#saved[open] h2", "Saved as version")
        self.press(ENTER)

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(each => each.innerText)")

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 30, poll_frequency=0.02).until(lambda _: condition())

    def expect(self, selector, text):
        with contextlib.suppress(Exception):  # The assertion says more than a time-out.
            self.wait(lambda: text in "\n".join(self.texts(selector)))
        assert text in "\n".join(self.texts(selector))

    def faults(self):
        """A script's errors, and whatever the page's policy has blocked."""
        return [entry["message"] for entry in self.browser.get_log("browser")]


@pytest.fixture
def page(browser):
    page = Page(browser)
    yield page
    browser.get("about:blank")
    page.stop()
    page.faults()


def test_an_evening_with_the_keyboard_alone(page, dataset):
    page.serve(dataset)
    page.expect("#reasons", "Too fast for its text")
    page.press(" ")
    page.wait(lambda: page.value("audio.currentTime > 0 && mel.naturalWidth > 0"))

    # Without a pause between the keys: hasty is good, a is corrected, b is removed, and c and d are left as they were.
    page.press("g", "e", " Six, ok?", ENTER, "s", "dee", ENTER, "j", "x", "e", "x g", ESCAPE, "j", "x", "u")
    page.expect("#toast", "Undone: removing")
    page.expect("#clip-id", "d")
    page.browser.refresh()
    page.expect("#save", "Save 4 changes")
    page.expect("#clip-position", "5 of 7")
    page.save()
    data = shardtts.Dataset(dataset)
    assert stored(dataset, "text") == {i: clip[0] for i, clip in CLIPS.items() if i != "b"} | {
        "a": "A red fox. Six, ok?"
    }
    assert (data.version, data["a"]["speaker"], data["hasty"]["labels"]["good"]) == (2, "dee", True)

    page.expect("#kept", "Version 2 · 6 clips")
    page.press("v")
    page.expect("#versions[open]", "Version 1")
    page.browser.find_element("css selector", ".version button").send_keys(ENTER)
    page.expect("#kept", "Version 3 · 7 clips")
    assert page.faults() == []


def test_a_range_on_a_histogram_selects_clips_to_remove_and_few_rows_exist(page, tmp_path):
    page.serve(pack_lengths(tmp_path, [0.5] * 250 + [2] * 50, fields=["mel"]))
    page.press(END)
    page.expect("#clip-position", "300 of 300")
    assert 5 < len(page.texts(".row")) < 20
    picture = page.browser.find_element("css selector", ".histogram svg")
    drag = webdriver.ActionChains(page.browser, duration=0).click_and_hold(picture)
    drag.move_by_offset(150, 0).release().perform()
    page.expect(".histogram p", "1.7 min inside, 2.1 min outside")
    page.expect("#list:not(.is-waiting) ~ footer", "Remove these 50")
    page.browser.find_element("id", "remove-selection").click()
    page.expect("#kept", "250 clips, 2.1 min")
    assert page.faults() == []


def test_nothing_typed_is_lost_to_a_stopped_server_a_refusal_or_a_conflict(page, dataset):
    page.serve(dataset)
    page.stop()
    page.press("j", "e", " §", ENTER)
    page.expect("#trouble", "What you have changed is kept")
    edit(dataset, [{"id": "a", "text": "Theirs."}])
    page.serve(dataset, page.server.port)
    page.expect("#problems", "U+00A7")
    page.expect("#problems", "changed in the dataset meanwhile")
    assert page.value("text.value") == "A red fox. §"
    page.browser.find_element("xpath", "//button[.='Keep mine']").click()
    page.press("e", webdriver.Keys.BACKSPACE, "Ok.", ENTER)
    page.save()
    assert stored(dataset, "text")["a"] == "A red fox. Ok."


def test_text_stays_text_in_any_script_and_a_narrow_window_fits(page, tmp_path, own_node):
    texts = ["ذهب الولد إلى السوق.", "猫が好きです。" * 30, "<script>alert(1)</script> <b>bold</b>"]
    columns = {"text": texts, "speaker": ["<i>cy</i>", "ana", "bo"], "labels": [{"<u>mood</u>": "<s>x</s>"}] * 3}
    with FaultyServer(pack_lengths(tmp_path, [1, 2, 3], fields=["mel"], prefix=ODD_ID, **columns)) as files:
        page.serve(f"{files.endpoint}/bucket")
        page.expect("#read-only", "This dataset is read-only")
        page.press("x")
        page.expect("#toast", "read-only")
        page.browser.set_window_size(400, 800)
        assert (
            page.value("['text', 'row-0 .words'].map(id => document.querySelector('#' + id).matches(':dir(rtl)'))")
            == [True] * 2
        )
        page.press("/", "猫が", ENTER)
        page.expect("#clip-id", f"{ODD_ID}1")
        page.expect("#values", "<u>mood</u>")
        assert page.value("text.scrollHeight <= text.clientHeight + 1")
        assert page.value("[document.body, clip, list].every(each => each.scrollWidth <= each.clientWidth)")
        page.browser.find_element("id", "search").send_keys(CONTROL + "a", webdriver.Keys.BACKSPACE)
        page.wait(lambda: set(page.texts(".words")) == set(texts))
        assert page.texts("main :is(script, b, i, u, s, img:not(#mel))") == []
        assert page.faults() == []
    page.browser.set_window_size(1400, 900)
