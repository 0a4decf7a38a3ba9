"""Retakes docs/images/report.png from the example piece and the bundled weights.

Run `python docs/take_screenshot.py`, with Playwright installed and chromium on the PATH.
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import motivic

PICTURE = Path(__file__).parent / "images" / "report.png"

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 850}, device_scale_factor=1.5)
        page.set_content(motivic.analyze().to_html())
        page.wait_for_timeout(500)
        bottom = page.evaluate("document.getElementById('music').getBoundingClientRect().bottom")
        page.screenshot(
            path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1360, "height": bottom + 10}
        )
