"""report.html, opened in a real browser: the Chromium or Chrome on PATH."""

import base64
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser(request):
    if not BROWSER:
        give_up = pytest.fail if request.config.getoption("--require-browser") else pytest.skip
        give_up("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET)


@pytest.fixture
def report(browser, run, tmp_path):
    """Open a report, and hold it to drawing every picture with no error and no other file."""

    def report(*args, width=1000):
        assert run(*args, "-o", "out").code == 0
        page, problems, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        address = (tmp_path / "out/report.html").as_uri()
        page.goto(address)
        assert not problems and [url for url in requests if not url.startswith("data:")] == [address]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    return report


@pytest.mark.parametrize("width", [1000, 375])
def test_it_shows_the_answer(width, report, answer, examples):
    found = answer(examples / "penguins-raw.csv", "--categories", "none")
    page = report(examples / "penguins-raw.csv", "--categories", "none", width=width)
    assert f"k = {found['k']}" in page.inner_text("#verdict")
    assert page.locator("#clusters td:nth-child(2)").all_inner_texts() == [str(size) for size in found["sizes"]]
    assert page.locator("#profiles th").all_inner_texts()[1:] == found["columns"]
    assert all(page.is_visible(part) for part in ("#scatter", "#pieces", "#gaps", "#sse"))
    assert "Sample Number" in page.inner_text("#account")


def test_a_given_k_and_no_groups(report):
    np.savetxt("noise.txt", np.random.default_rng(0).uniform(size=300))
    assert "No separated groups" in report("noise.txt").inner_text("#verdict")
    page = report("noise.txt", "-k", 4)
    assert page.is_visible("#history") and page.is_visible("#gaps")


def test_text_stays_text(report, save):
    names = ["<script>document.title=1</script>", "<i>$x^$ {{7*7}} & 身高</i>"]
    page = report(save(",".join(names) + "\n1,1\n1,2\n9,9\n9,8\n<b>5,5\n", name="a&amp;b.csv"), "-k", 2)
    assert page.title() == "Clusters in a&amp;b.csv"
    assert page.locator("script, i, b").count() == 0
    assert page.locator("#profiles th").all_inner_texts()[1:] == names
    svg = base64.b64decode(page.get_attribute("#scatter", "src").split(",")[1]).decode()
    assert "&lt;i&gt;$x^$ {{7*7}} &amp; 身高&lt;/i&gt;" in svg
