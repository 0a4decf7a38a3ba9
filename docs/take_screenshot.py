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
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1360, "height": 900}, device_scale_factor=1.5)
        page.set_content(motivic.analyze().to_html())
        # The theme's stack, from where it enters in the bass.
        page.locator(".card").first.get_by_role("button", name="17", exact=True).click()
        page.wait_for_selector("#play:not(.playing)")
        page.mouse.move(0, 0)
        page.screenshot(path=PICTURE)
