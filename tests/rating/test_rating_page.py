"""The rating page in a real Chromium, where one is on the path."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import seqcritic
from common import needs_program
from studies import AWKWARD, make, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = needs_program("chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


def ready(page, done):
    expect(page.locator("#count")).to_contain_text(f"{done} of")
    page.wait_for_selector("body[data-ready=yes]")


def test_keys_double_clicks_undo_and_coming_back(browser, tmp_path):
    path, page = make(tmp_path, texts=AWKWARD, raters=1), browser.new_page()
    asked, shown = [], set()
    page.on("request", lambda request: asked.append(request.url))
    with serving(path) as (_, (link,)):
        page.goto(link)
        ready(page, 0)
        assert f"{link}photo/1" in asked  # Preloaded.
        page.get_by_role("button", name="Not good").dblclick(delay=60)
        ready(page, 1)
        page.keyboard.press("u")
        for done in range(10):
            ready(page, done)
            shown.add(page.locator("#texts").text_content())
            page.keyboard.press("2" if "good" in page.locator("#texts").text_content() else "n")
            if done == 4:
                ready(page, 5)
                page.reload()
        expect(page.locator("#finished")).to_be_visible()
    assert shown >= set(AWKWARD)
    assert page.title() == "Rating"
    assert all(url.startswith(link) for url in asked)
    old, new = seqcritic.summarize_study(path)["systems"].values()
    assert (old["goodness"]["score"], round(new["goodness"]["score"])) == (0, 67)


def test_side_by_side_on_a_phone_through_a_server_restart(browser, tmp_path):
    path = make(tmp_path, 2, side_by_side=True, raters=1)
    page = browser.new_page(viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True)
    with serving(path) as (_, (link,)):
        page.goto(link)
        ready(page, 0)
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    better = "A" if "good" in page.locator("#texts p").first.text_content() else "B"
    for row, label in zip(page.locator(".question").all(), [better, "Equal", better], strict=True):
        row.get_by_role("button", name=label, exact=True).tap()
    expect(page.locator("#message")).to_contain_text("Not saved yet")
    with serving(path, urlsplit(link).port):
        expect(page.locator("#finished")).to_be_visible(timeout=15_000)
    (scores,) = seqcritic.summarize_study(path)["systems"].values()
    assert [own["score"] for own in scores.values()] == [50, 0, 50]
