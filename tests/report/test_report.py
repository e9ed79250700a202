"""report.html, opened in a real browser: the Chromium or Chrome on PATH."""

import base64
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import ckmeans

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser(request):
    if not BROWSER:
        give_up = pytest.fail if request.config.getoption("--require-browser") else pytest.skip
        give_up("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


# Text that sticks out of its box, where no scroll bar would show that it does.
CLIPPED = """[...document.querySelectorAll('td, th, .card, li, p')].filter(e => e.scrollWidth > e.clientWidth + 1)
    .map(e => e.innerText)"""


@pytest.fixture
def report(browser, run, tmp_path):
    """Open a report, and hold it to fitting a desk's screen and a phone's, with no error and no other file."""

    def report(*args):
        assert run(*args, "-o", "out").code == 0
        page = browser.new_page()
        problems = []
        requests = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        address = (tmp_path / "out/report.html").as_uri()
        page.goto(address)
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(CLIPPED) == []
        assert not problems and [url for url in requests if not url.startswith("data:")] == [address]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    return report


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def svg_of(page, selector):
    return base64.b64decode(page.get_attribute(selector, "src").split(",")[1]).decode()


def test_it_shows_the_answer_first_and_the_method_last(report, answer, examples):
    found = answer(examples / "penguins-raw.csv", "--describe", "Species")
    page = report(examples / "penguins-raw.csv", "--describe", "Species")
    assert f"fall into {found['k']} segments" in page.inner_text("#verdict")
    assert texts(page, ".card .name") == found["names"]
    assert texts(page, ".card .rows") == [f"{size} rows" for size in found["sizes"]]
    assert all(rule["text"] in text for rule, text in zip(found["rules"], texts(page, ".card .rule"), strict=True))
    assert ["Penguin" in text.title() for text in texts(page, ".card .described")] == [True] * found["k"]
    assert texts(page, "#profiles tbody strong") == [p["column"] for p in found["profiles"] if p["kind"] != "text"]
    assert texts(page, "#stability .figure") == [f"{score:.2f}" for score in found["stability"]]
    assert texts(page, "#other-k .k")[1:] == [f"{entry['k']} segments" for entry in found["other_k"]]
    assert "Sample Number" in page.inner_text("#account")
    parts = ("#verdict", "#cards", "#profiles", "#stability", "#other-k", "#unusual", "#account", "#scatter", "#sse")
    tops = [page.locator(part).bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    assert "higher Flipper Length" in svg_of(page, "#scatter") and not page.is_visible("#pieces")

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 800})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688 and page.evaluate(CLIPPED) == []


def test_a_given_k_and_no_groups(report):
    np.savetxt("noise.txt", np.random.default_rng(0).uniform(size=(300, 2)))
    page = report("noise.txt")
    assert "No separated groups" in page.inner_text("#verdict") and page.is_visible("#pieces")
    page = report("noise.txt", "-k", 4, "--trace")
    assert page.is_visible("#history") and page.is_visible("#gaps")


def test_many_segments_long_names_and_large_numbers_fit(report):
    values = np.random.default_rng(0).normal(size=(400, 14)) * 1e11
    pd.DataFrame(values.round()).add_prefix("W" * 70).to_csv("wide.csv", index=False)
    for k in (10, 30):
        page = report("wide.csv", "-k", k)
        assert page.locator(".card").count() == k and page.locator("#profiles strong").count() >= 14
    assert not page.is_visible("#scatter") and "no scatter plot" in page.inner_text("#method")


def test_neighbours_on_a_map_differ_in_colour(report):
    north, east = np.divmod(np.arange(36).repeat(5), 6)
    places = np.column_stack([40 + north, east]) + np.random.default_rng(0).normal(0, 0.02, (180, 2))
    pd.DataFrame(places, columns=["lat", "lon"]).to_csv("places.csv", index=False)
    page = report("places.csv", "--geo", "lat,lon", "-k", 36)
    colours = np.array(page.locator(".card").evaluate_all("all => all.map(c => getComputedStyle(c).borderTopColor)"))
    grid = colours[pd.read_csv("out/labelled.csv").cluster[::5]].reshape(6, 6)
    for one, other in ((grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1]), (grid[1:, 1:], grid[:-1, :-1])):
        assert (one != other).all()
    assert page.locator("#map").bounding_box()["y"] < page.locator("#cards").bounding_box()["y"]


def test_it_holds_no_row_unless_examples_are_asked_for(report, run, shops):
    shops.loc[3, "visits"] = 98_765_432
    shops["balance"] = shops.balance.astype(object)
    shops.loc[7, "balance"] = "secret"
    shops.drop(columns="shop_id").to_csv("shops.csv", index=False)
    page = report("shops.csv")
    assert texts(page, "#unusual-rows td")[:2] == ["5", "visits"]
    assert not re.search(r"Shop \d|98,?765|9\.87\d*e|secret", page.inner_text("body"))
    assert "Typical row" in run("shops.csv").out and "Shop " in run("shops.csv").out
    assert ["Shop " in text for text in texts(report("shops.csv", "--examples"), ".examples")] == [True] * 3


def test_a_notebook_shows_the_report_with_the_words_of_groups_of_vectors(browser):
    topics = np.arange(60) % 2
    table = pd.DataFrame(np.random.default_rng(0).normal(topics[:, None] - 0.5, 0.05, (60, 8))).add_prefix("e")
    table["body"] = [f"this is about w{i} {('refund', 'password')[topic]}" for i, topic in enumerate(topics)]
    page = browser.new_page()
    page.set_content(ckmeans.segment(table, 2)._repr_html_())
    frame = page.frame_locator("iframe[sandbox='']")
    frame.locator("footer").wait_for()
    assert sorted(texts(frame, ".card .name")) == ["password", "refund"]
    assert frame.locator("#profiles, .examples").count() == 0


def test_text_stays_text(report, save):
    names = ["<script>document.title=1</script>", "<i>$x^$ {{7*7}} & 身高</i>", '"><b>kind']
    rows = [[i % 2 * 8 + i / 20, i % 2 * 8 - i % 3, ("<b>a", "' onx='1")[i % 2]] for i in range(20)]
    path = save(pd.DataFrame(rows, columns=names).to_csv(index=False), name="a&amp;b.csv")
    page = report(path, "-k", 2, "--describe", 3, "--examples")
    assert page.title() == "Segments in a&amp;b.csv"
    assert page.locator("script, i, b, [onx]").count() == 0
    assert sorted(texts(page, "#profiles tbody strong")) == sorted(names)
    assert "<b>a" in page.inner_text("#cards")
    assert "&lt;i&gt;$x^$ {{7*7}} &amp; 身高&lt;/i&gt;" in svg_of(page, "#scatter")
