"""Draws report.png, the README's picture of a report, beside this file. It needs the `test` extra, and Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import ckmeans

HERE = Path(__file__).parent
WIDTH = 1180  # CSS pixels: the page's full width, with three cards in a row
SHARPNESS = 1.5  # pixels for each of those
MARGIN = 14

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder, "report.html")
    ckmeans.segment(HERE.parents[1] / "examples/penguins-raw.csv", describe="Species").report(report)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=SHARPNESS)
    page.goto(report.as_uri())
    cards = page.locator("#cards").bounding_box()
    part = {"x": 0, "y": MARGIN, "width": WIDTH, "height": cards["y"] + cards["height"] - MARGIN / 2}
    page.screenshot(path=HERE / "report.png", clip=part, full_page=True)
